/* The ways in which platforms write down an environment: an object, a list of NAME=value, a list
 * of {name, value} or {name, valueFrom}, and the base64 of a Kubernetes Secret. */
#include "core/report/reader.h"

static json_t *member_either(const json_t *object, const char *one, const char *other)
{
    json_t *member = json_object_get(object, one);
    return member ? member : json_object_get(object, other);
}

static void flatten(const json_t *value, ct_text *text)
{
    const char *key;
    json_t *member;
    if (json_is_string(value))
        text_add_span(text, span_of_json(value));
    for (size_t i = 0; i < json_array_size(value); i++) {
        ct_text_puts(text, i ? "," : "");
        flatten(json_array_get(value, i), text);
    }
    json_object_foreach ((json_t *)value, key, member) {
        ct_text_printf(text, "%s=", key);
        flatten(member, text);
        ct_text_putc(text, ';');
    }
}

static void add_value(ct_report_reader *reader, ct_span name, const json_t *value)
{
    CT_SCOPED_TEXT nested = {0};
    if (json_is_null(value)) {
        ct_reader_hide(reader, CT_HIDDEN_ABSENT, name, span_of(""));
    } else if (value == reader->cut_string) {
        ct_reader_hide(reader, CT_HIDDEN_CUT, name, span_of_json(value));
    } else if (json_is_string(value)) {
        ct_reader_add(reader, name, span_of_json(value));
    } else {
        flatten(value, &nested);
        ct_reader_add(reader, name, span_of_text(&nested));
    }
}

/* Returns the name under which a store of that Secret or parameter path would hold the value. */
static ct_span source_name(const json_t *source)
{
    if (json_is_object(source))
        return span_of_json(json_object_get(json_object_get(source, "secretKeyRef"), "key"));
    const char *arn = json_string_value(source), *slash = arn ? strrchr(arn, '/') : NULL;
    /* Secrets Manager: ...:secret:NAME:JSON-KEY:STAGE:VERSION */
    ct_span fields = span_of(arn ? strstr(arn, ":secret:") : NULL), key;
    if (span_take(&fields, ":secret:") && span_split(&fields, ':', &key) &&
        span_split(&fields, ':', &key) && key.size)
        return key;
    return span_of(slash ? slash + 1 : arn);
}

static void add_record(ct_report_reader *reader, const json_t *record, const char *format)
{
    json_t *name = member_either(record, "name", "Name");
    json_t *value = member_either(record, "value", "Value");
    json_t *source = member_either(record, "valueFrom", "ValueFrom");
    if (!json_is_string(name) || name == reader->cut_string)
        return;
    if (source || (!value && record == reader->cut_container))
        ct_reader_alias(ct_reader_hide(reader, CT_HIDDEN_ABSENT, span_of_json(name), span_of("")),
                        source_name(source));
    else if (!value)
        ct_reader_add(reader, span_of_json(name), span_of(""));
    else if (strcmp(format, "kubernetes") == 0 && value != reader->cut_string &&
             span_find(span_of_json(value), "$("))
        ct_reader_hide(reader, CT_HIDDEN_TEMPLATE, span_of_json(name), span_of_json(value));
    else
        add_value(reader, span_of_json(name), value);
}

static void add_string(ct_report_reader *reader, const json_t *string)
{
    ct_span value = span_of_json(string), name;
    bool has_value = span_find_byte(value, '=') != NULL, cut = string == reader->cut_string;
    if (!span_split(&value, '=', &name) || !name.size || (cut && !has_value))
        return;
    if (has_value && !cut)
        ct_reader_add(reader, name, value);
    else
        ct_reader_hide(reader, cut ? CT_HIDDEN_CUT : CT_HIDDEN_ABSENT, name, value);
}

/* Whether the entry is a name and a value, as Python's os.environ.items() prints. */
static bool is_pair(const json_t *entry)
{
    return json_array_size(entry) == 2 && json_is_string(json_array_get(entry, 0));
}

static ct_span entry_name(const json_t *entry)
{
    ct_span text = span_of_json(entry), name;
    if (json_is_object(entry))
        return span_of_json(member_either(entry, "name", "Name"));
    if (is_pair(entry))
        return span_of_json(json_array_get(entry, 0));
    span_split(&text, '=', &name);
    return name;
}

/* Whether a list holds variables. Lists of other things have these shapes too: a pod's "secrets"
 * are volumes and pull secrets. */
static bool is_environment_list(const json_t *list)
{
    size_t upper = 0, typical = 0, valued = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        ct_span name = entry_name(entry);
        bool has_value = member_either(entry, "value", "Value") ||
                         member_either(entry, "valueFrom", "ValueFrom") || is_pair(entry) ||
                         span_find_byte(span_of_json(entry), '=');
        upper += has_value && ct_is_upper_name(name);
        typical += ct_is_typical_name(name);
        valued += has_value && ct_is_name(name) && ct_span_is_secret_name(name);
        if (upper || valued || typical >= 3)
            return true;
    }
    return typical && typical * 2 >= json_array_size(list);
}

bool ct_read_environment(ct_report_reader *reader, json_t *value, const char *format)
{
    const char *key;
    json_t *member;
    if (!json_object_size(value) && !is_environment_list(value))
        return false;
    bool certain = json_is_array(value);
    json_object_foreach (value, key, member) {
        certain = certain || ct_is_upper_name(span_of(key));
        add_value(reader, span_of(key), member);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *entry = json_array_get(value, i);
        if (json_is_object(entry))
            add_record(reader, entry, format);
        else if (is_pair(entry))
            add_value(reader, entry_name(entry), json_array_get(entry, 1));
        else
            add_string(reader, entry);
    }
    ct_reader_found(reader, format, certain);
    return true;
}

static void add_base64(ct_report_reader *reader, ct_span name, const json_t *encoded)
{
    CT_SCOPED_TEXT value = {0};
    ct_span text = span_of_json(encoded);
    bool cut = encoded == reader->cut_string;
    if (!json_is_string(encoded) ||
        !ct_text_decode_base64(&value, text.data, cut ? text.size / 4 * 4 : text.size))
        ct_reader_hide(reader, CT_HIDDEN_ABSENT, name, span_of(""));
    else if (cut)
        ct_reader_hide(reader, CT_HIDDEN_CUT, name, span_of_text(&value));
    else
        ct_reader_add(reader, name, span_of_text(&value));
}

static void note_name(ct_map *names, const json_t *name)
{
    if (json_is_string(name))
        *ct_map_slot(names, json_string_value(name), json_string_length(name)) = names;
}

bool ct_read_kubernetes_data(ct_report_reader *reader, json_t *object)
{
    ct_span kind = span_of_json(json_object_get(object, "kind"));
    json_t *data = json_object_get(object, "data"), *member;
    /* kubectl sorts the keys, so a Secret that is cut off has lost its kind. */
    bool secret = span_is(kind, "Secret") ||
                  (!kind.size && json_object_get(object, "apiVersion") && json_is_object(data));
    if (!secret && !span_is(kind, "ConfigMap"))
        return false;
    ct_reader_found(reader, "kubernetes", true);
    reader->environment = NULL;
    const char *key;
    json_object_foreach (data, key, member) {
        if (secret)
            add_base64(reader, span_of(key), member);
        else
            add_value(reader, span_of(key), member);
    }
    json_object_foreach (json_object_get(object, "stringData"), key, member)
        add_value(reader, span_of(key), member);
    if (secret)
        note_name(&reader->secret_objects,
                  json_object_get(json_object_get(object, "metadata"), "name"));
    return true;
}

void ct_note_secret_sources(ct_report_reader *reader, const json_t *sources)
{
    for (size_t i = 0; i < json_array_size(sources); i++) {
        json_t *name =
            json_object_get(json_object_get(json_array_get(sources, i), "secretRef"), "name");
        if (!json_is_string(name))
            continue;
        ct_reader_found(reader, "kubernetes", true);
        ct_list_add(&reader->secret_references, json_incref(name));
    }
}

void ct_finish_kubernetes(ct_report_reader *reader)
{
    CT_EACH (json_t, name, &reader->secret_references) {
        ct_span text = span_of_json(name);
        if (!reader->report->incomplete &&
            !ct_map_get(&reader->secret_objects, text.data, text.size)) {
            CT_SCOPED_TEXT why = {0};
            ct_text_puts(&why, "envFrom adds the variables of the Secret \"");
            ct_text_add_printable(&why, text.data, text.size < 64 ? text.size : 64);
            ct_text_puts(&why, "\", which it does not show; put both in one report with "
                               "`kubectl get pod/NAME secret/NAME -o json`");
            ct_reader_incomplete(reader, why.data);
        }
        json_decref(name);
    }
    ct_list_drop(&reader->secret_references);
    ct_map_drop(&reader->secret_objects);
}
