/* What the plugin asks of Redis. Each call has a connection of its own, so any thread may call. */
#ifndef REDIS_CLIENT_H
#define REDIS_CLIENT_H

#include <credturn/plugin.h>

typedef struct {
    const char *host, *admin;
    int port;
    const json_t *admin_password; /* a reference, resolved when it is needed */
} redis_server;

typedef struct {
    bool exists, needs_no_password;
    size_t passwords;
    bool has_password; /* the one that was asked about */
} redis_user;

/* Only the server's own WRONGPASS sets `*accepted` to false; any other fault is an error. */
ct_status redis_try_login(const redis_server *server, const ct_login *login, bool *accepted,
                          ct_error *error);

/* The rest log in as the administrator. A password reaches the server only as its hash. */
ct_status redis_describe(const redis_server *server, const ct_login *login, redis_user *user,
                         ct_error *error);
/* These three can be repeated. None creates a user. */
ct_status redis_add_password(const redis_server *server, const ct_login *login, ct_error *error);
ct_status redis_remove_password(const redis_server *server, const ct_login *login, ct_error *error);
/* Removes every password of the user but `keep`, which may be NULL. */
ct_status redis_reset_passwords(const redis_server *server, const char *user, const ct_secret *keep,
                                ct_error *error);
ct_status redis_end_connections(const redis_server *server, const char *user, ct_error *error);
/* Makes the users survive a restart. `*saved` is false on a server with no file to save to. */
ct_status redis_save(const redis_server *server, bool *saved, ct_error *error);

#endif
