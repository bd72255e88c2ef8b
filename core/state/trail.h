/* Reading and verifying the audit trail, in memory that does not grow with its length. */
#ifndef CORE_STATE_TRAIL_H
#define CORE_STATE_TRAIL_H

#include "chain.h"
#include "state.h"

#include <stdio.h>

/* `line` is NUL-terminated and has no line end. No transaction is open meanwhile. */
typedef ct_status ct_trail_visit(void *context, const char *line, size_t size, ct_error *error);
/* Every record, unverified. */
ct_status ct_trail_each(ct_state *state, ct_trail_visit *visit, void *context, ct_error *error);
/* The records from the first to the last whose time, in Unix seconds, is within these bounds. */
ct_status ct_trail_each_between(ct_state *state, int64_t since, int64_t until,
                                ct_trail_visit *visit, void *context, ct_error *error);

const ct_public_key *ct_trail_key(const ct_state *state);
/* The latest stored checkpoint. One that the state's key did not sign is an error. */
ct_status ct_trail_checkpoint(ct_state *state, ct_checkpoint *checkpoint, bool *found,
                              ct_error *error);

typedef struct {
    const ct_public_key *key;  /* needed for an export; for a state, NULL means its own */
    const ct_checkpoint *kept; /* from elsewhere, to detect a rollback; or NULL */
    ct_trail_visit *visit;     /* sees a state's records before the verdict is known; or NULL */
    void *context;
} ct_trail_check;

typedef struct {
    char problem[240];        /* empty if the trail is intact */
    int64_t first_bad;        /* the first record that cannot be trusted, with a problem */
    int64_t records;          /* that follow the chain */
    ct_checkpoint checkpoint; /* the latest; its link.seq is 0 if there is none */
} ct_verdict;

/* CT_OK means that a verdict was reached, whichever it is. */
ct_status ct_trail_verify(ct_state *state, const ct_trail_check *check, ct_verdict *verdict,
                          ct_error *error);
ct_status ct_trail_verify_export(FILE *file, const ct_trail_check *check, ct_verdict *verdict,
                                 ct_error *error);
/* Visits every record and then a checkpoint that covers them, verifying on the way. */
ct_status ct_trail_export(ct_state *state, ct_trail_visit *visit, void *context,
                          ct_verdict *verdict, ct_error *error);
/* CT_OK for an intact trail; else the error that stops work which relies on it. */
ct_status ct_verdict_require(const ct_verdict *verdict, ct_error *error);

#endif
