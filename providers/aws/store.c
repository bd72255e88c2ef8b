#include "store.h"

#include <string.h>

/* arn:PARTITION:SERVICE:REGION:... */
static char *region_in(const char *arn)
{
    if (!aws_starts_with(arn, "arn:"))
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
    **store = (ct_store){client, ct_strdup(subject)};
    CT_SCOPED char *name = ct_format("%s:%s", type, subject);
    info->name = aws_client_label(settings, name);
    return CT_OK;
}

void aws_store_close(ct_store *store)
{
    if (!store)
        return;
    aws_client_close(store->client);
    ct_free(store->subject);
    ct_free(store);
}
