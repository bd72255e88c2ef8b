/* A whole environment on one line, as `ps e`, `xargs -0` and `echo $(env)` print it. Nothing is
 * quoted, so a value goes on until the next word that starts with a name and an equals sign. */
#include "core/report/reader.h"

static bool starts_entry(ct_span word)
{
    ct_span name;
    if (!span_find_byte(word, '=') || !span_split(&word, '=', &name))
        return false;
    return ct_is_upper_name(name) || (ct_is_name(name) && span_find_byte(name, '_'));
}

/* Returns the start of the first entry in `text`, or its end. */
static const char *next_entry(ct_span text)
{
    for (ct_span word; span_next_word(&text, " ", &word);) {
        if (starts_entry(word))
            return word.data;
    }
    return span_end(text);
}

bool ct_has_several_entries(ct_span line)
{
    size_t count = 0;
    for (ct_span word, name; count < 3 && span_next_word(&line, " ", &word);)
        count +=
            span_find_byte(word, '=') && span_split(&word, '=', &name) && ct_is_upper_name(name);
    return count == 3;
}

bool ct_has_quoted_entry(ct_span line)
{
    for (ct_span word, name; span_next_word(&line, " ", &word);) {
        if (starts_entry(word) && span_split(&word, '=', &name) &&
            byte_among(span_at(word, 0), "'\""))
            return true;
    }
    return false;
}

/* Reads one entry of a line. If a command may follow, the last value is one word unless a store has
 * it longer. */
static void read_entry(ct_report_reader *reader, ct_span *rest, bool command_may_follow)
{
    ct_span name;
    span_split(rest, '=', &name);
    const char *end = next_entry(span_after(*rest, span_count_until(*rest, " ")));
    ct_span text = span_trim_end(span_between(rest->data, end)), value = text;
    if (command_may_follow && end == span_end(*rest))
        value.size = span_count_until(text, " ");
    ct_add_unquoted(reader, name, value, text);
    ct_reader_erase(reader, span_between(name.data, span_end(value)));
    *rest = span_between(end, span_end(*rest));
}

bool ct_is_process_line(ct_span line)
{
    const char *path = span_starts(line, "PATH=/") ? line.data : span_find(line, " PATH=/");
    if (!path)
        return false;
    /* After a quote, a bracket or a key, it is a command inside some other value. */
    ct_span first, start = span_between(line.data, next_entry(span_between(line.data, path)));
    if (span_find_byte(start, '{') ||
        (span_next_word(&start, " ", &first) &&
         (span_count_until(first, "\"'[(") < first.size || span_ends(first, ":"))))
        return false;
    return ct_has_several_entries(line);
}

void ct_read_process_line(ct_report_reader *reader, ct_span line)
{
    bool starts_with_entry = next_entry(line) == span_trim_start(line).data;
    reader->environment = NULL;
    while ((line = span_between(next_entry(line), span_end(line))).size && ct_reader_count(reader))
        read_entry(reader, &line, starts_with_entry);
}
