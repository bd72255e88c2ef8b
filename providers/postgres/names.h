/* What in a database goes by the login's own name, and so would treat a successor differently. */
#ifndef POSTGRES_NAMES_H
#define POSTGRES_NAMES_H

#include "batch.h"

/* Adds them to each survey's "differences". Where the administrator is shut out, each old login
 * looks for itself. */
void pg_survey_names(const pg_visit *visit, const pg_batch *batch);

/* For a successor: a database that the role may enter and nobody could read stops a schedule, and
 * is open after an exposure. */
void pg_names_note_unread(pg_connection *admin, ct_rotation *rotation);

#endif
