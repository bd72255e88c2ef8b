/* Rehearses a rotation at each configured service, on a throwaway principal. */
#ifndef CORE_DRILL_DRILL_H
#define CORE_DRILL_DRILL_H

#include "core/config/config.h"

typedef struct {
    const ct_config *config;
    bool hooks;         /* also run each store's `reload` and `check` */
    const char *reason; /* or NULL */
    /* Shown the plan, in the form of a result; false ends the run with nothing changed. */
    bool (*confirm)(const json_t *plan); /* may be NULL */
    void (*progress)(const char *line);  /* may be NULL */
} ct_drill_request;

/* On CT_OK, `result` is the document of docs/drill.md, with the exit code in `exit`. Any other
 * status means that nothing was made. */
ct_status ct_drill_run(const ct_drill_request *request, json_t **result, ct_error *error);

/* Removes what interrupted drills left, and adds them to the result of `resume` as `drills`. */
void ct_drill_resume(const ct_config *config, json_t *result);

#endif
