/* Where a report keeps what grows with the history: a temporary database. It holds no secret. */
#ifndef CORE_EVIDENCE_SCRATCH_H
#define CORE_EVIDENCE_SCRATCH_H

#include "core/state/db.h"

/* After the first failure every query does nothing, and `error` keeps that failure. */
typedef struct {
    ct_db *db;
    ct_error error;
} ct_scratch;

void ct_scratch_open(ct_scratch *scratch);
void ct_scratch_query(ct_scratch *scratch, ct_query query);
/* CT_OK unless something failed. */
ct_status ct_scratch_check(const ct_scratch *scratch, ct_error *error);

#endif
