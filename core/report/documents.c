/* Finds the JSON documents and printed objects in a text, and the environments in those. */
#include "core/classify/classify.h"
#include "core/report/reader.h"

#include <strings.h>

static bool key_among(const char *key, const char *const *keys)
{
    while (*keys && strcasecmp(key, *keys) != 0)
        keys++;
    return *keys != NULL;
}

static bool is_scalar(const json_t *value)
{
    return json_is_string(value) || json_is_null(value);
}

static bool is_generic(const char *format)
{
    return key_among(format, (const char *const[]){"json", "python", "node", NULL});
}

/* Returns the platform that an object's members give away, or else that of the object around it. */
static const char *platform_of(const json_t *object, const char *outer)
{
    if (json_object_get(object, "apiVersion") || json_object_get(object, "containers"))
        return "kubernetes";
    if (json_object_get(object, "containerDefinitions") ||
        json_object_get(object, "containerOverrides"))
        return "ecs";
    if (json_object_get(object, "FunctionName") || json_object_get(object, "Variables"))
        return "lambda";
    return json_is_array(json_object_get(object, "Env")) ? "docker" : outer;
}

static bool accepts(const ct_report_reader *reader, const char *format)
{
    return ct_reader_wants(reader, format) || (reader->forced && is_generic(reader->forced));
}

static bool walk(ct_report_reader *reader, json_t *value, const char *format);

/* Empties a value that was read, so that the search of the rest does not find it again. */
static bool consume(json_t *value, bool read)
{
    if (read && json_is_object(value))
        json_object_clear(value);
    else if (read)
        json_array_clear(value);
    return read;
}

static bool holds_environment(const char *key, const json_t *member, const char *format)
{
    static const char *const keys[] = {"env",       "envs",    "environ", "environment",
                                       "variables", "secrets", NULL};
    if (json_is_object(json_object_get(member, "Variables")))
        return false;
    /* A list that a person or a script made may be called anything. */
    return key_among(key, keys) || (is_generic(format) && json_is_array(member) &&
                                    (strcasestr(key, "env") || strcasestr(key, "var") ||
                                     strcasestr(key, "leak") || strcasestr(key, "expos")));
}

static bool walk_members(ct_report_reader *reader, json_t *object, const char *format)
{
    const char *key;
    json_t *member;
    bool any = false;
    /* ECS keeps a container's environment and its secrets apart, and they are neighbours. */
    ct_variables *outer = reader->environment;
    reader->environment = NULL;
    json_object_foreach (object, key, member) {
        if (strcmp(key, "envFrom") == 0)
            ct_note_secret_sources(reader, member);
        if (strcmp(key, "environmentFiles") == 0 && json_array_size(member))
            ct_reader_incomplete(reader, "the task also reads environmentFiles, whose variables "
                                         "are not shown; use /proc/PID/environ as the report");
        if (holds_environment(key, member, format) && accepts(reader, format))
            any |= consume(member, ct_read_environment(reader, member, format));
        any |= walk(reader, member, format);
    }
    reader->environment = outer;
    return any;
}

/* Whether the keys are variables' names, which shows an environment wherever it stands. */
static bool has_typical_keys(json_t *object)
{
    size_t typical = 0;
    const char *key;
    json_t *member;
    json_object_foreach (object, key, member) {
        if (is_scalar(member) && ct_is_typical_name(span_of(key)) &&
            (++typical == 3 || ct_name_is_secret(key)))
            return true;
    }
    return false;
}

static bool walk(ct_report_reader *reader, json_t *value, const char *format)
{
    bool any = false;
    for (size_t i = 0; i < json_array_size(value) && !reader->failed; i++)
        any |= walk(reader, json_array_get(value, i), format);
    if (!json_object_size(value) || reader->failed)
        return any;
    if (accepts(reader, format) && has_typical_keys(value)) {
        ct_variables *outer = reader->environment;
        reader->environment = NULL;
        ct_read_environment(reader, value, format);
        reader->environment = outer;
        return consume(value, true);
    }
    return consume(value,
                   ct_read_own_output(reader, value) || ct_read_finding(reader, value) ||
                       (accepts(reader, "kubernetes") && ct_read_kubernetes_data(reader, value))) ||
           walk_members(reader, value, platform_of(value, format));
}

/* Whether a member holds a secret. "key" is too common a member of other records to be a secret by
 * its name. */
static bool is_secret_member(const char *key, const json_t *member)
{
    ct_span value = span_of_json(member);
    return ct_classify(strcasecmp(key, "key") ? key : "ID", value.data, value.size).class ==
           CT_CLASS_SECRET;
}

/* Searches a flag in a list of arguments together with the next element, its value. */
static bool search_flag(ct_report_reader *reader, const json_t *flag, const json_t *value,
                        size_t *number)
{
    CT_SCOPED_TEXT both = {0};
    if (!span_starts(span_of_json(flag), "--") || !json_is_string(value) ||
        span_starts(span_of_json(value), "-") || value == reader->cut_string)
        return false;
    text_add_span(&both, span_of_json(flag));
    ct_text_putc(&both, ' ');
    text_add_span(&both, span_of_json(value));
    ct_read_loose_secrets(reader, span_of_text(&both), "other field", *number += 2);
    return true;
}

typedef struct {
    bool by_name; /* no platform says what its members are */
    size_t number;
    ct_text unread; /* the members that gave nothing, as lines of `key: value` */
} other_fields;

/* Searches all the strings of a value for secrets. A command line is no environment, but a password
 * in one has leaked all the same. */
static void search_rest(ct_report_reader *reader, json_t *value, other_fields *rest)
{
    const char *key;
    json_t *member;
    if (json_is_string(value) && value != reader->cut_string &&
        !ct_read_loose_secrets(reader, span_of_json(value), "other field", ++rest->number) &&
        rest->by_name)
        text_add_span(&rest->unread, span_of_json(value));
    if (rest->by_name)
        ct_text_putc(&rest->unread, '\n');
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (search_flag(reader, json_array_get(value, i), json_array_get(value, i + 1),
                        &rest->number))
            i++;
        else
            search_rest(reader, json_array_get(value, i), rest);
    }
    json_object_foreach (value, key, member) {
        /* kubectl apply keeps a copy of the whole object there. */
        if (span_ends(span_of(key), "/last-applied-configuration"))
            continue;
        if (rest->by_name && member != reader->cut_string && ct_name_is_secret(key) &&
            is_secret_member(key, member)) {
            ct_reader_add(reader, span_of(key), span_of_json(member));
            continue;
        }
        if (rest->by_name)
            ct_text_printf(&rest->unread, "%s: ", key);
        search_rest(reader, member, rest);
    }
}

void ct_read_other_fields(ct_report_reader *reader, json_t *document, const char *dialect)
{
    const char *format = reader->report->format;
    size_t names = json_array_size(reader->report->names);
    other_fields rest = {.by_name = !format || is_generic(format)};
    search_rest(reader, document, &rest);
    ct_read_unread(reader, span_of_text(&rest.unread));
    reader->report->has_other_text |= span_trim(span_of_text(&rest.unread)).size > 0;
    ct_text_drop(&rest.unread);
    if (json_array_size(reader->report->names) > names)
        ct_reader_found(reader, dialect, false);
}

/* Whether an object is itself names and values, rather than some other record. */
static bool is_flat_environment(json_t *object)
{
    size_t upper = 0;
    bool secret = false;
    const char *key;
    json_t *member;
    json_object_foreach (object, key, member)
        upper += is_scalar(member) && ct_is_upper_name(span_of(key));
    if (upper && upper * 2 >= json_object_size(object))
        return true;
    json_object_foreach (object, key, member) {
        if (!is_scalar(member))
            return false;
        secret = secret || is_secret_member(key, member);
    }
    return secret;
}

/* Takes the printed text out of a runner's result, or a line of a JSON log. */
static bool unwrap(ct_report_reader *reader, json_t *object)
{
    static const char *const outputs[] = {"stdout",  "stderr", "output",      "result",  "log",
                                          "message", "msg",    "textPayload", "content", NULL};
    const char *key;
    json_t *member;
    bool any = false;
    json_object_foreach (object, key, member) {
        ct_span text = span_of_json(member);
        if (!text.size || !key_among(key, outputs) || ct_is_upper_name(span_of(key)))
            continue;
        ct_text *stream = strcasecmp(key, "stderr") ? &reader->wrapped : &reader->wrapped_errors;
        if (stream->size && !span_ends(span_of_text(stream), "\n"))
            ct_text_putc(stream, '\n');
        text_add_span(stream, text);
        json_string_set(member, "");
        any = true;
    }
    return any;
}

static bool read_flat(ct_report_reader *reader, json_t *value, const char *dialect)
{
    bool any = false;
    if (!accepts(reader, dialect))
        return false;
    if (json_is_object(value))
        return (is_flat_environment(value) || reader->forced) &&
               consume(value, ct_read_environment(reader, value, dialect));
    if (consume(value, ct_read_environment(reader, value, dialect)))
        return true;
    for (size_t i = 0; i < json_array_size(value); i++) {
        reader->environment = NULL;
        any |= read_flat(reader, json_array_get(value, i), dialect);
    }
    return any;
}

bool ct_read_document(ct_report_reader *reader, json_t *document, const char *dialect)
{
    reader->environment = NULL;
    bool read = walk(reader, document, dialect) || unwrap(reader, document) ||
                read_flat(reader, document, dialect);
    reader->environment = NULL;
    return read;
}

/* Whether what follows a document shows that it was an element of a list whose start is missing. */
static bool follows_lost_start(ct_span rest)
{
    rest = span_trim_start(rest);
    return span_starts(rest, "]") ||
           (span_take(&rest, ",") && span_starts(span_trim_start(rest), "{"));
}

static void read_literal(ct_report_reader *reader, ct_span *rest, bool *any)
{
    const char *start = rest->data;
    size_t wrapped = ct_reader_wrapped_size(reader);
    ct_literal literal = ct_literal_parse(reader, rest);
    bool read = !reader->failed && ct_read_document(reader, literal.value, literal.dialect);
    if (read)
        ct_read_other_fields(reader, literal.value, literal.dialect);
    bool cut_at_end = literal.broken && !span_trim_start(*rest).size;
    if (literal.broken && (read || (*any && cut_at_end)))
        ct_reader_incomplete(reader, cut_at_end ? "it ends before its brackets close"
                                                : "its syntax breaks off part of the way through");
    else if (read && ct_reader_wrapped_size(reader) == wrapped && follows_lost_start(*rest))
        ct_reader_incomplete(reader, "its beginning is missing");
    if (read)
        ct_reader_erase(reader, span_between(start, rest->data));
    *any |= read;
    json_decref(literal.value);
}

/* Whether the text is [], perhaps under a banner, as from a scanner that found nothing. */
static bool is_empty_list(ct_span text)
{
    text = span_trim_end(text);
    const char *open = memrchr(text.data, '[', text.size);
    if (!open || !span_is(span_trim_start(span_between(open + 1, span_end(text))), "]"))
        return false;
    ct_span before = span_between(text.data, open);
    return (!before.size || span_ends(before, "\n")) && !span_find_byte(before, '{');
}

/* Whether the brace at `at` opens a reference inside a URL, as in postgres://${USER:-app}@db. */
static bool opens_reference(const char *start, const char *at)
{
    enum { URL_LIMIT = 512 };
    const char *word = at;
    if (at == start || at[-1] != '$')
        return false;
    while (word > start && at - word < URL_LIMIT && !byte_among(word[-1], " \t\n"))
        word--;
    return span_find(span_between(word, at), "://") != NULL;
}

void ct_read_documents(ct_report_reader *reader)
{
    ct_span rest = span_of_text(reader->text);
    ct_variables *of_lines = reader->environment;
    if (!reader->report->format && is_empty_list(rest)) {
        ct_reader_found(reader, "json", true);
        reader->may_be_empty = true;
    }
    bool any = false;
    while (!reader->failed) {
        /* The text ends in NUL, and ct_read_nul left none inside it. */
        rest = span_after(rest, strcspn(rest.data, "{[#"));
        if (!rest.size || !ct_reader_count(reader))
            break;
        bool line_start = rest.data == reader->text->data || rest.data[-1] == '\n';
        if (rest.data[0] != '#' && !opens_reference(reader->text->data, rest.data))
            read_literal(reader, &rest, &any);
        else
            rest = span_after(rest, line_start && of_lines ? span_count_until(rest, "\n") : 1);
    }
    reader->environment = of_lines;
}
