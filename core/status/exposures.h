/* Turns what an audit saw into open work, which `status` shows until a rotation or `ack` ends it.
 */
#ifndef CORE_STATUS_EXPOSURES_H
#define CORE_STATUS_EXPOSURES_H

#include "core/state/state.h"

/* Stages that for the credentials in a scan's result. */
void ct_open_exposures(ct_changes *changes, json_t *documents, const json_t *scan);
/* The documents that this needs: those of the scan's credentials, and all that are open. The caller
 * frees them, also after a failure. */
ct_status ct_exposure_documents(ct_state *state, const json_t *scan, json_t **documents,
                                ct_error *error);

#endif
