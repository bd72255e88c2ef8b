/* Memory, text, secrets and errors: the types that every other header builds on.
 *
 * The functions in include/credturn/ are exported by the credturn executable, so a plugin
 * links against nothing of ours. All are thread-safe on distinct objects.
 *
 * Allocation never returns NULL: when memory runs out the process exits 1, which the journal
 * makes as safe as any other crash. Everything freed through ct_free or jansson is wiped. */
#ifndef CREDTURN_BASE_H
#define CREDTURN_BASE_H

#include <jansson.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CT_API __attribute__((visibility("default")))
#define CT_PRINTF(at, first) __attribute__((format(printf, at, first)))
#define CT_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Memory. ct_alloc zeroes; ct_resize wipes the block that it leaves and zeroes nothing. */
CT_API void *ct_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
CT_API void *ct_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
CT_API void ct_free(void *block);
CT_API char *ct_strdup(const char *text); /* NULL gives NULL */
CT_API char *ct_strndup(const char *bytes, size_t size) __attribute__((returns_nonnull));
CT_API char *ct_format(const char *format, ...) CT_PRINTF(1, 2) __attribute__((returns_nonnull));

static inline void ct_free_slot(void *slot)
{
    ct_free(*(void **)slot);
}
/* CT_SCOPED char *name = ct_format(...); is freed when the scope ends. */
#define CT_SCOPED __attribute__((cleanup(ct_free_slot)))

/* A growing byte string that starts as {0}. After any add, data is NUL-terminated. */
typedef struct {
    char *data;
    size_t size, capacity;
} ct_text;

CT_API void ct_text_add(ct_text *text, const void *bytes, size_t size);
CT_API void ct_text_puts(ct_text *text, const char *string);
CT_API void ct_text_putc(ct_text *text, char byte);
CT_API void ct_text_printf(ct_text *text, const char *format, ...) CT_PRINTF(2, 3);
CT_API void ct_text_add_hex(ct_text *text, const void *bytes, size_t size);
CT_API void ct_text_add_base64(ct_text *text, const void *bytes, size_t size);
/* Percent-encodes all but RFC 3986's unreserved characters. */
CT_API void ct_text_add_percent(ct_text *text, const void *bytes, size_t size);
/* Control characters, direction overrides and bytes that are not UTF-8 become visible escapes. */
CT_API void ct_text_add_printable(ct_text *text, const void *bytes, size_t size);
CT_API void ct_text_add_json(ct_text *text, const json_t *value); /* compact */
/* The decoders return false, and add nothing, when the input is malformed. */
CT_API bool ct_text_decode_base64(ct_text *text, const char *encoded, size_t size);
CT_API bool ct_text_decode_percent(ct_text *text, const char *encoded, size_t size);
CT_API const char *ct_text_string(const ct_text *text) __attribute__((returns_nonnull));
CT_API char *ct_text_take(ct_text *text) __attribute__((returns_nonnull)); /* caller frees */
CT_API void ct_text_drop(ct_text *text); /* leaves it empty and usable */
#define CT_SCOPED_TEXT __attribute__((cleanup(ct_text_drop))) ct_text

/* A JSON string of any bytes: what is not UTF-8 becomes U+FFFD. NULL gives JSON null. */
CT_API json_t *ct_json_text(const char *text);
/* The string member `key` of `object`, or NULL. */
CT_API const char *ct_json_string(const json_t *object, const char *key);

/* A secret is its own type, so it cannot reach "%s", and a search for ct_secret_expose finds
 * every reader. It is immutable, and may hold any bytes. */
typedef struct ct_secret ct_secret;

CT_API ct_secret *ct_secret_new(const void *bytes, size_t size) __attribute__((returns_nonnull));
CT_API ct_secret *ct_secret_copy(const ct_secret *secret); /* NULL gives NULL */
CT_API ct_secret *ct_secret_random(size_t length);         /* letters and digits */
CT_API size_t ct_secret_size(const ct_secret *secret);
/* NUL-terminated, and borrowed until the secret is dropped. */
CT_API const char *ct_secret_expose(const ct_secret *secret) __attribute__((returns_nonnull));
CT_API bool ct_secret_equal(const ct_secret *a, const ct_secret *b); /* false if either is NULL */
CT_API void ct_secret_drop(ct_secret **slot);
#define CT_SCOPED_SECRET __attribute__((cleanup(ct_secret_drop))) ct_secret *
/* A safety net: from now on this value is cut out of errors and notes, and variables that hold
 * it are kept from child processes. The host guards every credential and resolved reference. */
CT_API void ct_secret_guard(const ct_secret *secret);

typedef enum {
    CT_OK,
    CT_INVALID,   /* bad input or configuration */
    CT_FAILED,    /* trying again will not help */
    CT_TRANSIENT, /* nothing changed: safe to try again */
    CT_IN_DOUBT,  /* request sent, reply lost: look before acting again */
    CT_WAIT,      /* not settled yet: call again after the delay */
    CT_CONFLICT,  /* someone else wrote first: read again and merge */
    CT_REFUSED,   /* a safety rule forbids it */
    CT_MANUAL,    /* only a person can do it; the hint says how */
    CT_FOREIGN,   /* the credential belongs to another account or server */
} ct_status;

/* What failed and why, then what to do next. Callers branch on the status, never the text. */
typedef struct {
    ct_status status;
    int64_t delay_ms;  /* with CT_WAIT or CT_TRANSIENT: do not call again sooner */
    char message[480]; /* cannot lock role "billing": permission denied (SQLSTATE 42501) */
    char hint[480];    /* as a superuser, run: GRANT billing TO rotator WITH ADMIN OPTION */
} ct_error;

/* Replaces the whole error and returns `status`. Never pass a value that may be a secret. */
CT_API ct_status ct_fail(ct_error *error, ct_status status, const char *format, ...)
    CT_PRINTF(3, 4);
/* These two return the error's status. ct_wrap puts "context: " before the message. */
CT_API ct_status ct_hint(ct_error *error, const char *format, ...) CT_PRINTF(2, 3);
CT_API ct_status ct_wrap(ct_error *error, const char *format, ...) CT_PRINTF(2, 3);

#endif
