/* What a runner could leak: the values that credturn knows, by the digests that a probe gives. */
#ifndef CORE_AUDIT_KNOWN_H
#define CORE_AUDIT_KNOWN_H

#include "core/audit/probe.h"
#include "core/discover/survey.h"
#include "core/report/report.h"

#define CT_CANARY "CREDTURN_CANARY"

enum {
    CT_IS_SECRET = 1,
    CT_IS_PART = 2,  /* a user name or key id */
    CT_IS_NOTED = 4, /* a placeholder, or where a secret is kept */
    CT_IS_WORD = 8,  /* the probe would find its secret inside any text */
    CT_IS_SEEN = 16,
    CT_IS_WANTED = 32, /* it belongs to a credential that was seen */
};

/* Where a value may be from: the command's environment, or a store. */
typedef struct {
    ct_survey *survey;
    ct_report *own;       /* a file that is no store, read for this audit */
    const char *path;     /* or NULL */
    unsigned char *marks; /* one for each variable */
} ct_origin;

/* A variable's value, the password inside one, or a whole file. */
typedef struct ct_known_value {
    ct_origin *from;
    const ct_variable *variable; /* NULL for a file */
    const char *path;            /* of a file */
    ct_secret *secret;           /* NULL if it is none, or a file */
    bool common;                 /* a word such as "postgres", which other variables may equal */
    struct ct_known_value *same_value;
} ct_known_value;

typedef struct {
    ct_variables *given; /* the command's environment, with the canary */
    ct_list origins, values;
    ct_map by_digest;
    ct_map withheld; /* digests of credturn's own secrets */
} ct_known;

/* Builds the command's environment, and tells the probe what to look for. The stores have
 * been read. `known` starts as {0}. */
void ct_known_gather(ct_known *known, const ct_backends *backends, const ct_config *config,
                     ct_probe *probe);
/* The first value with this digest, or NULL. */
const ct_known_value *ct_known_find(const ct_known *known, ct_probe_digest digest);
/* Whether a secret stands in the text. */
bool ct_known_is_in(const ct_known *known, const char *text);
void ct_known_drop(ct_known *known);

#endif
