/* Once a secret is rotated no store holds it, and the search cannot find it in the same report
 * again. So the state keeps what each report showed, under the report's digest. */
#ifndef CORE_PLAN_RECALL_H
#define CORE_PLAN_RECALL_H

#include "core/discover/matches.h"
#include "core/job/job.h"

/* The key of its document in the state. Caller frees. */
char *ct_credential_key(const ct_state *state, const ct_credential *credential);

/* Sets match->earlier to what earlier runs found in that report; it stays NULL if nothing. */
ct_status ct_recall(ct_run *run, ct_match *match, ct_error *error);
/* Whether they found a credential with this variable. */
bool ct_recalls_name(const ct_match *match, const char *name);
/* Whether they took this credential for a misreading, or read its text otherwise, as they may have
 * while a store held it. */
bool ct_recalls_doubt(const ct_list *matches, const ct_job *job);
/* The credentials that they found, by key: {key, fingerprint, provider, variables}; or NULL. */
json_t *ct_recalled_credentials(const ct_match *match);
/* Commits what the search added to the readers' work, before any store changes. */
ct_status ct_remember(ct_run *run, const ct_list *matches, const ct_discovery *found,
                      ct_error *error);

#endif
