/* Whether another run is still going. */
#ifndef CORE_STATE_RUNS_H
#define CORE_STATE_RUNS_H

#include "core/state/state.h"

ct_status ct_state_run_is_alive(ct_state *state, const char *run, bool *alive, ct_error *error);

#endif
