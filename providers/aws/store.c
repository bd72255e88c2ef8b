#include "store.h"

#include <pthread.h>
#include <string.h>

enum { STALE_LIMIT_MS = 10000, STALE_PAUSE_MS = 200 };

static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static ct_store *open_stores;

/* Reads the region out of an ARN: arn:PARTITION:SERVICE:REGION:... */
static char *region_in(const char *arn)
{
    if (!kit_starts_with(arn, "arn:"))
        return NULL;
    for (int field = 0; arn && field < 3; field++) {
        arn = strchr(arn, ':');
        arn = arn ? arn + 1 : NULL;
    }
    return arn ? ct_strndup(arn, strcspn(arn, ":")) : NULL;
}

ct_status aws_store_open(const json_t *settings, const char *type, const char *subject,
                         ct_store **store, ct_store_info *info, ct_error *error)
{
    CT_SCOPED char *region = region_in(subject);
    aws_client *client;
    if (aws_client_open(settings, region, &client, error))
        return error->status;
    *store = ct_alloc(1, sizeof **store);
    pthread_mutex_lock(&open_lock);
    **store = (ct_store){client, ct_strdup(subject), json_object(), json_object(), open_stores};
    open_stores = *store;
    pthread_mutex_unlock(&open_lock);
    CT_SCOPED char *name = ct_format("%s:%s", type, subject);
    info->name = aws_client_label(settings, name);
    return CT_OK;
}

void aws_store_close(ct_store *store)
{
    if (!store)
        return;
    pthread_mutex_lock(&open_lock);
    ct_store **link = &open_stores;
    while (*link != store)
        link = &(*link)->next_open;
    *link = store->next_open;
    pthread_mutex_unlock(&open_lock);
    aws_client_close(store->client);
    ct_free(store->subject);
    json_decref(store->replaced);
    json_decref(store->current);
    ct_free(store);
}

void aws_store_note_replaced(ct_store *store, const char *version)
{
    if (!json_object_get(store->replaced, version))
        json_object_set_new(store->replaced, version, json_integer(ct_clock_ms()));
}

void aws_store_note_current(ct_store *store, const char *name, const char *version)
{
    const char *earlier = ct_json_string(store->current, name);
    if (earlier && strcmp(earlier, version) != 0)
        aws_store_note_replaced(store, earlier);
    json_object_set_new(store->current, name, ct_json_text(version));
}

bool aws_store_wait_if_stale(const ct_store *store, const char *version)
{
    const json_t *replaced_at = json_object_get(store->replaced, version);
    if (!replaced_at || ct_clock_ms() > json_integer_value(replaced_at) + STALE_LIMIT_MS)
        return false;
    ct_sleep_ms(STALE_PAUSE_MS);
    return true;
}

bool aws_store_uses_key(const char *id)
{
    bool uses = false;
    pthread_mutex_lock(&open_lock);
    for (const ct_store *store = open_stores; store && !uses; store = store->next_open) {
        CT_SCOPED char *source_id = aws_client_source_id(store->client);
        uses = source_id && strcmp(source_id, id) == 0;
    }
    pthread_mutex_unlock(&open_lock);
    return uses;
}
