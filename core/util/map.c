/* Open addressing, with the entries packed into a few blocks: a large map is then quick to grow
 * and to drop, and a miss touches no entry. */
#include "core/util/util.h"

#include <string.h>

enum { FIRST_CAPACITY = 8, FIRST_BLOCK = 128, LARGEST_BLOCK = 32 << 10 };

typedef struct {
    void *value;
    size_t size;
    char key[];
} entry;

struct ct_map_bucket {
    uint64_t hash;
    entry *entry; /* NULL if the bucket is free */
};

struct ct_map_block {
    struct ct_map_block *earlier;
    size_t used, size;
    _Alignas(entry) char bytes[];
};

/* Hashes a key. The seed is an address that differs from run to run, so that a report cannot be
 * prepared to make its names collide. */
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

static bool holds(const struct ct_map_bucket *bucket, const void *key, size_t size, uint64_t hash)
{
    return bucket->hash == hash && bucket->entry->size == size &&
           (!size || memcmp(bucket->entry->key, key, size) == 0);
}

/* Returns the key's bucket, or the free one where it would go. There is always a free one. */
static struct ct_map_bucket *find(const ct_map *map, const void *key, size_t size, uint64_t hash)
{
    size_t mask = map->capacity - 1;
    size_t at = hash & mask;
    while (map->buckets[at].entry && !holds(&map->buckets[at], key, size, hash))
        at = (at + 1) & mask;
    return &map->buckets[at];
}

static void grow(ct_map *map)
{
    ct_map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : FIRST_CAPACITY;
    map->buckets = ct_alloc(map->capacity, sizeof *map->buckets);
    size_t mask = map->capacity - 1;
    for (size_t i = 0; i < old.capacity; i++) {
        if (!old.buckets[i].entry)
            continue;
        size_t at = old.buckets[i].hash & mask;
        while (map->buckets[at].entry)
            at = (at + 1) & mask;
        map->buckets[at] = old.buckets[i];
    }
    ct_free(old.buckets);
}

static void add_block(ct_map *map, size_t least)
{
    size_t size = map->blocks ? map->blocks->size * 2 : FIRST_BLOCK;
    size = size < LARGEST_BLOCK ? size : LARGEST_BLOCK;
    size = size < least ? least : size;
    struct ct_map_block *block = ct_alloc(1, sizeof *block + size);
    block->earlier = map->blocks;
    block->size = size;
    map->blocks = block;
}

static entry *add_entry(ct_map *map, const void *key, size_t size)
{
    size_t room = (sizeof(entry) + size + _Alignof(entry) - 1) / _Alignof(entry) * _Alignof(entry);
    if (!map->blocks || map->blocks->size - map->blocks->used < room)
        add_block(map, room);
    entry *added = (void *)(map->blocks->bytes + map->blocks->used);
    map->blocks->used += room;
    added->size = size;
    if (size)
        memcpy(added->key, key, size);
    return added;
}

void *ct_map_get(const ct_map *map, const void *key, size_t size)
{
    const entry *found = map->count ? find(map, key, size, hash_of(key, size))->entry : NULL;
    return found ? found->value : NULL;
}

void **ct_map_slot(ct_map *map, const void *key, size_t size)
{
    if (map->count >= map->capacity / 4 * 3)
        grow(map);
    uint64_t hash = hash_of(key, size);
    struct ct_map_bucket *bucket = find(map, key, size, hash);
    if (!bucket->entry) {
        *bucket = (struct ct_map_bucket){hash, add_entry(map, key, size)};
        map->count++;
    }
    return &bucket->entry->value;
}

void ct_map_drop(ct_map *map)
{
    for (struct ct_map_block *block = map->blocks, *earlier; block; block = earlier) {
        earlier = block->earlier;
        ct_free(block);
    }
    ct_free(map->buckets);
    *map = (ct_map){0};
}
