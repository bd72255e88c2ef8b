/* A provider and a store as their author would have written them for ABI 1.0, whose headers are in
 * credturn/ as they were released. A token is valid while a file of its name is in the service's
 * folder. The store is a file that holds one token. */
#include <credturn/plugin.h>

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef PROVIDER
#define PROVIDER "tokens"
#define STORE "token-file"
#endif

struct ct_service {
    char *folder;
};

struct ct_store {
    char *path;
};

static void recognise(const ct_variables *seen, ct_findings *found)
{
    for (size_t i = 0; i < ct_variables_count(seen); i++) {
        const ct_variable *variable = ct_variables_at(seen, i);
        const char *value = ct_secret_expose(variable->value);
        if (strncmp(value, "tok_", 4) != 0 || strchr(value, '/'))
            continue;
        ct_finding *finding = ct_findings_add(found);
        finding->login.secret = ct_secret_copy(variable->value);
        ct_finding_place(finding,
                         (ct_place){variable, 0, strlen(value), CT_FIELD_SECRET, CT_PLAIN});
    }
}

static ct_status open_service(const json_t *settings, ct_service **service, char **name,
                              ct_error *error)
{
    (void)error;
    *service = ct_alloc(1, sizeof **service);
    (*service)->folder = ct_strdup(ct_json_string(settings, "path"));
    *name = ct_strdup((*service)->folder);
    return CT_OK;
}

static void close_service(ct_service *service)
{
    ct_free(service->folder);
    ct_free(service);
}

static char *file_of(const ct_service *service, const ct_login *login)
{
    return ct_format("%s/%s", service->folder, ct_secret_expose(login->secret));
}

static bool is_valid(const ct_service *service, const ct_login *login)
{
    CT_SCOPED char *file = file_of(service, login);
    return access(file, F_OK) == 0;
}

static void end(const ct_service *service, const ct_login *login)
{
    CT_SCOPED char *file = login->secret ? file_of(service, login) : NULL;
    if (file)
        unlink(file);
}

/* With no batch_limit, a batch is one rotation. */
#define STEP(name)                                                                                 \
    static void name##_one(ct_service *service, ct_rotation *rotation);                            \
    static void name(ct_service *service, ct_rotation *const *batch, size_t count)                 \
    {                                                                                              \
        (void)count;                                                                               \
        name##_one(service, batch[0]);                                                             \
    }                                                                                              \
    static void name##_one(ct_service *service, ct_rotation *rotation)

STEP(identify)
{
    rotation->liveness = is_valid(service, &rotation->old) ? CT_LIVE : CT_GONE;
    ct_rotation_note(rotation, CT_NOTE_PRINCIPAL, "bearer");
}

STEP(plan)
{
    ct_rotation_note(rotation, CT_NOTE_CHANGE, "make a token in %s", service->folder);
}

STEP(issue)
{
    if (!rotation->fresh.secret) {
        CT_SCOPED_SECRET random = ct_secret_random(32);
        CT_SCOPED char *token = ct_format("tok_%s", ct_secret_expose(random));
        rotation->fresh.secret = ct_secret_new(token, strlen(token));
    }
    CT_SCOPED char *file = file_of(service, &rotation->fresh);
    if (ct_rotations_commit(&rotation, 1))
        close(creat(file, 0600));
}

STEP(verify)
{
    if (!is_valid(service, &rotation->fresh))
        ct_fail(&rotation->error, CT_FAILED, "the new token is refused");
}

STEP(retire)
{
    end(service, &rotation->old);
}

STEP(prove)
{
    identify_one(service, rotation);
    ct_rotation_note(rotation, CT_NOTE_PROOF, "its file is gone");
}

STEP(withdraw)
{
    end(service, &rotation->fresh);
}

STEP(review)
{
    CT_SCOPED char *file = ct_format("%s/intruder", service->folder);
    if (access(file, F_OK) == 0)
        ct_rotation_note(rotation, CT_NOTE_WAY_IN, "someone left a token of their own");
}

static ct_status open_store(const json_t *settings, ct_store **store, ct_store_info *info,
                            ct_error *error)
{
    (void)error;
    *store = ct_alloc(1, sizeof **store);
    (*store)->path = ct_strdup(ct_json_string(settings, "path"));
    info->name = ct_strdup((*store)->path);
    return CT_OK;
}

static void close_store(ct_store *store)
{
    ct_free(store->path);
    ct_free(store);
}

static ct_status read_store(ct_store *store, ct_snapshot *snapshot, ct_error *error)
{
    CT_SCOPED_TEXT text = {0};
    if (ct_file_read(store->path, 4096, &text, error) != CT_OK)
        return error->status;
    ct_variables_add(snapshot->variables, "SERVICE_TOKEN", ct_text_string(&text), text.size);
    return CT_OK;
}

static ct_status write_store(ct_store *store, const ct_snapshot *snapshot, const ct_edit *edits,
                             size_t count, const char *token, ct_error *error)
{
    (void)snapshot;
    (void)token;
    CT_SCOPED_VARIABLES edited = ct_edits_apply(edits, count);
    const ct_secret *value = ct_variables_at(edited, 0)->value;
    int file = creat(store->path, 0600);
    bool done = write(file, ct_secret_expose(value), ct_secret_size(value)) > 0;
    close(file);
    return done ? CT_OK : ct_fail(error, CT_FAILED, "cannot write %s", store->path);
}

static const ct_setting settings[] = {{"path", CT_SETTING_PATH, true, "Where it is.", NULL}, {0}};
static const char *const no_variables[] = {NULL};

/* A host that takes what follows a table for the functions of a later version calls these. */
typedef void (*traps[6])(void);
#define TRAPS .beyond = {abort, abort, abort, abort, abort, abort}

static const struct {
    ct_provider table;
    traps beyond;
} provider = {
    .table = {.version = CT_VERSION,
              .name = PROVIDER,
              .flags = CT_MATCH_BY_VALUE,
              .settings = settings,
              .admin_variables = no_variables,
              .setup = "give it the folder of the tokens",
              .recognise = recognise,
              .open = open_service,
              .close = close_service,
              .identify = identify,
              .plan = plan,
              .issue = issue,
              .verify = verify,
              .revoke = retire,
              .prove = prove,
              .withdraw = withdraw,
              .review = review},
    TRAPS,
};

static const struct {
    ct_store_type table;
    traps beyond;
} store = {
    .table = {.version = CT_VERSION,
              .name = STORE,
              .settings = settings,
              .admin_variables = no_variables,
              .open = open_store,
              .close = close_store,
              .read = read_store,
              .write = write_store},
    TRAPS,
};

CT_PLUGIN(tokens) = {CT_VERSION, (const ct_provider *const[]){&provider.table, NULL},
                     (const ct_store_type *const[]){&store.table, NULL}};
