/* An audit's findings, as the five steps of the cure. */
#ifndef CORE_AUDIT_CHECKS_H
#define CORE_AUDIT_CHECKS_H

#include "core/audit/exposure.h"

typedef struct {
    const char *entry_point;
    const ct_exposure *exposure; /* NULL for a running process */
    const char *doubt;           /* why the look was not complete, or NULL */
    const char *unread;          /* why a store's secrets could not be looked for, or NULL */
    const char *praison_version; /* or NULL */
    const json_t *scan;          /* the engine's result for what was seen */
} ct_audit_facts;

/* [{step, name, status: pass|fail|unknown, finding, fix}] */
json_t *ct_audit_checks(const ct_audit_facts *facts);
/* Leaking if a step has failed, clean if all have passed, and else inconclusive. */
const char *ct_audit_verdict(const json_t *checks);

#endif
