/* Finds out what stands between credturn and the server, by how its sessions behave. */
#ifndef POSTGRES_ROUTE_H
#define POSTGRES_ROUTE_H

#include "wire.h"

/* Explores the route of `first`, a new connection to `to`, with a second one like it. Changes no
 * setting of either session. PG_UNEXPLORED on failure, with `fault` set. */
pg_route pg_route_explore(const ct_service *service, const pg_destination *to, PGconn *first,
                          pg_fault *fault);

#endif
