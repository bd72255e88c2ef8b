/* Collects what the readers find, within the limits. */
#include "core/report/reader.h"

#include "core/classify/classify.h"

#include <stdio.h>

enum { WARNING_LIMIT = 20 };

bool ct_reader_wants(const ct_report_reader *reader, const char *format)
{
    return !reader->failed && (!reader->forced || strcmp(reader->forced, format) == 0);
}

void ct_reader_found(ct_report_reader *reader, const char *format, bool certain)
{
    if (!reader->report->format || (certain && !reader->certain))
        reader->report->format = format;
    reader->certain |= certain || reader->forced;
}

void ct_reader_refuse(ct_report_reader *reader, const char *what, size_t limit, const char *unit)
{
    if (reader->failed)
        return;
    reader->failed = true;
    ct_fail(reader->error, CT_INVALID, "%s has %s than the limit of %zu %s", reader->report->source,
            what, limit, unit);
    ct_hint(reader->error, "cut it down to the part that holds the variables");
}

size_t ct_reader_wrapped_size(const ct_report_reader *reader)
{
    return reader->wrapped.size + reader->wrapped_errors.size;
}

bool ct_reader_count(ct_report_reader *reader)
{
    if (++reader->items > CT_REPORT_ITEM_LIMIT)
        ct_reader_refuse(reader, "more", CT_REPORT_ITEM_LIMIT, "entries");
    return !reader->failed;
}

void ct_reader_incomplete(ct_report_reader *reader, const char *why)
{
    if (!reader->report->incomplete)
        reader->report->incomplete = ct_strdup(why);
}

static void warn_of_label(ct_report_reader *reader, const char *label)
{
    json_t *warnings = reader->report->warnings;
    if (json_array_size(warnings) == WARNING_LIMIT)
        json_array_append_new(warnings, json_string("further warnings are left out"));
    if (json_array_size(warnings) > WARNING_LIMIT)
        return;
    json_array_append_new(warnings,
                          json_sprintf("%s looks like a secret itself, so it is not shown", label));
}

/* Overwrites `part` with spaces. Line ends stay, so that line numbers do. */
void ct_reader_erase(ct_report_reader *reader, ct_span part)
{
    for (ct_span line; span_next_line(&part, &line);)
        memset(reader->text->data + (line.data - reader->text->data), ' ', line.size);
}

/* Starts another environment at a [section]. A log's [stdout] may stand among variables too, but
 * their names are in capitals. */
void ct_reader_section(ct_report_reader *reader, ct_span line, ct_span rest)
{
    ct_assignment first;
    if (!span_starts(line, "[") || !span_ends(span_trim_end(line), "]"))
        return;
    while (span_next_line(&rest, &line) && !span_starts(line, "[")) {
        if (!ct_assignment_parse(line, &first))
            continue;
        if (!ct_is_upper_name(first.name))
            reader->environment = NULL;
        return;
    }
}

static bool within_limits(ct_report_reader *reader, ct_span name, ct_span value)
{
    reader->bytes += value.size;
    if (name.size > CT_REPORT_NAME_LIMIT)
        ct_reader_refuse(reader, "a name longer", CT_REPORT_NAME_LIMIT, "bytes");
    if (value.size > CT_REPORT_VALUE_LIMIT)
        ct_reader_refuse(reader, "a value longer", CT_REPORT_VALUE_LIMIT >> 20, "MiB");
    if (reader->bytes > 2 * (size_t)CT_REPORT_SIZE_LIMIT)
        ct_reader_refuse(reader, "values that expand to more", CT_REPORT_SIZE_LIMIT >> 19, "MiB");
    return !reader->failed;
}

static bool list_name(ct_report_reader *reader, const char *name)
{
    void **seen = ct_map_slot(&reader->names, name, strlen(name));
    if (*seen)
        return false;
    *seen = reader;
    json_array_append_new(reader->report->names, ct_json_text(name));
    return true;
}

typedef struct {
    char text[CT_REPORT_NAME_LIMIT + 32];
    bool is_label;
} name_buffer;

/* Copies a name, or gives it a label if it is itself a secret, as a line of base64 ending in = may
 * be. Names are printed. */
static void admit_name(ct_report_reader *reader, ct_span name, name_buffer *admitted)
{
    bool suspect = name.size >= 16 && !(ct_is_upper_name(name) && span_find_byte(name, '_'));
    admitted->is_label = suspect && ct_classify("", name.data, name.size).class == CT_CLASS_SECRET;
    if (admitted->is_label) {
        (void)snprintf(admitted->text, sizeof admitted->text, "(name %zu)",
                       json_array_size(reader->report->names) + 1);
        warn_of_label(reader, admitted->text);
    } else {
        memcpy(admitted->text, name.data, name.size);
        admitted->text[name.size] = '\0';
    }
    list_name(reader, admitted->text);
}

void ct_reader_name(ct_report_reader *reader, ct_span name)
{
    name_buffer admitted;
    if (within_limits(reader, name, span_of("")))
        admit_name(reader, name, &admitted);
}

static ct_variables *environment(ct_report_reader *reader)
{
    if (!reader->environment) {
        reader->environment = ct_variables_new();
        ct_list_add(&reader->report->environments, reader->environment);
    }
    return reader->environment;
}

static ct_hidden_value *keep_hidden(ct_report_reader *reader, ct_hiding how, const char *name,
                                    ct_span shown)
{
    ct_hidden_value *hidden = ct_alloc(1, sizeof *hidden);
    hidden->how = how;
    hidden->name = ct_strdup(name);
    hidden->shown = ct_secret_new(shown.data, shown.size);
    hidden->environment = environment(reader);
    if (!reader->report->hidden)
        reader->report->hidden = ct_alloc(1, sizeof *reader->report->hidden);
    ct_list_add(&reader->report->hidden->values, hidden);
    return hidden;
}

ct_hidden_value *ct_reader_hide(ct_report_reader *reader, ct_hiding how, ct_span name,
                                ct_span shown)
{
    name_buffer admitted;
    if (!within_limits(reader, name, shown))
        return NULL;
    admit_name(reader, name, &admitted);
    return keep_hidden(reader, how, admitted.text, shown);
}

void ct_reader_alias(ct_hidden_value *hidden, ct_span alias)
{
    if (hidden && alias.size)
        hidden->alias = ct_strndup(alias.data, alias.size);
}

void ct_reader_doubt(ct_report_reader *reader, ct_variable *variable, ct_span text, bool open_end)
{
    if (!variable || text.size > CT_REPORT_VALUE_LIMIT)
        return;
    ct_hidden_value *hidden = keep_hidden(reader, CT_HIDDEN_DOUBTFUL, variable->name, text);
    hidden->variable = variable;
    hidden->at_open_end = open_end;
    hidden->ends_lines = reader->ends_lines;
}

static bool is_utf8(ct_span text)
{
    for (uint32_t code_point; text.size;) {
        size_t size = ct_utf8_decode(text.data, text.size, &code_point);
        if (!size)
            return false;
        text = span_after(text, size);
    }
    return true;
}

ct_variable *ct_reader_add(ct_report_reader *reader, ct_span name, ct_span value)
{
    name_buffer admitted;
    if (!within_limits(reader, name, value))
        return NULL;
    admit_name(reader, name, &admitted);
    /* A key that stands where a name should has leaked like any other. */
    if (admitted.is_label && ct_classify("ID", name.data, name.size).class == CT_CLASS_SECRET)
        ct_variables_add(environment(reader), admitted.text, name.data, name.size)->flags =
            CT_VARIABLE_UNNAMED;
    bool code_page = reader->crlf && !reader->utf16;
    bool masked = ct_is_masked(value);
    if (masked || (code_page && !is_utf8(value))) {
        keep_hidden(reader, masked ? CT_HIDDEN_MASKED : CT_HIDDEN_LOSSY, admitted.text, value);
        return NULL;
    }
    ct_variable *variable =
        ct_variables_add(environment(reader), admitted.text, value.data, value.size);
    /* A code page writes ? for each character that it lacks. */
    if (code_page && span_find_byte(value, '?'))
        ct_reader_doubt(reader, variable, value, false);
    return variable;
}

void ct_reader_add_unnamed(ct_report_reader *reader, const char *label, ct_span value, bool cut,
                           ct_span alias)
{
    if (!within_limits(reader, span_of(label), value))
        return;
    name_buffer unique;
    (void)snprintf(unique.text, sizeof unique.text, "%s", label);
    if (reader->label_number < json_array_size(reader->report->names))
        reader->label_number = json_array_size(reader->report->names);
    while (!list_name(reader, unique.text))
        (void)snprintf(unique.text, sizeof unique.text, "%s (%zu)", label, ++reader->label_number);

    if (value.size && !cut && !ct_is_masked(value)) {
        ct_variables_add(environment(reader), unique.text, value.data, value.size)->flags =
            CT_VARIABLE_UNNAMED;
        return;
    }
    ct_hiding how = cut ? CT_HIDDEN_CUT : value.size ? CT_HIDDEN_MASKED : CT_HIDDEN_ABSENT;
    ct_hidden_value *hidden = keep_hidden(reader, how, unique.text, value);
    hidden->flags = CT_VARIABLE_UNNAMED;
    ct_reader_alias(hidden, alias);
}
