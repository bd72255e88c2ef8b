/* Maps edits of values to ranges of the file, and finds those that cannot be made alone. */
#ifndef PROVIDERS_FILE_CHANGES_H
#define PROVIDERS_FILE_CHANGES_H

#include "document.h"

/* The bytes of the file that one or more edits replace. */
typedef struct {
    uint32_t from, to;
    ct_text spelled;
    const ct_secret *replacement;
    const char *refusal;
    bool verbatim;
} file_change;

/* Where one edit lands. */
typedef struct {
    uint32_t from, to, first_piece, last_piece;
    uint32_t change;     /* or DOC_NONE, if it has no place */
    const char *refusal; /* its own or its change's */
} file_target;

/* That a change is meant to show in a piece: in an edited value, or on the way to its source. */
typedef struct {
    uint32_t change, piece;
} file_intent;

typedef struct {
    file_target *targets; /* one for each edit */
    file_change *changes; /* in the file's order */
    file_intent *intents; /* sorted */
    size_t change_count, intent_count, intent_capacity;
    bool restores; /* some change puts back what stood there before */
} file_changes;

void file_changes_find(file_changes *set, const document *doc, const ct_edit *edits, size_t count);
void file_changes_drop(file_changes *set);
#define SCOPED_CHANGES __attribute__((cleanup(file_changes_drop))) file_changes

/* The changes that overlap a piece's source are those from *first to the result. */
size_t file_changes_in(const file_changes *set, const doc_piece *piece, size_t *first);
/* Whether a change is meant to show in any piece from `first` up to `end`. */
bool file_change_is_meant(const file_changes *set, size_t change, uint32_t first, uint32_t end);

#endif
