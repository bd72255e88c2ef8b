/* Opening a state. */
#include "folder.h"
#include "indexes.h"
#include "internal.h"

#include "core/process/reference.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FORMAT_VERSION "1"

static ct_status add_first_rows(ct_db *db, const void *context, ct_error *error)
{
    const ct_keys *keys = context;
    ct_link first = ct_link_first();
    ct_digest key_id = ct_public_key_id(&keys->public_key);
    if (ct_meta_set(db, "version", FORMAT_VERSION, error) ||
        ct_meta_set(db, "key", key_id.hex, error) || ct_indexes_add(db, error))
        return error->status;
    return ct_head_set(db, keys, &first, error);
}

static ct_status check_version_and_key(ct_state *state, ct_error *error)
{
    CT_SCOPED char *version = NULL;
    CT_SCOPED char *key_id = NULL;
    if (ct_meta_get(state->db, "version", &version, error) ||
        ct_meta_get(state->db, "key", &key_id, error))
        return error->status;
    if (version && strtol(version, NULL, 10) > strtol(FORMAT_VERSION, NULL, 10)) {
        ct_fail(error, CT_INVALID,
                "the state in %s has format %.9s, from a newer credturn; this one reads "
                "format " FORMAT_VERSION,
                state->where, version);
        return ct_hint(error, "upgrade credturn on this host");
    }
    if (!version || !key_id || strcmp(version, FORMAT_VERSION) != 0)
        return ct_db_damaged(state->db, "it does not name its format and key", error);
    ct_digest our_id = ct_public_key_id(&state->keys.public_key);
    if (strcmp(key_id, our_id.hex) != 0) {
        ct_fail(error, CT_INVALID, "the state in %s was made with another key", state->where);
        return ct_hint(error, "point `state_key` at that key; if credturn made it, it is the file "
                              "`key` in the state's folder");
    }
    return CT_OK;
}

/* Looks only at the ends of the trail, so that its length costs nothing. */
static ct_status check_trail_end(ct_state *state, void *context, ct_error *error)
{
    (void)context;
    ct_link head;
    CT_SCOPED char *last = NULL;
    CT_SCOPED char *last_signed = NULL;
    if (ct_head_to_extend(state, &head, error) ||
        ct_db_value(state->db, "SELECT COALESCE(MAX(seq), 0) FROM credturn_trail", NULL, &last,
                    error) ||
        ct_db_value(state->db, "SELECT COALESCE(MAX(seq), 0) FROM credturn_checkpoints", NULL,
                    &last_signed, error))
        return error->status;
    if (strtoll(last, NULL, 10) != head.seq || strtoll(last_signed, NULL, 10) > head.seq)
        return ct_db_damaged(state->db, "records were added to or cut from the end of its trail",
                             error);
    return CT_OK;
}

static ct_status check(ct_state *state, void *context, ct_error *error)
{
    (void)context;
    if (check_version_and_key(state, error))
        return error->status;
    if (state->mode != CT_STATE_WRITE)
        return CT_OK;
    return check_trail_end(state, NULL, error) ? error->status : ct_rotations_check(state, error);
}

/* `folder` is NULL for a state in PostgreSQL. */
static ct_status load_keys(ct_state *state, const json_t *reference, const char *folder,
                           ct_error *error)
{
    CT_SCOPED_SECRET master = NULL;
    if (reference) {
        if (ct_secret_fetch(reference, &master, error))
            return ct_wrap(error, "cannot read `state_key`");
    } else if (!folder) {
        ct_fail(error, CT_INVALID, "a state in PostgreSQL needs a key that every host has");
        return ct_hint(error, "add to the configuration: state_key: {env: CREDTURN_STATE_KEY}");
    } else if (ct_folder_key(folder, state->mode == CT_STATE_WRITE, &master, error)) {
        return error->status;
    }
    if (!master)
        master = ct_secret_random(CT_MASTER_KEY_MINIMUM);
    if (ct_secret_size(master) < CT_MASTER_KEY_MINIMUM) {
        ct_fail(error, CT_INVALID, "the state's key is shorter than %d characters",
                CT_MASTER_KEY_MINIMUM);
        return reference ? ct_hint(error, "make one for `state_key` with: openssl rand -hex 32")
                         : ct_hint(error, "restore %s/key from a backup", folder);
    }
    ct_keys_derive(&state->keys, master);
    return CT_OK;
}

static ct_status open_database(ct_state *state, const ct_config *config, ct_error *error)
{
    const char *folder = config->state_directory;
    if (load_keys(state, config->state_key, folder, error))
        return error->status;
    if (state->mode == CT_STATE_KEYS) {
        state->is_new = folder && !ct_folder_has_database(folder);
        return CT_OK;
    }
    const ct_db_first_rows rows = {add_first_rows, &state->keys};
    const ct_db_first_rows *first_rows = state->mode == CT_STATE_WRITE ? &rows : NULL;
    if (folder ? ct_db_open_sqlite(folder, first_rows, &state->db, error)
               : ct_db_open_postgres(config->state_postgres, first_rows, &state->db, error))
        return error->status;
    state->is_new = !state->db || state->db->created;
    if (state->db) {
        ct_free(state->where);
        state->where = ct_strdup(state->db->where);
    }
    return CT_OK;
}

static ct_status open_in_folder(ct_state *state, const ct_config *config, ct_error *error)
{
    const char *folder = config->state_directory;
    if (state->mode == CT_STATE_WRITE) {
        int lock;
        if (ct_folder_lock(folder, &lock, error))
            return error->status;
        ct_status status = open_database(state, config, error);
        close(lock);
        return status;
    }
    bool exists;
    if (ct_folder_check(folder, false, &exists, error))
        return error->status;
    /* Decided before the key is read: a state that appears in between has a key that we lack. */
    if (exists && ct_folder_has_database(folder))
        return open_database(state, config, error);
    state->is_new = true;
    return load_keys(state, config->state_key, folder, error);
}

static void name_run(ct_state *state)
{
    time_t now = (time_t)ct_now();
    struct tm parts;
    size_t size = strftime(state->run, sizeof state->run, "%Y%m%d-%H%M%S-", gmtime_r(&now, &parts));
    ct_random_tag(state->run + size, 9);
}

ct_status ct_state_open(const ct_config *config, ct_state_mode mode, ct_state **state,
                        ct_error *error)
{
    CT_SCOPED_STATE fresh = ct_alloc(1, sizeof *fresh);
    fresh->mode = mode;
    fresh->where = ct_strdup(config->state_directory ? config->state_directory : "PostgreSQL");
    fresh->syslog = (ct_syslog){.socket = -1, .enabled = config->syslog};
    pthread_mutex_init(&fresh->db_lock, NULL);
    pthread_mutex_init(&fresh->queue_lock, NULL);
    pthread_cond_init(&fresh->committed, NULL);
    fresh->own_work = json_object();
    name_run(fresh);
    ct_status status =
        (config->state_directory ? open_in_folder : open_database)(fresh, config, error);
    if (status && mode == CT_STATE_KEYS) {
        /* Anyone may scan a report, also without the state's key. */
        ct_debug("state: fingerprints will not match the trail's: %s", error->message);
        CT_SCOPED_SECRET master = ct_secret_random(CT_MASTER_KEY_MINIMUM);
        ct_keys_derive(&fresh->keys, master);
    } else if (status || ct_state_read(fresh, check, NULL, error)) {
        return error->status;
    }
    if (mode == CT_STATE_WRITE) {
        fresh->actor = ct_trail_actor(fresh->run);
        if (fresh->db->type->hold(fresh->db, ct_run_lock(fresh->run), error))
            return error->status;
    }
    *state = fresh;
    fresh = NULL;
    return CT_OK;
}

ct_status ct_state_check_writable(ct_state *state, const ct_config *config, ct_error *error)
{
    if (config->state_directory ? ct_folder_check_writable(config->state_directory, error)
                                : ct_db_check_postgres(config->state_postgres, error))
        return error->status;
    return ct_state_read(state, check_trail_end, NULL, error);
}

void ct_state_drop(ct_state **slot)
{
    ct_state *state = *slot;
    if (!state)
        return;
    ct_db_close(&state->db);
    if (state->syslog.socket >= 0)
        close(state->syslog.socket);
    pthread_mutex_destroy(&state->db_lock);
    pthread_mutex_destroy(&state->queue_lock);
    pthread_cond_destroy(&state->committed);
    ct_list_drop(&state->queue);
    ct_free(state->where);
    ct_free(state->actor);
    json_decref(state->own_work);
    ct_free(state);
    *slot = NULL;
}

bool ct_state_is_new(const ct_state *state)
{
    return state->is_new;
}

const char *ct_state_where(const ct_state *state)
{
    return state->where;
}

const char *ct_state_run(const ct_state *state)
{
    return state->run;
}

ct_fingerprint ct_state_fingerprint(const ct_state *state, const char *provider, const char *id,
                                    const ct_secret *secret)
{
    CT_SCOPED_TEXT input = {0};
    ct_text_printf(&input, "%s%c%s%c", provider ? provider : "", 0, id ? id : "", 0);
    if (secret)
        ct_text_add(&input, ct_secret_expose(secret), ct_secret_size(secret));
    ct_digest mac = ct_keys_mac(state->keys.fingerprint, input.data, input.size);
    ct_fingerprint fingerprint = {{0}};
    memcpy(fingerprint.hex, mac.hex, sizeof fingerprint.hex - 1);
    return fingerprint;
}
