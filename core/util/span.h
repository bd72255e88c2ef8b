/* Borrowed runs of bytes. A report may hold NUL anywhere, so nothing here looks for one. */
#ifndef CORE_UTIL_SPAN_H
#define CORE_UTIL_SPAN_H

#include <credturn/base.h>

#include <string.h>

typedef struct {
    const char *data;
    size_t size;
} ct_span;

static inline ct_span span_between(const char *start, const char *end)
{
    return (ct_span){start, (size_t)(end - start)};
}

static inline ct_span span_of(const char *string)
{
    return string ? (ct_span){string, strlen(string)} : (ct_span){"", 0};
}

static inline ct_span span_of_text(const ct_text *text)
{
    return (ct_span){ct_text_string(text), text->size};
}

static inline ct_span span_of_secret(const ct_secret *secret)
{
    return (ct_span){ct_secret_expose(secret), ct_secret_size(secret)};
}

/* Empty for what is not a string. */
static inline ct_span span_of_json(const json_t *string)
{
    return json_is_string(string) ? (ct_span){json_string_value(string), json_string_length(string)}
                                  : span_of("");
}

static inline const char *span_end(ct_span span)
{
    return span.data + span.size;
}

static inline ct_span span_after(ct_span span, size_t count)
{
    return count < span.size ? (ct_span){span.data + count, span.size - count}
                             : (ct_span){span_end(span), 0};
}

/* NUL past the end. */
static inline char span_at(ct_span span, size_t index)
{
    if (index >= span.size)
        return '\0';
    return span.data[index];
}

static inline bool span_equal(ct_span a, ct_span b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static inline bool span_is(ct_span span, const char *string)
{
    return span_equal(span, span_of(string));
}

static inline bool span_has_prefix(ct_span span, ct_span prefix)
{
    return span.size >= prefix.size && memcmp(span.data, prefix.data, prefix.size) == 0;
}

static inline bool span_starts(ct_span span, const char *prefix)
{
    return span_at(span, 0) == prefix[0] && span_has_prefix(span, span_of(prefix));
}

static inline bool span_ends(ct_span span, const char *suffix)
{
    return span.size >= strlen(suffix) &&
           span_is(span_after(span, span.size - strlen(suffix)), suffix);
}

static inline const char *span_find(ct_span span, const char *part)
{
    return memmem(span.data, span.size, part, strlen(part));
}

static inline const char *span_find_byte(ct_span span, char byte)
{
    return memchr(span.data, byte, span.size);
}

static inline bool byte_among(char byte, const char *set)
{
    while (*set && *set != byte)
        set++;
    return *set != '\0';
}

/* How many bytes at the start are in `set`; and how many are not. */
static inline size_t span_count(ct_span span, const char *set)
{
    size_t at = 0;
    while (at < span.size && byte_among(span.data[at], set))
        at++;
    return at;
}

static inline size_t span_count_until(ct_span span, const char *set)
{
    size_t at = 0;
    while (at < span.size && !byte_among(span.data[at], set))
        at++;
    return at;
}

static inline ct_span span_trim_start(ct_span span)
{
    return span_after(span, span_count(span, " \t\n\r"));
}

static inline ct_span span_trim_end(ct_span span)
{
    while (span.size && byte_among(span.data[span.size - 1], " \t\n\r"))
        span.size--;
    return span;
}

static inline ct_span span_trim(ct_span span)
{
    return span_trim_end(span_trim_start(span));
}

/* Moves past `prefix`, if the span starts with it. */
static inline bool span_take(ct_span *span, const char *prefix)
{
    if (!span_starts(*span, prefix))
        return false;
    *span = span_after(*span, strlen(prefix));
    return true;
}

/* Takes what comes before the next `separator` off `rest`. False once nothing is left. */
static inline bool span_split(ct_span *rest, char separator, ct_span *piece)
{
    const char *found = span_find_byte(*rest, separator);
    bool any = rest->size > 0;
    *piece = span_between(rest->data, found ? found : span_end(*rest));
    *rest = span_after(*rest, piece->size + 1);
    return any;
}

static inline bool span_next_line(ct_span *rest, ct_span *line)
{
    return span_split(rest, '\n', line);
}

/* Takes the next run of bytes that are not `separators` off `rest`. */
static inline bool span_next_word(ct_span *rest, const char *separators, ct_span *word)
{
    *rest = span_after(*rest, span_count(*rest, separators));
    *word = (ct_span){rest->data, span_count_until(*rest, separators)};
    *rest = span_after(*rest, word->size);
    return word->size > 0;
}

static inline void text_add_span(ct_text *text, ct_span span)
{
    ct_text_add(text, span.data, span.size);
}

#endif
