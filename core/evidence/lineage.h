/* Joins lives into lineages, and settles each one's birth, end and policy. */
#ifndef CORE_EVIDENCE_LINEAGE_H
#define CORE_EVIDENCE_LINEAGE_H

#include "core/config/config.h"
#include "lives.h"

/* The trail comes first. `documents`, from ct_state_credentials, fill in what it lacks, such as a
 * credential that has never been due. Lineages have no cycle. */
void ct_lives_settle(ct_lives *lives, json_t *documents, const ct_config *config);

#endif
