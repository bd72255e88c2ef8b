/* Joins lives into lineages, and settles each one's birth, end and policy. */
#ifndef CORE_EVIDENCE_LINEAGE_H
#define CORE_EVIDENCE_LINEAGE_H

#include "core/state/state.h"
#include "lives.h"

/* Links each life to its successor, without a cycle. The state's documents then fill in what the
 * trail lacks, such as a credential that has never been due. */
ct_status ct_lives_link(ct_lives *lives, ct_state *state, ct_error *error);
/* Settles its end and its maximum age: its own, or else its predecessor's, or else the rule's. */
void ct_life_settle(ct_life *life, int64_t inherited_max_age_ms, const ct_config *config);

#endif
