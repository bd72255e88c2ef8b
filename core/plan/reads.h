/* Reads all stores at once. */
#ifndef CORE_PLAN_READS_H
#define CORE_PLAN_READS_H

#include "core/job/job.h"

/* With `may_go_ahead`, it may return while `reads` go on for stores that are not needed. */
void ct_run_read_stores(ct_run *run, bool may_go_ahead);
/* Ends the `reads`, if any. Unless they are `needed`, a mute store is soon given up. */
void ct_run_await_stores(ct_run *run, bool needed);

#endif
