/* The rules that decide whether a job goes on; each may end it. */
#ifndef CORE_PLAN_POLICY_H
#define CORE_PLAN_POLICY_H

#include "core/job/job.h"

void ct_policy_before_identify(ct_job *job);
void ct_policy_after_identify(ct_job *job);
void ct_policy_after_plan(ct_job *job);
void ct_policy_before_resuming(ct_job *job);
void ct_policy_choose_readings(const ct_list *jobs);
void ct_job_advise_on_rival(ct_job *job); /* for a dead one: --reissue would end its rival too */

#endif
