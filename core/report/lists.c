/* What people type, and simple loops print: NAME: value, and names with no values. */
#include "core/report/reader.h"

#define SEPARATORS " \t,;`'\""

static ct_span without_bullet(ct_span line)
{
    line = span_trim_start(line);
    size_t digits = span_count(line, "0123456789");
    if (byte_among(span_at(line, digits), digits ? ".)" : "-*") && span_at(line, digits + 1) == ' ')
        line = span_after(line, digits + 2);
    return span_trim(line);
}

static bool split_pair(ct_span line, ct_span *name, ct_span *value)
{
    *value = without_bullet(line);
    if (!span_find_byte(*value, ':') || !span_split(value, ':', name))
        return false;
    *name = span_trim_end(*name);
    bool spaced = !value->size || byte_among(value->data[0], " \t");
    *value = span_trim(*value);
    char quote = span_at(*value, 0);
    if (byte_among(quote, "\"'") && value->size > 1 && value->data[value->size - 1] == quote)
        *value = (ct_span){value->data + 1, value->size - 2};
    return spaced && ct_is_upper_name(*name);
}

/* Returns how many typical names the line holds, if it is names and nothing else; else -1. */
static long count_names(ct_span line)
{
    long typical = 0, words = 0, lower = 0;
    line = without_bullet(line);
    for (ct_span word; span_next_word(&line, SEPARATORS, &word); words++) {
        if (!ct_is_name(word) || span_count_until(word, ".:/") < word.size)
            return -1;
        typical += ct_is_typical_name(word);
        lower += !ct_is_upper_name(word) && !span_find_byte(word, '_');
    }
    return words == 1 || (typical && !lower) ? typical : -1;
}

typedef struct {
    size_t pairs, typical_pairs, name_lines, typical_names, other;
} census;

static census take_census(ct_span text)
{
    census seen = {0};
    for (ct_span line, name, value; span_next_line(&text, &line);) {
        line = span_trim_start(line);
        if (!line.size || line.data[0] == '#')
            continue;
        long names = count_names(line);
        if (split_pair(line, &name, &value)) {
            seen.pairs++;
            seen.typical_pairs += ct_is_typical_name(name);
        } else if (names >= 0) {
            seen.name_lines++;
            seen.typical_names += (size_t)names;
        } else {
            seen.other++;
        }
    }
    return seen;
}

/* Whether to keep a listed name. Beside another format most are noise, so only a secret's
 * counts. */
static bool counts(ct_span name, bool all)
{
    return all || (ct_is_typical_name(name) && ct_span_is_secret_name(name));
}

static void read_pair(ct_report_reader *reader, ct_span name, ct_span value)
{
    /* kubectl describe, and a YAML block, give no value on the line. */
    if (span_starts(value, "<set to ") || span_is(value, "|") || span_is(value, "|-"))
        ct_reader_hide(reader, CT_HIDDEN_ABSENT, name, span_of(""));
    else
        ct_reader_add(reader, name, value);
}

static void read_names(ct_report_reader *reader, ct_span line, bool all)
{
    ct_span rest = without_bullet(line);
    for (ct_span name; ct_reader_count(reader) && span_next_word(&rest, SEPARATORS, &name);) {
        /* A word by itself may be a title, or a secret that must not be printed as a name. */
        bool plausible = ct_is_upper_name(name) || span_find_byte(name, '_');
        if (plausible && counts(name, all))
            ct_reader_hide(reader, CT_HIDDEN_ABSENT, name, span_of(""));
    }
}

/* Whether the text was cut in this name. `env` never ends in a line with no equals sign and no line
 * end. */
static bool is_cut_name(const ct_report_reader *reader, ct_span line)
{
    bool only_entries = reader->ends_lines && !reader->logged;
    return span_end(line) == span_end(span_of_text(reader->text)) &&
           (ct_is_upper_name(span_trim(line)) ||
            (only_entries && (ct_is_name(span_trim(line)) || span_starts(line, "declare "))));
}

void ct_read_lists(ct_report_reader *reader)
{
    ct_span rest = span_of_text(reader->text);
    census seen = take_census(rest);
    bool alone = !reader->certain;
    bool pairs = ct_reader_wants(reader, "env") && seen.typical_pairs;
    bool all_pairs = pairs && alone && (seen.typical_pairs >= 3 || seen.pairs >= seen.other);
    bool all_names = ct_reader_wants(reader, "names") && alone &&
                     (reader->forced || (seen.typical_names && seen.name_lines + 2 > seen.other));
    if (pairs)
        ct_reader_found(reader, "env", all_pairs);
    if (all_names)
        ct_reader_found(reader, "names", true);
    for (ct_span line, name, value; !reader->failed && span_next_line(&rest, &line);) {
        if (!span_trim_start(line).size)
            continue;
        if (pairs && split_pair(line, &name, &value) && counts(name, all_pairs)) {
            read_pair(reader, name, value);
            ct_reader_erase(reader, line);
        } else if (!alone && is_cut_name(reader, line)) {
            ct_reader_incomplete(reader, "it ends in the middle of a name");
        } else if (reader->certain && count_names(line) >= 0) {
            read_names(reader, line, all_names);
        }
    }
}
