/* From variables to credentials: one secret, with all the variables that carry it. */
#ifndef CORE_DISCOVER_DISCOVER_H
#define CORE_DISCOVER_DISCOVER_H

#include "core/classify/classify.h"
#include "core/discover/survey.h"

typedef struct ct_credential {
    const ct_provider *provider; /* NULL: a person must rotate it */
    ct_service_handle *service;  /* NULL if no configured one serves it */
    ct_login login;              /* a half that was found nowhere is NULL */
    ct_secret *extra;
    json_t *variables, *facts;
    ct_classification class; /* with no provider */
    /* Set if it is only a less likely reading of the text that gave that one. */
    struct ct_credential *other_reading_of;
    size_t position; /* of its first variable */
    bool doubtful;   /* it may be only a misreading of a stored secret, or a comment's example */
} ct_credential;

const ct_credential *ct_likeliest_reading(const ct_credential *credential);

typedef struct {
    ct_list credentials; /* in the order of their first variables */
    json_t *ignored;     /* placeholders and pointers: [{variable, reason}] */
} ct_discovery;

/* `surveys` and `stores` are lists of ct_survey. A key id with no secret, or the reverse, is
 * completed from `stores`. `found` starts as {0}. */
void ct_discover(const ct_list *surveys, const ct_list *stores, ct_discovery *found);
void ct_discovery_drop(ct_discovery *found);
#define CT_SCOPED_DISCOVERY __attribute__((cleanup(ct_discovery_drop))) ct_discovery

/* Adds `facts` to the array unless an equal object is there. */
void ct_facts_add(json_t *all, json_t *facts);

#endif
