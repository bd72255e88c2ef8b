/* What the replies of any HTTP API mean, and lists that come in pages. */
#ifndef KIT_REST_H
#define KIT_REST_H

#include <credturn/host.h>

/* The status of a request that may or may not have been carried out. */
static inline ct_status kit_unsure(bool changes)
{
    return changes ? CT_IN_DOUBT : CT_TRANSIENT;
}

/* The status of a reply that the caller does not accept: CT_TRANSIENT for 429, kit_unsure for 408
 * and 5xx, and CT_FAILED for any other. */
ct_status kit_http_status(const ct_http_reply *reply, bool changes);
/* Gives the error the reply's Retry-After as its delay, and returns its status. */
ct_status kit_retry_after(const ct_http_reply *reply, ct_error *error);
/* Reads the service's clock from the reply's Date, in Unix seconds; or gives 0. */
int64_t kit_reply_time(const ct_http_reply *reply);

/* Keeps a list from going on for ever. It starts as {0}. */
typedef struct {
    char *cursor; /* where the next page starts; NULL before the first and after the last */
    size_t pages, bytes;
    int64_t deadline_ms;
} kit_pager;

void kit_pager_drop(kit_pager *pager);
#define KIT_SCOPED_PAGER __attribute__((cleanup(kit_pager_drop))) kit_pager

/* Counts a page of `size` bytes and copies its `cursor`, which is NULL on the last. CT_FAILED if
 * the cursor stands still, or the list has too many pages or bytes, or takes too long. */
ct_status kit_pager_turn(kit_pager *pager, const char *cursor, size_t size, ct_error *error);

#endif
