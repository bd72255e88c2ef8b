/* A credturn provider for Redis ACL users.
 *
 * A user can have two passwords at once, so a rotation adds one, and later removes the other and
 * ends the user's connections. The host supplies the order, the stores, the recovery from a crash
 * and the audit trail. With no batch_limit, each step gets one rotation. */
#include "client.h"
#include "recognise.h"

#include <string.h>
#include <strings.h>

enum { PASSWORD_LENGTH = 40, HIGHEST_PORT = 65535 };

struct ct_service {
    json_t *settings;
    redis_server server; /* borrows from the settings */
    char *address;
};

static const ct_setting settings[] = {
    {"host", CT_SETTING_TEXT, true, "The server, as the application's URL names it.", NULL},
    {"port", CT_SETTING_INTEGER, false, "Its port; default 6379.", NULL},
    {"user", CT_SETTING_TEXT, true, "The administrator's name.", NULL},
    {"password", CT_SETTING_SECRET, true, "The administrator's password.", NULL},
    {0},
};

static ct_status open_service(const json_t *given, ct_service **opened, char **name,
                              ct_error *error)
{
    int64_t port = ct_setting_integer(given, "port", REDIS_DEFAULT_PORT);
    if (port < 1 || port > HIGHEST_PORT)
        return ct_fail(error, CT_INVALID, "the redis provider's `port` must be from 1 to 65535");

    ct_service *service = ct_alloc(1, sizeof *service);
    json_t *kept = service->settings = json_deep_copy(given);
    const char *host = ct_json_string(kept, "host");
    service->server = (redis_server){host, ct_json_string(kept, "user"), (int)port,
                                     json_object_get(kept, "password")};
    service->address = strchr(host, ':') ? ct_format("[%s]:%d", host, (int)port)
                                         : ct_format("%s:%d", host, (int)port);
    *name = ct_strdup(service->address);
    *opened = service;
    return CT_OK;
}

static void close_service(ct_service *service)
{
    json_decref(service->settings);
    ct_free(service->address);
    ct_free(service);
}

/* Whether the finding is for this server. The report's address only chooses among configured
 * servers. It is never contacted. */
static bool serves(ct_service *service, ct_finding *finding)
{
    const char *address = ct_json_string(finding->facts, "address");
    return address && strcasecmp(address, service->address) == 0;
}

/* Sets liveness. The administrator's login is the control: it shows that the server is there and
 * lets the right password in. */
static ct_status probe(ct_service *service, ct_rotation *rotation, redis_user *user)
{
    bool accepted = false;
    if (redis_describe(&service->server, &rotation->old, user, &rotation->error) != CT_OK)
        return rotation->error.status;
    if (user->needs_no_password) {
        ct_fail(&rotation->error, CT_MANUAL, "the user %s accepts any password", rotation->old.id);
        return ct_hint(&rotation->error, "give it one with ACL SETUSER, and end its connections");
    }
    if (redis_try_login(&service->server, &rotation->old, &accepted, &rotation->error) != CT_OK)
        return rotation->error.status;
    rotation->liveness = accepted ? CT_LIVE : user->exists ? CT_REJECTED : CT_GONE;
    return CT_OK;
}

static void identify(ct_service *service, ct_rotation *const *batch, size_t count)
{
    (void)count;
    ct_rotation *rotation = batch[0];
    redis_user user = {0};
    if (probe(service, rotation, &user) != CT_OK)
        return;
    ct_rotation_note(rotation, CT_NOTE_ADMIN, "%s", service->server.admin);
    if (user.exists)
        ct_rotation_note(rotation, CT_NOTE_PRINCIPAL, "%s", rotation->old.id);
    rotation->is_admin = strcmp(rotation->old.id, service->server.admin) == 0;
}

static void plan(ct_service *service, ct_rotation *const *batch, size_t count)
{
    (void)service;
    (void)count;
    ct_rotation *rotation = batch[0];
    if (rotation->is_admin) {
        ct_fail(&rotation->error, CT_REFUSED, "%s is credturn's own login", rotation->old.id);
        ct_hint(&rotation->error, "give the redis provider a user of its own, and run this again");
        return;
    }
    if (rotation->strategy == CT_SUCCESSOR) {
        ct_fail(&rotation->error, CT_REFUSED, "the redis provider makes no new users");
        ct_hint(&rotation->error, "use --strategy auto");
        return;
    }
    if (rotation->replace && rotation->profile != CT_KEEP) {
        rotation->profile = CT_KEEP;
        ct_rotation_note(rotation, CT_NOTE_WARNING,
                         "the redis provider cannot narrow rights, so the user keeps them");
    }
    if (rotation->replace)
        ct_rotation_note(rotation, CT_NOTE_CHANGE, "give %s a new password", rotation->old.id);
    ct_rotation_note(rotation, CT_NOTE_CHANGE, "remove %s of %s and end all its connections",
                     rotation->reissue ? "every other password" : "the old password",
                     rotation->old.id);
}

static void save(ct_service *service, ct_rotation *rotation)
{
    bool saved = false;
    if (redis_save(&service->server, &saved, &rotation->error) == CT_OK && !saved)
        ct_rotation_note(rotation, CT_NOTE_WARNING,
                         "Redis has no aclfile or config file, so a restart undoes this change");
}

static void issue(ct_service *service, ct_rotation *const *batch, size_t count)
{
    ct_rotation *rotation = batch[0];
    if (!rotation->fresh.secret)
        rotation->fresh =
            (ct_login){ct_strdup(rotation->old.id), ct_secret_random(PASSWORD_LENGTH)};
    /* Durable before Redis hears of it, or a crash would leave a password that nobody knows. */
    if (ct_rotations_commit(batch, count) &&
        redis_add_password(&service->server, &rotation->fresh, &rotation->error) == CT_OK)
        save(service, rotation);
}

static void verify(ct_service *service, ct_rotation *const *batch, size_t count)
{
    (void)count;
    ct_rotation *rotation = batch[0];
    bool accepted = false;
    if (redis_try_login(&service->server, &rotation->fresh, &accepted, &rotation->error) != CT_OK)
        return;
    if (!accepted)
        ct_fail(&rotation->error, CT_FAILED, "Redis refuses the new password: is the user off?");
    rotation->applied = accepted;
}

static void revoke_old(ct_service *service, ct_rotation *const *batch, size_t count)
{
    (void)count;
    ct_rotation *rotation = batch[0];
    const redis_server *server = &service->server;
    ct_status status = rotation->reissue
                           ? redis_reset_passwords(server, rotation->old.id, rotation->fresh.secret,
                                                   &rotation->error)
                           : redis_remove_password(server, &rotation->old, &rotation->error);
    /* The password goes first, so that an ended connection cannot come back. */
    if (status == CT_OK &&
        redis_end_connections(server, rotation->old.id, &rotation->error) == CT_OK)
        save(service, rotation);
}

static void prove(ct_service *service, ct_rotation *const *batch, size_t count)
{
    (void)count;
    ct_rotation *rotation = batch[0];
    redis_user user = {0};
    if (probe(service, rotation, &user) != CT_OK)
        return;
    /* A user that is merely off refuses a password that it still has. */
    if (rotation->liveness == CT_LIVE || user.has_password)
        ct_fail(&rotation->error, CT_FAILED, "%s still has the old password", rotation->old.id);
    else
        ct_rotation_note(rotation, CT_NOTE_PROOF,
                         "WRONGPASS for the old password, while %s logs in", service->server.admin);
}

static void withdraw(ct_service *service, ct_rotation *const *batch, size_t count)
{
    (void)count;
    ct_rotation *rotation = batch[0];
    if (rotation->fresh.secret &&
        redis_remove_password(&service->server, &rotation->fresh, &rotation->error) == CT_OK)
        save(service, rotation);
}

static void review(ct_service *service, ct_rotation *const *batch, size_t count)
{
    (void)count;
    ct_rotation *rotation = batch[0];
    redis_user user = {0};
    size_t ours = rotation->fresh.secret ? 1 : 0;
    if (redis_describe(&service->server, &rotation->old, &user, &rotation->error) == CT_OK &&
        user.passwords > ours)
        ct_rotation_note(rotation, CT_NOTE_REVIEW, "other passwords of %s: %zu", rotation->old.id,
                         user.passwords - ours);
}

static ct_status examine(ct_service *service, ct_text *summary, int64_t *clock, ct_error *error)
{
    (void)clock;
    CT_SCOPED char *name = ct_strdup(service->server.admin);
    redis_user user = {0};
    if (redis_describe(&service->server, &(ct_login){name, NULL}, &user, error) != CT_OK)
        return error->status;
    ct_text_printf(summary, "%s at %s", name, service->address);
    return CT_OK;
}

static const ct_provider redis = {
    .version = CT_VERSION,
    .name = "redis",
    .settings = settings,
    .admin_variables = (const char *const[]){NULL},
    .setup = "add a provider of type redis with host, user and password",
    .recognise = redis_recognise,
    .open = open_service,
    .close = close_service,
    .serves = serves,
    .identify = identify,
    .plan = plan,
    .issue = issue,
    .verify = verify,
    .revoke = revoke_old,
    .prove = prove,
    .withdraw = withdraw,
    .review = review,
    .examine = examine,
};

static const ct_provider *const providers[] = {&redis, NULL};

CT_PLUGIN(redis) = {CT_VERSION, providers, NULL};
