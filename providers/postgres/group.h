/* Gives a narrower group its rights, or does without it. Containment comes first: where a lock or a
 * changing schema holds the grants up for some seconds, the new login keeps the old one's rights.
 *
 * In the journal, "fallback" is the plan for such a login, "setbacks" counts the failed tries, and
 * "abandoned" names the group that was given up. */
#ifndef POSTGRES_GROUP_H
#define POSTGRES_GROUP_H

#include "batch.h"

/* Starts a transaction that must not wait long for a table. */
#define PG_TABLE_WAIT "SET LOCAL lock_timeout = 250;"

/* Grants what the journal's "group" needs in the visited database; it can be repeated. A rotation
 * that is held up gets CT_WAIT, and in the end its fallback. */
pg_database_visit pg_group_grant;

/* Takes the rotation's error, if it is a refusal or a lock, as one more such setback. */
void pg_group_set_back(pg_visit *visit, ct_rotation *rotation);

/* Takes each login that was made before its fallback out of the abandoned group, and drops that. */
void pg_groups_leave(pg_connection *admin, const pg_batch *all);

/* Adds the statement that marks the successor as credturn's own. */
void pg_write_login_mark(const pg_connection *admin, ct_text *script, const ct_rotation *rotation);

/* After an exposure, ends the old login's open transactions: it could hold a lock for ever, to keep
 * itself from being replaced. */
void pg_end_writers(pg_connection *connection, const ct_rotation *rotation);

#endif
