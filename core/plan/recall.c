#include "core/plan/recall.h"

#include <string.h>

char *ct_credential_key(const ct_state *state, const ct_credential *credential)
{
    ct_fingerprint fingerprint = ct_credential_fingerprint(state, credential);
    return ct_document_key(&fingerprint, credential->provider, credential->service);
}

static ct_fingerprint report_key(const ct_run *run, const ct_report *report)
{
    CT_SCOPED_SECRET digest = ct_secret_new(report->digest.hex, strlen(report->digest.hex));
    return ct_state_fingerprint(run->state, "report", NULL, digest);
}

bool ct_recalls_name(const ct_match *match, const char *name)
{
    const char *key;
    json_t *entry;
    json_object_foreach (json_object_get(match->earlier, "shown"), key, entry)
        if (ct_json_has(json_object_get(entry, "variables"), name))
            return true;
    return false;
}

bool ct_recalls_doubt(const ct_list *matches, const ct_job *job)
{
    bool unseen_before = matches->count && job->provider;
    CT_EACH (const ct_match, match, matches) {
        json_t *doubt =
            json_object_get(json_object_get(match->earlier, "doubts"), job->fingerprint.hex);
        if (json_is_true(doubt))
            return true;
        unseen_before &= match->earlier && !doubt;
    }
    return unseen_before;
}

static bool is_being_rotated(const json_t *rows, const char *key)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *old = ct_json_string(json_object_get(json_array_get(rows, i), "body"), "key");
        if (old && strcmp(old, key) == 0)
            return true;
    }
    return false;
}

/* Of the readings of one text, keeps those that a run went on with; failing that, the likeliest. */
static ct_status choose_readings(ct_run *run, json_t *earlier, ct_error *error)
{
    json_t *shown = json_object_get(earlier, "shown"), *chosen = json_copy(shown), *entry;
    json_auto_t *rows = NULL;
    const char *key;
    json_object_set_new(earlier, "chosen", chosen);
    if (ct_state_rotations(run->state, &rows, error) != CT_OK)
        return error->status;
    json_object_foreach (shown, key, entry) {
        const char *likeliest = ct_json_string(entry, "reading_of");
        json_auto_t *document = NULL;
        if (!likeliest || !json_object_get(shown, likeliest))
            continue;
        if (ct_state_credential(run->state, key, &document, error) != CT_OK)
            return error->status;
        const char *outdone = document || is_being_rotated(rows, key) ? likeliest : key;
        json_object_del(chosen, outdone);
        json_object_set_new(json_object_get(earlier, "doubts"),
                            ct_json_string(json_object_get(shown, outdone), "fingerprint"),
                            json_true());
    }
    return CT_OK;
}

ct_status ct_recall(ct_run *run, ct_match *match, ct_error *error)
{
    json_decrefp(&match->earlier);
    if (ct_state_credential(run->state, report_key(run, match->report).hex, &match->earlier,
                            error) != CT_OK)
        return error->status;
    if (json_is_true(json_object_get(match->earlier, "whole")))
        match->unexplained = NULL;
    if (!match->earlier)
        return CT_OK;
    /* A password gets another key once a provider is configured for its server. */
    CT_EACH (const ct_credential, credential, &match->shown)
        if (credential->service && !ct_matches_by_value(credential->provider))
            json_object_del(json_object_get(match->earlier, "shown"),
                            ct_credential_fingerprint(run->state, credential).hex);
    return choose_readings(run, match->earlier, error);
}

json_t *ct_recalled_credentials(const ct_match *match)
{
    return json_object_get(match->earlier, "chosen");
}

static json_t *entry_for(const ct_run *run, const ct_credential *credential)
{
    CT_SCOPED char *key = ct_credential_key(run->state, credential);
    CT_SCOPED char *likelier = credential->other_reading_of
                                   ? ct_credential_key(run->state, ct_likeliest_reading(credential))
                                   : NULL;
    return json_pack("{s:s,s:s,s:s*,s:o,s:s*}", "key", key, "fingerprint",
                     ct_credential_fingerprint(run->state, credential).hex, "provider",
                     credential->provider ? credential->provider->name : NULL, "variables",
                     json_deep_copy(credential->variables), "reading_of", likelier);
}

static json_t *earlier_or_empty(const ct_match *match, const char *member)
{
    json_t *earlier = json_object_get(match->earlier, member);
    return earlier ? json_deep_copy(earlier) : json_object();
}

static json_t *document_for(const ct_run *run, const ct_match *match, const ct_discovery *found)
{
    json_t *shown = earlier_or_empty(match, "shown");
    json_t *doubts = earlier_or_empty(match, "doubts");
    CT_EACH (const ct_credential, credential, &match->shown) {
        json_t *entry = entry_for(run, credential);
        json_object_set_new(shown, ct_json_string(entry, "key"), entry);
    }
    CT_EACH (const ct_credential, credential, &found->credentials) {
        ct_fingerprint fingerprint = ct_credential_fingerprint(run->state, credential);
        if (credential->doubtful || !match->earlier)
            json_object_set_new(doubts, fingerprint.hex, json_boolean(credential->doubtful));
    }
    return json_pack("{s:o,s:o,s:b}", "shown", shown, "doubts", doubts, "whole",
                     !match->unexplained);
}

ct_status ct_remember(ct_run *run, const ct_list *matches, const ct_discovery *found,
                      ct_error *error)
{
    ct_changes *changes = ct_changes_new();
    CT_EACH (const ct_match, match, matches)
        if (match->needed && match->shown.count)
            ct_changes_merge_credential(changes, report_key(run, match->report).hex,
                                        document_for(run, match, found));
    return ct_state_commit(run->state, changes, error);
}
