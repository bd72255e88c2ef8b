/* Tells which of many logins a survey has any trace of, in a time that does not grow with their
 * number. ct_locate would find nothing for the others. */
#ifndef CORE_DISCOVER_SIEVE_H
#define CORE_DISCOVER_SIEVE_H

#include "core/discover/survey.h"

/* Starts as {0}. */
typedef struct {
    ct_list entries;
    ct_needles spellings;
    ct_map by_part;  /* from a secret, or the key of a user name, to the logins that have it */
    ct_list links;   /* what that map points to */
    size_t derived;  /* how many entries have their derived secrets in it */
    unsigned passes; /* so far */
} ct_sieve;

/* `login` is borrowed, and has a secret. */
void ct_sieve_add(ct_sieve *sieve, const ct_provider *provider, const ct_service_handle *service,
                  const ct_login *login, void *owner);
/* The owners of the logins that the survey may hold, in the order of adding. Caller drops. */
ct_list ct_sieve_pass(ct_sieve *sieve, const ct_survey *survey);
void ct_sieve_drop(ct_sieve *sieve);
#define CT_SCOPED_SIEVE __attribute__((cleanup(ct_sieve_drop))) ct_sieve

#endif
