/* Exposure reports: untrusted text in many formats, read into variables. */
#ifndef CORE_REPORT_REPORT_H
#define CORE_REPORT_REPORT_H

#include "core/util/util.h"
#include <credturn/variables.h>

/* Past any of these, a report is CT_INVALID. */
enum {
    CT_REPORT_SIZE_LIMIT = 64 << 20,
    CT_REPORT_VALUE_LIMIT = 1 << 20,
    CT_REPORT_NAME_LIMIT = 1024,
    CT_REPORT_NESTING_LIMIT = 64,
    CT_REPORT_ITEM_LIMIT = 2000000, /* lines, and entries of lists and objects */
};

/* What --format accepts, ending in NULL. */
extern const char *const ct_report_formats[];

typedef struct {
    char *source;       /* path, or "standard input" */
    const char *format; /* as --format names it */
    ct_digest digest;   /* SHA-256 of its bytes */
    /* One ct_variables for each environment in it (container, pod), with whole values only.
     * Neighbours are looked for within one environment. */
    ct_list environments;
    json_t *names; /* every variable read, once each and in order, with or without a value */
    /* Secrets whose value is hidden and was not found in a store: [{variable, reason, differs}]. */
    json_t *unresolved;
    json_t *resolved; /* names whose value was taken from a store */
    bool settled;     /* a store chose among the readings of some value */
    json_t *matched;  /* the stores' names for the secrets that only the search found */
    /* From credturn's own JSON output: [{fingerprint, provider, variables}]. */
    json_t *fingerprints;
    char *incomplete; /* why it seems cut off, or NULL */
    json_t *warnings;
    struct ct_hidden *hidden; /* masked, truncated and names-only values, until resolved */
    ct_variables *comments;   /* what may be secrets in its comments */

    /* For the search for the stores' secrets; see core/discover/matches.h. */
    ct_text text;         /* without colour codes, in UTF-8 */
    ct_variables *unread; /* secrets' names and the text after them, which no reader took */
    bool has_other_text;  /* beside its variables, where only the search could find a secret */
    ct_error refusal; /* set if it is in no known format, and so a report only if that finds one */
} ct_report;

/* `path` may be "-"; `format` NULL detects it, and then leaves the caller to heed `refusal`. */
ct_status ct_report_read(const char *path, const char *format, ct_report **report, ct_error *error);
/* Reads bytes in memory, and may change them. What is in no known format is CT_INVALID. */
ct_status ct_report_parse(const char *source, ct_text *content, const char *format,
                          ct_report **report, ct_error *error);
/* An empty report with one empty environment, for a caller that has the variables already. */
ct_report *ct_report_new(const char *source, const char *format);
/* Call once, before looking at `environments` or `incomplete`. Fills hidden values from `stores`,
 * a list of ct_variables that may be empty. */
void ct_report_resolve(ct_report *report, const ct_list *stores);
/* Calls it incomplete, for the name of something in `unread` that no store accounts for. */
void ct_report_leave_unread(ct_report *report, const char *name);
void ct_report_drop(ct_report **slot);
#define CT_SCOPED_REPORT __attribute__((cleanup(ct_report_drop))) ct_report *

#endif
