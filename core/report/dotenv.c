/* Dotenv files. The libraries that read them disagree; where they do, this follows python-dotenv.
 * Nothing is evaluated, and ${NAME} is looked up in the file alone. */
#include "core/report/reader.h"

#include <ctype.h>

static const ct_variable *find(const ct_report_reader *reader, ct_span name)
{
    if (!reader->environment || !name.size || name.size > CT_REPORT_NAME_LIMIT)
        return NULL;
    CT_SCOPED char *string = ct_strndup(name.data, name.size);
    return ct_variables_find(reader->environment, string);
}

static ct_span take_identifier(ct_span *rest)
{
    size_t size = 0;
    while (isalnum((unsigned char)span_at(*rest, size)) || span_at(*rest, size) == '_')
        size++;
    ct_span name = {rest->data, size};
    *rest = span_after(*rest, size);
    return name;
}

/* Takes the reference at the start of `rest`. False if it is none, or refers to nothing known.
 * Passwords have dollar signs in them, so a bare $NAME counts only as a whole field. */
static bool take_reference(const ct_report_reader *reader, ct_span *rest, bool starts_field,
                           ct_span *value)
{
    ct_span after = span_after(*rest, 1), fallback = {NULL, 0};
    bool braced = span_take(&after, "{");
    ct_span name = take_identifier(&after);
    /* Spring's default follows a bare colon. */
    if (braced && !span_starts(after, ":?") && !span_starts(after, ":+") &&
        (span_take(&after, ":-") || span_take(&after, ":=") || span_take(&after, "-") ||
         span_take(&after, ":"))) {
        fallback = (ct_span){after.data, span_count_until(after, "}$")};
        after = span_after(after, fallback.size);
    }
    bool ends_field = !after.size || byte_among(after.data[0], ":@/");
    if (!name.size || !(braced ? span_take(&after, "}") : starts_field && ends_field))
        return false;
    const ct_variable *source = find(reader, name);
    if (source && (ct_secret_size(source->value) || !fallback.data))
        *value = span_of_secret(source->value);
    else if (!source && ct_map_get(&reader->names, name.data, name.size))
        *value = span_of("***"); /* it is hidden, so this value is too */
    else if (fallback.data)
        *value = fallback;
    else
        return false;
    *rest = after;
    return true;
}

static void expand(const ct_report_reader *reader, ct_span rest, ct_text *value)
{
    const char *start = rest.data;
    while (rest.size && value->size <= CT_REPORT_VALUE_LIMIT) {
        const char *dollar = span_find_byte(rest, '$');
        ct_span piece = span_between(rest.data, dollar ? dollar : span_end(rest));
        bool starts_field = rest.data == start || byte_among(rest.data[-1], ":@/");
        if (piece.size || !take_reference(reader, &rest, starts_field, &piece)) {
            piece.size += !piece.size;
            rest = span_after(rest, piece.size);
        }
        text_add_span(value, piece);
    }
}

/* Adds what is between the quotes, and moves `rest` past them. False if the text ends first. */
static bool take_quoted(ct_span *rest, ct_text *value)
{
    bool c_style = span_take(rest, "$");
    char quote = rest->data[0];
    const char *escaped = quote == '"' ? "\\'\"abfnrtv" : quote == '\'' ? "\\'" : "";
    *rest = span_after(*rest, 1);
    for (;;) {
        ct_span plain = {rest->data, span_count_until(*rest, (char[]){quote, '\\', '\0'})};
        text_add_span(value, plain);
        *rest = span_after(*rest, plain.size);
        if (!rest->size)
            return false;
        bool closing = rest->data[0] == quote;
        *rest = span_after(*rest, 1);
        if (closing)
            return true;
        if (c_style || byte_among(span_at(*rest, 0), escaped))
            ct_escape_decode(rest, CT_ESCAPES_BYTES, value);
        else
            ct_text_putc(value, '\\');
    }
}

static ct_span without_comment(ct_span value)
{
    for (size_t at = 1; at < value.size; at++) {
        if (value.data[at] == '#' && byte_among(value.data[at - 1], " \t"))
            return span_trim((ct_span){value.data, at});
    }
    return span_trim(value);
}

static void read_unquoted(ct_report_reader *reader, const ct_assignment *entry)
{
    CT_SCOPED_TEXT expanded = {0};
    ct_span value = without_comment(entry->value);
    if (span_find_byte(value, '$')) {
        expand(reader, value, &expanded);
        value = span_of_text(&expanded);
    }
    ct_add_unquoted(reader, entry->name, value, span_trim_start(entry->value));
}

static bool has_more_entries(ct_span rest)
{
    ct_assignment entry;
    for (ct_span line; span_next_line(&rest, &line);) {
        if (ct_assignment_parse(line, &entry) && span_count(entry.value, "=") < entry.value.size)
            return true;
    }
    return false;
}

/* Reads a quoted value, if there is one. A quote that no line closes is an ordinary character, and
 * must not swallow the rest. Quotes that were searched to the end of the text are noted in
 * `unclosed`, so that happens once. */
static bool read_quoted(ct_report_reader *reader, const ct_assignment *entry, ct_span *rest,
                        ct_text *unclosed)
{
    ct_span line = span_trim_start(entry->value), tail;
    char quote = span_at(line, span_starts(line, "$'"));
    if (!byte_among(quote, "\"'`") || byte_among(quote, ct_text_string(unclosed)))
        return false;
    CT_SCOPED_TEXT raw = {0};
    ct_span after = span_between(line.data, span_end(*rest));
    if (!take_quoted(&after, &raw)) {
        ct_text_putc(unclosed, quote);
        if (has_more_entries(*rest))
            return false;
        ct_reader_incomplete(reader, "it ends inside a quoted value");
        ct_reader_hide(reader, CT_HIDDEN_CUT, entry->name, span_trim_end(span_of_text(&raw)));
        ct_reader_erase(reader, span_between(entry->name.data, after.data));
        *rest = after;
        return true;
    }
    const char *end = after.data;
    span_next_line(&after, &tail);
    tail = span_trim(tail);
    if (tail.size && tail.data[0] != '#' && (end > span_end(line) || tail.data == end))
        return false;
    CT_SCOPED_TEXT value = {0};
    expand(reader, span_of_text(&raw), &value);
    ct_variable *variable = ct_reader_add(reader, entry->name, span_of_text(&value));
    /* Readers disagree on what a backslash means. */
    if (variable && end <= span_end(line) && span_find_byte(line, '\\'))
        ct_reader_doubt(reader, variable, line, false);
    ct_reader_erase(reader, span_between(entry->name.data, end));
    *rest = after;
    return true;
}

void ct_read_dotenv(ct_report_reader *reader)
{
    CT_SCOPED_TEXT unclosed = {0};
    ct_span rest = span_of_text(reader->text);
    ct_assignment entry;
    for (ct_span line; !reader->failed && span_next_line(&rest, &line);) {
        ct_reader_section(reader, line, rest);
        if (!ct_assignment_parse(line, &entry) || !entry.has_value)
            continue;
        if (read_quoted(reader, &entry, &rest, &unclosed))
            continue;
        if (span_starts(entry.value, "-----BEGIN ") || span_starts(entry.value, "() {")) {
            ct_read_env_entry(reader, &entry, &rest);
            continue;
        }
        read_unquoted(reader, &entry);
        ct_reader_erase(reader, span_between(line.data, span_end(without_comment(entry.value))));
    }
}
