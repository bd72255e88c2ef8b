/* JSON, with the comments and trailing commas that settings files have. jansson cannot say where
 * a value stood. */
#include "formats.h"
#include "scan.h"

#include <string.h>

typedef struct {
    document *doc;
    size_t at;
    ct_text name;
} parser;

static void parse_value(parser *p, unsigned depth);

/* Skips space and comments, and gives the byte that follows. */
static char peek(parser *p)
{
    document *doc = p->doc;
    for (;;) {
        p->at = scan_space(doc, p->at);
        const char *close;
        if (scan_has(doc, p->at, "//")) {
            p->at = scan_comment(doc, p->at);
        } else if (scan_has(doc, p->at, "/*") && (close = strstr(doc->text + p->at + 2, "*/"))) {
            size_t end = (size_t)(close - doc->text) + 2;
            doc_remark(doc, "a comment", p->at, end);
            p->at = end;
        } else {
            return doc->text[p->at];
        }
    }
}

static bool take(parser *p, char byte)
{
    bool found = peek(p) == byte;
    p->at += found;
    return found;
}

static void read_string(parser *p)
{
    document *doc = p->doc;
    while (!doc->fault) {
        size_t end = scan_until(doc, p->at, "\"\\\r\n");
        doc_copy(doc, p->at, end, SPELL_BACKSLASH);
        if (doc->text[end] == '"') {
            p->at = end + 1;
            return;
        }
        if (doc->text[end] == '\\')
            p->at = scan_escape(doc, end);
        else
            doc_fail(doc, end, "a string is not closed");
    }
}

static void read_key(parser *p)
{
    if (!take(p, '"'))
        doc_fail(p->doc, p->at, "expected a name in double quotes");
    read_string(p);
    name_push_pending(p->doc, &p->name);
    if (!take(p, ':'))
        doc_fail(p->doc, p->at, "expected a colon");
}

static void parse_members(parser *p, char close, unsigned depth)
{
    size_t name_size = p->name.size;
    for (size_t index = 0; !p->doc->fault && !take(p, close); index++) {
        if (close == '}')
            read_key(p);
        else
            name_push_index(&p->name, index);
        parse_value(p, depth + 1);
        name_cut(&p->name, name_size);
        if (!take(p, ',') && peek(p) != close)
            doc_fail(p->doc, p->at, "expected a comma or a closing bracket");
    }
}

static void parse_bare(parser *p)
{
    document *doc = p->doc;
    size_t from = p->at, size = scan_over(doc, from, SCAN_WORD "+-.") - from;
    p->at += size;
    if (size == 4 && scan_has(doc, from, "null"))
        return;
    bool number = scan_is(doc->text[from], SCAN_DIGITS "-") &&
                  scan_over(doc, from, SCAN_DIGITS "+-.eE") == p->at;
    if (!number && !(size == 4 && scan_has(doc, from, "true")) &&
        !(size == 5 && scan_has(doc, from, "false")))
        doc_fail(doc, from, "expected a value");
    doc_copy(doc, from, p->at, FIXED_NOT_TEXT);
    doc_finish(doc, ct_text_string(&p->name));
}

static void parse_value(parser *p, unsigned depth)
{
    if (depth > DOC_DEPTH_LIMIT) {
        doc_fail(p->doc, p->at, "it is nested more than 64 deep");
    } else if (take(p, '{')) {
        parse_members(p, '}', depth);
    } else if (take(p, '[')) {
        parse_members(p, ']', depth);
    } else if (take(p, '"')) {
        read_string(p);
        doc_finish(p->doc, p->name.size ? p->name.data : "value");
    } else {
        parse_bare(p);
    }
}

void file_parse_json(document *doc)
{
    parser p = {.doc = doc, .at = doc->start};
    if (peek(&p) != '\0')
        parse_value(&p, 0);
    if (peek(&p) != '\0')
        doc_fail(doc, p.at, "text follows the end");
    ct_text_drop(&p.name);
}
