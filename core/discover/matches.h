/* The stores know the secrets: one that stands anywhere in a report is exposed, whatever the
 * report's format, and however its readers took the text around it. */
#ifndef CORE_DISCOVER_MATCHES_H
#define CORE_DISCOVER_MATCHES_H

#include "core/discover/discover.h"
#include "core/report/report.h"

/* What one report shows of the stores. */
typedef struct {
    ct_report *report;
    ct_list shown;           /* of ct_credential, which `found` owns */
    const char *unexplained; /* a name in unread text whose value no store holds, or NULL */
    bool needed;             /* the readers alone would give another result */
    json_t *earlier;         /* for the engine: what earlier runs found in it, or NULL; owned */
} ct_match;

/* Adds to `found` the credentials of the stores that the reports show, and marks what the readers
 * made of the same text as doubtful. `surveys` has one ct_survey for each environment of `reports`,
 * in order. Returns a ct_match for each report; free them with ct_matches_drop. */
ct_list ct_match_stores(const ct_list *reports, const ct_list *surveys, const ct_list *stores,
                        ct_discovery *found);
void ct_matches_drop(ct_list *matches);

/* For a caller that wants no more than to know that it is a report: its refusal, unless it shows a
 * secret of the configured stores, which have been read. */
ct_status ct_match_or_refuse(const ct_backends *backends, ct_report *report, ct_error *error);

#endif
