/* Compares strings, and takes text apart without copying it. */
#ifndef KIT_SPAN_H
#define KIT_SPAN_H

#include <credturn/base.h>

bool kit_same(const char *a, const char *b); /* false if either is NULL */
bool kit_starts_with(const char *text, const char *prefix);
bool kit_ends_with(const char *text, const char *suffix);
bool kit_is_one_of(char byte, const char *bytes); /* false for NUL */

/* Bytes inside someone else's text. `data` is NULL for a part that is absent. */
typedef struct {
    const char *data;
    size_t size;
} kit_span;

kit_span kit_span_of(const char *text);
kit_span kit_span_of_text(const ct_text *text);
/* Whether it is, or contains, a word of a list such as "host|server". Both ignore case, and a
 * NULL list has no words. */
bool kit_span_is(kit_span span, const char *words);
bool kit_span_contains(kit_span span, const char *words);
kit_span kit_span_trim(kit_span span);
/* Removes and returns what precedes the first `separator`. The last piece leaves `rest` absent. */
kit_span kit_span_cut(kit_span *rest, char separator);

#endif
