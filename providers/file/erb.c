#include "erb.h"

#include "scan.h"

#include <string.h>

static bool starts_line(const document *doc, size_t at)
{
    at = scan_trim(doc, doc->start, at);
    return at == doc->start || scan_is(doc->text[at - 1], "\r\n");
}

/* Whether a tag prints a value, or part of one. Alone on its line it prints whole entries. */
static bool prints_value(const document *doc, size_t from, size_t to)
{
    return doc->text[from + 2] == '=' &&
           !(starts_line(doc, from) && scan_blanks(doc, to) == scan_line_end(doc, to));
}

char *erb_hide(document *doc)
{
    char *hidden = ct_strndup(doc->text, doc->size);
    for (const char *open = doc->text; (open = strstr(open, "<%")); open += 2) {
        if (!scan_is(open[2], "=-# \t\r\n"))
            continue;
        const char *close = strstr(open + 2, "%>");
        if (!close)
            break;
        size_t from = (size_t)(open - doc->text), to = (size_t)(close + 2 - doc->text);
        bool value = prints_value(doc, from, to);
        for (size_t at = from; at < to; at++)
            if (value || !scan_is(hidden[at], "\r\n"))
                hidden[at] = value ? 'x' : ' ';
        if (!value && open[2] == '#')
            doc_remark(doc, "a comment", from, to);
        else if (!value)
            doc_unread(doc, from, to);
        open = close;
    }
    return hidden;
}
