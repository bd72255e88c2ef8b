/* The SQLite back end. A run's lock is one byte of an empty file beside the database, and its
 * first byte is the writers' turn. */
#include "db.h"
#include "folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAFT CT_DB_FILE ".new"

/* A larger database is not read through at each open, so that a long trail slows no rotation. */
enum { CHECKED_SIZE = 2 << 20, SCRUB_WAIT_MS = 5000 };

typedef struct {
    ct_db base;
    sqlite3 *handle;
    ct_map statements;
    int locks; /* or -1 */
    bool has_turn;
    int64_t patience_ms, busy_since;
} sqlite_db;

static ct_status held_too_long(const ct_db *db, ct_error *error)
{
    ct_fail(error, CT_FAILED, "cannot use the state in %s: database is locked", db->where);
    return ct_hint(error, "another program holds it; end that, then run: credturn resume");
}

static ct_status failure(sqlite_db *db, ct_error *error)
{
    int code = sqlite3_errcode(db->handle);
    const char *cause = sqlite3_errmsg(db->handle);
    /* Our statements are fixed, so a plain SQL error means that the tables are not ours. */
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
        code == SQLITE_CONSTRAINT)
        return ct_db_damaged(&db->base, cause, error);
    if (code == SQLITE_BUSY)
        return held_too_long(&db->base, error);
    ct_fail(error, CT_FAILED, "cannot use the state in %s: %s", db->base.where, cause);
    return ct_hint(error, "check the folder's permissions and free space, then run: credturn "
                          "resume");
}

static ct_status script(sqlite_db *db, const char *sql, ct_error *error)
{
    return sqlite3_exec(db->handle, sql, NULL, NULL, NULL) ? failure(db, error) : CT_OK;
}

static int bind_all(sqlite3_stmt *statement, const char *const *parameters)
{
    int code = SQLITE_OK;
    for (int at = 0; parameters && parameters[at] && code == SQLITE_OK; at++) {
        const char name[] = {'$', (char)('1' + at), '\0'};
        code = sqlite3_bind_text(statement, sqlite3_bind_parameter_index(statement, name),
                                 parameters[at], -1, SQLITE_STATIC);
    }
    return code;
}

static ct_status step_all(sqlite_db *db, sqlite3_stmt *statement, const ct_query *query,
                          ct_error *error)
{
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        const char *columns[CT_DB_COLUMNS];
        for (int at = 0; at < CT_DB_COLUMNS; at++) {
            bool present = at < sqlite3_column_count(statement) &&
                           sqlite3_column_type(statement, at) != SQLITE_NULL;
            columns[at] = present ? (const char *)sqlite3_column_text(statement, at) : "";
            if (!columns[at])
                ct_out_of_memory();
        }
        if (query->row && query->row(query->context, columns, error))
            return error->status;
    }
    return code == SQLITE_DONE ? CT_OK : failure(db, error);
}

static ct_status run_query(ct_db *base, const ct_query *query, ct_error *error)
{
    sqlite_db *db = (sqlite_db *)base;
    void **slot = ct_map_slot(&db->statements, (const void *)&query->sql, sizeof query->sql);
    sqlite3_stmt *statement = *slot;
    if (!statement &&
        sqlite3_prepare_v3(db->handle, query->sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL))
        return failure(db, error);
    *slot = statement;
    ct_status status = bind_all(statement, query->parameters)
                           ? failure(db, error)
                           : step_all(db, statement, query, error);
    base->changed = sqlite3_changes(db->handle);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return status;
}

static ct_status lock_failure(const ct_db *db, ct_error *error)
{
    ct_fail(error, CT_FAILED, "cannot lock %s/runs.lock: %s", db->where, strerror(errno));
    return ct_hint(error, "keep the state on a local file system that this user can write");
}

static int open_locks(const ct_db *db, int flags)
{
    CT_SCOPED char *path = ct_format("%s/runs.lock", db->where);
    return open(path, flags | O_CLOEXEC | O_NOFOLLOW, 0600);
}

static ct_status hold(ct_db *base, int64_t lock, ct_error *error)
{
    sqlite_db *db = (sqlite_db *)base;
    struct flock range = {.l_type = F_WRLCK, .l_start = lock, .l_len = 1};
    if (db->locks >= 0)
        close(db->locks);
    db->locks = open_locks(base, O_RDWR | O_CREAT);
    if (db->locks < 0 || fcntl(db->locks, F_OFD_SETLK, &range) != 0)
        return lock_failure(base, error);
    return CT_OK;
}

static ct_status is_held(ct_db *base, int64_t lock, bool *held, ct_error *error)
{
    sqlite_db *db = (sqlite_db *)base;
    struct flock range = {.l_type = F_WRLCK, .l_start = lock, .l_len = 1};
    *held = false;
    if (db->locks < 0)
        db->locks = open_locks(base, O_RDONLY);
    if (db->locks < 0)
        return errno == ENOENT ? CT_OK : lock_failure(base, error);
    if (fcntl(db->locks, F_OFD_GETLK, &range) != 0)
        return lock_failure(base, error);
    *held = range.l_type != F_UNLCK;
    return CT_OK;
}

/* SQLite's own handler backs off to 100 ms, which starves a writer beside a busy one. */
static int wait_while_busy(void *context, int tries)
{
    sqlite_db *db = context;
    if (tries == 0)
        db->busy_since = ct_clock_ms();
    ct_sleep_ms(1);
    return ct_clock_ms() - db->busy_since < db->patience_ms;
}

static bool set_turn(const sqlite_db *db, short type)
{
    return fcntl(db->locks, F_OFD_SETLK, &(struct flock){.l_type = type, .l_len = 1}) == 0;
}

/* Before 3.51.3, SQLite can lose a commit that meets the start of another process's checkpoint
 * (its "WAL-reset bug"). So both happen only in turn; a commit's own checkpoint is within it. */
static ct_status take_turn(sqlite_db *db, ct_error *error)
{
    for (int tries = 0; !set_turn(db, F_WRLCK); tries++) {
        if (errno != EAGAIN && errno != EACCES)
            return lock_failure(&db->base, error);
        if (!wait_while_busy(db, tries))
            return held_too_long(&db->base, error);
    }
    db->has_turn = true;
    return CT_OK;
}

static void end_turn(sqlite_db *db)
{
    if (db->has_turn)
        set_turn(db, F_UNLCK);
    db->has_turn = false;
}

static void tidy_on_close(sqlite_db *db, bool tidy)
{
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !tidy, NULL);
}

static ct_status begin(ct_db *base, bool writes, ct_error *error)
{
    sqlite_db *db = (sqlite_db *)base;
    if (!writes)
        return ct_db_run(base, "BEGIN", NULL, error);
    tidy_on_close(db, true);
    if (take_turn(db, error) || ct_db_run(base, "BEGIN IMMEDIATE", NULL, error)) {
        end_turn(db);
        return error->status;
    }
    return CT_OK;
}

static ct_status commit(ct_db *base, ct_error *error)
{
    if (ct_db_run(base, "COMMIT", NULL, error))
        return error->status;
    end_turn((sqlite_db *)base);
    return CT_OK;
}

static void rollback(ct_db *base)
{
    sqlite_db *db = (sqlite_db *)base;
    sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    end_turn(db);
}

/* secure_delete zeroes a deleted row, but not the stale copies that moving rows between pages can
 * leave. Emptying the table zeroes whole pages. */
static ct_status rewrite_rotations(sqlite_db *db, ct_error *error)
{
    if (begin(&db->base, true, error))
        return error->status;
    ct_status status = script(db,
                              "CREATE TEMP TABLE kept AS SELECT * FROM credturn_rotations;"
                              "DELETE FROM credturn_rotations;"
                              "INSERT INTO credturn_rotations SELECT * FROM kept;"
                              "DROP TABLE kept",
                              error);
    return ct_db_finish(&db->base, status, error);
}

static int empty_wal(sqlite_db *db)
{
    ct_error busy;
    if (take_turn(db, &busy))
        return SQLITE_BUSY;
    int code =
        sqlite3_wal_checkpoint_v2(db->handle, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    end_turn(db);
    return code;
}

static ct_status scrub(ct_db *base, ct_error *error)
{
    sqlite_db *db = (sqlite_db *)base;
    if (rewrite_rotations(db, error))
        return error->status;
    /* Short tries, since writers wait while this does. */
    db->patience_ms = 50;
    int64_t deadline = ct_clock_ms() + SCRUB_WAIT_MS;
    int code;
    while ((code = empty_wal(db)) == SQLITE_BUSY && ct_clock_ms() < deadline)
        ct_sleep_ms(10);
    db->patience_ms = CT_DB_WAIT_MS;
    if (code == SQLITE_BUSY)
        ct_debug("state: another program is reading it; the next run will empty its WAL");
    return code == SQLITE_OK || code == SQLITE_BUSY ? CT_OK : failure(db, error);
}

static void close_db(ct_db *base)
{
    sqlite_db *db = (sqlite_db *)base;
    sqlite3_stmt *statement;
    while (db->handle && (statement = sqlite3_next_stmt(db->handle, NULL)))
        sqlite3_finalize(statement);
    sqlite3_close(db->handle);
    if (db->locks >= 0)
        close(db->locks);
    ct_map_drop(&db->statements);
    ct_free(db);
}

static const ct_db_type sqlite_type = {CT_DB_SQLITE, run_query, begin, commit,  rollback,
                                       hold,         is_held,   scrub, close_db};

static sqlite_db *new_db(const char *folder)
{
    sqlite_db *db = ct_alloc(1, sizeof *db);
    db->base = (ct_db){.type = &sqlite_type, .where = ct_strdup(folder)};
    db->locks = -1;
    db->patience_ms = CT_DB_WAIT_MS;
    return db;
}

static ct_status open_file(sqlite_db *db, const char *name, bool immutable, ct_error *error)
{
    CT_SCOPED char *path = ct_format("%s/%s", db->base.where, name);
    CT_SCOPED_TEXT uri = {0};
    ct_text_puts(&uri, "file:");
    ct_text_add_percent(&uri, path, strlen(path));
    ct_text_puts(&uri, immutable ? "?immutable=1" : "");
    if (sqlite3_open_v2(uri.data, &db->handle,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL))
        return failure(db, error);
    sqlite3_busy_handler(db->handle, wait_while_busy, db);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    return CT_OK;
}

static ct_status fill_draft(sqlite_db *db, const ct_db_first_rows *first_rows, ct_error *error)
{
    if (open_file(db, DRAFT, false, error) ||
        script(db,
               "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; BEGIN;" CT_DB_SCHEMA("INTEGER"),
               error) ||
        first_rows->add(&db->base, first_rows->context, error) ||
        script(db, "COMMIT; PRAGMA journal_mode=WAL", error))
        return error->status;
    return CT_OK;
}

/* Built under another name, so that an empty or partial database is always damage. */
static ct_status create(const char *folder, const ct_db_first_rows *first_rows, ct_error *error)
{
    CT_SCOPED char *draft = ct_format("%s/" DRAFT, folder);
    unlink(draft);
    int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || close(file) != 0) {
        ct_fail(error, CT_FAILED, "cannot create the state in %s: %s", folder, strerror(errno));
        return ct_hint(error, "check the folder's permissions and free space");
    }
    ct_db *db = &new_db(folder)->base;
    ct_status status = fill_draft((sqlite_db *)db, first_rows, error);
    ct_db_close(&db);
    return status ? status : ct_folder_publish(folder, DRAFT, CT_DB_FILE, error);
}

static ct_status check_pages(sqlite_db *db, ct_error *error)
{
    CT_SCOPED char *verdict = NULL;
    if (ct_db_value(&db->base, "PRAGMA quick_check(1)", NULL, &verdict, error))
        return error->status;
    if (!verdict || strcmp(verdict, "ok") != 0)
        return ct_db_damaged(&db->base, "its pages fail SQLite's check", error);
    return CT_OK;
}

static ct_status open_existing(sqlite_db *db, bool writes, ct_error *error)
{
    const char *folder = db->base.where;
    CT_SCOPED char *path = ct_format("%s/" CT_DB_FILE, folder);
    struct stat about;
    bool sized = stat(path, &about) == 0;
    if (sized ? about.st_size < 512 : errno == ENOENT)
        return ct_db_damaged(&db->base, CT_DB_FILE " is missing or cut short", error);
    /* Even a reader opens for writing where it can, since only then does SQLite remove the WAL
     * that it makes. One that was there already stays as it is until we write. */
    bool had_wal = ct_folder_has(folder, CT_DB_FILE "-wal");
    bool immutable = !writes && !had_wal && (access(folder, W_OK) || access(path, W_OK));
    if (open_file(db, CT_DB_FILE, immutable, error))
        return error->status;
    tidy_on_close(db, !had_wal);
    if (script(db,
               writes ? "PRAGMA synchronous=FULL; PRAGMA secure_delete=ON; PRAGMA temp_store=MEMORY"
                      : "PRAGMA query_only=ON",
               error))
        return error->status;
    return sized && about.st_size <= CHECKED_SIZE ? check_pages(db, error) : CT_OK;
}

ct_status ct_db_open_sqlite(const char *folder, const ct_db_first_rows *first_rows, ct_db **db,
                            ct_error *error)
{
    *db = NULL;
    bool exists = ct_folder_has_database(folder);
    if (!exists && !first_rows)
        return CT_OK;
    if (!exists && create(folder, first_rows, error))
        return error->status;
    *db = &new_db(folder)->base;
    (*db)->created = !exists;
    ct_status status = open_existing((sqlite_db *)*db, first_rows != NULL, error);
    if (status)
        ct_db_close(db);
    return status;
}

ct_status ct_db_open_scratch(const char *schema, ct_db **db, ct_error *error)
{
    sqlite_db *scratch = new_db("a temporary file");
    *db = &scratch->base;
    if (sqlite3_open_v2("", &scratch->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL))
        return failure(scratch, error);
    return script(scratch, "PRAGMA journal_mode=OFF; PRAGMA cache_size=-8192; BEGIN", error)
               ? error->status
               : script(scratch, schema, error);
}
