#include "client.h"

#include <hiredis/hiredis.h>
#include <openssl/sha.h>
#include <string.h>

static void free_context(redisContext **slot)
{
    if (*slot)
        redisFree(*slot);
}
#define SCOPED_CONTEXT __attribute__((cleanup(free_context))) redisContext *

static void free_reply(redisReply **slot)
{
    if (*slot)
        freeReplyObject(*slot);
}
#define SCOPED_REPLY __attribute__((cleanup(free_reply))) redisReply *

static bool is_text(const redisReply *reply, const char *text)
{
    return reply->str && strcmp(reply->str, text) == 0;
}

static bool is_error(const redisReply *reply, const char *words)
{
    return reply && reply->type == REDIS_REPLY_ERROR && strstr(reply->str, words);
}

static char *hash_of(const ct_secret *password)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)ct_secret_expose(password), ct_secret_size(password), digest);
    ct_text hex = {0};
    ct_text_add_hex(&hex, digest, sizeof digest);
    return ct_text_take(&hex);
}

/* Connects and sends AUTH. The caller frees `*context`, whatever the result. */
static ct_status log_in(const redis_server *server, const char *user, const ct_secret *password,
                        redisContext **context, bool *accepted, ct_error *error)
{
    struct timeval deadline = {.tv_sec = CT_TIMEOUT_MS / 1000};
    *context = redisConnectWithTimeout(server->host, server->port, deadline);
    SCOPED_REPLY reply = NULL;
    if (*context && !(*context)->err && redisSetTimeout(*context, deadline) == REDIS_OK)
        reply = redisCommand(*context, "AUTH %s %b", user, ct_secret_expose(password),
                             ct_secret_size(password));
    if (!reply)
        return ct_fail(error, CT_TRANSIENT, "cannot reach Redis at %s:%d: %s", server->host,
                       server->port, *context ? (*context)->errstr : "out of memory");

    *accepted = reply->type == REDIS_REPLY_STATUS && is_text(reply, "OK");
    if (*accepted || is_error(reply, "WRONGPASS"))
        return CT_OK;
    /* Not quoted: a server that does not know AUTH repeats its arguments. */
    return ct_fail(error, CT_TRANSIENT, "Redis neither accepted nor refused the login of %s", user);
}

ct_status redis_try_login(const redis_server *server, const ct_login *login, bool *accepted,
                          ct_error *error)
{
    SCOPED_CONTEXT context = NULL;
    return log_in(server, login->id, login->secret, &context, accepted, error);
}

/* Runs one command, whose arguments end in NULL. The caller frees `*reply`, which may be set
 * after a failure too. */
static ct_status administer(const redis_server *server, const char **argv, redisReply **reply,
                            ct_error *error)
{
    CT_SCOPED_SECRET password = NULL;
    SCOPED_CONTEXT context = NULL;
    bool accepted = false;
    if (ct_secret_resolve(server->admin_password, &password, error) != CT_OK ||
        log_in(server, server->admin, password, &context, &accepted, error) != CT_OK)
        return error->status;
    if (!accepted) {
        ct_fail(error, CT_FAILED, "Redis refuses the administrator %s", server->admin);
        return ct_hint(error, "check the provider's `user` and `password`");
    }

    int count = 0;
    while (argv[count])
        count++;
    *reply = redisCommandArgv(context, count, argv, NULL);
    if (!*reply)
        return ct_fail(error, CT_IN_DOUBT, "%s %s got no reply: %s", argv[0], argv[1],
                       context->errstr);
    if ((*reply)->type != REDIS_REPLY_ERROR)
        return CT_OK;
    /* The rest of the message may repeat an argument, and a hash betrays a weak password. */
    ct_fail(error, CT_FAILED, "Redis refused %s %s (%.*s)", argv[0], argv[1],
            (int)strcspn((*reply)->str, " "), (*reply)->str);
    return ct_hint(error, "the administrator needs +acl|getuser +acl|setuser +acl|save "
                          "+client|kill, and +config|rewrite where there is no aclfile");
}

static ct_status change(const redis_server *server, const char **argv, ct_error *error)
{
    SCOPED_REPLY reply = NULL;
    return administer(server, argv, &reply, error);
}

static bool list_has(const redisReply *list, const char *text)
{
    for (size_t i = 0; i < list->elements; i++)
        if (is_text(list->element[i], text))
            return true;
    return false;
}

ct_status redis_describe(const redis_server *server, const ct_login *login, redis_user *user,
                         ct_error *error)
{
    SCOPED_REPLY reply = NULL;
    const char *argv[] = {"ACL", "GETUSER", login->id, NULL};
    if (administer(server, argv, &reply, error) != CT_OK)
        return error->status;

    CT_SCOPED char *hash = login->secret ? hash_of(login->secret) : NULL;
    *user = (redis_user){.exists = reply->type == REDIS_REPLY_ARRAY};
    for (size_t i = 0; i + 1 < reply->elements; i += 2) {
        const redisReply *key = reply->element[i], *list = reply->element[i + 1];
        if (is_text(key, "flags"))
            user->needs_no_password = list_has(list, "nopass");
        if (is_text(key, "passwords")) {
            user->passwords = list->elements;
            user->has_password = hash && list_has(list, hash);
        }
    }
    return CT_OK;
}

static ct_status set_password(const redis_server *server, const ct_login *login, bool wanted,
                              ct_error *error)
{
    redis_user user = {0};
    if (redis_describe(server, login, &user, error) != CT_OK)
        return error->status;
    if (user.has_password == wanted)
        return CT_OK;
    if (!user.exists)
        return ct_fail(error, CT_FAILED, "the user %s no longer exists", login->id);
    CT_SCOPED char *hash = hash_of(login->secret);
    CT_SCOPED char *rule = ct_format("%c%s", wanted ? '#' : '!', hash);
    return change(server, (const char *[]){"ACL", "SETUSER", login->id, rule, NULL}, error);
}

ct_status redis_add_password(const redis_server *server, const ct_login *login, ct_error *error)
{
    return set_password(server, login, true, error);
}

ct_status redis_remove_password(const redis_server *server, const ct_login *login, ct_error *error)
{
    return set_password(server, login, false, error);
}

ct_status redis_reset_passwords(const redis_server *server, const char *user, const ct_secret *keep,
                                ct_error *error)
{
    CT_SCOPED char *name = ct_strdup(user);
    redis_user found = {0};
    ct_status status = redis_describe(server, &(ct_login){name, NULL}, &found, error);
    if (status != CT_OK || !found.exists)
        return status;
    CT_SCOPED char *hash = keep ? hash_of(keep) : NULL;
    CT_SCOPED char *rule = keep ? ct_format("#%s", hash) : NULL;
    return change(server, (const char *[]){"ACL", "SETUSER", user, "resetpass", rule, NULL}, error);
}

ct_status redis_end_connections(const redis_server *server, const char *user, ct_error *error)
{
    SCOPED_REPLY reply = NULL;
    ct_error failure = {0};
    const char *argv[] = {"CLIENT", "KILL", "USER", user, NULL};
    /* Deleting a user has already ended its connections. */
    if (administer(server, argv, &reply, &failure) == CT_OK || is_error(reply, "No such user"))
        return CT_OK;
    *error = failure;
    return error->status;
}

ct_status redis_save(const redis_server *server, bool *saved, ct_error *error)
{
    /* In this order: beside an aclfile, CONFIG REWRITE answers OK and saves no user. */
    SCOPED_REPLY to_aclfile = NULL;
    SCOPED_REPLY to_config = NULL;
    ct_error failure = {0};
    ct_status status =
        administer(server, (const char *[]){"ACL", "SAVE", NULL}, &to_aclfile, &failure);
    if (is_error(to_aclfile, "not configured to use an ACL file"))
        status =
            administer(server, (const char *[]){"CONFIG", "REWRITE", NULL}, &to_config, &failure);
    *saved = status == CT_OK;
    if (*saved || is_error(to_config, "without a config file"))
        return CT_OK;
    *error = failure;
    return status;
}
