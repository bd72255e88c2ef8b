/* Holds the new key against the old one before it is delivered. */
#ifndef PROVIDERS_OPENAI_COMPARE_H
#define PROVIDERS_OPENAI_COMPARE_H

#include "api.h"

/* Tries the new key at what the old one was tried at, and at something beyond its scopes, and
 * compares their limits. `probe` is its answer to openai_probe. Sets `applied`. */
ct_status openai_compare(const openai_job *job, const openai_reply *probe);

/* CT_WAIT while a new account's role may still be coming into force, which takes far longer than
 * a key does. */
ct_status openai_wait_for_role(const openai_job *job);

#endif
