/* Taking back what a rotation made: after a lost reply, and to withdraw it. */
#include "account.h"
#include "listing.h"

enum { CLOCK_SKEW_S = 60, FIRST_KEY_LAG_S = 5, MOST_STRAYS = 10 };

static bool bears_our_name(const openai_job *job, const json_t *item)
{
    return kit_same(kit_text(item, "name"), openai_own_name(job->rotation).text);
}

static bool is_stray(const openai_job *job, const json_t *key)
{
    return kit_flag(json_object_get(job->rotation->journal, "strays"), kit_text(key, "id"));
}

/* Reports a key that is not ours. The verdict is final: a later request of ours does not make the
 * key ours. */
static void report_stray(const openai_job *job, bool is_way_in, const json_t *key)
{
    const char *id = kit_text(key, "id");
    json_auto_t *entry = json_pack("{s{sb}}", "strays", id, true);
    json_object_update_recursive(job->rotation->journal, entry);
    CT_SCOPED char *text =
        ct_format("key %s \"%s\" of %s appeared during the rotation and was left "
                  "alone; find out who made it",
                  id, kit_text(key, "name"), kit_text(openai_owner_of(key), "name"));
    if (is_way_in)
        ct_rotation_leave_open(job->rotation, CT_WAY_IN, id, "%s", text);
    else
        ct_rotation_note(job->rotation, CT_NOTE_REVIEW, "%s", text);
}

static ct_status delete_own_key(const openai_job *job, const char *id)
{
    bool refused;
    if (openai_delete_key(job, id, &refused) != CT_OK)
        return job->error->status;
    if (refused)
        ct_rotation_leave_open(
            job->rotation, CT_WAY_IN, id,
            "OpenAI refuses to delete key %s, which credturn made and does not use; "
            "delete it in the dashboard",
            id);
    return CT_OK;
}

/* Deletes the keys that this rotation made. Keys of our name are ours as long as there are no more
 * of them than we asked for. The one that we hold is the caller's to delete. */
static ct_status discard_keys(const openai_job *job, const json_t *keys)
{
    const json_t *journal = job->rotation->journal;
    int64_t named = 0;
    size_t index;
    json_t *key;
    json_array_foreach (keys, index, key)
        named += bears_our_name(job, key) && !is_stray(job, key);
    bool attributable = named <= kit_integer(journal, "keys_sent");
    int64_t since = kit_integer(journal, "begun_at") - CLOCK_SKEW_S;
    int strays = kit_flag(journal, "doubts") ? 0 : MOST_STRAYS;
    json_array_foreach (keys, index, key) {
        const char *id = kit_text(key, "id");
        if (is_stray(job, key) || kit_same(id, ct_json_string(journal, "key")) ||
            kit_same(id, ct_json_string(openai_old(job), "id")))
            continue;
        if (!bears_our_name(job, key)) {
            if (kit_integer(key, "created_at") >= since &&
                !kit_cache_has(job->service->handled, id) && strays++ < MOST_STRAYS)
                report_stray(job, false, key);
        } else if (!attributable) {
            report_stray(job, true, key);
        } else if (delete_own_key(job, id) != CT_OK) {
            return job->error->status;
        }
    }
    return CT_OK;
}

/* Whether this can be the key that came with a plain account whose making was cut short. */
static bool is_first_key(const openai_job *job, const json_t *keys, const json_t *key)
{
    const json_t *journal = job->rotation->journal;
    int64_t made_at = kit_integer(openai_owner_of(key), "created_at");
    return kit_integer(journal, "plain_sent") > kit_integer(journal, "plain_done") &&
           json_array_size(keys) == 1 &&
           kit_integer(key, "created_at") - FIRST_KEY_LAG_S <= made_at;
}

static ct_status discard_account(const openai_job *job, const char *id, const json_t *keys)
{
    int64_t named = 0;
    bool only_ours = true;
    size_t index;
    json_t *key;
    json_array_foreach (keys, index, key) {
        if (is_stray(job, key)) {
            only_ours = false;
        } else if (bears_our_name(job, key)) {
            only_ours &= ++named <= kit_integer(job->rotation->journal, "keys_sent");
        } else if (!is_first_key(job, keys, key)) {
            report_stray(job, true, key);
            only_ours = false;
        }
    }
    return only_ours ? openai_delete_account(job, id) : discard_keys(job, keys);
}

/* The ids of the accounts that this rotation made, as the keys of `ids`. */
static ct_status find_accounts(const openai_job *job, json_t *ids)
{
    const json_t *journal = job->rotation->journal;
    if (ct_json_string(journal, "account"))
        json_object_set_new(ids, ct_json_string(journal, "account"), json_true());
    if (!kit_flag(journal, "doubts") ||
        !(kit_integer(journal, "plain_sent") || kit_integer(journal, "bare_sent")))
        return CT_OK;
    const char *doing = "list the service accounts";
    CT_SCOPED char *path =
        openai_path("/organization/projects/{}/service_accounts", openai_project(job));
    json_auto_t *accounts = json_array();
    OPENAI_SCOPED_REPLY reply = {0};
    if (openai_pages(job, doing, (openai_request){.path = path}, accounts, &reply) != CT_OK ||
        openai_expect(job, doing, &reply) != CT_OK)
        return job->error->status;
    size_t index;
    json_t *account;
    json_array_foreach (accounts, index, account)
        if (bears_our_name(job, account))
            json_object_set_new(ids, kit_text(account, "id"), json_true());
    return CT_OK;
}

static ct_status sweep(const openai_job *job, bool spare)
{
    const char *project = openai_project(job);
    json_auto_t *accounts = json_object();
    json_auto_t *listing = NULL;
    if (find_accounts(job, accounts) != CT_OK ||
        openai_listing(job, OPENAI_KEYS, project, ct_clock_ms(), &listing) != CT_OK)
        return job->error->status;
    if (!project)
        return discard_keys(job, json_object_get(listing, "items"));
    const char *target = openai_target_account(job);
    if (spare)
        json_object_del(accounts, target);
    const char *id;
    json_t *unused;
    json_object_foreach (accounts, id, unused)
        if (discard_account(job, id, openai_listed(listing, "by_owner", id)) != CT_OK)
            return job->error->status;
    if (json_object_get(accounts, target) || !kit_integer(job->rotation->journal, "keys_sent"))
        return CT_OK;
    return discard_keys(job, openai_listed(listing, "by_owner", target));
}

ct_status openai_discard(const openai_job *job, bool spare)
{
    json_t *journal = job->rotation->journal;
    if (!json_object_get(journal, "begun_at"))
        return CT_OK;
    if (kit_flag(journal, "pending"))
        json_object_set_new(journal, "doubts", json_true());
    const char *held = spare ? NULL : ct_json_string(journal, "key");
    if (sweep(job, spare) != CT_OK || (held && delete_own_key(job, held) != CT_OK))
        return job->error->status;
    json_object_del(journal, "pending");
    if (!spare) {
        json_object_del(journal, "account");
        json_object_del(journal, "key");
    }
    return CT_OK;
}

ct_status openai_withdraw(const openai_job *job)
{
    json_object_del(job->rotation->journal, "verified");
    return openai_discard(job, false);
}
