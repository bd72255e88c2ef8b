/* From the request's reports, or from the stores, to jobs. */
#ifndef CORE_PLAN_INTAKE_H
#define CORE_PLAN_INTAKE_H

#include "core/job/job.h"

/* Reads the stores, opens the state once the input is known to be good, and makes a job
 * of each credential that the request selects. If that leaves `reads` going, there are jobs only
 * for what the reports show in full, and ct_run_finish_intake makes the rest. */
ct_status ct_run_intake(ct_run *run, ct_error *error);
ct_status ct_run_finish_intake(ct_run *run, ct_error *error);
void ct_run_survey(ct_run *run); /* the stores and the reports, afresh */
void ct_run_drop_surveys(ct_run *run);

#endif
