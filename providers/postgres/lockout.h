/* Shuts a role's password and sessions out, against a holder who fights back.
 *
 * A new password ends no session, and a session can set its own password again even under
 * NOLOGIN. So, each committed by itself:
 *   1. NOLOGIN, and no password
 *   2. wait out the logins under way, and end all sessions
 *   3. no password again, in case a session set one
 *   4. if the name will log in again, wait out the logins that read that one
 *   5. on each standby, wait for all this to arrive, and do 2
 *
 * A role that changes its own password cannot set NOLOGIN, and sets the new password in 1 and 3. */
#ifndef POSTGRES_LOCKOUT_H
#define POSTGRES_LOCKOUT_H

#include "batch.h"

/* Locks out the role that each journal names under `key`, if it exists. After CT_WAIT or a crash,
 * another call goes on from the journal's "lockout", or repeats what is safe to repeat. */
void pg_lock_out(pg_connection *admin, const pg_batch *batch, const char *key);

/* The administrator's connection to a listed standby, checked to be one of the same cluster. */
pg_connection *pg_standby_take(pg_connection *admin, const pg_endpoint *standby, ct_error *error);

#endif
