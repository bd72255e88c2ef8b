/* Between the lines of a dotenv file (dotenv.c) and what a value means (dotenv_value.c). */
#ifndef PROVIDERS_FILE_DOTENV_H
#define PROVIDERS_FILE_DOTENV_H

#include "document.h"

typedef struct {
    size_t from, to; /* inside the quotes, or up to a comment */
    size_t long_to;  /* for programs that know no comment after a value */
    char quote;      /* or NUL */
    size_t word_to;  /* for a shell, where it has quotes inside or ends a command; or 0 */
} dotenv_span;

void dotenv_add_entry(document *doc, const char *name, dotenv_span span);

#endif
