/* TOML. It checks the syntax that decides where a value starts and ends, and leaves the rest, such
 * as a key defined twice, to the application. */
#include "formats.h"
#include "scan.h"

typedef struct {
    document *doc;
    size_t at;
    ct_text name;
    json_t *arrays; /* the name of each array of tables, to the index of its latest */
} parser;

static void parse_value(parser *p, unsigned depth);

static bool take(parser *p, const char *token, size_t size)
{
    p->at = scan_blanks(p->doc, p->at);
    bool found = scan_has(p->doc, p->at, token);
    p->at += found ? size : 0;
    return found;
}
#define TAKE(p, token) take(p, token, sizeof(token) - 1)

static void skip_lines(parser *p)
{
    while (p->at = scan_space(p->doc, p->at), p->doc->text[p->at] == '#')
        p->at = scan_comment(p->doc, p->at);
}

static void read_backslash(parser *p, bool long_form)
{
    document *doc = p->doc;
    if (long_form && scan_is(doc->text[scan_blanks(doc, p->at + 1)], "\r\n"))
        p->at = scan_over(doc, p->at + 1, " \t\r\n");
    else
        p->at = scan_escape(doc, p->at);
}

/* Takes the quotes at p->at, and says whether they close the string. */
static bool read_quotes(parser *p, const char *quote, bool long_form, doc_spelling spelling)
{
    size_t run = long_form ? scan_over(p->doc, p->at, quote) - p->at : 1;
    bool closes = !long_form || run >= 3;
    size_t closing = !closes ? 0 : long_form ? 3 : 1;
    doc_copy(p->doc, p->at, p->at + run - closing, spelling);
    p->at += run;
    return closes;
}

static void read_string(parser *p)
{
    document *doc = p->doc;
    bool basic = doc->text[p->at] == '"';
    bool long_form = scan_has(doc, p->at, basic ? "\"\"\"" : "'''");
    doc_spelling spelling = basic ? SPELL_BACKSLASH : SPELL_PLAIN;
    size_t open = p->at;
    p->at += long_form ? 3 : 1;
    if (long_form)
        p->at += scan_has(doc, p->at, "\r\n") ? 2 : doc->text[p->at] == '\n';
    while (!doc->fault) {
        size_t end = scan_until(doc, p->at, basic ? "\"\\\r\n" : "'\r\n");
        doc_copy(doc, p->at, end, spelling);
        p->at = end;
        if (scan_is(doc->text[end], "\"'")) {
            if (read_quotes(p, basic ? "\"" : "'", long_form, spelling))
                return;
        } else if (doc->text[end] == '\\') {
            read_backslash(p, long_form);
        } else if (long_form && end < doc->size) {
            p->at += scan_has(doc, end, "\r\n") ? 2 : 1;
            doc_escape(doc, end, p->at, "\n", 1, spelling);
        } else {
            doc_fail(doc, open, "a string is not closed");
        }
    }
}

static void read_key_part(parser *p)
{
    document *doc = p->doc;
    size_t from = p->at = scan_blanks(doc, p->at);
    if (scan_is(doc->text[from], "\"'")) {
        read_string(p);
        name_push_pending(doc, &p->name);
        return;
    }
    p->at = scan_over(doc, from, SCAN_WORD "-");
    if (p->at == from)
        doc_fail(doc, from, "expected a key");
    name_push(&p->name, doc->text + from, p->at - from);
}

static void parse_pair(parser *p, unsigned depth)
{
    size_t name_size = p->name.size;
    do
        read_key_part(p);
    while (!p->doc->fault && TAKE(p, "."));
    if (!TAKE(p, "="))
        doc_fail(p->doc, p->at, "expected an equals sign");
    parse_value(p, depth);
    name_cut(&p->name, name_size);
}

static void parse_members(parser *p, const char *close, unsigned depth)
{
    size_t name_size = p->name.size;
    for (size_t index = 0; skip_lines(p), !p->doc->fault && !take(p, close, 1); index++) {
        if (*close == '}') {
            parse_pair(p, depth + 1);
        } else {
            name_push_index(&p->name, index);
            parse_value(p, depth + 1);
            name_cut(&p->name, name_size);
        }
        skip_lines(p);
        if (!TAKE(p, ",") && !scan_has(p->doc, p->at, close))
            doc_fail(p->doc, p->at, "expected a comma or a closing bracket");
    }
}

static bool is_bare_value(const document *doc, size_t from, size_t to)
{
    size_t at = from + scan_is(doc->text[from], "+-"), size = to - at;
    if (scan_is(doc->text[at], SCAN_DIGITS))
        return scan_over(doc, at,
                         scan_has(doc, at, "0x") ? SCAN_DIGITS "xabcdefABCDEF_"
                                                 : SCAN_DIGITS "+-._: eEobTtZz") >= to;
    return (size == 3 && (scan_has(doc, at, "inf") || scan_has(doc, at, "nan"))) ||
           (size == 4 && scan_has(doc, at, "true")) || (size == 5 && scan_has(doc, at, "false"));
}

static void parse_value(parser *p, unsigned depth)
{
    document *doc = p->doc;
    if (depth > DOC_DEPTH_LIMIT) {
        doc_fail(doc, p->at, "it is nested more than 64 deep");
    } else if (TAKE(p, "{")) {
        parse_members(p, "}", depth);
    } else if (TAKE(p, "[")) {
        parse_members(p, "]", depth);
    } else if (scan_is(doc->text[p->at], "\"'")) {
        read_string(p);
        doc_finish(doc, ct_text_string(&p->name));
    } else {
        size_t from = p->at;
        p->at = scan_trim(doc, from, scan_until(doc, from, ",]}#\r\n"));
        if (!is_bare_value(doc, from, p->at))
            doc_fail(doc, from, "expected a value; text needs quotes");
        doc_copy(doc, from, p->at, FIXED_NOT_TEXT);
        doc_finish(doc, ct_text_string(&p->name));
    }
}

/* Parses a table's header. After [[servers]] twice, [servers.login] is servers.1.login. */
static void parse_header(parser *p, bool array)
{
    name_cut(&p->name, 0);
    for (bool more = true; more && doc_spend(p->doc, p->name.size + 1);) {
        read_key_part(p);
        more = TAKE(p, ".");
        const char *name = ct_text_string(&p->name);
        json_t *latest = json_object_get(p->arrays, name);
        if (array && !more) {
            latest = json_integer(latest ? json_integer_value(latest) + 1 : 0);
            json_object_set_new_nocheck(p->arrays, name, latest);
        }
        if (latest)
            name_push_index(&p->name, (size_t)json_integer_value(latest));
    }
    if (!(array ? TAKE(p, "]]") : TAKE(p, "]")))
        doc_fail(p->doc, p->at, "expected a closing bracket");
}

void file_parse_toml(document *doc)
{
    parser p = {.doc = doc, .at = doc->start, .arrays = json_object()};
    while (skip_lines(&p), p.at < doc->size && !doc->fault) {
        if (TAKE(&p, "[["))
            parse_header(&p, true);
        else if (TAKE(&p, "["))
            parse_header(&p, false);
        else
            parse_pair(&p, 0);
        p.at = scan_blanks(doc, p.at);
        if (p.at < doc->size && !scan_is(doc->text[p.at], "#\r\n"))
            doc_fail(doc, p.at, "expected the end of the line");
    }
    ct_text_drop(&p.name);
    json_decref(p.arrays);
}
