/* Tells the copies of a credential that cannot be replaced from values that only equal it. */
#ifndef CORE_DISCOVER_STRANDED_H
#define CORE_DISCOVER_STRANDED_H

#include "core/discover/locate.h"

/* Lists the copies that a provider marked as not to be changed, and those of the same login at an
 * address that no configured provider has. The search's places must be complete. */
void ct_find_stranded(const ct_survey *survey, ct_search *search);

/* Whether the secret at `hit`, which nothing recognised, is used as this credential there.
 * `is_remark` says that the text is no variable. */
bool ct_is_stranded(const ct_survey *survey, const ct_search *search, const ct_place *hit,
                    bool is_remark);

/* Whether the secret at `hit`, in a remark that is a rare reading of a variable, shows in that
 * reading alone. */
bool ct_is_only_read_so(const ct_survey *survey, const ct_search *search, const ct_place *hit);

/* Lists the copies that no search has met because they are escaped or in base64, as a file inside
 * one value may be. For the searches with no `to`, once all else is known. */
void ct_find_disguised(const ct_survey *survey, ct_search *searches, size_t count);

#endif
