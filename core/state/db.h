/* The small SQL interface that SQLite and PostgreSQL both implement. Every value is text, and
 * parameters are $1, $2 and so on. A handle serves one thread at a time. */
#ifndef CORE_STATE_DB_H
#define CORE_STATE_DB_H

#include "core/util/util.h"

enum { CT_DB_COLUMNS = 5, CT_DB_WAIT_MS = 30000 };

/* `columns` last until the call returns, and SQL's NULL reads as "". It may not use the handle. */
typedef ct_status ct_db_row(void *context, const char *const *columns, ct_error *error);

typedef struct {
    const char *sql;               /* a literal: its address names the prepared statement */
    const char *const *parameters; /* ending in NULL; or NULL */
    ct_db_row *row;                /* or NULL */
    void *context;
} ct_query;
#define CT_PARAMETERS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct ct_db ct_db;
typedef struct {
    enum { CT_DB_SQLITE, CT_DB_POSTGRES } dialect;
    ct_status (*query)(ct_db *db, const ct_query *query, ct_error *error);
    /* A transaction that writes excludes all others that do; one that reads sees a snapshot. */
    ct_status (*begin)(ct_db *db, bool writes, ct_error *error);
    ct_status (*commit)(ct_db *db, ct_error *error);
    void (*rollback)(ct_db *db);
    /* Takes a lock until the handle closes or the process dies; and tests for another's. A
     * handle holds one, which is above zero, before it writes. */
    ct_status (*hold)(ct_db *db, int64_t lock, ct_error *error);
    ct_status (*is_held)(ct_db *db, int64_t lock, bool *held, ct_error *error);
    /* Clears deleted rotations out of the files. NULL where the server decides that. */
    ct_status (*scrub)(ct_db *db, ct_error *error);
    void (*close)(ct_db *db);
} ct_db_type;

struct ct_db {
    const ct_db_type *type;
    char *where;     /* for messages */
    bool created;    /* by this open */
    int64_t changed; /* rows that the last query wrote */
};

/* Given `first_rows`, an open is for writing, and a missing state appears whole or not at all: the
 * tables, and what that function adds. Without it, a missing state leaves *db NULL. */
typedef struct {
    ct_status (*add)(ct_db *db, const void *context, ct_error *error);
    const void *context;
} ct_db_first_rows;
/* To write, the caller holds the folder's lock. */
ct_status ct_db_open_sqlite(const char *folder, const ct_db_first_rows *first_rows, ct_db **db,
                            ct_error *error);
ct_status ct_db_open_postgres(const json_t *reference, const ct_db_first_rows *first_rows,
                              ct_db **db, ct_error *error);
/* A private SQLite database with these tables, which goes to a temporary file once it outgrows a
 * few MiB, and ends with its handle. Only queries work on it. */
ct_status ct_db_open_scratch(const char *schema, ct_db **db, ct_error *error);
/* Fails unless the server would let a state be created or written. It changes nothing. */
ct_status ct_db_check_postgres(const json_t *reference, ct_error *error);
void ct_db_close(ct_db **slot);

#define CT_DB_FILE "state.db"
#define CT_DB_SCHEMA(integer)                                                                      \
    "CREATE TABLE credturn_meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);"                     \
    "CREATE TABLE credturn_rotations (place " integer " PRIMARY KEY, id TEXT NOT NULL UNIQUE,"     \
    " resource TEXT NOT NULL UNIQUE, run TEXT NOT NULL, sealed TEXT NOT NULL);"                    \
    "CREATE TABLE credturn_credentials (name TEXT PRIMARY KEY, document TEXT NOT NULL);"           \
    "CREATE TABLE credturn_trail (seq " integer " PRIMARY KEY, line TEXT NOT NULL);"               \
    "CREATE TABLE credturn_checkpoints (seq " integer " PRIMARY KEY, line TEXT NOT NULL);"

ct_status ct_db_query(ct_db *db, ct_query query, ct_error *error);
ct_status ct_db_run(ct_db *db, const char *sql, const char *const *parameters, ct_error *error);
/* The first column of the last row, or NULL if there is no row. Caller frees. */
ct_status ct_db_value(ct_db *db, const char *sql, const char *const *parameters, char **value,
                      ct_error *error);
/* Commits if `status` is CT_OK, else rolls back. Returns how the transaction ended. */
ct_status ct_db_finish(ct_db *db, ct_status status, ct_error *error);
/* The error for a damaged state, with what to do. */
ct_status ct_db_damaged(const ct_db *db, const char *sign, ct_error *error);

typedef struct {
    char text[24];
} ct_db_number;
ct_db_number ct_db_number_of(int64_t value);

#endif
