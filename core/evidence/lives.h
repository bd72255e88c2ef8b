/* The life of each credential value, pieced together from records. */
#ifndef CORE_EVIDENCE_LIVES_H
#define CORE_EVIDENCE_LIVES_H

#include "record.h"

/* Times are Unix milliseconds, and 0 for what has not happened or is not known. */
typedef struct ct_life {
    json_t *facts; /* the latest of each member that describes it */
    int64_t first_seen, exposed, planned, issued, replaced, proven, found_dead, acked;
    int64_t born, max_age_ms;
    bool in_incident;                /* its proofs and rights are kept too */
    int64_t ended;                   /* however that is known */
    struct ct_life *previous, *next; /* in its lineage */
    struct ct_life *twin;            /* the same value at another service */
} ct_life;

/* Starts as {0}. */
typedef struct {
    ct_map by_key;
    ct_list all;
    json_t *work; /* what is open, by key: its latest `work` record, with the time of its first */
} ct_lives;

/* What tells a record's credential from others; NULL if it is about none. Caller frees. */
char *ct_life_key(const json_t *record);
void ct_lives_add_record(ct_lives *lives, json_t *record, bool in_incident);
/* Made if need be. `service` is "" when it is not known. */
ct_life *ct_lives_find(ct_lives *lives, const char *key, const char *service);
void ct_lives_drop(ct_lives *lives);

const char *ct_life_text(const ct_life *life, const char *name); /* "" if there is none */
const char *ct_life_state(const ct_life *life);
/* A member that holds seconds, as milliseconds; 0 if it is missing or absurd. */
int64_t ct_seconds_member_ms(const json_t *object, const char *name);

#endif
