/* A store may spell out a user beside a reference to its password in a syntax that no reader knows,
 * as %env(DB_PASSWORD)% or os.environ['DB_PASSWORD']. That user must keep its name. */
#ifndef CORE_PLAN_MENTIONS_H
#define CORE_PLAN_MENTIONS_H

#include "core/discover/locate.h"

/* Starts as {0}. */
typedef struct {
    ct_list logins;
    ct_map by_owner, by_word; /* the logins; the latter by the first word of the user's name */
    ct_map edited;            /* the stores, and the names in them, where a login's user changes */
} ct_mentions;

/* Learns from one store's search which variables hold the password alone, and where the user will
 * change. The search's login and the survey are borrowed. */
void ct_mentions_add(ct_mentions *all, const ct_survey *survey, const ct_search *search,
                     void *owner);
/* Lists the owners of the logins whose user the store spells out where it will not change, while it
 * names the password's variable. Call it once all stores are added. Caller drops. */
ct_list ct_mentions_find(ct_mentions *all, const ct_survey *survey);
void ct_mentions_drop(ct_mentions *all);
#define CT_SCOPED_MENTIONS __attribute__((cleanup(ct_mentions_drop))) ct_mentions

#endif
