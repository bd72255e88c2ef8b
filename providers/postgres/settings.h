/* A role's own settings (ALTER ROLE ... SET), which a member does not inherit. A list of them is
 * a JSON array of {database, name, value}, where database is null for all. */
#ifndef POSTGRES_SETTINGS_H
#define POSTGRES_SETTINGS_H

#include "batch.h"

/* Puts in each journal's "settings" those of the old role that a successor gets. The names of the
 * others go into the survey, as "uncopied" or "suspect". `roles` has PG_FULL detail. */
void pg_settings_choose(pg_connection *admin, const pg_batch *batch, const json_t *roles);
/* Reports those others as differences. */
void pg_settings_note_left(const pg_connection *admin, ct_rotation *rotation);
#define PG_UNCOPIED "the administrator may not copy its setting %s"

/* The role's own setting of "role" for all databases, or NULL. */
const char *pg_settings_role(const json_t *role);

void pg_settings_add(json_t *settings, const char *database, const char *name, const char *value);
/* The value in force in a database, or NULL. */
const char *pg_settings_find(const json_t *settings, const char *database, const char *name);
void pg_settings_write(const pg_connection *admin, ct_text *script, const char *role,
                       const json_t *settings);

/* The path with `schema` for "$user" (caller frees), or NULL if it has no "$user". */
char *pg_search_path_pin(const pg_connection *admin, const char *path, const char *schema);

#endif
