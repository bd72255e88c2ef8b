/* Tests whether the code that a runner executes can reach secrets. */
#ifndef CORE_AUDIT_AUDIT_H
#define CORE_AUDIT_AUDIT_H

#include "core/config/config.h"
#include "core/report/report.h"

typedef struct {
    const ct_config *config;
    const json_t *argv;   /* the runner's entry point; or NULL with `pid` */
    const char *language; /* python, node or sh */
    const char *name;     /* of the runner; or NULL */
    long pid;
    int64_t timeout_ms;
    const char *reason; /* or NULL */
} ct_audit_request;

/* Runs the audit and records it in the trail. `result` is a scan's, with `verdict` and `checks`;
 * `report` holds what was exposed, for a rotation. The caller frees both. */
ct_status ct_audit(const ct_audit_request *request, json_t **result, ct_report **report,
                   ct_error *error);

#endif
