/* A role that no administrator may manage, such as a hosted service's master user or the only
 * superuser, changes its own password and ends its own other sessions.
 *
 * All of that happens in `issue`, since the old password ends where the new one begins. */
#ifndef POSTGRES_ITSELF_H
#define POSTGRES_ITSELF_H

#include "batch.h"

void pg_itself_plan(pg_connection *admin, ct_rotation *rotation, const json_t *role);
void pg_itself_issue(pg_connection *admin, ct_rotation *rotation);
/* Gives the role its old password back, which the stores hold again. */
void pg_itself_withdraw(pg_connection *admin, ct_rotation *rotation);

#endif
