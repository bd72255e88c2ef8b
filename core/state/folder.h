/* The folder of a SQLite state, and the key file in it. */
#ifndef CORE_STATE_FOLDER_H
#define CORE_STATE_FOLDER_H

#include "core/util/util.h"

/* A folder that another user could write to is refused. */
ct_status ct_folder_check(const char *folder, bool to_write, bool *exists, ct_error *error);
/* Creates the folder if need be, and locks it against other creators until *lock is closed. */
ct_status ct_folder_lock(const char *folder, int *lock, ct_error *error);
bool ct_folder_has(const char *folder, const char *name);
bool ct_folder_has_database(const char *folder); /* or what is left of one */
/* Fails unless this user could keep a state there. It creates nothing. */
ct_status ct_folder_check_writable(const char *folder, ct_error *error);
/* Durably renames a finished file. */
ct_status ct_folder_publish(const char *folder, const char *draft, const char *name,
                            ct_error *error);

/* *key is NULL if there is no state yet. With `create`, which needs the lock, there is then one. */
ct_status ct_folder_key(const char *folder, bool create, ct_secret **key, ct_error *error);
bool ct_folder_shows_key(const char *folder); /* to other users */

#endif
