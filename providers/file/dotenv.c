/* The lines of a dotenv file. It never fails on syntax: what is no entry becomes a remark. */
#include "dotenv.h"

#include "formats.h"
#include "scan.h"
#include "words.h"

#include <string.h>

enum { JOIN_LIMIT = 16 };

static bool ends_statement(const document *doc, size_t at)
{
    at = scan_blanks(doc, at);
    return at == doc->size || scan_is(doc->text[at], "#\r\n");
}

/* Returns the quote that closes the one at `open` and ends the statement, or 0. */
static size_t closing_quote(const document *doc, size_t open, bool escapes)
{
    size_t at = open + 1;
    while (at < doc->size && doc->text[at] != doc->text[open])
        at += escapes && doc->text[at] == '\\' ? 2 : 1;
    return at < doc->size && ends_statement(doc, at + 1) ? at : 0;
}

/* Finds where a value lies. Quotes that do not pair up are part of a one-line value, as Node and
 * Docker have it, so that a stray one cannot hide the entries below it. */
static dotenv_span find_value(const document *doc, size_t at, size_t *rest)
{
    if (scan_is(doc->text[at], "\"'`")) {
        size_t close = closing_quote(doc, at, true);
        if (!close)
            close = closing_quote(doc, at, false);
        if (close) {
            *rest = scan_blanks(doc, close + 1);
            return (dotenv_span){at + 1, close, close, doc->text[at], 0};
        }
    }
    size_t end = scan_line_end(doc, at);
    size_t word_to = word_end(doc, at, end, WORD_SHELL);
    if (scan_until(doc, at, "\"'\r\n") >= word_to && !scan_has(doc, word_to, "; "))
        word_to = 0;
    *rest = scan_inline_comment(doc, at, end, "#");
    size_t to = scan_trim(doc, at, *rest);
    /* "pa #ss" may be a password; "pa # ss" is taken for a comment. */
    bool doubtful = *rest + 1 < end && scan_blanks(doc, *rest + 1) == *rest + 1;
    if (word_to > *rest)
        *rest = scan_blanks(doc, word_to);
    return (dotenv_span){at, to, doubtful ? scan_trim(doc, at, end) : to, '\0', word_to};
}

/* Returns where a name ends. Narrower than python-dotenv's names: names are printed, and a stray
 * URL must not become one. */
static size_t name_end(const document *doc, size_t at)
{
    while (scan_is(doc->text[at], SCAN_WORD ".-") ||
           ((doc->text[at] & 0x80) && scan_blanks(doc, at) == at))
        at++;
    return at;
}

/* Makes remarks of two rare readings of the value at `at`: Docker's, which keeps quotes and a
 * comment, and a shell's, which joins a line that ends in a backslash to the next. */
static void remark_on_line(document *doc, const char *name, size_t at)
{
    size_t end = scan_line_end(doc, at), lines = 1;
    if (scan_until(doc, at, "\"'`#\r\n") < end)
        doc_odd_reading(doc, name, doc->text + at, scan_trim(doc, at, end) - at);
    CT_SCOPED_TEXT joined = {0};
    for (; end > at && end < doc->size && doc->text[end - 1] == '\\' && lines < JOIN_LIMIT;
         lines++) {
        ct_text_add(&joined, doc->text + at, end - 1 - at);
        at = end + 1 + scan_has(doc, end, "\r\n");
        end = scan_line_end(doc, at);
    }
    if (lines == 1)
        return;
    ct_text_add(&joined, doc->text + at, end - at);
    doc_odd_reading(doc, name, ct_text_string(&joined), joined.size);
}

static size_t parse_statement(document *doc, size_t start)
{
    size_t at = start;
    if (scan_has(doc, at, "export") && scan_blanks(doc, at + 6) > at + 6 &&
        doc->text[scan_blanks(doc, at + 6)] != '=')
        at = scan_blanks(doc, at + 6);
    if (scan_has(doc, at, "declare -x "))
        at = scan_blanks(doc, at + strlen("declare -x"));
    bool quoted = doc->text[at] == '\'';
    size_t from = at + quoted, to = name_end(doc, from);
    size_t sign = scan_blanks(doc, to + (quoted && doc->text[to] == '\''));
    if (to == from || !(doc->text[sign] == '=' || scan_has(doc, sign, ": "))) {
        size_t end = scan_line_end(doc, start);
        doc_unread(doc, start, end);
        return end;
    }
    CT_SCOPED char *name = ct_strndup(doc->text + from, to - from);
    size_t rest;
    dotenv_add_entry(doc, name, find_value(doc, scan_blanks(doc, sign + 1), &rest));
    remark_on_line(doc, name, scan_blanks(doc, sign + 1));
    return scan_comment(doc, rest);
}

void file_parse_dotenv(document *doc)
{
    size_t at = doc->start;
    while (at = scan_space(doc, at), at < doc->size && !doc->fault)
        at = doc->text[at] == '#' ? scan_comment(doc, at) : parse_statement(doc, at);
}
