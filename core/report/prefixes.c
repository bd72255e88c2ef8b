/* Takes off what a log puts before each line. First come the usual pieces: times, levels, [tags]
 * and the like. Then any other text that stands before the assignments of several lines. */
#include "core/report/reader.h"

#include <ctype.h>

#define DIGITS "0123456789"

enum { PREFIX_LIMIT = 256 };

static bool is_time(ct_span word)
{
    ct_span digits = {word.data, span_count(word, DIGITS "-/:.,+TZ")};
    return digits.size == word.size && word.size >= 8 && isdigit((unsigned char)word.data[0]) &&
           span_count_until(word, ":-/") <= 4;
}

static bool is_level(ct_span word)
{
    static const char *const levels[] = {"INFO", "DEBUG", "WARNING", "WARN", "ERROR", "TRACE"};
    for (size_t i = 0; i < CT_COUNT(levels); i++) {
        if (span_take(&word, levels[i]))
            return word.size == 0 || span_is(word, ":");
    }
    return false;
}

/* Matches a shape in which 9 is digits, A is a word, and _ is one or more spaces. */
static size_t shaped(ct_span text, const char *shape)
{
    ct_span rest = text;
    for (; *shape; shape++) {
        size_t size = span_at(rest, 0) == *shape;
        if (*shape == '9')
            size = span_count(rest, DIGITS);
        else if (*shape == '_')
            size = span_count(rest, " ");
        else if (*shape == 'A')
            size = span_count_until(rest, " \t=:|'\"{}");
        if (!size)
            return 0;
        rest = span_after(rest, size);
    }
    return text.size - rest.size;
}

/* Returns the length of the piece of a prefix at the start of `line`, with the space that ends
 * it. */
static size_t piece_length(ct_span line, bool first)
{
    static const char *const shapes[] = {
        "A_9 9:9:9 A A: ", /* syslog */
        "A_| ",            /* docker compose */
        "#9 9.9 ",         /* docker build */
        "stdout F ",       /* container runtimes */
        "INFO:A:",         /* Python's logging */
        "DEBUG:A:",
        "WARNING:A:",
    };
    ct_span word = {line.data, span_count_until(line, " \t")};
    /* Most lines are assignments, and must not pay for the rest. */
    if (!word.size || (span_find_byte(word, '=') && !span_find_byte(word, ':')))
        return 0;
    bool assigned = span_at(line, word.size + 1) == '=';
    if (is_time(word) || (is_level(word) && !assigned) || (!first && span_is(word, "-")))
        return word.size + 1;
    if (span_at(line, 0) == '[') {
        size_t end = span_count_until(span_after(line, 1), "[]{\"'") + 1;
        if (end > 1 && span_at(line, end) == ']' &&
            (end + 1 == line.size || line.data[end + 1] == ' '))
            return end + 2;
    }
    for (size_t i = 0; i < CT_COUNT(shapes); i++) {
        size_t size = shaped(line, shapes[i]);
        if (size)
            return size;
    }
    /* gh run view --log: the job and the step, each ended by a tab, and then a time. */
    ct_span rest = line, field;
    if (first && span_split(&rest, '\t', &field) && span_split(&rest, '\t', &field) &&
        (span_take(&rest, "\xef\xbb\xbf"), shaped(rest, "9-9-9T")))
        return line.size - rest.size;
    return 0;
}

static size_t usual_prefix(ct_span line)
{
    ct_span near = {line.data, line.size < PREFIX_LIMIT ? line.size : PREFIX_LIMIT}, rest = near;
    for (size_t size; (size = piece_length(rest, rest.data == line.data));)
        rest = span_after(rest, size);
    return near.size - rest.size;
}

/* Returns the text before NAME= on a line that is not an assignment as it stands. */
static ct_span other_prefix(ct_span line)
{
    ct_span near = {line.data, line.size < PREFIX_LIMIT ? line.size : PREFIX_LIMIT};
    ct_assignment assignment;
    if (!span_find_byte(near, '=') || span_at(span_trim_start(near), 0) == '#')
        return span_of("");
    for (size_t at = 1; at < near.size && !byte_among(near.data[at - 1], "=\"'`{"); at++) {
        if (byte_among(near.data[at - 1], " \t]>|") && !byte_among(near.data[at], " \t") &&
            ct_assignment_parse(span_after(near, at), &assignment) && !assignment.spaced &&
            ct_is_upper_name(assignment.name))
            return (ct_span){line.data, at};
    }
    return span_of("");
}

/* Returns how much of `line` matches `model`, where any number matches any other. */
static size_t matched_prefix(ct_span line, ct_span model)
{
    ct_span rest = line;
    while (model.size) {
        size_t digits = span_count(model, DIGITS), size = span_count(rest, DIGITS);
        if (digits ? !size : span_at(rest, 0) != model.data[0])
            return 0;
        model = span_after(model, digits ? digits : 1);
        rest = span_after(rest, digits ? size : 1);
    }
    return line.size - rest.size;
}

/* Returns the prefix of most lines, by Boyer and Moore's vote. It must be seen twice, since a
 * sentence may well mention one assignment; a list's dash or a shell trace's plus need not
 * repeat. */
static ct_span elect_prefix(ct_span text)
{
    ct_span model = span_of("");
    size_t lead = 0, plain = 0;
    bool repeated = false;
    ct_assignment assignment;
    for (ct_span line; span_next_line(&text, &line);) {
        if (ct_assignment_parse(line, &assignment)) {
            plain++;
            continue;
        }
        ct_span prefix = other_prefix(line);
        if (!prefix.size)
            continue;
        if (lead && matched_prefix(prefix, model) != prefix.size) {
            lead--;
        } else if (lead++) {
            repeated = true;
        } else {
            model = prefix;
            repeated = span_count(prefix, " \t-+*>") == prefix.size;
        }
    }
    return lead > plain && repeated ? model : span_of("");
}

static bool mostly_prefixed(ct_span text)
{
    size_t with = 0, without = 0;
    for (ct_span line; span_next_line(&text, &line);) {
        if (usual_prefix(line))
            with++;
        else
            without += line.size > 0;
    }
    return with > without;
}

/* Returns the length of the line's prefix. Where few lines have a prefix, it may be part of a
 * value, so it goes only before an assignment. */
static size_t prefix_to_strip(const ct_report_reader *reader, ct_span line, const ct_text *model)
{
    ct_assignment assignment;
    if (model)
        return matched_prefix(line, span_of_text(model));
    size_t size = usual_prefix(line);
    return reader->logged || (size && ct_assignment_parse(span_after(line, size), &assignment))
               ? size
               : 0;
}

static void strip(ct_report_reader *reader, const ct_text *model)
{
    char *kept = reader->text->data;
    ct_span rest = span_of_text(reader->text);
    for (ct_span line; span_next_line(&rest, &line);) {
        line = span_between(line.data + prefix_to_strip(reader, line, model), rest.data);
        memmove(kept, line.data, line.size);
        kept += line.size;
    }
    *kept = '\0';
    reader->text->size = (size_t)(kept - reader->text->data);
}

void ct_strip_usual_prefixes(ct_report_reader *reader)
{
    reader->logged = mostly_prefixed(span_of_text(reader->text));
    strip(reader, NULL);
}

void ct_strip_other_prefix(ct_report_reader *reader)
{
    CT_SCOPED_TEXT model = {0};
    text_add_span(&model, elect_prefix(span_of_text(reader->text)));
    if (model.size) {
        strip(reader, &model);
        reader->logged = true;
    }
}
