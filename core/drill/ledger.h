/* What the state keeps of drills: the intent of each until all that it made is gone, and its
 * records in the trail. */
#ifndef CORE_DRILL_LEDGER_H
#define CORE_DRILL_LEDGER_H

#include "core/drill/exercise.h"
#include "core/state/state.h"

/* Gives a new exercise its id and tag. */
void ct_ledger_name(const ct_state *state, ct_exercise *exercise);
ct_status ct_ledger_commit_intent(ct_state *state, const ct_exercise *exercise, ct_error *error);
/* Records how it ended and, unless it has left something behind, erases its intent. */
ct_status ct_ledger_commit_outcome(ct_state *state, const ct_exercise *exercise, ct_error *error);
/* Adds a new exercise, with no service yet, for each intent whose run is over. */
ct_status ct_ledger_leftovers(ct_state *state, ct_list *exercises, ct_error *error);

#endif
