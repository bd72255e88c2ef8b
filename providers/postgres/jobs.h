/* Work that the server runs as a role, and that NOLOGIN stops: pg_cron's jobs, subscriptions and
 * TimescaleDB's policies. Such a role is retired with no password, and keeps LOGIN. */
#ifndef POSTGRES_JOBS_H
#define POSTGRES_JOBS_H

#include "batch.h"

/* Fills each survey's "jobs". */
void pg_survey_jobs(pg_connection *admin, const pg_batch *all);
bool pg_has_jobs(const ct_rotation *rotation);
/* Says what becomes of them. Jobs that stop refuse a schedule, and are otherwise open. */
void pg_jobs_note(ct_rotation *rotation, bool keeps_login);

/* Leaves each of the role's jobs open, since one can give the role a password again. */
void pg_review_jobs(pg_connection *admin, const pg_batch *batch);

#endif
