/* `drill --hooks`: each store's `reload` and `check`, on the credentials that it holds already. */
#ifndef CORE_DRILL_HOOKS_H
#define CORE_DRILL_HOOKS_H

#include "core/job/run.h"

/* Adds an entry to `hooks` for each store of the run, as planned or skipped. */
void ct_drill_plan_hooks(const ct_run *run, json_t *hooks);
/* Runs those that are planned, and gives each its state. */
void ct_drill_run_hooks(const ct_run *run, json_t *hooks);

#endif
