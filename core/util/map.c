#include "core/util/util.h"

#include <string.h>

struct ct_map_entry {
    struct ct_map_entry *next;
    void *value;
    uint64_t hash;
    size_t size;
    char key[];
};

/* Seeded by an address that differs from run to run, so that a report cannot be prepared to make
 * its names collide. */
static uint64_t hash_of(const void *key, size_t size)
{
    static const char anchor = 0;
    const unsigned char *bytes = key;
    uint64_t hash = (uintptr_t)&anchor ^ size;
    while (size) {
        uint64_t word = 0;
        size_t taken = size < sizeof word ? size : sizeof word;
        memcpy(&word, bytes, taken);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93U;
        hash ^= hash >> 29;
        bytes += taken;
        size -= taken;
    }
    return hash;
}

static struct ct_map_entry *find(const ct_map *map, const void *key, size_t size, uint64_t hash)
{
    struct ct_map_entry *entry = map->capacity ? map->buckets[hash & (map->capacity - 1)] : NULL;
    while (entry && (entry->hash != hash || entry->size != size ||
                     (size && memcmp(entry->key, key, size) != 0)))
        entry = entry->next;
    return entry;
}

static void link_entry(ct_map *map, struct ct_map_entry *entry)
{
    struct ct_map_entry **bucket = &map->buckets[entry->hash & (map->capacity - 1)];
    entry->next = *bucket;
    *bucket = entry;
}

static void grow(ct_map *map)
{
    ct_map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 8;
    map->buckets = ct_alloc(map->capacity, sizeof(struct ct_map_entry *));
    for (size_t i = 0; i < old.capacity; i++) {
        for (struct ct_map_entry *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(map, entry);
        }
    }
    ct_free(old.buckets);
}

void *ct_map_get(const ct_map *map, const void *key, size_t size)
{
    const struct ct_map_entry *entry = find(map, key, size, hash_of(key, size));
    return entry ? entry->value : NULL;
}

void **ct_map_slot(ct_map *map, const void *key, size_t size)
{
    uint64_t hash = hash_of(key, size);
    struct ct_map_entry *entry = find(map, key, size, hash);
    if (entry)
        return &entry->value;
    if (map->count++ == map->capacity)
        grow(map);
    entry = ct_alloc(1, sizeof *entry + size);
    entry->hash = hash;
    entry->size = size;
    if (size)
        memcpy(entry->key, key, size);
    link_entry(map, entry);
    return &entry->value;
}

void ct_map_drop(ct_map *map)
{
    for (size_t i = 0; i < map->capacity; i++) {
        for (struct ct_map_entry *entry = map->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            ct_free(entry);
        }
    }
    ct_free(map->buckets);
    *map = (ct_map){0};
}
