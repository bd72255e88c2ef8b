/* What the host lends to providers and stores: time, settings, HTTP and child processes. */
#ifndef CREDTURN_HOST_H
#define CREDTURN_HOST_H

#include <credturn/base.h>

CT_API int64_t ct_clock_ms(void); /* monotonic */
CT_API int64_t ct_now(void);      /* Unix seconds */
CT_API void ct_sleep_ms(int64_t duration_ms);
typedef struct {
    char text[32];
} ct_timestamp;
CT_API ct_timestamp ct_time_format(int64_t unix_seconds); /* 2026-01-31T09:30:00Z */
/* RFC 3339, or a bare date as midnight UTC. */
CT_API bool ct_time_parse(const char *text, int64_t *unix_seconds);

/* The environment as credturn received it, or NULL when unset or empty. Use this, not getenv:
 * variables that would steer a library (PG*) are removed from the real one. */
CT_API const char *ct_getenv(const char *name);

/* One line on standard error under --verbose. */
CT_API void ct_debug(const char *format, ...) CT_PRINTF(1, 2);

/* Reads a whole file, or standard input for "-". More than `limit` bytes is CT_INVALID. */
CT_API ct_status ct_file_read(const char *path, size_t limit, ct_text *content, ct_error *error);

/* A table's configuration keys. The host checks them, names the line of a mistake, and gives
 * `open` a JSON object in the normal form noted here. */
typedef enum {
    CT_SETTING_TEXT,      /* string */
    CT_SETTING_BOOLEAN,   /* true or false */
    CT_SETTING_INTEGER,   /* integer, not negative */
    CT_SETTING_DURATION,  /* "90d" becomes an integer of milliseconds */
    CT_SETTING_PATH,      /* string, made absolute */
    CT_SETTING_URL,       /* string that passed ct_url_check, with no final slash */
    CT_SETTING_SECRET,    /* reference for ct_secret_resolve */
    CT_SETTING_COMMAND,   /* array of strings; a relative program with a slash is made absolute */
    CT_SETTING_TEXT_LIST, /* array of strings */
    CT_SETTING_MAP,       /* object; the table checks what is inside */
} ct_setting_type;

typedef struct {
    const char *name; /* NULL ends the list */
    ct_setting_type type;
    bool required;
    const char *help;    /* one sentence, with the default */
    const char *choices; /* for text, "a|b|c"; or NULL */
} ct_setting;

CT_API int64_t ct_setting_integer(const json_t *settings, const char *name, int64_t fallback);

/* Fetches {env: NAME}, {file: PATH} or {command: [ARGV], pass_env: [NAME]}, less one final line
 * end, and guards it. Unset or empty is an error. */
CT_API ct_status ct_secret_resolve(const json_t *reference, ct_secret **secret, ct_error *error);

/* Accepts https://, and http:// to a loopback address. A user name in the URL is refused. */
CT_API ct_status ct_url_check(const char *url, ct_error *error);

/* A default for libpq's sslrootcert: the system's file of roots, since libpq looks only in the home
 * folder, where few people have any. NULL if the user does have some, or the system has none. */
CT_API const char *ct_libpq_roots(void);

enum { CT_TIMEOUT_MS = 15000, CT_REPLY_LIMIT = 16 << 20 };

typedef struct {
    const char *method, *url;
    const char *const *headers; /* "Name: value", ending in NULL; or NULL */
    const char *secret_header;  /* "Authorization: Bearer ", sent with `secret` after it */
    const ct_secret *secret;
    const void *body;
    size_t body_size;
    struct {
        const char *scope; /* "aws:amz:REGION:SERVICE" turns signing on */
        const char *key_id;
        const ct_secret *key;
    } sigv4;
    struct {
        const char *ca_file, *ca_pem; /* either replaces the system's roots */
        const char *certificate_pem;
        const ct_secret *key_pem;
    } tls;
    bool changes;          /* a lost reply is CT_IN_DOUBT instead of CT_TRANSIENT */
    bool allow_link_local; /* plain HTTP to 169.254/16, for a cloud's own credential service */
    int64_t timeout_ms;    /* for the whole exchange; 0 means CT_TIMEOUT_MS */
} ct_http_request;

typedef struct {
    long status;
    ct_text body;
    json_t *headers;        /* lower-case name to value */
    int64_t retry_after_ms; /* from Retry-After or retry-after-ms, else 0 */
} ct_http_reply;

/* Sends once: no retry, no redirect. CT_OK means that a reply came, whatever its status.
 * Connections are kept and shared, but a request that `changes` never uses a kept one,
 * since libcurl would send it again by itself if that one broke. */
CT_API ct_status ct_http_send(const ct_http_request *request, ct_http_reply *reply,
                              ct_error *error);
CT_API void ct_http_reply_drop(ct_http_reply *reply);
#define CT_SCOPED_REPLY __attribute__((cleanup(ct_http_reply_drop))) ct_http_reply

typedef struct {
    const json_t *argv;     /* array of strings; no shell */
    const json_t *pass_env; /* names to pass although they hold secrets; or NULL */
    const json_t *set_env;  /* object of variables to add; or NULL */
    const void *input;      /* standard input */
    size_t input_size;
    ct_text *output;    /* takes standard output, up to CT_REPLY_LIMIT; NULL discards it */
    int64_t timeout_ms; /* 0 means one minute */
} ct_command;

/* Runs a program to its end, with credturn's environment less every secret. Its standard error
 * is discarded, since it may quote one. A status other than 0 is CT_FAILED; at the deadline its
 * process group is killed and the result is CT_IN_DOUBT. */
CT_API ct_status ct_command_run(const ct_command *command, ct_error *error);

#endif
