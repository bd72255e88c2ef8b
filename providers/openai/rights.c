#include "rights.h"
#include "evidence.h"
#include "scopes.h"

enum { LONGEST_LIFETIME_S = 365 * 86400, HIGHEST_SPEND_LIMIT = 1000000000 };

static json_t *make_rights(json_t *scopes, const char *role, int64_t lifetime, int64_t cents)
{
    if (lifetime > LONGEST_LIFETIME_S)
        lifetime = LONGEST_LIFETIME_S;
    return json_pack("{sO* ss sI sI}", "scopes", scopes, "role", role, "lifetime",
                     (json_int_t)lifetime, "cents", (json_int_t)cents);
}

static void note_rights(ct_rotation *rotation, ct_note kind, const json_t *rights)
{
    const json_t *scopes = json_object_get(rights, "scopes");
    CT_SCOPED char *names = openai_scopes_text(scopes);
    CT_SCOPED_TEXT text = {0};
    ct_text_puts(&text, scopes ? names : "unknown scopes");
    long long hours = openai_number(rights, "lifetime") / 3600;
    long long cents = openai_number(rights, "cents");
    if (openai_number(rights, "lifetime"))
        ct_text_printf(&text, "; expires after %lld%c", hours % 24 ? hours : hours / 24,
                       hours % 24 ? 'h' : 'd');
    if (cents)
        ct_text_printf(&text, "; at most $%lld.%02lld a month", cents / 100, cents % 100);
    ct_rotation_note(rotation, kind, "%s", text.data);
}

void openai_record_rights(const openai_job *job)
{
    const json_t *rights = json_object_get(job->rotation->journal, "rights");
    json_t *issued = json_object_get(job->rotation->memory, "issued");
    if (issued)
        json_object_set_new(issued, "scopes", json_deep_copy(json_object_get(rights, "scopes")));
    note_rights(job->rotation, CT_NOTE_RIGHTS_AFTER, rights);
}

static ct_status check_rule(const json_t *rule, ct_error *error)
{
    const json_t *scopes = json_object_get(rule, "scopes");
    const json_t *expires = json_object_get(rule, "expires");
    const json_t *limit = json_object_get(rule, "spend_limit");
    int64_t lifetime = json_integer_value(expires) / 1000;
    if (scopes && !json_array_size(scopes)) {
        ct_fail(error, CT_REFUSED, "`scopes` is empty, which OpenAI would read as all scopes");
        return ct_hint(error, "name at least one, or write scopes: [all]");
    }
    if (expires && (lifetime < 1 || lifetime > LONGEST_LIFETIME_S))
        return ct_fail(error, CT_REFUSED, "OpenAI takes an `expires` from 1s to 365d");
    if (limit && (json_integer_value(limit) < 1 || json_integer_value(limit) > HIGHEST_SPEND_LIMIT))
        return ct_fail(error, CT_REFUSED, "`spend_limit` is in dollars a month, from 1 to %d",
                       HIGHEST_SPEND_LIMIT);
    return CT_OK;
}

static ct_status refuse_unknown(const openai_job *job)
{
    const char *variable = "OPENAI_API_KEY";
    for (size_t i = json_array_size(job->rotation->facts); i-- > 0;) {
        const char *name = ct_json_string(json_array_get(job->rotation->facts, i), "variable");
        variable = name ? name : variable;
    }
    ct_fail(job->error, CT_REFUSED, "the key's scopes are unknown, so a new key might be wider");
    return ct_hint(job->error,
                   "look them up in OpenAI's dashboard and add them under `rules`: {variable: %s, "
                   "privileges: {scopes: [api.model.request, api.responses.write]}}, or "
                   "scopes: [all] for an unrestricted key",
                   variable);
}

static json_t *keep_instead(ct_rotation *rotation, const json_t *now, const char *reason)
{
    ct_rotation_note(rotation, CT_NOTE_WARNING, "the key keeps its scopes: %s", reason);
    rotation->profile = CT_KEEP;
    return json_deep_copy(now);
}

static json_t *guess(const ct_rotation *rotation)
{
    json_auto_t *all = openai_scopes_all();
    if (rotation->profile == CT_READ_ONLY)
        return openai_scopes_reading(all);
    json_auto_t *scopes = openai_scopes_inference(all);
    json_auto_t *refused = json_array();
    if (openai_flag(rotation->journal, "restricted"))
        json_array_append_new(refused, json_string(OPENAI_LIST_MODELS));
    return openai_scopes_beyond(scopes, refused);
}

static json_t *within(ct_rotation *rotation, const json_t *asked, const json_t *now)
{
    json_auto_t *beyond = openai_scopes_beyond(asked, now);
    CT_SCOPED char *names = openai_scopes_text(beyond);
    if (json_array_size(beyond))
        ct_rotation_note(rotation, CT_NOTE_WARNING,
                         "the rule asks for %s, which the old key lacks; a key is never widened",
                         names);
    return openai_scopes_common(asked, now);
}

/* `now` and `first` are the scopes of the old key and from before we narrowed it, or NULL. */
static json_t *choose_scopes(ct_rotation *rotation, const json_t *now, const json_t *first)
{
    const json_t *asked = json_object_get(rotation->rights, "scopes");
    /* Where nobody knew what the key had, the operator's rule is the word on it. */
    if (rotation->profile == CT_EXPLICIT && asked && !(now && first))
        return openai_scopes_are_all(asked) ? openai_scopes_all() : json_deep_copy(asked);
    if (!now)
        return guess(rotation);
    json_auto_t *scopes = NULL;
    if (rotation->profile == CT_WORKLOAD)
        scopes = openai_scopes_inference(now);
    else if (rotation->profile == CT_READ_ONLY)
        scopes = openai_scopes_reading(now);
    else if (rotation->profile == CT_EXPLICIT && asked)
        scopes = within(rotation, asked, now);
    else if (rotation->profile == CT_ORIGINAL && !first)
        return keep_instead(rotation, now, "its first ones were never known; name them in a rule");
    else
        return json_deep_copy(rotation->profile == CT_ORIGINAL ? first : now);
    return json_array_size(scopes) ? json_incref(scopes)
                                   : keep_instead(rotation, now, "the profile would leave it none");
}

static int64_t choose_cents(ct_rotation *rotation, int64_t before)
{
    int64_t asked = openai_number(rotation->rights, "spend_limit") * 100;
    if (before && asked > before)
        ct_rotation_note(rotation, CT_NOTE_WARNING,
                         "the old key's spend limit is lower than the rule's, and stays");
    return asked && (!before || asked < before) ? asked : before;
}

static json_t *choose(ct_rotation *rotation, const json_t *now, const json_t *first)
{
    json_auto_t *scopes =
        choose_scopes(rotation, json_object_get(now, "scopes"), json_object_get(first, "scopes"));
    const json_t *base = rotation->profile == CT_ORIGINAL ? first : now;
    bool as_before = rotation->profile == CT_KEEP || rotation->profile == CT_ORIGINAL;
    bool owner = as_before && openai_same(openai_text(base, "role"), "owner");
    int64_t lifetime = openai_number(rotation->rights, "expires") / 1000;
    return make_rights(scopes, owner ? "owner" : "member",
                       lifetime ? lifetime : openai_number(base, "lifetime"),
                       choose_cents(rotation, openai_number(base, "cents")));
}

static void note_losses(ct_rotation *rotation, const json_t *before, const json_t *after)
{
    json_auto_t *lost = openai_scopes_beyond(before, after);
    rotation->narrows = json_array_size(lost) > 0;
    if (openai_scopes_are_all(after) || (before && !rotation->narrows))
        return;
    if (before && !openai_scopes_are_all(before)) {
        CT_SCOPED char *names = openai_scopes_text(lost);
        ct_rotation_note(rotation, CT_NOTE_DROPPED, "loses the scopes %s", names);
        return;
    }
    json_auto_t *reads = openai_scopes_reading(after);
    json_auto_t *inference = openai_scopes_inference(after);
    CT_SCOPED char *names = openai_scopes_text(after);
    if (json_equal(reads, after))
        ct_rotation_note(rotation, CT_NOTE_DROPPED, "can no longer call models or change anything");
    else if (json_array_size(inference) == json_array_size(after))
        ct_rotation_note(rotation, CT_NOTE_DROPPED,
                         "can no longer use files, vector stores, batches, fine-tuning or any "
                         "other API but inference");
    else
        ct_rotation_note(rotation, CT_NOTE_DROPPED, "loses every scope but %s", names);
}

static void warn_of_doubt(ct_rotation *rotation, const json_t *scopes)
{
    CT_SCOPED char *names = openai_scopes_text(scopes);
    ct_rotation_note(rotation, CT_NOTE_WARNING,
                     "the old key's scopes are unknown, so the new key (%s) may be wider", names);
    if (rotation->profile != CT_WORKLOAD && rotation->profile != CT_READ_ONLY)
        json_object_set_new(rotation->journal, "approximate", json_true());
}

ct_status openai_choose_rights(const openai_job *job)
{
    ct_rotation *rotation = job->rotation;
    const json_t *old = openai_old(job);
    OPENAI_SCOPED_EVIDENCE evidence = {0};
    if (check_rule(rotation->rights, job->error) != CT_OK ||
        openai_old_scopes(job, &evidence) != CT_OK)
        return job->error->status;
    bool told = rotation->profile == CT_EXPLICIT && json_object_get(rotation->rights, "scopes");
    if (!evidence.exact && !told && rotation->scheduled)
        return refuse_unknown(job);
    json_auto_t *now = make_rights(evidence.scopes, openai_text(old, "role"),
                                   openai_number(old, "lifetime"), openai_number(old, "cents"));
    /* What a person has taken away since is not ours to give back. */
    const json_t *first = json_object_get(rotation->lineage, "original");
    if (!first || evidence.edited || !evidence.exact)
        first = now;
    json_object_set_new(rotation->memory, "original", json_deep_copy(first));
    json_t *rights = choose(rotation, now, first);
    json_object_set_new(rotation->journal, "rights", rights);
    json_object_set_new(rotation->journal, "was_unrestricted",
                        json_boolean(openai_scopes_are_all(evidence.scopes)));
    if (!evidence.exact && !told)
        warn_of_doubt(rotation, json_object_get(rights, "scopes"));
    if (openai_scopes_are_all(evidence.scopes))
        ct_rotation_note(rotation, CT_NOTE_REACH, "all scopes");
    note_losses(rotation, evidence.scopes, json_object_get(rights, "scopes"));
    note_rights(rotation, CT_NOTE_RIGHTS_BEFORE, now);
    openai_record_rights(job);
    return CT_OK;
}
