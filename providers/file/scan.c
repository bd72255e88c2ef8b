#include "scan.h"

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

static bool read_hex(const document *doc, size_t at, size_t digits, uint32_t *number)
{
    *number = 0;
    for (size_t i = 0; i < digits; i++) {
        char digit = doc->text[at + i];
        if (!scan_is(digit, SCAN_DIGITS "abcdefABCDEF"))
            return false;
        *number = *number * 16 + (uint32_t)(digit <= '9' ? digit - '0' : (digit | 32) - 'a' + 10);
    }
    return true;
}

static size_t encode_utf8(uint32_t code, char *bytes)
{
    static const uint32_t lead[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3F));
    bytes[0] = (char)(lead[size] | code);
    return size;
}

size_t scan_escape(document *doc, size_t at)
{
    static const char letters[] = "\"\\/bfnrte", meanings[] = "\"\\/\b\f\n\r\t\x1B";
    char letter = doc->text[at + 1], bytes[4];
    size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    size_t end = at + 2 + digits;
    uint32_t code, low;
    if (scan_is(letter, letters)) {
        code = (uint32_t)meanings[strchr(letters, letter) - letters];
    } else if (!digits || !read_hex(doc, at + 2, digits, &code) || code > 0x10FFFF) {
        doc_fail(doc, at, "a backslash starts no known escape");
        return at + 1;
    }
    if (code >> 10 == 0xD800 >> 10 && scan_has(doc, end, "\\u") &&
        read_hex(doc, end + 2, 4, &low) && low >> 10 == 0xDC00 >> 10) {
        code = 0x10000 + ((code & 0x3FF) << 10) + (low & 0x3FF);
        end += 6;
    }
    doc_escape(doc, at, end, bytes, encode_utf8(code, bytes), SPELL_BACKSLASH);
    return end;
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
