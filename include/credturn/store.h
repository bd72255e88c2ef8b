/* A store is a place from which an application reads its credentials.
 *
 * The host reads a snapshot, finds the bytes to replace, writes, and reads back. A rollback and
 * the recovery from a crash are the same steps again, so a store keeps no state of its own.
 * Calls on one store never overlap. */
#ifndef CREDTURN_STORE_H
#define CREDTURN_STORE_H

#include <credturn/provider.h>

typedef struct {
    ct_variables *variables; /* as the application sees them; made and dropped by the host */
    ct_variables *remarks;   /* likewise: text that is never changed, in which a copy of a secret
                                is reported. The name says where: "a comment on line 7". With
                                CT_VARIABLE_UNNAMED a program may use that text; with
                                CT_VARIABLE_OTHER_READING it is how some program reads the variable
                                of that name */
    void *own;               /* the store's: raw content, version; freed by `release` */
} ct_snapshot;

/* Replace bytes of one value. Edits come sorted by variable and offset, and do not overlap. */
typedef struct {
    const ct_variable *variable; /* in the snapshot */
    size_t offset, size;
    const ct_secret *replacement;
    /* In a rollback, what `prepare` once gave as `spelling`: write these very bytes. Or NULL. */
    const ct_secret *verbatim;

    /* Set by `prepare`. */
    ct_secret *spelling; /* the bytes as stored, where quoting makes them differ; host frees */
    const char *refusal; /* static text: why this edit alone cannot be made */
} ct_edit;

/* The edited variables with their new values, in order. The caller drops the list. */
CT_API ct_variables *ct_edits_apply(const ct_edit *edits, size_t count);

enum { CT_HOOK_TIMEOUT_MS = 120000 }; /* unless the store has `hook_timeout` */

/* Since 1.1. What another program that writes the store does about a change that is not its own. */
typedef enum {
    CT_OWNER_NONE,
    CT_OWNER_KEEPS_USER,    /* takes a new password, but no other user name */
    CT_OWNER_REVERTS_LATER, /* at its next deploy, so its source is open work */
    CT_OWNER_MAY_REVERT,    /* likewise, or within `wait_ms`, for which the host watches */
    CT_OWNER_REVERTS,       /* at once, so the host writes only its source, and waits */
} ct_owner_kind;

typedef struct {
    ct_owner_kind kind;
    char name[128];     /* "Helm (shop)" */
    const char *source; /* static, for an owner that reverts: "the release's values" */
    int64_t wait_ms;    /* how long it may take to bring a value from there */
} ct_owner;

typedef struct ct_store ct_store; /* the store's own type: one per configured store */

typedef struct {
    char *name;      /* for people and for the journal, the same from run to run; host frees */
    bool write_only; /* no `read`: the host supplies the values of its `variables` */
    bool restarts;   /* `restart` is configured */
    bool offline;    /* `read` needs no network and runs nothing, so `scan` may use it */
    bool piecemeal;  /* `write` changes one variable at a time, so the plan warns of a gap */
} ct_store_info;

typedef struct {
    ct_version version;
    const char *name; /* `type` in the configuration */
    /* Besides the host's own: type, reload, check, ready_within, gather, hook_timeout,
     * pass_env and variables. */
    const ct_setting *settings;
    const char *const *admin_variables; /* variables with its own secrets, ending in NULL */

    /* Contacts nothing, and resolves no secret yet. */
    ct_status (*open)(const json_t *settings, ct_store **store, ct_store_info *info,
                      ct_error *error);
    void (*close)(ct_store *store);

    ct_status (*read)(ct_store *store, ct_snapshot *snapshot, ct_error *error);
    void (*release)(void *own); /* optional; also called after a failed read that set `own` */
    /* Optional, read-only. Fails if the store plainly cannot be written (also with no edits),
     * and fills each edit's spelling and refusal. The replacements may be stand-ins. */
    ct_status (*prepare)(ct_store *store, const ct_snapshot *snapshot, ct_edit *edits, size_t count,
                         ct_error *error);
    /* Makes the edits and changes nothing else, durably. CT_CONFLICT if the store is no longer
     * the snapshot. After any failure the host reads again to learn what happened. `token` is 32
     * hex digits, derived from the journal: the same for the same write of the same content. */
    ct_status (*write)(ct_store *store, const ct_snapshot *snapshot, const ct_edit *edits,
                       size_t count, const char *token, ct_error *error);
    /* Optional. Restarts what reads the store, before the `reload` hook. Called again with the
     * same token after CT_WAIT, until it is done or gives up; a rollback has another token. */
    ct_status (*restart)(ct_store *store, const char *token, ct_error *error);

    /* Since 1.1. */
    /* Optional, read-only and offline. Is a secret safe here? CT_REFUSED stops a rotation before
     * anything is issued. CT_MANUAL lets it go on, and is open work until this passes. The hint
     * says how to mend it. */
    ct_status (*inspect)(ct_store *store, ct_error *error);
    /* Optional. Fills in who else writes the store, from the snapshot alone. It changes nothing,
     * and may overlap other calls. */
    void (*owner)(const ct_store *store, const ct_snapshot *snapshot, ct_owner *owner);
    /* Optional. Asks that owner to read its source now. */
    ct_status (*hurry)(ct_store *store, const ct_snapshot *snapshot, ct_error *error);
} ct_store_type;

#endif
