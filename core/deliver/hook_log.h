/* Keeps what a failed hook printed, for the person who must find out why. */
#ifndef CORE_DELIVER_HOOK_LOG_H
#define CORE_DELIVER_HOOK_LOG_H

#include "core/job/job.h"

/* Writes the end of `output`, less every secret that the run knows of, to a new file of mode 0600.
 * Returns its path, which the caller frees, or NULL if it cannot be written. */
char *ct_hook_log_write(const ct_run *run, const ct_store_handle *store, const char *hook,
                        const ct_text *output);

#endif
