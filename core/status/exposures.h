/* Turns what an audit saw into open work, which `status` shows until a rotation or `ack` ends it.
 */
#ifndef CORE_STATUS_EXPOSURES_H
#define CORE_STATUS_EXPOSURES_H

#include "core/state/state.h"

/* Stages that for the credentials in a scan's result. `documents` are all of the state's. */
void ct_open_exposures(ct_changes *changes, json_t *documents, const json_t *scan);

#endif
