/* What pg_hba.conf does with the old login and the new one. Only a superuser may read that file;
 * any other administrator learns what holds for this host by trying. */
#ifndef POSTGRES_HBA_H
#define POSTGRES_HBA_H

#include "batch.h"

/* For the plan: adds to each survey the lines that name the old role, or a role that it is in. */
void pg_hba_survey(pg_connection *admin, const pg_batch *batch);

/* Where the file cannot be read, tries both names at each database that the new login may use.
 * A difference stops a schedule, and is open after an exposure, as a way in with no password is. */
void pg_hba_compare(pg_connection *admin, const pg_batch *all);

/* Leaves each `trust` line that admits the replacement open, where the file can be read. */
ct_status pg_hba_review(pg_connection *admin, const pg_batch *batch, ct_error *error);

/* Leaves open that the replacement entered this database from here with no password. */
void pg_hba_leave_trust_open(ct_rotation *rotation, const char *database);

#endif
