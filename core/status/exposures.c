#include "core/status/exposures.h"
#include "core/job/job.h"

static char *key_of(const json_t *credential)
{
    const char *provider = ct_json_string(credential, "provider");
    ct_service_handle service = {.name = (char *)ct_json_string(credential, "service")};
    ct_fingerprint fingerprint;
    (void)snprintf(fingerprint.hex, sizeof fingerprint.hex, "%s",
                   ct_json_string(credential, "fingerprint"));
    return ct_document_key(&fingerprint, provider ? ct_provider_find(provider) : NULL,
                           service.name ? &service : NULL);
}

/* With no service, the same login at another server may be what was settled. */
static bool is_closed(const json_t *document, const json_t *credential)
{
    return json_object_get(document, "retired_at") || json_object_get(document, "acked_at") ||
           (json_object_get(document, "settled_at") && ct_json_string(credential, "service"));
}

/* A value that only the probe saw has another fingerprint in each audit. */
static bool has_open_namesake(json_t *documents, const json_t *credential)
{
    const char *key;
    json_t *document;
    json_object_foreach (documents, key, document)
        if (json_object_get(document, "open") && !json_object_get(document, "provider") &&
            json_equal(json_object_get(document, "variables"),
                       json_object_get(credential, "variables")))
            return true;
    return false;
}

static char *advice_for(const json_t *credential)
{
    const char *next = ct_json_string(credential, "next");
    if (!ct_json_string(credential, "provider"))
        return ct_format("fix the runner that the audit found leaking; %s",
                         next ? next : "rotate it where it was issued");
    const char *first =
        json_string_value(json_array_get(json_object_get(credential, "variables"), 0));
    CT_SCOPED char *name = ct_shell_word(first ? first : "NAME");
    return ct_format("fix the runner that the audit found leaking, and run `credturn rotate "
                     "--variable %s`; if you rotated it by hand, run `credturn ack %s --note TEXT`",
                     name, name);
}

static json_t *open_document(const json_t *credential, const json_t *known)
{
    const char *provider = ct_json_string(credential, "provider");
    CT_SCOPED char *advice = advice_for(credential);
    json_t *open = json_pack("{s:s,s:o,s:I}", "kind", provider ? "exposed" : "manual", "detail",
                             ct_json_text(advice), "since", (json_int_t)ct_now());
    return json_pack("{s:o,s:s*,s:s*,s:s,s:I,s:o}", "variables",
                     json_deep_copy(json_object_get(credential, "variables")), "provider", provider,
                     "service", ct_json_string(credential, "service"), "fingerprint",
                     ct_json_string(credential, "fingerprint"), "first_seen",
                     (json_int_t)ct_setting_integer(known, "first_seen", ct_now()), "open", open);
}

static json_t *exposure_record(const json_t *credential)
{
    static const char *const copied[] = {"variables", "provider", "service", "principal",
                                         "fingerprint"};
    CT_SCOPED char *advice = advice_for(credential);
    json_t *fields = json_object();
    for (size_t i = 0; i < CT_COUNT(copied); i++)
        if (!json_is_null(json_object_get(credential, copied[i])))
            json_object_set(fields, copied[i], json_object_get(credential, copied[i]));
    json_object_set_new(fields, "next", ct_json_text(advice));
    return fields;
}

ct_status ct_exposure_documents(ct_state *state, const json_t *scan, json_t **documents,
                                ct_error *error)
{
    size_t index;
    const json_t *credential;
    json_array_foreach (json_object_get(scan, "credentials"), index, credential) {
        const char *fingerprint = ct_json_string(credential, "fingerprint");
        if (fingerprint && ct_state_documents_under(state, fingerprint, documents, error) != CT_OK)
            return error->status;
    }
    return ct_state_open_documents(state, documents, error);
}

void ct_open_exposures(ct_changes *changes, json_t *documents, const json_t *scan)
{
    size_t index;
    const json_t *credential;
    json_array_foreach (json_object_get(scan, "credentials"), index, credential) {
        if (!ct_json_string(credential, "fingerprint"))
            continue;
        CT_SCOPED char *key = key_of(credential);
        const json_t *known = json_object_get(documents, key);
        bool open = json_object_get(known, "open");
        if (!open && (is_closed(known, credential) || (!ct_json_string(credential, "provider") &&
                                                       has_open_namesake(documents, credential))))
            continue;
        if (!open)
            ct_changes_merge_credential(changes, key, open_document(credential, known));
        ct_changes_record(changes, "exposed", exposure_record(credential));
    }
}
