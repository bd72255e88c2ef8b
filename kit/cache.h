/* Named JSON values that one thread loads and all share. Nobody may change a value once it is in.
 *
 * Threads that wait for a load share its failure, so they do not time out one after another. A
 * failure is not kept: whoever asks later loads again. A load holds up no other name. */
#ifndef KIT_CACHE_H
#define KIT_CACHE_H

#include <credturn/base.h>

typedef struct kit_cache kit_cache;

kit_cache *kit_cache_new(void);
void kit_cache_free(kit_cache *cache);

/* Returns a new reference, or NULL with an error. It may ask the cache for other names. */
typedef json_t *kit_loader(void *context, ct_error *error);

#define KIT_ANY_AGE INT64_MIN

/* Returns a new reference to the value whose load began after `since`, a time of ct_clock_ms. Calls
 * `load` if there is none. NULL with an error. */
json_t *kit_cache_get(kit_cache *cache, const char *name, int64_t since, kit_loader *load,
                      void *context, ct_error *error);
/* Borrows, for the life of the cache, a value that is only ever asked for at KIT_ANY_AGE. */
const json_t *kit_cache_once(kit_cache *cache, const char *name, kit_loader *load, void *context,
                             ct_error *error);

/* Use a cache as a set of names. */
void kit_cache_mark(kit_cache *cache, const char *name);
bool kit_cache_has(kit_cache *cache, const char *name);

#endif
