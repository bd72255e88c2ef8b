/* What the files of core/state/ share. */
#ifndef CORE_STATE_INTERNAL_H
#define CORE_STATE_INTERNAL_H

#include "chain.h"
#include "db.h"
#include "state.h"

#include <pthread.h>

/* How documents and records are stored: in ASCII, whatever the database's encoding. */
enum { CT_STORED_JSON = JSON_COMPACT | JSON_ENSURE_ASCII };

typedef struct {
    int socket; /* or -1 */
    bool enabled;
} ct_syslog;

struct ct_state {
    ct_db *db; /* NULL where there is no state yet, and in CT_STATE_KEYS */
    ct_state_mode mode;
    bool is_new;
    char *where;
    char run[32];
    char *actor; /* the run, user and host, as members of a record */
    ct_keys keys;
    ct_syslog syslog;
    pthread_mutex_t db_lock; /* held for each transaction */
    json_t *own_work;        /* has the key of all work that this run wrote; under db_lock */
    pthread_mutex_t queue_lock;
    pthread_cond_t committed;
    ct_list queue; /* changes that wait for the next commit */
    bool committing;
};

/* Runs `work` in one transaction, or for a read of no state, not at all. */
typedef ct_status ct_transaction(ct_state *state, void *context, ct_error *error);
ct_status ct_state_read(ct_state *state, ct_transaction *work, void *context, ct_error *error);
ct_status ct_state_write(ct_state *state, ct_transaction *work, void *context, ct_error *error);

/* These need a transaction. *value is NULL if unset; caller frees. */
ct_status ct_meta_get(ct_db *db, const char *name, char **value, ct_error *error);
ct_status ct_meta_set(ct_db *db, const char *name, const char *value, ct_error *error);

/* The head is where the last commit left the chain, under a keyed hash. Records continue from it
 * and checkpoints sign it, so nothing that was written without the key ever gets signed. */
typedef struct {
    ct_link link;
    bool authentic;
} ct_head;
ct_status ct_head_get(ct_state *state, ct_head *head, ct_error *error);
ct_status ct_head_set(ct_db *db, const ct_keys *keys, const ct_link *link, ct_error *error);
/* The head, for a writer: fails if it is forged, or if the state has moved. */
ct_status ct_head_to_extend(ct_state *state, ct_link *link, ct_error *error);

/* Within a transaction: appends a record, or signs the head, and adds the line to `lines`. */
ct_status ct_trail_append(ct_state *state, ct_link *link, const char *members, ct_text *lines,
                          ct_error *error);
ct_status ct_trail_sign(ct_state *state, const ct_link *link, ct_text *lines, ct_error *error);
/* A record's event and fields, as `members`. Caller frees. */
char *ct_trail_members(const char *event, const json_t *fields);
char *ct_trail_actor(const char *run);

int64_t ct_run_lock(const char *run);
ct_status ct_rotations_check(ct_state *state, ct_error *error); /* that every one unseals */
ct_status ct_rotations_require_idle(ct_state *state, ct_error *error);
/* Within a transaction: updates a rotation that this run owns, or with NULL erases it. */
ct_status ct_rotation_store(ct_state *state, const char *id, const char *sealed, ct_error *error);
ct_status ct_credential_merge(ct_state *state, const char *key, json_t *fields, ct_error *error);

/* Sends each line. It is a copy: a daemon that is absent or stuck holds up no rotation. */
void ct_syslog_send(ct_syslog *log, const char *lines);

#endif
