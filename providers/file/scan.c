#include "scan.h"

#include <credturn/document.h>

#include <string.h>

#define NO_BREAK_SPACE "\xC2\xA0"

bool scan_is(char byte, const char *set)
{
    return byte != '\0' && strchr(set, byte) != NULL;
}

bool scan_has(const document *doc, size_t at, const char *prefix)
{
    return strncmp(doc->text + at, prefix, strlen(prefix)) == 0;
}

size_t scan_over(const document *doc, size_t at, const char *set)
{
    return at + strspn(doc->text + at, set);
}

size_t scan_until(const document *doc, size_t at, const char *set)
{
    return at + strcspn(doc->text + at, set);
}

size_t scan_line_end(const document *doc, size_t at)
{
    return scan_until(doc, at, "\r\n");
}

size_t scan_blanks(const document *doc, size_t at)
{
    while (at = scan_over(doc, at, " \t\v\f"), scan_has(doc, at, NO_BREAK_SPACE))
        at += 2;
    return at;
}

size_t scan_trim(const document *doc, size_t from, size_t to)
{
    for (;;) {
        if (to > from && scan_is(doc->text[to - 1], " \t\v\f"))
            to--;
        else if (to > from + 1 && scan_has(doc, to - 2, NO_BREAK_SPACE))
            to -= 2;
        else
            return to;
    }
}

size_t scan_space(const document *doc, size_t at)
{
    while (at = scan_blanks(doc, at), scan_is(doc->text[at], "\r\n"))
        at++;
    return at;
}

size_t scan_inline_comment(const document *doc, size_t from, size_t to, const char *markers)
{
    for (size_t at = from; at < to; at++)
        if (at > 0 && scan_is(doc->text[at - 1], " \t") && scan_is(doc->text[at], markers))
            return at;
    return to;
}

size_t scan_comment(document *doc, size_t at)
{
    size_t end = scan_line_end(doc, at);
    doc_remark(doc, "a comment", at, end);
    return end;
}

size_t scan_escape(document *doc, size_t at)
{
    char bytes[4];
    size_t size, length = ct_document_unescape(doc->text + at, bytes, &size);
    if (!length) {
        doc_fail(doc, at, "a backslash starts no known escape");
        return at + 1;
    }
    doc_escape(doc, at, at + length, bytes, size, SPELL_BACKSLASH);
    return at + length;
}

void name_push(ct_text *name, const char *part, size_t size)
{
    if (name->size > 0)
        ct_text_putc(name, '.');
    ct_text_add(name, part, strnlen(part, size));
}

void name_push_index(ct_text *name, size_t index)
{
    ct_text_printf(name, "%s%zu", name->size > 0 ? "." : "", index);
}

void name_push_pending(document *doc, ct_text *name)
{
    name_push(name, ct_text_string(&doc->pending), doc->pending.size);
    doc_discard(doc);
}

void name_cut(ct_text *name, size_t size)
{
    name->size = size;
    if (name->data)
        name->data[size] = '\0';
}
