/* What shells print for `set`, `export -p` and `declare -p`, and systemd for Environment=. Both
 * quote as the shell does. Nothing is evaluated. */
#include "core/report/reader.h"

/* systemd also writes \n inside double quotes, where a shell would keep the backslash. */
typedef enum { SHELL, SYSTEMD } quoting;

static bool take_single_quoted(ct_span *rest, ct_text *word)
{
    ct_span inside;
    bool closed = span_find_byte(*rest, '\'') != NULL;
    span_split(rest, '\'', &inside);
    text_add_span(word, inside);
    return closed;
}

static bool take_escaping(ct_span *rest, char quote, bool c_style, ct_text *word)
{
    for (;;) {
        ct_span plain = {rest->data, span_count_until(*rest, (char[]){quote, '\\', '\0'})};
        text_add_span(word, plain);
        *rest = span_after(*rest, plain.size);
        if (!span_take(rest, "\\"))
            return span_take(rest, (char[]){quote, '\0'});
        char next = span_at(*rest, 0);
        if (quote == '"' && byte_among(next, "$`\"\\\n")) {
            ct_text_add(word, &next, next != '\n');
            *rest = span_after(*rest, 1);
        } else if (c_style) {
            ct_escape_decode(rest, CT_ESCAPES_BYTES, word);
        } else if (rest->size) {
            ct_text_putc(word, '\\');
        }
    }
}

/* Takes one word, with its quoting undone. False if the text ends inside quotes. */
static bool take_word(ct_span *rest, quoting style, ct_text *word)
{
    bool closed = true;
    while (closed && rest->size && !byte_among(rest->data[0], " \t\n")) {
        if (span_take(rest, "'")) {
            closed = take_single_quoted(rest, word);
        } else if (span_take(rest, "$'")) {
            closed = take_escaping(rest, '\'', true, word);
        } else if (span_take(rest, "\"")) {
            closed = take_escaping(rest, '"', style == SYSTEMD, word);
        } else if (!span_take(rest, "\\\n")) {
            span_take(rest, "\\");
            size_t size = (rest->size > 0) + span_count_until(span_after(*rest, 1), " \t\n'\"$\\");
            ct_text_add(word, rest->data, size);
            *rest = span_after(*rest, size);
        }
    }
    return closed;
}

static void add_word(ct_report_reader *reader, ct_span name, ct_span value, bool closed)
{
    if (closed) {
        ct_reader_add(reader, name, value);
        return;
    }
    ct_reader_incomplete(reader, "it ends inside a quoted value");
    ct_reader_hide(reader, CT_HIDDEN_CUT, name, span_trim_end(value));
}

/* Skips the body of a function. `set` lists functions as source code, whose assignments are not
 * variables. */
static void skip_function(ct_span *rest)
{
    ct_span ahead = *rest, line;
    if (!span_next_line(&ahead, &line) || !span_is(span_trim_end(line), "{"))
        return;
    while (span_next_line(&ahead, &line) && !span_is(line, "}"))
        continue;
    *rest = ahead;
}

/* Whether the value has quoting to undo. An array is kept as it is written. So is it's, which no
 * shell would print. */
static bool is_quoted(ct_span value)
{
    size_t plain = span_count_until(value, "'\"\\(");
    char first = span_at(value, plain);
    return first == '\\' || span_starts(value, "$'") || (plain == 0 && byte_among(first, "'\""));
}

static void read_statement(ct_report_reader *reader, const ct_assignment *entry, ct_span *rest)
{
    CT_SCOPED_TEXT word = {0};
    ct_span after = span_between(entry->value.data, span_end(*rest)), tail;
    if (!entry->has_value) {
        after = span_between(span_end(entry->name), span_end(*rest));
        if (after.size)
            ct_reader_name(reader, entry->name);
        else
            ct_reader_incomplete(reader, "it ends in the middle of a name");
    } else if (!is_quoted(entry->value)) {
        ct_add_unquoted(reader, entry->name, span_trim_end(entry->value), entry->value);
        after = span_after(after, entry->value.size);
    } else {
        bool closed = take_word(&after, SHELL, &word);
        add_word(reader, entry->name, span_of_text(&word), closed);
    }
    ct_reader_erase(reader, span_between(entry->name.data - entry->keyword.size, after.data));
    span_next_line(&after, &tail);
    *rest = after;
}

void ct_read_shell(ct_report_reader *reader)
{
    ct_span rest = span_of_text(reader->text);
    ct_assignment entry;
    for (ct_span line; !reader->failed && span_next_line(&rest, &line);) {
        if (span_ends(span_trim_end(line), " ()") && !span_find_byte(line, '='))
            skip_function(&rest);
        else if (ct_assignment_parse(line, &entry) && !entry.spaced)
            read_statement(reader, &entry, &rest);
    }
}

static void read_words(ct_report_reader *reader, ct_span words)
{
    bool open_end = span_end(words) == span_end(span_of_text(reader->text));
    while (ct_reader_count(reader) && (words = span_trim_start(words)).size) {
        CT_SCOPED_TEXT word = {0};
        const char *start = words.data;
        bool closed = take_word(&words, SYSTEMD, &word);
        ct_span value = span_of_text(&word), name;
        bool last = open_end && !words.size;
        if (!span_find_byte(value, '=')) {
            if (last)
                ct_reader_incomplete(reader, "it ends in the middle of a name");
            continue;
        }
        span_split(&value, '=', &name);
        if (last && closed && start[0] != '"')
            ct_add_unquoted(reader, name, value, span_between(start + name.size + 1, words.data));
        else
            add_word(reader, name, value, closed);
        ct_reader_erase(reader, span_between(start, words.data));
    }
}

/* Reads systemd's Environment= lines, and other lines with several assignments. */
void ct_read_systemctl(ct_report_reader *reader)
{
    ct_span rest = span_of_text(reader->text);
    ct_assignment entry;
    for (ct_span line; !reader->failed && span_next_line(&rest, &line);) {
        if (!ct_assignment_parse(line, &entry))
            entry.name = span_of("");
        bool shell_words = ct_is_upper_name(entry.name) && ct_has_quoted_entry(line);
        if (span_is(entry.name, "Environment")) {
            read_words(reader, entry.value);
        } else if (span_starts(entry.name, "EnvironmentFile") && span_trim(entry.value).size) {
            ct_reader_incomplete(reader, "the unit also reads an EnvironmentFile, whose variables "
                                         "are not shown; use /proc/PID/environ as the report");
        } else if (!shell_words && ct_is_process_line(line)) {
            ct_read_process_line(reader, line);
        } else if (ct_is_upper_name(entry.name) ||
                   (span_find_byte(entry.name, '_') && ct_has_several_entries(line))) {
            read_words(reader, line);
        }
    }
}
