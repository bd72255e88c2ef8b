/* One configured server: where it is, and who credturn is to it. */
#ifndef POSTGRES_SERVICE_H
#define POSTGRES_SERVICE_H

#include <kit.h>
#include <libpq-fe.h>
#include <pthread.h>

#define PG_ADMIN_VARIABLE "CREDTURN_POSTGRES_ADMIN_URL"

typedef enum { PG_PRIMARY, PG_ALIAS, PG_STANDBY } pg_endpoint_kind;

typedef struct {
    pg_endpoint_kind kind;
    char *host, *port; /* as configured */
    char *address;     /* in normal form */
} pg_endpoint;

struct ct_service {
    PQconninfoOption *options; /* of the administrator's URL */
    pg_endpoint *endpoints;    /* the primary comes first */
    size_t endpoint_count;
    const char *sslmode;
    char *suffix; /* ".PROJECT", which a shared pooler wants after a user name; or NULL */
    int64_t timeout_ms;
    bool plaintext;
    bool admin_from_environment; /* so no store can give it a new login */

    pthread_mutex_t granting; /* GRANTs on one object fail if they run at once */
    pthread_mutex_t lock;     /* guards the rest */
    ct_login admin;
    struct pg_connection *idle;
};

extern const ct_setting pg_settings[];

json_t *pg_from_environment(void);
ct_status pg_open(const json_t *settings, ct_service **service, char **name, ct_error *error);
void pg_close(ct_service *service);
bool pg_serves(ct_service *service, ct_finding *finding);

/* Whether one finding's facts name this endpoint. */
bool pg_facts_name(const json_t *facts, const pg_endpoint *endpoint);

#endif
