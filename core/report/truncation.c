/* The notes by which runners and agents say that they did not pass on all of the output. */
#include "core/report/reader.h"

bool ct_says_truncated(ct_span line, ct_span rest)
{
    static const char *const words[] = {"truncated", "Truncated", "TRUNCATED", "clipped"};
    for (size_t i = 0; line.size < 120 && i < CT_COUNT(words); i++) {
        if (span_find(line, words[i]))
            return byte_among(line.data[0], "[(<.-") || span_starts(line, "\xe2\x80\xa6") ||
                   !span_trim_start(rest).size;
    }
    return false;
}

static bool ends_in_an_amount(ct_span text)
{
    static const char *const units[] = {" lines", " characters", " chars", " tokens", " bytes"};
    for (size_t i = 0; i < CT_COUNT(units); i++) {
        size_t size = strlen(units[i]);
        if (text.size > size && span_ends(text, units[i]))
            return byte_among(text.data[text.size - size - 1], "0123456789");
    }
    return false;
}

/* Marks the report incomplete if it says that a part is missing. "120 lines omitted" may stand
 * anywhere, even inside what is left of two values. */
void ct_read_omissions(ct_report_reader *reader)
{
    static const char *const verbs[] = {" truncated", " omitted"};
    ct_span text = span_of_text(reader->text);
    for (size_t i = 0; i < CT_COUNT(verbs); i++) {
        for (const char *at = text.data;
             (at = span_find(span_between(at, span_end(text)), verbs[i])); at++) {
            if (ends_in_an_amount(span_between(text.data, at)))
                ct_reader_incomplete(reader, "it says that output was truncated");
        }
    }
}
