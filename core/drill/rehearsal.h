/* The throwaway's rotation. The ordinary engine runs it in a folder of its own, with one store and
 * a state that know nothing real, so no real rotation is taken up and no open work outlasts it. */
#ifndef CORE_DRILL_REHEARSAL_H
#define CORE_DRILL_REHEARSAL_H

#include "core/drill/exercise.h"

/* Rotates what has leaked, and adds what the store then holds to `delivered`. On false the exercise
 * has stopped. */
bool ct_rehearse(ct_exercise *exercise, const ct_config *config, ct_variables *delivered);
/* Removes that folder, if it exists. */
ct_status ct_rehearsal_remove(const ct_exercise *exercise, ct_error *error);

#endif
