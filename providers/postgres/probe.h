/* Tries a login, and says what the answer shows about its password. */
#ifndef POSTGRES_PROBE_H
#define POSTGRES_PROBE_H

#include "connection.h"

typedef enum {
    PG_UNANSWERED, /* nothing: unreachable, full, starting or unreadable */
    PG_ENTERED,    /* the password was accepted, and a session began */
    PG_BARRED,     /* it was accepted, but the database is missing, closed or full */
    PG_REFUSED,    /* it was refused */
    PG_DISALLOWED, /* pg_hba.conf or NOLOGIN turned the user away, whatever the password */
    PG_TRUSTED,    /* a session began, and no password was asked for */
    PG_INSECURE,   /* something answered, but TLS with it failed */
} pg_verdict;

typedef struct {
    pg_verdict verdict;
    pg_fault fault;
    char acting[64]; /* with `ask`: the session's current_user */
    bool pooled;     /* with `ask`: a pooler stands in between */
    bool standby;    /* with `ask`: the session is on a copy that takes no writes */
} pg_answer;

typedef struct {
    const pg_endpoint *endpoint;
    const ct_login *login;
    const char *database; /* NULL for the administrator's */
    const json_t *facts;  /* the rotation's, which say whether the endpoint wants a suffix */
    bool ask;             /* run a query too: a pooler lets a client in before the server does */
} pg_attempt;

pg_answer pg_probe(const pg_connection *admin, const pg_attempt *attempt);

/* Asks what pg_hba.conf makes of a user at the primary, and offers no password, so that the server
 * counts no failed login. PG_REFUSED means that it wants one. */
pg_verdict pg_knock(const pg_connection *admin, const char *user, const char *database);
/* Knocks likewise at an alias, as the administrator, and waits only briefly. */
pg_answer pg_knock_at(const pg_connection *admin, const pg_endpoint *alias);

/* Whether the server said nothing at all, so that the next probe would only wait as long. */
bool pg_is_silence(const pg_answer *answer);

/* Sets the error for an answer that settles nothing, and returns its status. */
ct_status pg_probe_fail(const pg_attempt *attempt, const pg_answer *answer, ct_error *error);
ct_status pg_fail_tls(const pg_endpoint *endpoint, const pg_fault *fault, ct_error *error);

#endif
