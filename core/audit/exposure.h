/* What a runner could leak, and which of it the probe saw. */
#ifndef CORE_AUDIT_EXPOSURE_H
#define CORE_AUDIT_EXPOSURE_H

#include "core/audit/probe.h"
#include "core/report/report.h"
#include "core/site/site.h"
#include "core/state/state.h"

#define CT_CANARY "CREDTURN_CANARY"

typedef struct {
    const ct_site *site;
    ct_variables *given; /* the command's environment, with the canary */
    ct_list origins;     /* where a digest may be from: that environment, and each store */
    ct_list values;      /* all of their variables */
    ct_map by_digest;
    ct_map withheld; /* digests of credturn's own secrets */

    /* What was seen. */
    json_t *seen[CT_PROBE_SOURCES]; /* names of secrets, by where they were read */
    json_t *stores, *files;         /* readable ones that hold a secret */
    json_t
        *elsewhere; /* secrets that are not the application's: the auditor's shell's or PID 1's */
    bool canary[CT_PROBE_SOURCES];
} ct_exposure;

/* Builds the command's environment, and tells the probe what to look for. The site's stores have
 * been read. */
void ct_exposure_prepare(ct_exposure *exposure, const ct_site *site, const ct_config *config,
                         ct_probe *probe);
/* Fills `report` with each secret that the answer shows, and the neighbours that it needs. */
void ct_exposure_resolve(ct_exposure *exposure, const ct_probe_answer *answer,
                         const ct_state *state, ct_report *report);
bool ct_exposure_any(const ct_exposure *exposure);
void ct_exposure_drop(ct_exposure *exposure);

#endif
