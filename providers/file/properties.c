/* Java's .properties files. No text is a syntax error there. */
#include "formats.h"
#include "scan.h"

#include <credturn/document.h>

typedef struct {
    size_t from, to;
} span;

enum { AS_JAVA, AS_WRITTEN, PROPERTIES_READINGS };

/* Returns the offset past the escape at `at`. A line that goes on loses its indentation. */
static size_t escape_end(const document *doc, size_t at)
{
    if (!scan_is(doc->text[at + 1], "\r\n"))
        return at + 1 + (at + 1 < doc->size);
    return scan_over(doc, at + (scan_has(doc, at + 1, "\r\n") ? 3 : 2), " \t\f");
}

static size_t until_unescaped(const document *doc, size_t at, const char *set)
{
    while (at < doc->size && !scan_is(doc->text[at], set))
        at = doc->text[at] == '\\' ? escape_end(doc, at) : at + 1;
    return at;
}

/* Reads one character. The break of a line that goes on counts as part of the next character. */
static size_t read_character(document *doc, size_t start, size_t to)
{
    size_t at = start, size = 1, length = 0;
    while (doc->text[at] == '\\' && scan_is(doc->text[at + 1], "\r\n"))
        at = escape_end(doc, at);
    bool escape = doc->text[at] == '\\';
    if (at + escape >= to)
        return to;
    char bytes[4] = {doc->text[at + escape]};
    if (escape && scan_is(bytes[0], "fnrtu"))
        length = ct_document_unescape(doc->text + at, bytes, &size);
    size_t end = length ? at + length : at + escape + 1;
    if (end == start + 1)
        doc_copy(doc, start, end, SPELL_BACKSLASH);
    else
        doc_escape(doc, start, end, bytes, length ? size : 1, SPELL_BACKSLASH);
    return end;
}

/* Builds one reading of a value. Programs in other languages read such a file with no escapes, and
 * without final blanks. */
static void build(document *doc, const void *context, size_t reading)
{
    const span *value = context;
    if (reading == AS_WRITTEN)
        doc_copy(doc, value->from, scan_trim(doc, value->from, scan_line_end(doc, value->from)),
                 SPELL_PLAIN);
    for (size_t at = value->from; reading == AS_JAVA && at < value->to && !doc->fault;)
        at = read_character(doc, at, value->to);
}

static size_t parse_entry(document *doc, size_t at)
{
    /* Narrower than Java's keys: names are printed, and a stray URL must not become one. */
    size_t key_end = scan_over(doc, at, SCAN_WORD ".-[]%"), sign = scan_blanks(doc, key_end);
    bool has_sign = scan_is(doc->text[sign], "=:");
    span value = {scan_blanks(doc, sign + has_sign), until_unescaped(doc, at, "\r\n")};
    if (key_end == at || (!has_sign && sign == key_end) || scan_has(doc, sign, "://")) {
        doc_unread(doc, at, value.to);
    } else {
        CT_SCOPED char *name = ct_strndup(doc->text + at, key_end - at);
        doc_finish_readings(doc, name, PROPERTIES_READINGS, build, &value);
    }
    return value.to;
}

void file_parse_properties(document *doc)
{
    size_t at = doc->start;
    while (at = scan_space(doc, at), at < doc->size && !doc->fault)
        at = scan_is(doc->text[at], "#!") ? scan_comment(doc, at) : parse_entry(doc, at);
}
