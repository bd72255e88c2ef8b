/* Judging a trail line by line, wherever the lines come from. */
#ifndef CORE_STATE_WALK_H
#define CORE_STATE_WALK_H

#include "trail.h"

typedef struct {
    const ct_public_key *key;
    const ct_checkpoint *kept; /* or NULL */
    ct_verdict *verdict;
    ct_link link;
    bool kept_differs;
} ct_walk;

ct_walk ct_walk_start(const ct_public_key *key, const ct_checkpoint *kept, ct_verdict *verdict);
/* Only the first problem counts. */
void ct_walk_reject(ct_walk *walk, int64_t first_bad, const char *format, ...) CT_PRINTF(3, 4);
void ct_walk_record(ct_walk *walk, const char *line, size_t size);
/* Checks a checkpoint's form and signature, and makes it the verdict's. */
bool ct_walk_checkpoint(ct_walk *walk, const char *line, size_t size);
/* Rejects a trail that stops short of, or runs past, record `last`. */
void ct_walk_expect_length(ct_walk *walk, int64_t last);
/* For a chain that holds together, but is not the one that was signed. */
void ct_walk_reject_rewritten(ct_walk *walk, int64_t first, int64_t last);
void ct_walk_finish(ct_walk *walk);

#endif
