/* A store that cannot be read gets its variables from the job. These templates are copied from
 * a readable store or the report when the job is planned, and journalled with it, as
 * {STORE: [[NAME, VALUE, [[OFFSET, SIZE, FIELD, ENCODING], ...]], ...]} with VALUE in base64. */
#ifndef CORE_DELIVER_TEMPLATES_H
#define CORE_DELIVER_TEMPLATES_H

#include "core/discover/locate.h"
#include "core/job/job.h"

/* Keeps those of the search's variables that the store declares and the job does not have yet.
 * A store that declares none takes all of the first search that finds any. */
void ct_templates_gather(ct_job *job, const ct_store_handle *store, const ct_search *search);
/* Adds the job's variables to the store's snapshot, and their places to `search`. */
void ct_templates_locate(const ct_job *job, ct_store_handle *store, ct_search *search);

#endif
