/* The other roles that the old login is in. A group gets their rights, but an application may also
 * name one in SET ROLE, which takes a membership. */
#ifndef POSTGRES_MEMBERSHIPS_H
#define POSTGRES_MEMBERSHIPS_H

#include "batch.h"

/* Sorts each survey's "joined" into "carried", which the default passes on to the new login, and
 * "parted", which a narrower login is not in. */
void pg_survey_memberships(pg_connection *admin, const pg_batch *batch);

/* Adds the carried roles to the memberships of a login that gets a group, and notes both kinds. */
void pg_carry_memberships(ct_rotation *rotation, json_t *memberships);

#endif
