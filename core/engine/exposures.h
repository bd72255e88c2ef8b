/* Turns what an audit saw into open work, which `status` shows until a rotation or `ack` ends it.
 */
#ifndef CORE_ENGINE_EXPOSURES_H
#define CORE_ENGINE_EXPOSURES_H

#include "core/state/state.h"

/* The changes that do so for the credentials in a scan's result; the caller commits them. */
ct_status ct_open_exposures(ct_state *state, const json_t *scan, ct_changes **changes,
                            ct_error *error);

#endif
