/* Reads OpenAI's usage endpoints, which count what each key spent. They allow few calls a minute,
 * so ask for all keys at once and group by key. */
#ifndef PROVIDERS_OPENAI_USAGE_H
#define PROVIDERS_OPENAI_USAGE_H

#include "openai.h"

typedef struct {
    const char *kind;            /* "completions", "file_search_calls" */
    int64_t since;               /* Unix seconds */
    const char *const *group_by; /* ending in NULL */
    int64_t deadline_ms;         /* of ct_clock_ms, for all pages together */
    const ct_secret *key;        /* NULL means the administrator's */
} openai_usage_query;

/* Appends each day's results to `rows`, with the day's `start_time` added. Tries once. */
ct_status openai_usage_read(const openai_job *job, openai_usage_query query, json_t *rows);

#endif
