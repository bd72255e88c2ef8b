/* Logins that are spread over several variables with a common prefix, as DB_USER and DB_PASSWORD
 * are. This sorts variables by their names; recognise.c judges their values. */
#ifndef POSTGRES_GROUPS_H
#define POSTGRES_GROUPS_H

#include "address.h"

#include <credturn/variables.h>

typedef enum {
    PG_PART_PASSWORD,
    PG_PART_USER,
    PG_PART_HOST,
    PG_PART_PORT,
    PG_PART_DATABASE,
    PG_PART_URL,
    PG_PART_ENGINE,
    PG_PART_COUNT,
} pg_part;

typedef enum { PG_SAYS_NOTHING, PG_SAYS_DATABASE, PG_SAYS_POSTGRES, PG_SAYS_OTHER } pg_claim;

enum { PG_USER_LIMIT = 8 };

/* One password and its neighbours. A part that is missing is NULL. */
typedef struct {
    const ct_variable *parts[PG_PART_COUNT];
    const ct_variable *users[PG_USER_LIMIT]; /* every variable that repeats the user name */
    size_t user_count;
    pg_claim claim;             /* what the prefix says that it is for */
    bool database_follows_user; /* as with libpq's and the postgres image's variables */
    bool is_bare;               /* the prefix names nothing but a stage or a wrapper, as "data" */
    bool inherits_url;          /* it has none under its own prefix */
} pg_group;

typedef void pg_group_sink(void *context, const pg_group *group);

/* Calls `sink` for each variable that is named like a password, in their order; then for each
 * user name that has none beside it. */
void pg_scan_groups(const ct_variables *seen, pg_group_sink *sink, void *context);

/* Whether a variable is named as some secret of a database, as DB_SECRET is. */
bool pg_names_secret(const char *name);

/* What the name of an engine or a driver says. */
pg_claim pg_engine_claim(pg_slice engine);

#endif
