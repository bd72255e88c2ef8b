#include "usage.h"
#include "api.h"

enum { DAYS_IN_A_PAGE = 31 };

static const char doing[] = "read the usage";

static char *path_of(openai_usage_query query, const char *page)
{
    ct_text path = {0};
    ct_text_printf(&path, "/organization/usage/%s?start_time=%lld&bucket_width=1d&limit=%d",
                   query.kind, (long long)query.since, DAYS_IN_A_PAGE);
    for (const char *const *field = query.group_by; *field; field++)
        ct_text_printf(&path, "&group_by=%s", *field);
    if (page) {
        ct_text_puts(&path, "&page=");
        ct_text_add_percent(&path, page, strlen(page));
    }
    return ct_text_take(&path);
}

/* Appends a page's rows. False if it is malformed. */
static bool take_rows(const json_t *page, json_t *rows)
{
    json_t *buckets = json_object_get(page, "data");
    size_t index;
    json_t *bucket;
    json_array_foreach (buckets, index, bucket) {
        json_t *start = json_object_get(bucket, "start_time");
        json_t *results = json_object_get(bucket, "results");
        if (!json_is_integer(start) || !json_is_array(results))
            return false;
        for (size_t i = 0; i < json_array_size(results); i++)
            json_object_set(json_array_get(results, i), "start_time", start);
        json_array_extend(rows, results);
    }
    return json_is_array(buckets) &&
           (!kit_flag(page, "has_more") || ct_json_string(page, "next_page"));
}

ct_status openai_usage_read(const openai_job *job, openai_usage_query query, json_t *rows)
{
    OPENAI_SCOPED_REPLY reply = {0};
    KIT_SCOPED_PAGER pager = {0};
    do {
        CT_SCOPED char *path = path_of(query, pager.cursor);
        openai_request request = {
            .path = path, .key = query.key, .timeout_ms = query.deadline_ms - ct_clock_ms()};
        if (request.timeout_ms <= 0)
            return ct_fail(job->error, CT_FAILED, "cannot %s: there is too much of it", doing);
        if (openai_call(job, doing, request, &reply) != CT_OK)
            return job->error->status;
        if (!take_rows(reply.json, rows))
            return ct_fail(job->error, CT_FAILED, "cannot %s: the reply is malformed", doing);
        const char *next =
            kit_flag(reply.json, "has_more") ? kit_text(reply.json, "next_page") : NULL;
        if (kit_pager_turn(&pager, next, reply.http.body.size, job->error) != CT_OK)
            return ct_wrap(job->error, "cannot %s", doing);
    } while (pager.cursor);
    return CT_OK;
}
