#include "shapes.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { ID_SIZE = 20, SECRET_SIZE = 40, MAIL_SIZE = 44, TOKEN_MINIMUM = 100 };

/* The base64 character at `text`, which is NUL-terminated; and how many bytes spell it, or 0. */
static size_t read_character(const char *text, char *character)
{
    static const struct {
        const char *spelling;
        char character;
    } escapes[] = {{"%2F", '/'}, {"%2B", '+'}, {"\\/", '/'}, {"\\u002B", '+'}, {"\\u002F", '/'}};
    *character = *text;
    if (isalnum((unsigned char)*text) || *text == '/' || *text == '+')
        return 1;
    for (size_t at = 0; (*text == '%' || *text == '\\') && at < CT_COUNT(escapes); at++) {
        size_t size = strlen(escapes[at].spelling);
        if (strncasecmp(text, escapes[at].spelling, size) == 0) {
            *character = escapes[at].character;
            return size;
        }
    }
    return 0;
}

/* Whether an escaped blank stands here. Its letter is no part of what follows. */
static bool is_escaped_blank(const char *text)
{
    return text[0] == '\\' && text[1] && strchr("nrt", text[1]);
}

static bool is_id(const char *text)
{
    return (strncmp(text, "AKIA", 4) == 0 || strncmp(text, "ASIA", 4) == 0) &&
           strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") == ID_SIZE &&
           !isalnum((unsigned char)text[ID_SIZE]);
}

/* Whether the place is inside a URL. Percent-encoded is how a new secret must go into a URL,
 * whatever the old one needed. */
static bool is_in_url(const char *value, size_t offset, size_t size)
{
    const char *before = value + offset, *after = before + size;
    bool is_password = offset > 0 && before[-1] == ':' && *after == '@';
    if (is_password || memchr(before, '%', size))
        return true;
    if (offset == 0 || *--before != '=')
        return false;
    while (before > value && (isalnum((unsigned char)before[-1]) || strchr("_-.", before[-1])))
        before--;
    return before > value && (before[-1] == '?' || before[-1] == '&');
}

/* Reads one run of base64, up to any key id in it. True if it is a secret key or a token. */
static bool read_run(const char *value, aws_shape *shape)
{
    size_t start = shape->end, count = 0, size;
    bool has_lower = false, has_upper = false;
    char character;
    while ((size = read_character(value + shape->end, &character))) {
        shape->end += size;
        count++;
        has_lower |= islower((unsigned char)character) != 0;
        has_upper |= isupper((unsigned char)character) != 0;
        if (character == '/' && is_id(value + shape->end))
            return false;
    }
    /* A mail password starts with its version, 2 or 4. */
    bool is_secret =
        shape->mail ? count == MAIL_SIZE && strchr("AB", value[start]) : count == SECRET_SIZE;
    if (count >= TOKEN_MINIMUM && !shape->mail)
        shape->end += strspn(value + shape->end, "=");
    else if (!is_secret)
        return false;
    shape->place.offset = start;
    shape->place.size = shape->end - start;
    shape->place.field = is_secret ? CT_FIELD_SECRET : CT_FIELD_EXTRA;
    shape->place.encoding = is_in_url(value, start, shape->place.size) ? CT_PERCENT : CT_PLAIN;
    return has_lower && has_upper;
}

bool aws_shape_next(const ct_variable *variable, aws_shape *shape)
{
    const char *value = ct_secret_expose(variable->value);
    shape->place.variable = variable;
    while (shape->end < ct_secret_size(variable->value)) {
        char character;
        if (is_id(value + shape->end)) {
            shape->place = (ct_place){variable, shape->end, ID_SIZE, CT_FIELD_ID, CT_PLAIN};
            shape->end += ID_SIZE;
            return true;
        }
        if (!read_character(value + shape->end, &character))
            shape->end += is_escaped_blank(value + shape->end) ? 2 : 1;
        else if (read_run(value, shape))
            return true;
    }
    return false;
}

ct_secret *aws_shape_decode(const ct_place *place)
{
    const char *text = ct_secret_expose(place->variable->value) + place->offset;
    CT_SCOPED_TEXT decoded = {0};
    for (size_t at = 0; at < place->size;) {
        char character;
        size_t size = read_character(text + at, &character);
        ct_text_putc(&decoded, character);
        at += size ? size : 1;
    }
    return ct_secret_new(ct_text_string(&decoded), decoded.size);
}
