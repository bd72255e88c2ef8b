/* Takes credentials from a report or the stores to their final states. */
#ifndef CORE_ENGINE_ENGINE_H
#define CORE_ENGINE_ENGINE_H

#include "core/job/run.h"

/* On CT_OK, `result` is the document of docs/output.md, with the exit code in `exit`. Any other
 * status means that no credential was touched. One call at a time in a process. */
ct_status ct_engine_run(const ct_request *request, json_t **result, ct_error *error);

#endif
