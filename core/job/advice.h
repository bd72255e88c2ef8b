/* What a person should do about a credential, as arrays of texts. The caller frees. */
#ifndef CORE_JOB_ADVICE_H
#define CORE_JOB_ADVICE_H

#include "core/job/job.h"

json_t *ct_job_advice(const ct_job *job, const json_t *work);
json_t *ct_job_optional_advice(const ct_job *job); /* what they may do besides */

#endif
