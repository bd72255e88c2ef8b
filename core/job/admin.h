/* Guards principals, and follows credturn's own logins through their rotation. */
#ifndef CORE_JOB_ADMIN_H
#define CORE_JOB_ADMIN_H

#include "core/job/job.h"

void ct_admin_begin(const ct_config *config);
void ct_admin_end(void);
/* Makes the job's replacement known to ct_successor_of, or unknown again. */
void ct_admin_set_successor(ct_job *job, bool usable);
/* Whether a service or store that is opened afresh, as by the next run, accepts credturn's login.
 */
bool ct_admin_still_works(const ct_service_handle *service);
bool ct_store_still_opens(const ct_store_handle *store);

#endif
