/* credturn's own --json output, which names credentials by their keyed fingerprints. */
#include "core/report/reader.h"

static json_t *text_or_null(const json_t *string)
{
    return ct_json_text(json_string_value(string));
}

static void hide(ct_report_reader *reader, const json_t *name, bool secret)
{
    ct_hidden_value *hidden =
        ct_reader_hide(reader, CT_HIDDEN_ABSENT, span_of_json(name), span_of(""));
    if (hidden) {
        hidden->secret = secret;
        hidden->neighbour = !secret;
    }
}

/* Returns whether the credential is given by its names alone. */
static bool read_credential(ct_report_reader *reader, const json_t *credential, ct_map *claimed)
{
    const json_t *names = json_object_get(credential, "variables");
    const json_t *fingerprint = json_object_get(credential, "fingerprint");
    bool by_name = !span_of_json(fingerprint).size || fingerprint == reader->cut_string;
    json_t *variables = json_array();
    for (size_t i = 0; i < json_array_size(names); i++) {
        const json_t *name = json_array_get(names, i);
        if (!span_of_json(name).size || name == reader->cut_string)
            continue;
        *ct_map_slot(claimed, json_string_value(name), json_string_length(name)) = claimed;
        json_array_append_new(variables, text_or_null(name));
        if (by_name)
            hide(reader, name, true);
        else
            ct_reader_name(reader, span_of_json(name));
    }
    if (by_name) {
        json_decref(variables);
        return true;
    }
    json_array_append_new(
        reader->report->fingerprints,
        json_pack("{sososo}", "fingerprint", text_or_null(fingerprint), "provider",
                  text_or_null(json_object_get(credential, "provider")), "variables", variables));
    return false;
}

static void read_credentials(ct_report_reader *reader, const json_t *names,
                             const json_t *credentials)
{
    CT_SCOPED_MAP claimed = {0};
    bool any_by_name = false;
    for (size_t i = 0; i < json_array_size(credentials); i++)
        any_by_name |= read_credential(reader, json_array_get(credentials, i), &claimed);
    /* A password that is looked up by name needs its host and user too. */
    for (size_t i = 0; any_by_name && i < json_array_size(names); i++) {
        ct_span name = span_of_json(json_array_get(names, i));
        if (name.size && !ct_map_get(&claimed, name.data, name.size))
            hide(reader, json_array_get(names, i), false);
    }
}

bool ct_read_own_output(ct_report_reader *reader, json_t *object)
{
    const json_t *schema = json_object_get(object, "schema");
    const json_t *names = json_object_get(object, "variables");
    const json_t *credentials = json_object_get(object, "credentials");
    if (!schema ||
        !(json_is_array(credentials) || (json_is_array(names) && reader->cut_container)) ||
        !(ct_reader_wants(reader, "credturn") || ct_reader_wants(reader, "json")))
        return false;
    if (!span_is(span_of_json(schema), "1")) {
        reader->failed = true;
        ct_fail(reader->error, CT_INVALID, "%s is the output of another version of credturn",
                reader->report->source);
        ct_hint(reader->error, "use the version that wrote it, or make the report again");
        return true;
    }
    ct_reader_found(reader, "credturn", true);
    reader->may_be_empty = true;
    reader->environment = NULL;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const json_t *name = json_array_get(names, i);
        if (span_of_json(name).size && name != reader->cut_string)
            ct_reader_name(reader, span_of_json(name));
    }
    read_credentials(reader, names, credentials);
    if (span_is(span_of_json(json_object_get(object, "verdict")), "inconclusive"))
        ct_reader_incomplete(reader, "the audit that wrote it was inconclusive");
    const json_t *sources = json_object_get(object, "reports");
    for (size_t i = 0; i < json_array_size(sources); i++) {
        if (json_is_string(json_object_get(json_array_get(sources, i), "incomplete")))
            ct_reader_incomplete(reader, "it was made from a report that was incomplete");
    }
    return true;
}
