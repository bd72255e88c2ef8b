/* Finds the bytes that must change for one login to become another. */
#ifndef CORE_DISCOVER_LOCATE_H
#define CORE_DISCOVER_LOCATE_H

#include "core/discover/survey.h"

typedef struct {
    const ct_provider *provider;
    const ct_site_service *service;
    const ct_login *from;
    const ct_login *to; /* NULL while there is none yet */

    /* The result. A login that is half changed, as after a crash between two writes, is found
     * too, and gives the places of the half that is left. */
    ct_place *places; /* of `from`, sorted, none overlapping */
    size_t count;
    bool holds_secret, holds_id; /* of `from` */
    bool holds_new;              /* the secret of `to` */
    bool holds_new_id;           /* the id of `to`, where a key is matched by value */
    bool holds_rival;            /* another password with the id of `from`; only with no `to` */
    bool id_fixed;               /* a copy of the secret has no id that could change with it */
    ct_list sightings;           /* of `from` */
    ct_list leftovers;           /* ct_variable: equal bytes that are not this credential's */
} ct_search;

/* One pass over the survey for all searches. */
void ct_locate(const ct_survey *survey, ct_search *searches, size_t count);
void ct_search_add(ct_search *search, ct_place place);
int ct_place_compare(const void *left, const void *right); /* for qsort, by position */
/* Frees the results and the array. */
void ct_searches_free(ct_search *searches, size_t count);

/* The bytes that stand for one field of a login. Caller drops. */
ct_secret *ct_field_text(const ct_login *login, ct_field field, ct_encoding encoding);

#endif
