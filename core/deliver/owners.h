/* Stores that another program writes from a source of its own, as a Kubernetes controller does.
 *
 * Nothing says which store that source is. Any other that holds the secret may be, and the owner
 * shows that it is by bringing the new value. */
#ifndef CORE_DELIVER_OWNERS_H
#define CORE_DELIVER_OWNERS_H

#include "core/job/job.h"

enum { CT_OWNER_RANKS = 3 };

/* Stores are written in the order of this number, which is 0 where nobody reverts a write. */
unsigned ct_owner_rank(const ct_store_handle *store);
/* Before anything is issued: refuses the job, or leaves the source open, as its stores call for. */
void ct_owners_judge(ct_job *job);
/* Asks the owner to read its source now. A failure shows as a value that does not come. */
void ct_owner_hurry(ct_store_handle *store);
/* Waits for the owner to bring the new credentials, whose sources have been written. CT_OK if it
 * has, or if the store may now be written without it. `was_behind`: before that, it was seen to
 * have the old ones, so their arrival proves the source. */
ct_status ct_owner_await(ct_run *run, ct_store_handle *store, const ct_list *jobs, bool was_behind,
                         ct_error *error);
/* After a write: gives an owner that may revert it the time to. Returns whether it did. */
bool ct_owner_reverts(ct_run *run, ct_store_handle *store, const ct_list *jobs);

#endif
