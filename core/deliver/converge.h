/* Writes one store, in either direction: read, replace what is still to be replaced, write, and
 * read again. So a lost race, a lost reply and a crash need no code of their own. */
#ifndef CORE_DELIVER_CONVERGE_H
#define CORE_DELIVER_CONVERGE_H

#include "core/deliver/edits.h"

/* `set` is empty, or prepared for these jobs; the caller drops it. Sets `written` if the store may
 * have changed. */
ct_status ct_converge(ct_run *run, ct_store_handle *store, const ct_list *jobs,
                      ct_direction direction, ct_edit_set *set, bool *written, ct_error *error);

/* The same for the same jobs, `purpose` and `content` (which may be NULL), also after a crash. */
ct_fingerprint ct_delivery_token(const ct_run *run, const ct_list *jobs, unsigned purpose,
                                 const ct_variables *content);

#endif
