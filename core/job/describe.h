/* What became of each credential, as the document of docs/output.md. The caller frees. */
#ifndef CORE_JOB_DESCRIBE_H
#define CORE_JOB_DESCRIBE_H

#include "core/job/job.h"

int ct_job_exit_code(const ct_job *job);
json_t *ct_job_describe(const ct_job *job);
/* Whether the store has only a user name that stays, so that nothing in it changes. */
bool ct_job_only_reloads(const ct_job *job, const ct_store_handle *store);
json_t *ct_job_store_names(const ct_job *job);
json_t *ct_run_describe(ct_run *run, bool release_jobs);
/* From each state among a result's credentials to how many are in it. */
json_t *ct_count_states(const json_t *result);

#endif
