/* Moving a SQLite state into PostgreSQL. */
#ifndef CORE_STATE_MOVE_H
#define CORE_STATE_MOVE_H

#include "state.h"

/* Copies the state in `folder`, whole or not at all, into the unused one that `config` names, and
 * closes the folder to further runs. After a crash, call it again. *moved has `from`, `to` and the
 * count of each kind of row; caller frees. */
ct_status ct_state_move(const ct_config *config, const char *folder, json_t **moved,
                        ct_error *error);

#endif
