/* Closes open work that can be seen to be done. */
#ifndef CORE_STATUS_MENDED_H
#define CORE_STATUS_MENDED_H

#include "core/job/job.h"

/* Loads the run's `work`. With `look`, it first closes all that is mended: for good in a run that
 * makes changes, else for this result only. */
ct_status ct_run_load_work(ct_run *run, bool look, ct_error *error);

#endif
