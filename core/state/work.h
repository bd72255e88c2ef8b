/* Open work: one particular thing that a person must mend. `status` lists it, and `ack` closes it
 * by any of its `variables`. Each has a document in the state, and `work` records in the trail. */
#ifndef CORE_STATE_WORK_H
#define CORE_STATE_WORK_H

#include "core/state/state.h"

#include <string.h>

#define CT_WORK_PREFIX                                                                             \
    "work:" /* sorts after the hex digits of a credential's key, in any collation */

typedef struct {
    char text[40];
} ct_work_key;

/* The same for the same kind and id. It is a keyed digest, so the id may hold a secret. */
ct_work_key ct_work_key_of(const ct_state *state, const char *kind, const char *id);

static inline bool ct_is_work_key(const char *key)
{
    return strncmp(key, CT_WORK_PREFIX, strlen(CT_WORK_PREFIX)) == 0;
}

/* The documents of work by key: what is open, which has `open`: {kind, detail, since}; what a
 * person closed, which has `acked_at`; and all that this run wrote. The caller frees. */
ct_status ct_state_work(ct_state *state, json_t **documents, ct_error *error);

/* Opens it, also after an `ack`. `work` has `kind`, `variables` and `text`, and may have
 * `fingerprint`, of the credential whose rotation found it. Its other members go into the document
 * alone. `known` is its document so far, or NULL. The record is {work: KEY, open: true, kind,
 * variables, text, fingerprint}. */
void ct_changes_open_work(ct_changes *changes, const char *key, const json_t *work,
                          const json_t *known);
/* Closes open work that credturn has seen to be mended. The record has `open` false. */
void ct_changes_close_work(ct_changes *changes, const char *key, const json_t *known);

#endif
