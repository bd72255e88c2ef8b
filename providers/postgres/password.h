/* The statement with which a role sets its own password. */
#ifndef POSTGRES_PASSWORD_H
#define POSTGRES_PASSWORD_H

#include "connection.h"

/* Adds it for the connection's role, in the form that the server keeps. Any password will do. */
ct_status pg_add_own_password(const pg_connection *own, ct_text *script, const ct_secret *password,
                              ct_error *error);

#endif
