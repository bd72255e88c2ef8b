/* Rights on the objects of one database, and which of them a profile keeps.
 *
 * A narrower group is always given a subset of what the old role holds, so it is never wider. */
#ifndef POSTGRES_RIGHTS_H
#define POSTGRES_RIGHTS_H

#include "batch.h"

/* One privilege on one object, or on a role's future objects. */
typedef struct {
    const char *kind;      /* DATABASE, SCHEMA, TABLE, SEQUENCE or ROUTINE; plural for the future */
    const char *target;    /* SQL: the object's name, or FOR ROLE ... IN SCHEMA ... */
    const char *column;    /* SQL, or empty */
    const char *privilege; /* as in GRANT; or OWN */
    const char *schema, *table; /* plain names; for a sequence, its table's */
    const char *owner;
    bool is_public;                       /* everyone has it anyway */
    bool is_grantable;                    /* WITH GRANT OPTION */
    bool is_system;                       /* on PostgreSQL's own objects */
    bool acts_as_owner, may_borrow_owner; /* the administrator */
} pg_right;

typedef struct {
    const pg_right *items;
    size_t count;
} pg_right_list;

typedef struct {
    PGresult *rows;
    pg_right *items;
    pg_right_list of[PG_BATCH_LIMIT]; /* by position in the batch */
} pg_rights;

/* Reads what the two roles that each journal names under these keys hold between them. */
ct_status pg_rights_read(pg_connection *connection, const pg_batch *batch, const char *first_key,
                         const char *second_key, pg_rights *rights, ct_error *error);
void pg_rights_drop(pg_rights *rights);
#define PG_SCOPED_RIGHTS __attribute__((cleanup(pg_rights_drop))) pg_rights

bool pg_is_narrowing(const ct_rotation *rotation); /* to a group: workload, read-only or explicit */
bool pg_is_default(const ct_rotation *rotation);   /* a workload that nobody named */
bool pg_profile_keeps(const ct_rotation *rotation, const pg_right *right);
/* Whether a group with this profile must be granted the right, and whether it must lack it. */
bool pg_profile_needs(const ct_rotation *rotation, const pg_right *right);
bool pg_profile_drops(const ct_rotation *rotation, const pg_right *right);

/* Checks the `grants` of an explicit profile: {"schema.table": ["select", ...]}. */
ct_status pg_grants_check(const json_t *rights, ct_error *error);
/* Whether a key of `grants` covers the right's table. */
bool pg_grant_covers(const char *key, const pg_right *right);

/* Adds statements that give `group` what the rotation's profile needs of `rights`. */
void pg_rights_grant(ct_text *script, const pg_connection *connection, const ct_rotation *rotation,
                     pg_right_list rights, const char *group);
/* Adds statements that take all of `rights` from `group`. */
void pg_rights_revoke(ct_text *script, const pg_connection *connection, pg_right_list rights,
                      const char *group);

#endif
