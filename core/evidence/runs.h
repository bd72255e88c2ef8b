/* Which runs make up one incident.
 *
 * A run goes on with an earlier one if it names a value or a runner that was still open, or if it
 * names nothing new. So a rerun, a `resume` and the rotation after an audit start no incident. */
#ifndef CORE_EVIDENCE_RUNS_H
#define CORE_EVIDENCE_RUNS_H

#include "core/state/trail.h"

/* Adds to the object `runs` a member for `run` and for each other run of its incident. If `*run` is
 * NULL, it becomes the latest run that found a leak (the caller frees it), if there is one. */
ct_status ct_incident_runs(ct_state *state, char **run, json_t *runs, ct_error *error);

#endif
