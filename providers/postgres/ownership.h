/* Whether the application needs to own its tables. A health check neither migrates nor runs the
 * nightly batch, so the default profile looks for signs of both. */
#ifndef POSTGRES_OWNERSHIP_H
#define POSTGRES_OWNERSHIP_H

#include "batch.h"

/* Looks for a migration tool's table, and for pg_stat_statements, in the connection's database. */
ct_status pg_ownership_look(pg_connection *connection, const pg_batch *batch, ct_error *error);

/* Once every database was looked at, adds to each survey's "ownership" why an owner must stay one,
 * if it must. "statements" is set too, where the role was seen to use such rights. */
void pg_ownership_judge(pg_connection *admin, const pg_batch *batch);

#endif
