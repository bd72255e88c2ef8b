/* Is the old key still in use, now that the application has the new one?
 *
 * OpenAI shows only the second in which a key was last used. A use counts if that second is later
 * than the reload, than credturn's own last request with the key, and than the use that an earlier
 * run reported. */
#include "api.h"

#include <time.h>

enum { MARGIN_MS = 250 };

static int64_t later_of(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t now_ms(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* How far OpenAI's clock is ahead of ours, in seconds, as far as one reply can show. */
static int64_t clock_lead(const openai_reply *reply, int64_t asked_at)
{
    int64_t theirs = kit_reply_time(&reply->http);
    if (!theirs)
        return 0;
    return theirs < asked_at ? theirs - asked_at : later_of(theirs - ct_now(), 0);
}

/* Waits, once, until a use after the second `since` has had `settle` to show. */
static ct_status watch(const openai_job *job, int64_t since)
{
    json_t *journal = job->rotation->journal;
    int64_t longest_ms = 1000 + MARGIN_MS + job->service->settle_ms;
    int64_t left_ms = since * 1000 + longest_ms - now_ms();
    if (left_ms <= 0 || kit_flag(journal, "watching"))
        return CT_OK;
    json_object_set_new(journal, "watching", json_true());
    ct_fail(job->error, CT_WAIT, "waiting to see whether the old key is still in use");
    job->error->delay_ms = left_ms < longest_ms ? left_ms : longest_ms;
    return CT_WAIT;
}

ct_status openai_in_use(const openai_job *job)
{
    ct_rotation *rotation = job->rotation;
    json_t *journal = rotation->journal;
    const char *id = ct_json_string(openai_old(job), "id");
    /* Each run uses credturn's own admin key, and OpenAI does not say who used a key. */
    if (!id || rotation->is_admin)
        return CT_OK;
    const char *doing = "look the old key up";
    CT_SCOPED char *path = openai_key_path(openai_project(job), id);
    OPENAI_SCOPED_REPLY reply = {0};
    int64_t asked_at = ct_now();
    if (openai_send(job, doing, (openai_request){.path = path}, &reply) != CT_OK ||
        openai_is_missing(&reply) || kit_same(reply.code, "project_archived") ||
        openai_expect(job, doing, &reply) != CT_OK)
        return job->error->status;
    int64_t lead = clock_lead(&reply, asked_at);
    int64_t since = later_of(
        ct_rotation_delivered_at(rotation) + lead,
        later_of(kit_integer(journal, "presented_at"), kit_integer(journal, "seen_used_at")));
    int64_t used_at = kit_integer(reply.json, "last_used_at");
    if (used_at <= since && watch(job, since - lead) != CT_OK)
        return job->error->status;
    json_object_del(journal, "watching");
    if (used_at > since) {
        json_object_set_new(journal, "seen_used_at", json_integer(used_at));
        ct_rotation_note(rotation, CT_NOTE_IN_USE,
                         "something used key %s at %s, after the reload; OpenAI does not say what",
                         id, ct_time_format(used_at).text);
    }
    return CT_OK;
}
