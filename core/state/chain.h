/* The audit trail's format: chained lines and signed checkpoints. See docs/audit-trail.md. */
#ifndef CORE_STATE_CHAIN_H
#define CORE_STATE_CHAIN_H

#include "keys.h"

enum { CT_RECORD_LIMIT = 64 << 20 };

/* The end of a chain: its last record's number and hash. */
typedef struct {
    int64_t seq;
    ct_digest hash;
} ct_link;
ct_link ct_link_first(void); /* before any record */
bool ct_link_equal(const ct_link *a, const ct_link *b);

/* Adds the next record to `line`, and advances. `members` is JSON text without its braces. */
void ct_chain_extend(ct_link *link, const char *members, ct_text *line);
/* Advances and returns NULL if `line` is the next record; else says what is wrong with it. */
const char *ct_chain_follow(ct_link *link, const char *line, size_t size);

typedef struct {
    ct_link link;
    ct_timestamp time;
    ct_digest key_id;
    unsigned char signature[CT_SIGNATURE_SIZE];
} ct_checkpoint;

ct_checkpoint ct_checkpoint_sign(const ct_keys *keys, const ct_link *link);
bool ct_checkpoint_is_signed_by(const ct_checkpoint *checkpoint, const ct_public_key *key);
char *ct_checkpoint_line(const ct_checkpoint *checkpoint); /* caller frees */
/* Takes the JSON in any layout, alone or as the `checkpoint` member of a run's output. */
bool ct_checkpoint_parse(const char *text, size_t size, ct_checkpoint *checkpoint);

#endif
