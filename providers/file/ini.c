/* INI, which covers AWS credentials files and pg_service.conf. It never fails on syntax: what is
 * no entry becomes a remark. */
#include "formats.h"
#include "scan.h"

typedef struct {
    size_t from, to;
    size_t long_to; /* for programs that know no comment after a value */
    char quote;
} span;

enum { AS_WRITTEN, WITH_COMMENT, DECODED, INI_READINGS };

/* Python's configparser, and so Alembic, reads %% as %. PHP and MySQL know \" and \\ in quotes. */
static void build_decoded(document *doc, const span *value)
{
    doc_spelling spelling = value->quote ? SPELL_PLAIN : SPELL_PERCENT_TWICE;
    for (size_t at = value->from; at < value->to; at++) {
        const char *here = doc->text + at;
        bool escape = value->quote ? here[0] == '\\' && scan_is(here[1], "\\\"'")
                                   : here[0] == '%' && here[1] == '%';
        if (escape && at + 1 < value->to) {
            doc_escape(doc, at, at + 2, here + 1, 1, spelling);
            at++;
        } else {
            doc_copy(doc, at, at + 1, spelling);
        }
    }
}

static void build(document *doc, const void *context, size_t reading)
{
    const span *value = context;
    if (reading == DECODED)
        build_decoded(doc, value);
    else
        doc_copy(doc, value->from, reading == AS_WRITTEN ? value->to : value->long_to, SPELL_PLAIN);
}

static span find_value(const document *doc, size_t at, size_t end, size_t *rest)
{
    char quote = doc->text[at];
    for (size_t close = at + 1; scan_is(quote, "\"'") && close < end; close++) {
        if (doc->text[close] != quote)
            continue;
        *rest = scan_blanks(doc, close + 1);
        if (*rest == end || (*rest > close + 1 && scan_is(doc->text[*rest], "#;")))
            return (span){at + 1, close, close, quote};
    }
    /* A first # or ; is part of the value: "password = #1" has no comment. */
    *rest = at < end ? scan_inline_comment(doc, at + 1, end, "#;") : end;
    size_t to = scan_trim(doc, at, *rest);
    bool doubtful = *rest + 1 < end && scan_blanks(doc, *rest + 1) == *rest + 1;
    return (span){at, to, doubtful ? scan_trim(doc, at, end) : to, '\0'};
}

static void parse_entry(document *doc, ct_text *name, size_t at, size_t end)
{
    size_t sign = scan_until(doc, at, "=:\r\n"), section_size = name->size, rest;
    /* A URL alone on a line has a colon too. */
    if (sign == at || sign == end || scan_has(doc, sign, "://")) {
        doc_remark(doc, "the text", at, end);
        return;
    }
    span value = find_value(doc, scan_blanks(doc, sign + 1), end, &rest);
    name_push(name, doc->text + at, scan_trim(doc, at, sign) - at);
    doc_finish_readings(doc, ct_text_string(name), INI_READINGS, build, &value);
    name_cut(name, section_size);
    doc_remark(doc, "a comment", rest, end);
}

void file_parse_ini(document *doc)
{
    CT_SCOPED_TEXT name = {0};
    size_t at = doc->start;
    while (at = scan_space(doc, at), at < doc->size && !doc->fault) {
        size_t end = scan_line_end(doc, at), close = scan_until(doc, at, "]\r\n");
        if (scan_is(doc->text[at], "#;")) {
            scan_comment(doc, at);
        } else if (doc->text[at] == '[' && close < end) {
            size_t from = scan_blanks(doc, at + 1);
            name_cut(&name, 0);
            name_push(&name, doc->text + from, scan_trim(doc, from, close) - from);
            scan_comment(doc, scan_blanks(doc, close + 1));
        } else {
            parse_entry(doc, &name, at, end);
        }
        at = end;
    }
}
