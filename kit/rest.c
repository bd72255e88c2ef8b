#include "rest.h"

#include "json.h"

#include <curl/curl.h>

enum { PAGE_LIMIT = 2000, LIST_SIZE_LIMIT = 64 << 20, LIST_TIMEOUT_MS = 300000 };

ct_status kit_http_status(const ct_http_reply *reply, bool changes)
{
    if (reply->status == 408 || reply->status >= 500)
        return kit_unsure(changes);
    return reply->status == 429 ? CT_TRANSIENT : CT_FAILED;
}

ct_status kit_retry_after(const ct_http_reply *reply, ct_error *error)
{
    error->delay_ms = reply->retry_after_ms;
    return error->status;
}

int64_t kit_reply_time(const ct_http_reply *reply)
{
    int64_t time = curl_getdate(kit_text(reply->headers, "date"), NULL);
    return time > 0 ? time : 0;
}

void kit_pager_drop(kit_pager *pager)
{
    ct_free(pager->cursor);
    *pager = (kit_pager){0};
}

ct_status kit_pager_turn(kit_pager *pager, const char *cursor, size_t size, ct_error *error)
{
    bool stands_still = kit_same(cursor, pager->cursor);
    ct_free(pager->cursor);
    pager->cursor = ct_strdup(cursor);
    if (!pager->pages++)
        pager->deadline_ms = ct_clock_ms() + LIST_TIMEOUT_MS;
    pager->bytes += size;
    if (!cursor || (!stands_still && pager->pages < PAGE_LIMIT && pager->bytes < LIST_SIZE_LIMIT &&
                    ct_clock_ms() < pager->deadline_ms))
        return CT_OK;
    return ct_fail(error, CT_FAILED, "the list does not end within %d pages, %d MiB and %d s",
                   PAGE_LIMIT, LIST_SIZE_LIMIT >> 20, LIST_TIMEOUT_MS / 1000);
}
