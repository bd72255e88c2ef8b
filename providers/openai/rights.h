/* From a profile to the rights of the new project key. */
#ifndef PROVIDERS_OPENAI_RIGHTS_H
#define PROVIDERS_OPENAI_RIGHTS_H

#include "openai.h"

/* Writes the journal's `rights`: {scopes, role, lifetime, cents}, where 0 means no limit. Notes
 * what is lost and kept, and keeps in the memory what `original` will need. */
ct_status openai_choose_rights(const openai_job *job);

/* Notes the journal's `rights` as the new key's and, once it exists, puts them in its record. */
void openai_record_rights(const openai_job *job);

/* Reports a difference that nobody asked for. It stops a schedule, with the old key in place;
 * after an exposure it is open work. `kind` tells one difference from another. */
ct_status openai_differs(const openai_job *job, const char *kind, const char *what,
                         const char *fix);

#endif
