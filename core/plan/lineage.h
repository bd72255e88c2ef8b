/* Follows a retired credential to its latest replacement. */
#ifndef CORE_PLAN_LINEAGE_H
#define CORE_PLAN_LINEAGE_H

#include "core/job/job.h"

/* The document and key of the unretired credential that descends from the job's retired one, or
 * NULL. The caller frees both. */
json_t *ct_job_descendant(const ct_job *job, char **key);
void ct_job_follow_lineage(ct_job *job); /* for --reissue, once its stores are known */

#endif
