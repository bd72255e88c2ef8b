/* The lines of a report that no reader understood. A secret in them leaked like any other. */
#include "core/classify/heuristics.h"
#include "core/report/reader.h"

static bool has_secret_shape(ct_span word, const char **kind)
{
    /* Under the name of an id, only a value's shape counts: logs are full of random ids. */
    ct_classification found = ct_classify("ID", word.data, word.size);
    *kind = found.kind;
    return found.class == CT_CLASS_SECRET;
}

static bool next_secret(ct_span *rest, ct_span *word, const char **kind)
{
    while (span_next_word(rest, " \t\n\"'`,", word)) {
        ct_span value = *word, name;
        if (word->size < 8 || word->size > CT_REPORT_VALUE_LIMIT || !has_secret_shape(*word, kind))
            continue;
        if (span_split(&value, '=', &name) && !span_find_byte(name, ':') &&
            has_secret_shape(value, kind))
            *word = value;
        else
            has_secret_shape(*word, kind);
        return true;
    }
    return false;
}

/* Whether `part` lies in the report's text, and not in a document's string. */
static bool is_in_text(const ct_report_reader *reader, ct_span part)
{
    return (uintptr_t)part.data - (uintptr_t)reader->text->data < reader->text->size;
}

/* Adds a secret that has no name. password=[MASKED] has leaked nothing, but a key or a URL with
 * dots after it has. */
static void add_loose(ct_report_reader *reader, ct_span secret, const char *place, size_t number)
{
    const char *kind;
    if (!ct_reader_count(reader) ||
        (ct_is_masked(secret) && !has_secret_shape(ct_before_mask(secret), &kind)))
        return;
    /* In text of no known format, only a secret itself shows that it leaked. */
    if (reader->report->refusal.status != CT_OK && ct_value_is_key_id(secret.data, secret.size))
        return;
    CT_SCOPED char *label = ct_format("%s %zu", place, number);
    ct_reader_add_unnamed(reader, label, secret, false, span_of(""));
    if (is_in_text(reader, secret))
        ct_reader_erase(reader, secret);
}

bool ct_read_loose_secrets(ct_report_reader *reader, ct_span text, const char *place, size_t number)
{
    const char *kind;
    bool any = false;
    ct_span rest = text;
    for (ct_span word; !reader->failed && next_secret(&rest, &word, &kind); any = true)
        add_loose(reader, word, place, number);
    if (any || text.size < 8 || text.size > CT_REPORT_VALUE_LIMIT || !has_secret_shape(text, &kind))
        return any;
    add_loose(reader, text, place, number);
    return true;
}

/* Whether it is a variable's name, and no secret that happens to stand before an equals sign. */
static bool is_safe_name(ct_span name)
{
    return name.size <= CT_REPORT_NAME_LIMIT && !ct_value_has_issued_run(name.data, name.size) &&
           (ct_is_upper_name(name) || span_count_until(name, "_.") < name.size ||
            ct_span_is_secret_name(name));
}

/* Searches a comment for secrets. A variable that was commented out keeps its name, by which it is
 * joined to its neighbours. */
static void read_comment(ct_report_reader *reader, ct_span line, size_t number)
{
    ct_span rest = span_after(line, span_count(line, "# \t")), word;
    ct_assignment entry;
    const char *kind;
    if (ct_assignment_parse(rest, &entry) && is_safe_name(entry.name) &&
        span_next_word(&entry.value, " \t\"'", &word)) {
        CT_SCOPED char *name = ct_format("commented %.*s", (int)entry.name.size, entry.name.data);
        if (word.size <= CT_REPORT_VALUE_LIMIT && !ct_is_masked(word))
            ct_variables_add(reader->report->comments, name, word.data, word.size);
        rest = entry.value;
    }
    while (next_secret(&rest, &word, &kind) && ct_reader_count(reader)) {
        CT_SCOPED char *label = ct_format("comment on line %zu", number);
        if (!ct_is_masked(word))
            ct_variables_add(reader->report->comments, label, word.data, word.size)->flags =
                CT_VARIABLE_UNNAMED;
    }
    ct_reader_erase(reader, line);
}

void ct_read_leftovers(ct_report_reader *reader)
{
    ct_span rest = span_of_text(reader->text);
    const char *kind;
    reader->environment = NULL;
    size_t number = 0;
    for (ct_span line; !reader->failed && span_next_line(&rest, &line);) {
        number++;
        line = span_trim(line);
        reader->report->has_other_text |= line.size > 0;
        if (span_starts(line, "#") && !span_starts(line, "##[")) {
            read_comment(reader, line, number);
        } else if (ct_says_truncated(line, rest)) {
            ct_reader_incomplete(reader, "it says that output was truncated");
            ct_read_loose_secrets(reader, line, "line", number);
        } else if (span_starts(line, "-----BEGIN ") && has_secret_shape(line, &kind)) {
            CT_SCOPED char *label = ct_format("line %zu", number);
            const char *end = span_find(rest, "-----END ");
            ct_span key = span_between(line.data, end ? end : span_end(rest));
            ct_reader_add_unnamed(reader, label, key, false, span_of(""));
            for (ct_span inside; rest.data < span_end(key) && span_next_line(&rest, &inside);)
                number++;
        } else {
            ct_read_loose_secrets(reader, line, "line", number);
        }
    }
    ct_read_unread(reader, span_of_text(reader->text));
}
