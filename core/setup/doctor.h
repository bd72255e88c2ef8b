/* Checks a configuration against the world, and changes nothing. */
#ifndef CORE_SETUP_DOCTOR_H
#define CORE_SETUP_DOCTOR_H

#include "core/config/config.h"

typedef struct {
    const ct_config *config;
    bool offline;    /* contact nothing, read no store and fetch no secret */
    bool run_checks; /* run each `check` hook; a `reload` hook is never run */
    void (*progress)(const char *line);
} ct_doctor_request;

/* [{check, subject, status, detail, fix}], where status is ok, warning or failed, and all but an
 * ok one have a fix. The caller frees it. */
json_t *ct_doctor(const ct_doctor_request *request);

#endif
