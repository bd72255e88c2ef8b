/* What a plan must know beyond the role itself: what a narrower profile would take away, and what
 * stands in the way of that profile or of a new name. It all goes into the journal's "survey",
 * which the plan removes when it has decided. */
#ifndef POSTGRES_SURVEY_H
#define POSTGRES_SURVEY_H

#include "batch.h"

/* Needs "role", "acting" and "databases" in each journal. */
void pg_survey(pg_link *admin, const pg_batch *batch);

/* Records a reason why the rights cannot be narrowed, or why the name cannot change. */
void pg_survey_keep_rights(ct_rotation *rotation, const char *format, ...) CT_PRINTF(2, 3);
void pg_survey_keep_name(ct_rotation *rotation, const char *format, ...) CT_PRINTF(2, 3);
/* Records something that narrowing takes away, as a sentence. */
void pg_survey_loss(ct_rotation *rotation, const char *format, ...) CT_PRINTF(2, 3);

/* The first such reason, or NULL; and the array of losses. */
const char *pg_survey_reason(const ct_rotation *rotation, const char *what); /* rights or name */
const json_t *pg_survey_losses(const ct_rotation *rotation);
/* What the successor needs because it acts as a group: a list like the journal's "settings". */
const json_t *pg_survey_search_paths(const ct_rotation *rotation);

#endif
