/* Takes up the rotations that earlier runs left. */
#ifndef CORE_ENGINE_RESUME_H
#define CORE_ENGINE_RESUME_H

#include "core/job/job.h"

/* Also defers jobs that another process
 * is working on. `waiting` is set if this run must wait for one. */
ct_status ct_run_adopt(ct_run *run, bool *waiting, ct_error *error);

#endif
