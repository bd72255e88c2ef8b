/* Which of the things that a runner could leak the probe saw. */
#ifndef CORE_AUDIT_EXPOSURE_H
#define CORE_AUDIT_EXPOSURE_H

#include "core/audit/known.h"
#include "core/state/state.h"

typedef struct {
    ct_known known;
    json_t *seen[CT_PROBE_SOURCES]; /* the variables or files that held a secret */
    json_t *stores, *files;         /* that it could read whole, and that hold a secret */
    json_t *altered;                /* stores' paths at which it read something else */
    json_t *elsewhere;              /* secrets of other processes that are not the application's */
    bool canary[CT_PROBE_SOURCES];
    bool files_left, processes_left; /* it did not get through them */
} ct_exposure;

/* Fills the rest of `exposure` from its `known`, and `report` with each secret that the answer
 * shows and the neighbours that it needs. */
void ct_exposure_resolve(ct_exposure *exposure, const ct_probe_answer *answer,
                         const ct_state *state, ct_report *report);
void ct_exposure_drop(ct_exposure *exposure);

#endif
