/* Help for a mistyped command, option or key. */
#ifndef CORE_CONFIG_NEAREST_H
#define CORE_CONFIG_NEAREST_H

#include <stdbool.h>
#include <stddef.h>

/* Start as {.typed = word}, offer every valid name, then read `name`: NULL if none is close. */
typedef struct {
    const char *typed;
    const char *name;
    size_t distance;
} ct_nearest;
void ct_nearest_offer(ct_nearest *nearest, const char *name);

/* Whether `text` looks so much like a name, and so little like a secret, that an error may
 * repeat it. */
bool ct_is_quotable(const char *text);
/* Whether `text` is one of "a|b|c". */
bool ct_is_choice(const char *text, const char *choices);
/* "a, b or c". The caller frees it. */
char *ct_choices_in_words(const char *choices);

#endif
