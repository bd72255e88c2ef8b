#include "span.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

bool kit_same(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool kit_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool kit_ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text), tail = strlen(suffix);
    return size >= tail && strcmp(text + size - tail, suffix) == 0;
}

bool kit_is_one_of(char byte, const char *bytes)
{
    return byte && strchr(bytes, byte);
}

kit_span kit_span_of(const char *text)
{
    return (kit_span){text, text ? strlen(text) : 0};
}

bool kit_span_is(kit_span span, const char *words)
{
    for (kit_span rest = kit_span_of(words); span.data && rest.data;) {
        kit_span word = kit_span_cut(&rest, '|');
        if (word.size == span.size && strncasecmp(word.data, span.data, word.size) == 0)
            return true;
    }
    return false;
}

bool kit_span_contains(kit_span span, const char *words)
{
    for (kit_span rest = kit_span_of(words); span.data && rest.data;) {
        kit_span word = kit_span_cut(&rest, '|');
        for (size_t at = 0; at + word.size <= span.size; at++)
            if (strncasecmp(word.data, span.data + at, word.size) == 0)
                return true;
    }
    return false;
}

kit_span kit_span_trim(kit_span span)
{
    while (span.size && isspace((unsigned char)span.data[0]))
        span.data++, span.size--;
    while (span.size && isspace((unsigned char)span.data[span.size - 1]))
        span.size--;
    return span;
}

kit_span kit_span_cut(kit_span *rest, char separator)
{
    kit_span piece = *rest;
    const char *end = piece.size ? memchr(piece.data, separator, piece.size) : NULL;
    if (!end) {
        *rest = (kit_span){0};
        return piece;
    }
    piece.size = (size_t)(end - piece.data);
    *rest = (kit_span){end + 1, rest->size - piece.size - 1};
    return piece;
}

kit_span kit_span_of_text(const ct_text *text)
{
    return (kit_span){text->data, text->size};
}
