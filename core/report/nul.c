/* Entries that each end in NUL: /proc/PID/environ and `env -0`. */
#include "core/report/reader.h"

/* Returns the text without any title above the first entry. */
static ct_span skip_title(ct_span text)
{
    ct_span first, rest = text;
    ct_assignment assignment;
    span_take(&text, "\xef\xbb\xbf");
    span_split(&rest, '\0', &first);
    first = span_between(text.data, span_end(first));
    for (ct_span line; span_next_line(&first, &line);) {
        if (ct_assignment_parse(line, &assignment) && !assignment.spaced)
            return span_between(assignment.name.data, span_end(text));
    }
    return text;
}

static bool split_entry(ct_span entry, ct_span *name, ct_span *value)
{
    *value = span_trim_start(entry);
    return span_find_byte(*value, '=') && span_split(value, '=', name) && name->size;
}

static size_t count_inner_assignments(ct_span value)
{
    size_t count = 0;
    ct_span line;
    ct_assignment assignment;
    span_next_line(&value, &line);
    while (count <= CT_REPORT_ITEM_LIMIT && span_next_line(&value, &line))
        count += ct_assignment_parse(line, &assignment);
    return count;
}

/* Whether NULs separate the entries, and are not strays among lines of text. */
static bool looks_separated(ct_report_reader *reader, ct_span text)
{
    size_t named = 0, other = 0, inner = 0;
    ct_span trimmed = span_trim_end(text);
    bool whole = trimmed.size == text.size;
    bool ended = trimmed.size && trimmed.data[trimmed.size - 1] == '\0';
    for (ct_span entry, name, value; span_split(&text, '\0', &entry);) {
        if (split_entry(entry, &name, &value) && ct_is_name(name)) {
            inner += count_inner_assignments(value);
            named++;
        } else {
            other += span_trim(entry).size > 0;
        }
        if (named + other > CT_REPORT_ITEM_LIMIT) {
            ct_reader_refuse(reader, "more", CT_REPORT_ITEM_LIMIT, "entries");
            return false;
        }
    }
    if (named == 1)
        return ended && whole && !inner && other <= 1;
    return named && named >= other && (ended || named > inner);
}

static void read_entries(ct_report_reader *reader, ct_span text)
{
    const char *end = span_end(text);
    size_t number = 0;
    for (ct_span entry, name, value; !reader->failed && span_split(&text, '\0', &entry);) {
        bool cut = span_end(entry) == end && span_trim(entry).size;
        if (cut)
            ct_reader_incomplete(reader, "its last entry does not end in NUL");
        number++;
        if (!split_entry(entry, &name, &value))
            ct_read_loose_secrets(reader, entry, "entry", number);
        else if (cut)
            ct_reader_hide(reader, CT_HIDDEN_CUT, name, value);
        else
            ct_reader_add(reader, name, value);
    }
}

/* Takes out stray NULs, or returns false for what is no text. A log can pick up a stray NUL, or a
 * run of them after a crash; an image has them throughout. */
static bool make_text(ct_report_reader *reader)
{
    size_t controls = 0;
    char *data = reader->text->data;
    for (size_t i = 0; i < reader->text->size; i++) {
        bool run = i && data[i] == '\0' && data[i - 1] == '\0';
        controls += (unsigned char)data[i] < '\a' && !run;
    }
    if (controls > 1 + reader->text->size / 200)
        return false;
    bool has_lines = memchr(data, '\n', reader->text->size) != NULL;
    size_t kept = 0;
    ct_assignment next;
    for (size_t i = 0; i < reader->text->size; i++) {
        if (data[i])
            data[kept++] = data[i];
        else if (!has_lines ||
                 (data[i + 1] &&
                  ct_assignment_parse((ct_span){data + i + 1, strnlen(data + i + 1, 128)}, &next)))
            data[kept++] = '\n';
    }
    data[reader->text->size = kept] = '\0';
    return true;
}

/* Reads entries that end in NUL. True when there is no text left for the other readers. */
bool ct_read_nul(ct_report_reader *reader)
{
    ct_span text = span_of_text(reader->text);
    if (!span_find_byte(text, '\0'))
        return false;
    text = skip_title(text);
    if (!ct_reader_wants(reader, "nul") || !(looks_separated(reader, text) || reader->forced))
        return reader->failed || !make_text(reader);
    ct_reader_found(reader, "nul", true);
    read_entries(reader, text);
    return true;
}
