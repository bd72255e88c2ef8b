/* Text that no reader understood may still set a secret, in any layout: a secret's name, some
 * punctuation, and a value. Each such value is kept until the stores say whether it is theirs. */
#include "core/classify/heuristics.h"
#include "core/report/reader.h"

#include <ctype.h>

/* Each look is bounded, so that text full of names takes linear time. */
enum { NAME_LIMIT = 128, GAP_LIMIT = 128, VALUE_LIMIT = 1024, KEPT_LIMIT = 10000 };

#define GAP " \t:=>|,]\"'`"
#define WORD_ENDS " \t\n\"'`,;|<"

static ct_span at_most(ct_span text, size_t limit)
{
    return (ct_span){text.data, text.size < limit ? text.size : limit};
}

static bool is_name_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

static ct_span take_name(ct_span *rest)
{
    size_t start = 0;
    while (start < rest->size && !is_name_byte(rest->data[start]))
        start++;
    size_t end = start;
    while (end < rest->size && is_name_byte(rest->data[end]))
        end++;
    ct_span name = {rest->data + start, end - start};
    *rest = span_after(*rest, end);
    return name;
}

/* Moves past what stands between a name and its value. False if a sentence goes on there. */
static bool take_gap(ct_span name, ct_span *rest)
{
    ct_span ahead = at_most(*rest, GAP_LIMIT);
    ct_span gap = {ahead.data, span_count(ahead, GAP)};
    bool variable = ct_is_upper_name(name) || span_find_byte(name, '_');
    /* A record has the name in one field and the value in the next. */
    ct_span field = take_name(&ahead);
    if (variable && ct_word_among(field.data, field.size, "value val v") &&
        span_count(ahead, GAP)) {
        *rest = span_between(ahead.data + span_count(ahead, GAP), span_end(*rest));
        return true;
    }
    *rest = span_after(*rest, gap.size);
    ct_span line = at_most(*rest, VALUE_LIMIT);
    ct_span after = span_after(line, span_count_until(line, " \t\n"));
    after = span_after(after, span_count(after, " \t"));
    bool last_word = !after.size || after.data[0] == '\n';
    bool quoted = span_ends(gap, "\"") || span_ends(gap, "'");
    if (span_count_until(gap, "=>|\t") < gap.size || span_find(gap, "  ") ||
        (span_find_byte(gap, ':') && (last_word || quoted)))
        return true;
    return variable && gap.size && (last_word || quoted);
}

static bool may_be_secret(ct_name_sense sense, ct_span value)
{
    if (value.size < 4 || ct_value_is_blank(value.data, value.size) || ct_is_masked(value) ||
        ct_value_is_path(value.data, value.size) || byte_among(value.data[0], "${[(<") ||
        ct_is_typical_name(value) ||
        ct_word_among(value.data, value.size, "true false missing required empty loaded found"))
        return false;
    return sense != CT_NAME_ISSUED || (ct_value_has_issued_run(value.data, value.size) &&
                                       !ct_value_is_made_up(value.data, value.size));
}

void ct_read_unread(ct_report_reader *reader, ct_span rest)
{
    ct_variables *kept = reader->report->unread;
    for (ct_span name; (name = take_name(&rest)).size;) {
        ct_span after = rest;
        if (name.size < 4 || name.size > NAME_LIMIT || !take_gap(name, &after))
            continue;
        ct_name_sense sense = ct_name_read(name.data, name.size);
        if (sense < CT_NAME_ISSUED)
            continue;
        after = at_most(after, VALUE_LIMIT);
        if (!may_be_secret(sense, (ct_span){after.data, span_count_until(after, WORD_ENDS)}))
            continue;
        /* It is printed, and a word such as MySecret42 may be a password itself. */
        bool printable = span_count_until(name, "0123456789") == name.size &&
                         (ct_is_upper_name(name) || span_find_byte(name, '_'));
        CT_SCOPED char *shown =
            printable ? ct_strndup(name.data, name.size) : ct_strdup("a password or key");
        if (ct_variables_count(kept) == KEPT_LIMIT) {
            ct_report_leave_unread(reader->report, shown);
            return;
        }
        ct_variables_add(kept, shown, after.data, span_count_until(after, "\n"));
    }
}

void ct_report_leave_unread(ct_report *report, const char *name)
{
    if (!report->incomplete)
        report->incomplete =
            ct_format("text in no known format seems to set %s to a value that no store holds; add "
                      "the store that does, or give those lines as NAME=value",
                      name);
}
