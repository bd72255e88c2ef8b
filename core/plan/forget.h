/* `resume --forget-store`. */
#ifndef CORE_PLAN_FORGET_H
#define CORE_PLAN_FORGET_H

#include "core/job/job.h"

/* Fails if a name is not one that may be forgotten. */
ct_status ct_run_check_forgotten(ct_run *run, ct_error *error);
void ct_job_forget_stores(ct_job *job);
void ct_job_warn_unforgotten(ct_job *job); /* for one in its grace, whose row stays as it is */

#endif
