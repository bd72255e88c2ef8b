/* An heir is a group that takes over what a superuser owns, so that the application can still
 * migrate. No member of the old role would do, since it could SET ROLE to it; and the cluster's
 * first superuser cannot stop being one. */
#ifndef POSTGRES_HEIR_H
#define POSTGRES_HEIR_H

#include "batch.h"

/* If the rotation's group is an heir, gives it the objects of the journal's "estate" in the
 * connection's database. Where that cannot be done, it is open work and the rotation goes on. */
void pg_bequeath(pg_connection *connection, ct_rotation *rotation);

#endif
