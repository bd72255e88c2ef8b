/* Gives each principal one writer. */
#ifndef CORE_ENGINE_CLAIMS_H
#define CORE_ENGINE_CLAIMS_H

#include "core/job/job.h"

/* Makes this run the one writer of planned jobs. Defers those that must wait their turn,
 * and those that another process has overtaken. One lasts for a pass. */
typedef struct ct_claims {
    ct_run *run;
    ct_map holders; /* from a resource to the job that has it */
    bool admins;    /* administrators may be claimed */
    bool any;       /* some job has been */
    ct_error error;
} ct_claims;
ct_claims ct_claims_begin(ct_run *run);
bool ct_claims_will_take(const ct_claims *claims, const ct_job *job); /* `claims` may be NULL */
/* `partly` says that other jobs are still being planned. */
void ct_claims_take(ct_claims *claims, const ct_list *jobs, bool partly);

#endif
