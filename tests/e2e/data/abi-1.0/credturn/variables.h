/* Named values, as a report or a store holds them, and the credentials found among them. */
#ifndef CREDTURN_VARIABLES_H
#define CREDTURN_VARIABLES_H

#include <credturn/base.h>

enum {
    CT_VARIABLE_REFERENCED = 1 << 0,    /* in a store: another variable expands to this one */
    CT_VARIABLE_UNNAMED = 1 << 1,       /* in a report: the name is only a label, as a scanner's */
    CT_VARIABLE_OTHER_READING = 1 << 2, /* in a store: the next variable without this flag is the
 likeliest reading of the same text */
};

typedef struct {
    char *name; /* nested data joins its keys with dots: database.password */
    ct_secret *value;
    unsigned flags;
    size_t index; /* its position in the list */
} ct_variable;

/* An ordered list in which a name may repeat. Pointers to its members last as long as it does. */
typedef struct ct_variables ct_variables;

CT_API ct_variables *ct_variables_new(void) __attribute__((returns_nonnull));
CT_API ct_variable *ct_variables_add(ct_variables *list, const char *name, const void *value,
                                     size_t size);
CT_API size_t ct_variables_count(const ct_variables *list); /* NULL is empty */
CT_API const ct_variable *ct_variables_at(const ct_variables *list, size_t index);
/* The last variable of that name, or NULL; then the one of the same name before it. Both O(1). */
CT_API const ct_variable *ct_variables_find(const ct_variables *list, const char *name);
CT_API const ct_variable *ct_variables_earlier(const ct_variables *list, const ct_variable *from);
CT_API void ct_variables_drop(ct_variables **slot);
#define CT_SCOPED_VARIABLES __attribute__((cleanup(ct_variables_drop))) ct_variables *

/* What a client presents. A bare API key has no id. */
typedef struct {
    char *id; /* user name or key id: not secret */
    ct_secret *secret;
} ct_login;

CT_API void ct_login_drop(ct_login *login);

typedef enum {
    CT_FIELD_ID,
    CT_FIELD_SECRET,
    CT_FIELD_EXTRA, /* part of the credential that is never replaced, as a session token */
} ct_field;

typedef enum { CT_PLAIN, CT_PERCENT } ct_encoding;

/* The bytes of one field inside a variable's value. */
typedef struct {
    const ct_variable *variable;
    size_t offset, size;
    ct_field field;
    ct_encoding encoding;
} ct_place;

/* One sighting of a credential. The host merges sightings of the same login. Either half may be
 * missing; the host then looks for it in the other sightings and in the stores. A sighting in a
 * store with no CT_FIELD_ID place tells the host that the id cannot change. */
typedef struct ct_finding {
    ct_login login;   /* decoded; owned by the finding */
    json_t *facts;    /* an object for what the steps need (host, database): untrusted, no secret */
    ct_secret *extra; /* the value of CT_FIELD_EXTRA, or NULL */
    bool tentative;   /* it may be another system's: it counts only if a service `serves` it */
    /* Where text has several readings, each later one points to the likeliest. The one that
     * authenticates wins. */
    const struct ct_finding *other_reading_of;
    ct_place *places;
    size_t place_count;
} ct_finding;

typedef struct ct_findings ct_findings;

/* A zeroed finding with empty facts, owned by the list, for the caller to fill. */
CT_API ct_finding *ct_findings_add(ct_findings *found) __attribute__((returns_nonnull));
CT_API void ct_finding_place(ct_finding *finding, ct_place place);

#endif
