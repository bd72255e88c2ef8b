/* What the holder of an exposed key may have left behind. Nothing is removed. */
#include "api.h"
#include "listing.h"

enum { MOST_NAMED = 5, MOST_EXAMINED = 1000, LOG_TRIES = 3 };

/* Reviews the other keys of the project. A project key cannot make keys, so its neighbours are no
 * way back in. But they may have stood in the same place. */
static ct_status review_project_key(const openai_job *job)
{
    ct_rotation *rotation = job->rotation;
    const json_t *old = openai_old(job);
    json_auto_t *listing = NULL;
    if (openai_listing(job, OPENAI_KEYS, openai_project(job), KIT_ANY_AGE, &listing) != CT_OK)
        return job->error->status;
    const json_t *keys = openai_listed(listing, "by_owner", ct_json_string(old, "owner"));
    size_t named = 0;
    for (size_t i = 0; i < json_array_size(keys) && i < MOST_EXAMINED && named < MOST_NAMED; i++) {
        const json_t *key = json_array_get(keys, i);
        if (kit_cache_has(job->service->handled, kit_text(key, "id")))
            continue;
        named++;
        ct_rotation_note(rotation, CT_NOTE_REVIEW, "%s has another key, %s \"%s\"",
                         kit_text(old, "owner_name"), kit_text(key, "id"), kit_text(key, "name"));
    }
    ct_rotation_note(rotation, CT_NOTE_REVIEW,
                     "look at the key's usage, and at the files, vector stores and running jobs "
                     "of project %s; credturn does not examine them",
                     kit_text(old, "project_name"));
    return CT_OK;
}

static ct_status review_newer_admin_keys(const openai_job *job)
{
    ct_rotation *rotation = job->rotation;
    json_auto_t *listing = NULL;
    const ct_secret *admin;
    if (openai_listing(job, OPENAI_KEYS, NULL, ct_clock_ms(), &listing) != CT_OK ||
        openai_admin(job, &admin) != CT_OK)
        return job->error->status;
    json_auto_t *ours = openai_matches(listing, admin);
    size_t index;
    json_t *key;
    json_array_foreach (json_object_get(listing, "items"), index, key) {
        int64_t created_at = kit_integer(key, "created_at");
        bool in_use =
            !rotation->is_admin && json_array_size(ours) == 1 && key == json_array_get(ours, 0);
        if (created_at > rotation->created_at && !in_use &&
            !kit_cache_has(job->service->handled, kit_text(key, "id")))
            ct_rotation_leave_open(
                rotation, CT_WAY_IN, kit_text(key, "id"),
                "admin key %s \"%s\" is newer than the exposed one (made %s); delete "
                "it unless you know who made it",
                kit_text(key, "id"), kit_text(key, "name"), ct_time_format(created_at).text);
    }
    return CT_OK;
}

/* Says that a log which is refused or down was not checked, lest it pass for an empty one. */
static ct_status do_without_log(const openai_job *job)
{
    ct_error *error = job->error;
    if (kit_is_throttling(error) || (error->status == CT_TRANSIENT &&
                                     kit_has_tries_left(job->rotation, "log_tries", LOG_TRIES)))
        return error->status;
    ct_rotation_note(job->rotation, CT_NOTE_REVIEW, "not checked: what this key did; %s",
                     error->message);
    return kit_forgive(error);
}

static ct_status review_actions(const openai_job *job)
{
    CT_SCOPED char *path =
        openai_path("/organization/audit_logs?actor_ids%5B%5D={}", kit_text(openai_old(job), "id"));
    json_auto_t *events = json_array();
    OPENAI_SCOPED_REPLY reply = {0};
    openai_request request = {.path = path};
    const char *doing = "read the audit log";
    if (openai_pages(job, doing, request, events, &reply) != CT_OK ||
        openai_expect(job, doing, &reply) != CT_OK)
        return do_without_log(job);
    json_auto_t *counts = json_object();
    size_t index;
    json_t *event;
    json_array_foreach (events, index, event) {
        const char *type = kit_text(event, "type");
        if (!kit_cache_has(job->service->handled, kit_text(json_object_get(event, type), "id")))
            json_object_set_new(counts, type, json_integer(kit_integer(counts, type) + 1));
    }
    CT_SCOPED_TEXT summary = {0};
    const char *type;
    json_t *count;
    json_object_foreach (counts, type, count)
        ct_text_printf(&summary, "%s%lld %s", summary.size ? ", " : "", json_integer_value(count),
                       type);
    if (summary.size)
        ct_rotation_note(job->rotation, CT_NOTE_REVIEW,
                         "OpenAI's audit log shows what this key did: %s", summary.data);
    else
        ct_rotation_note(job->rotation, CT_NOTE_REVIEW,
                         "OpenAI's audit log, which records only while it is on, shows nothing "
                         "else that this key did");
    return CT_OK;
}

static ct_status review_admin_key(const openai_job *job)
{
    ct_rotation_note(job->rotation, CT_NOTE_REVIEW,
                     "an admin key can invite people and make project keys; look at the "
                     "organization's members, invitations and service accounts");
    return review_newer_admin_keys(job) == CT_OK ? review_actions(job) : job->error->status;
}

ct_status openai_review(const openai_job *job)
{
    ct_rotation *rotation = job->rotation;
    if (rotation->scheduled || !ct_json_string(openai_old(job), "id"))
        return CT_OK;
    /* A resumed process has not seen these two go by. */
    kit_cache_mark(job->service->handled, kit_text(openai_old(job), "id"));
    if (ct_json_string(rotation->journal, "key"))
        kit_cache_mark(job->service->handled, kit_text(rotation->journal, "key"));
    ct_status status = openai_project(job) ? review_project_key(job) : review_admin_key(job);
    if (!kit_is_throttling(job->error))
        return status;
    CT_SCOPED char *id = ct_format("review of %s", kit_text(openai_old(job), "id"));
    ct_rotation_leave_open(rotation, CT_TO_DO, id,
                           "throttling cut the review short (%s); look through the keys and the "
                           "audit log in OpenAI's dashboard",
                           job->error->message);
    return kit_forgive(job->error);
}
