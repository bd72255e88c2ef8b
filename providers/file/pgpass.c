/* libpq's password file: host:port:database:user:password on each line. */
#include "formats.h"
#include "scan.h"

static const char *const field_names[] = {"host", "port", "database", "user", "password"};
enum { PORT = 1, PASSWORD = 4, FIELDS };

static bool is_escape(const document *doc, size_t at, size_t end)
{
    return doc->text[at] == '\\' && at + 1 < end;
}

/* Finds where each field ends. False if the line has fewer than five. */
static bool split(const document *doc, size_t at, size_t ends[FIELDS])
{
    size_t end = scan_line_end(doc, at);
    for (size_t field = 0; field < FIELDS; field++, at++) {
        if (at > end)
            return false;
        while (at < end && doc->text[at] != ':')
            at += is_escape(doc, at, end) ? 2 : 1;
        ends[field] = at;
    }
    return true;
}

bool file_is_pgpass_line(const document *doc, size_t at)
{
    size_t ends[FIELDS];
    if (!split(doc, at, ends))
        return false;
    size_t port = ends[0] + 1;
    return scan_has(doc, port, "*:") ||
           (ends[PORT] > port && scan_over(doc, port, SCAN_DIGITS) == ends[PORT]);
}

static void finish_field(document *doc, size_t line, const char *field)
{
    CT_SCOPED char *name = ct_format("line%zu.%s", line, field);
    doc_finish(doc, name);
}

static void parse_line(document *doc, size_t at, const size_t ends[FIELDS])
{
    size_t line = doc_line(doc, at);
    for (size_t field = 0; field < FIELDS; field++, at++) {
        /* A client finds the line by the user that it already has. With another name here, it
         * would go on logging in under the old one and find no password. */
        doc_spelling spelling = field == PASSWORD ? SPELL_PGPASS : FIXED_LOOKUP_KEY;
        for (; at < ends[field]; at++) {
            if (is_escape(doc, at, ends[field])) {
                doc_escape(doc, at, at + 2, doc->text + at + 1, 1, spelling);
                at++;
            } else {
                doc_copy(doc, at, at + 1, spelling);
            }
        }
        finish_field(doc, line, field_names[field]);
    }
    doc_escape(doc, 0, 0, "postgres", 8, FIXED_NO_SOURCE);
    finish_field(doc, line, "engine");
}

void file_parse_pgpass(document *doc)
{
    size_t at = doc->start, ends[FIELDS];
    while (at = scan_space(doc, at), at < doc->size && !doc->fault) {
        size_t end = scan_line_end(doc, at);
        if (doc->text[at] == '#') {
            scan_comment(doc, at);
        } else if (split(doc, at, ends)) {
            parse_line(doc, at, ends);
            doc_remark(doc, "the text after the password", ends[PASSWORD], end);
        } else {
            doc_unread(doc, at, end);
        }
        at = end;
    }
}
