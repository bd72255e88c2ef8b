/* Names, assignments and escapes, which several formats have in common. */
#include "core/classify/classify.h"
#include "core/report/reader.h"

#include <ctype.h>

static bool is_name_byte(char byte)
{
    unsigned char code = (unsigned char)byte;
    if (isalnum(code) || byte == '_')
        return true;
    /* Odd names are real: BASH_FUNC_f%%, ProgramFiles(x86), npm_config_//host/:_authToken. */
    return byte && !byte_among(byte, " \t\r\n=\"'`{}[]<>?&,;#$|\\+*!");
}

static size_t name_length(ct_span text)
{
    size_t size = 0;
    while (size < text.size && is_name_byte(text.data[size]))
        size++;
    if (!size || byte_among(text.data[0], "-/:(%@~^") ||
        span_find((ct_span){text.data, size}, "://"))
        return 0;
    return size;
}

bool ct_is_name(ct_span name)
{
    return name.size && name_length(name) == name.size;
}

bool ct_is_upper_name(ct_span name)
{
    bool letter = false;
    for (size_t i = 0; i < name.size; i++) {
        unsigned char byte = (unsigned char)name.data[i];
        letter |= isupper(byte) != 0;
        if (!isupper(byte) && !isdigit(byte) && byte != '_')
            return false;
    }
    return letter;
}

bool ct_is_typical_name(ct_span name)
{
    return ct_is_upper_name(name) && (span_find_byte(name, '_') || span_is(name, "PATH") ||
                                      span_is(name, "HOME") || span_starts(name, "PGPASS"));
}

bool ct_span_is_secret_name(ct_span name)
{
    if (name.size > CT_REPORT_NAME_LIMIT)
        return false;
    CT_SCOPED char *string = ct_strndup(name.data, name.size);
    return ct_name_is_secret(string);
}

static ct_span take_keyword(ct_span *line)
{
    static const char *const keywords[] = {"export", "declare", "typeset", "readonly"};
    ct_span rest = *line;
    for (size_t i = 0; i < CT_COUNT(keywords) && rest.data == line->data; i++)
        span_take(&rest, keywords[i]);
    if (rest.data == line->data || !byte_among(span_at(rest, 0), " \t"))
        return span_of("");
    rest = span_trim_start(rest);
    while (span_at(rest, 0) == '-')
        rest = span_trim_start(span_after(rest, span_count_until(rest, " \t")));
    ct_span keyword = span_between(line->data, rest.data);
    *line = rest;
    return keyword;
}

bool ct_assignment_parse(ct_span line, ct_assignment *assignment)
{
    size_t indent = span_count(line, " \t\r");
    line = span_after(line, indent);
    ct_span keyword = take_keyword(&line);
    ct_span name = {line.data, name_length(line)};
    if (!name.size)
        return false;
    line = span_after(line, name.size);
    size_t spaces = span_count(line, " \t");
    bool has_value = span_at(line, spaces) == '=';
    if (!has_value && !(keyword.size && spaces == line.size))
        return false;
    ct_span value = span_after(line, spaces + 1);
    /* Comparisons in source code, and the last line of some base64. */
    if (spaces && span_at(value, 0) == '=')
        return false;
    if (!keyword.size && name.size >= 12 && (span_is(value, "=") || !value.size) &&
        (name.size + 1 + value.size) % 4 == 0 && !ct_is_upper_name(name) &&
        !span_find_byte(name, '_') && span_count_until(name, "0123456789") < name.size)
        return false;
    *assignment = (ct_assignment){keyword, name, value, indent, has_value, has_value && spaces};
    return true;
}

void ct_text_add_code_point(ct_text *text, uint32_t code_point)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    if (code_point > 0x10ffff || (code_point >= 0xd800 && code_point < 0xe000))
        code_point = 0xfffd;
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    ct_text_putc(text, (char)(leads[more] | code_point >> (6 * more)));
    while (more--)
        ct_text_putc(text, (char)(0x80 | (code_point >> (6 * more) & 0x3f)));
}

/* Returns how many digits it took. */
static size_t take_number(ct_span *rest, unsigned base, size_t most, uint32_t *number)
{
    static const char digits[] = "0123456789abcdef";
    size_t count = 0;
    for (*number = 0; count < most && rest->size; count++) {
        const char *digit = memchr(digits, tolower((unsigned char)rest->data[0]), base);
        if (!digit)
            break;
        *number = *number * base + (uint32_t)(digit - digits);
        *rest = span_after(*rest, 1);
    }
    return count;
}

static bool decode_unicode(ct_span *rest, size_t digits, ct_text *text)
{
    uint32_t code, low;
    if (take_number(rest, 16, digits, &code) < digits && !rest->size)
        return false;
    if (code >= 0xd800 && code < 0xdc00) {
        ct_span after = *rest;
        if (span_take(&after, "\\u") && take_number(&after, 16, 4, &low) == 4 && low >= 0xdc00 &&
            low < 0xe000) {
            code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
            *rest = after;
        } else if (!after.size || span_is(after, "\\")) {
            *rest = span_after(*rest, rest->size);
            return false;
        }
    }
    /* Python's way of carrying a byte that is not UTF-8. */
    if (code >= 0xdc80 && code <= 0xdcff)
        ct_text_putc(text, (char)(code & 0xff));
    else
        ct_text_add_code_point(text, code);
    return true;
}

bool ct_escape_decode(ct_span *rest, ct_escapes kind, ct_text *text)
{
    static const char letters[] = "abeEfnrtv\\'\"`/?",
                      meanings[] = "\a\b\033\033\f\n\r\t\v\\'\"`/?";
    uint32_t code;
    if (!rest->size)
        return false;
    if (take_number(rest, 8, 3, &code)) {
        ct_text_putc(text, (char)code);
        return true;
    }
    char letter = rest->data[0];
    *rest = span_after(*rest, 1);
    if (letter == 'u' || letter == 'U')
        return decode_unicode(rest, letter == 'u' ? 4 : 8, text);
    if (letter == 'x' && kind == CT_ESCAPES_CHARACTERS)
        return decode_unicode(rest, 2, text);
    if (letter == 'x' && take_number(rest, 16, 2, &code))
        ct_text_putc(text, (char)code);
    else if (byte_among(letter, letters))
        ct_text_putc(text, meanings[strchr(letters, letter) - letters]);
    else
        ct_text_add(text, (char[]){'\\', letter}, 2);
    return true;
}
