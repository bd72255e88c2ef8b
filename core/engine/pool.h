/* Takes jobs through their steps, on threads. */
#ifndef CORE_ENGINE_POOL_H
#define CORE_ENGINE_POOL_H

#include "core/engine/claims.h"

/* Runs the jobs until none has a step to take; with no `claims`, until they are planned. */
void ct_pool_run(ct_run *run, const ct_list *jobs, ct_claims *claims);

#endif
