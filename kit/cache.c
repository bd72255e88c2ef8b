#include "cache.h"

#include <credturn/host.h>
#include <pthread.h>

typedef struct {
    json_t *value;
    int64_t begun_ms; /* when the load of `value` began */
    bool loading;
    size_t loads;   /* how many have ended */
    ct_error error; /* of the last, for those who waited for it */
} entry;

struct kit_cache {
    pthread_mutex_t lock;
    pthread_cond_t loaded;
    json_t *positions; /* a name to its place in `entries` */
    entry **entries;
};

kit_cache *kit_cache_new(void)
{
    kit_cache *cache = ct_alloc(1, sizeof *cache);
    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->loaded, NULL);
    cache->positions = json_object();
    return cache;
}

void kit_cache_free(kit_cache *cache)
{
    if (!cache)
        return;
    for (size_t at = 0; at < json_object_size(cache->positions); at++) {
        json_decref(cache->entries[at]->value);
        ct_free(cache->entries[at]);
    }
    ct_free(cache->entries);
    json_decref(cache->positions);
    pthread_cond_destroy(&cache->loaded);
    pthread_mutex_destroy(&cache->lock);
    ct_free(cache);
}

static entry *find_or_add(kit_cache *cache, const char *name)
{
    const json_t *position = json_object_get(cache->positions, name);
    if (position)
        return cache->entries[json_integer_value(position)];
    size_t count = json_object_size(cache->positions);
    if ((count & (count - 1)) == 0)
        cache->entries = ct_resize(cache->entries, count ? 2 * count : 1, sizeof(void *));
    json_object_set_new_nocheck(cache->positions, name, json_integer((json_int_t)count));
    return cache->entries[count] = ct_alloc(1, sizeof(entry));
}

/* Loads an entry. The caller holds the lock, which this releases meanwhile. */
static bool refresh(kit_cache *cache, entry *slot, kit_loader *load, void *context, ct_error *error)
{
    slot->loading = true;
    pthread_mutex_unlock(&cache->lock);
    int64_t begun_ms = ct_clock_ms();
    json_t *value = load(context, error);
    pthread_mutex_lock(&cache->lock);
    slot->loading = false;
    slot->loads++;
    slot->error = value ? (ct_error){0} : *error;
    if (value) {
        json_decref(slot->value);
        slot->value = value;
        slot->begun_ms = begun_ms;
    }
    pthread_cond_broadcast(&cache->loaded);
    return value;
}

/* Waits for another thread's load, which has its own deadline. False if it failed. */
static bool await(kit_cache *cache, const entry *slot, ct_error *error)
{
    for (size_t loads = slot->loads; slot->loads == loads;)
        pthread_cond_wait(&cache->loaded, &cache->lock);
    if (slot->error.status != CT_OK)
        *error = slot->error;
    return slot->error.status == CT_OK;
}

json_t *kit_cache_get(kit_cache *cache, const char *name, int64_t since, kit_loader *load,
                      void *context, ct_error *error)
{
    pthread_mutex_lock(&cache->lock);
    entry *slot = find_or_add(cache, name);
    bool found = true;
    while (found && !(slot->value && slot->begun_ms > since)) {
        if (!slot->loading) {
            found = refresh(cache, slot, load, context, error);
            break;
        }
        found = await(cache, slot, error);
    }
    json_t *value = found ? json_incref(slot->value) : NULL;
    pthread_mutex_unlock(&cache->lock);
    return value;
}

const json_t *kit_cache_once(kit_cache *cache, const char *name, kit_loader *load, void *context,
                             ct_error *error)
{
    json_t *value = kit_cache_get(cache, name, KIT_ANY_AGE, load, context, error);
    json_decref(value); /* the cache holds another reference */
    return value;
}

void kit_cache_mark(kit_cache *cache, const char *name)
{
    pthread_mutex_lock(&cache->lock);
    find_or_add(cache, name);
    pthread_mutex_unlock(&cache->lock);
}

bool kit_cache_has(kit_cache *cache, const char *name)
{
    pthread_mutex_lock(&cache->lock);
    bool has = json_object_get(cache->positions, name);
    pthread_mutex_unlock(&cache->lock);
    return has;
}
