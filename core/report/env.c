/* What `env` and cmd.exe's `set` print: NAME=value, with nothing quoted. The lines of a value
 * cannot be told with certainty from other variables or from a log's other output, so a value
 * that might go on is marked as doubtful, for a store to settle. */
#include "core/classify/classify.h"
#include "core/report/reader.h"

/* Whether the size is one at which programs cap their output. */
static bool is_round(size_t size)
{
    return size >= 4096 && (size % 1000 == 0 || size % 1024 == 0);
}

static bool is_url_cut_in_password(ct_span value)
{
    const char *scheme = span_find(value, "://");
    ct_span rest = scheme ? span_between(scheme + 3, span_end(value)) : span_of(""), user;
    if (span_count_until(rest, "@/[, ") < rest.size || !span_split(&rest, ':', &user))
        return false;
    return span_count(rest, "0123456789") < rest.size;
}

static const char *find_cut_marker(ct_span value)
{
    static const char *const markers[] = {"... [truncated", "...[truncated", "... (truncated",
                                          "...(truncated",  "[truncated",    "[output truncated"};
    for (size_t i = 0; i < CT_COUNT(markers); i++) {
        const char *found = span_find(value, markers[i]);
        if (found)
            return found;
    }
    return NULL;
}

void ct_add_unquoted(ct_report_reader *reader, ct_span name, ct_span value, ct_span text)
{
    ct_span all = span_of_text(reader->text);
    bool open_end = span_end(text) == span_end(all) && !span_ends(all, "\n");
    bool last = !span_trim_start(span_between(span_end(text), span_end(all))).size;
    const char *marker = last ? find_cut_marker(value) : NULL;
    if (marker || (open_end && (is_round(all.size) || is_url_cut_in_password(value)))) {
        ct_reader_incomplete(reader, "it ends in the middle of a value");
        ct_reader_hide(reader, CT_HIDDEN_CUT, name,
                       marker ? span_trim_end(span_between(value.data, marker)) : value);
        return;
    }
    value = reader->padded ? span_trim_end(value) : value;
    ct_variable *variable = ct_reader_add(reader, name, value);
    bool ambiguous = !span_equal(value, text) || span_find_byte(value, '\n') ||
                     byte_among(span_at(value, 0), "\"'") || span_find_byte(value, '#') ||
                     span_trim_end(value).size < value.size;
    /* A shell puts _ last, and $(env) drops the line end after it. */
    open_end = open_end && !span_is(name, "_");
    if (ambiguous || open_end)
        ct_reader_doubt(reader, variable, text, open_end);
}

static bool is_entry(ct_span line, ct_assignment *entry)
{
    return ct_assignment_parse(line, entry) && entry->has_value && !entry->spaced;
}

typedef enum { NO_BLOCK, PEM, FUNCTION, BRACKETS } block;

static int bracket_balance(ct_span line)
{
    int balance = 0;
    for (size_t i = 0; i < line.size; i++)
        balance += (line.data[i] == '{' || line.data[i] == '[') -
                   (line.data[i] == '}' || line.data[i] == ']');
    return balance;
}

static block block_opened_by(const ct_assignment *entry)
{
    ct_span value = entry->value;
    if (span_find(value, "-----BEGIN ") && !span_find(value, "-----END "))
        return PEM;
    if (span_starts(value, "() {") && span_starts(entry->name, "BASH_FUNC_"))
        return FUNCTION;
    return byte_among(span_at(value, 0), "{[") && bracket_balance(value) > 0 ? BRACKETS : NO_BLOCK;
}

/* Whether the line is a new variable, which a block that is never closed must not swallow. */
static bool interrupts(block kind, size_t indent, ct_span line)
{
    ct_assignment entry;
    if (!is_entry(line, &entry) || (kind != PEM && span_count(line, " \t") > indent))
        return false;
    return kind != PEM || span_count(entry.value, "= \t") < entry.value.size ||
           span_find_byte(entry.name, '_');
}

/* Moves `rest` and the value's end past the block's lines. False if the block is not closed. */
static bool take_block(block kind, size_t indent, ct_span *rest, ct_span *value)
{
    int balance = bracket_balance(*value);
    bool closed = false;
    ct_span ahead = *rest;
    for (ct_span line; span_next_line(&ahead, &line) && !interrupts(kind, indent, line);) {
        if (!span_trim_start(line).size)
            continue;
        /* Only the next certificate of a chain goes on after an END line. */
        if (closed && !(kind == PEM && span_starts(line, "-----BEGIN ")))
            break;
        balance += bracket_balance(line);
        closed = kind == PEM        ? span_find(line, "-----END ") != NULL
                 : kind == FUNCTION ? span_is(span_trim_end(line), "}")
                                    : balance <= 0;
        *value = span_between(value->data, span_end(line));
        *rest = ahead;
    }
    return closed;
}

static bool is_heading(ct_span line)
{
    line = span_trim(line);
    return !line.size || byte_among(line.data[0], "#-=*[{$>`+") || span_ends(line, ":") ||
           span_find_byte(line, '{') ||
           ct_is_typical_name((ct_span){line.data, span_count_until(line, ":")});
}

/* Lines between two entries are most likely the rest of the first, unless it is complete as it
 * stands. Returns all the text up to the next entry. */
static ct_span take_stray_lines(const ct_report_reader *reader, ct_span *rest, ct_span *value)
{
    ct_span ahead = *rest, text = *value, line;
    ct_assignment entry;
    bool continues = !reader->logged, followed = false;
    while (!followed && span_next_line(&ahead, &line)) {
        followed = is_entry(line, &entry);
        if (followed || !span_trim(line).size)
            continue;
        continues = continues && !is_heading(line) && !ct_says_truncated(span_trim(line), ahead);
        text = span_between(text.data, span_end(line));
    }
    if (text.size > value->size && followed && continues && text.size <= CT_REPORT_VALUE_LIMIT &&
        ct_classify("", value->data, value->size).class != CT_CLASS_SECRET) {
        *value = text;
        *rest = span_between(span_end(text), span_end(*rest));
    }
    return text;
}

void ct_read_env_entry(ct_report_reader *reader, const ct_assignment *entry, ct_span *rest)
{
    ct_span value = entry->value;
    block kind = value.size <= CT_REPORT_VALUE_LIMIT ? block_opened_by(entry) : NO_BLOCK;
    if (kind == NO_BLOCK) {
        /* `env` wrote no NAME = value, and a search from each of many would be quadratic. */
        ct_span text = entry->spaced ? value : take_stray_lines(reader, rest, &value);
        ct_add_unquoted(reader, entry->name, value, text);
    } else if (!take_block(kind, entry->indent, rest, &value) && !span_trim_start(*rest).size &&
               (kind != BRACKETS || value.size > entry->value.size)) {
        ct_reader_incomplete(reader, "it ends in the middle of a value");
        ct_reader_hide(reader, CT_HIDDEN_CUT, entry->name, span_trim_end(value));
    } else {
        ct_add_unquoted(reader, entry->name, value, value);
    }
    ct_reader_erase(reader, span_between(entry->name.data, span_end(value)));
}

void ct_read_env(ct_report_reader *reader)
{
    ct_span rest = span_of_text(reader->text);
    ct_assignment entry;
    for (ct_span line; !reader->failed && span_next_line(&rest, &line);) {
        ct_reader_section(reader, line, rest);
        if (!ct_assignment_parse(line, &entry) || !entry.has_value)
            continue;
        if (entry.spaced)
            entry.value = span_trim(entry.value);
        if (!entry.spaced || ct_is_typical_name(entry.name))
            ct_read_env_entry(reader, &entry, &rest);
    }
}
