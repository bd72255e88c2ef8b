/* Words whose parts are quoted in different ways, as 'it'\''s' is in a shell. */
#ifndef PROVIDERS_FILE_WORDS_H
#define PROVIDERS_FILE_WORDS_H

#include "document.h"

typedef enum {
    WORD_SHELL,
    WORD_UNIT,       /* systemd: C's escapes, also in single quotes, and %% */
    WORD_SUPERVISOR, /* no escape but %% */
} word_syntax;

/* Where the word at `at` ends, at `to` at the latest; or 0 if it leaves a quote open. */
size_t word_end(const document *doc, size_t at, size_t to, word_syntax syntax);
/* Adds the rest of a word to the pending value. `quote` is the one open at `at`, or NUL. */
void word_read(document *doc, size_t at, size_t to, char quote, word_syntax syntax);

#endif
