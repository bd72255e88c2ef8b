/* A job is one credential on its way through a run. */
#ifndef CORE_ENGINE_JOB_H
#define CORE_ENGINE_JOB_H

#include "core/discover/discover.h"
#include "core/state/state.h"

typedef enum {
    CT_STEP_IDENTIFY,
    CT_STEP_PLAN,
    CT_STEP_ISSUE,
    CT_STEP_VERIFY,
    CT_STEP_REVOKE,
    CT_STEP_PROVE,
    CT_STEP_REVIEW,
    CT_STEP_WITHDRAW,
    CT_STEP_RECHECK,
    CT_STEP_IN_USE,
    CT_PROVIDER_STEPS, /* those above run on the scheduler's threads */
    CT_STEP_REHEARSE = CT_PROVIDER_STEPS,
    CT_STEP_CLAIM,
    CT_STEP_DELIVER,
    CT_STEP_ROLL_BACK,
    CT_STEP_LAST_CHECK,
    CT_STEP_NONE, /* nothing more in this pass */
} ct_step_name;

/* How far a rotation has come. These are journalled, and its next step follows from them. */
enum {
    CT_IDENTIFIED = 1 << 0,
    CT_PLANNED = 1 << 1,
    CT_ISSUED = 1 << 2,
    CT_VERIFIED = 1 << 3,
    CT_DELIVERING = 1 << 4, /* a store may hold the new credential */
    CT_DELIVERED = 1 << 5,
    CT_REVOKING = 1 << 6, /* the old credential may be gone: from here on, only forward */
    CT_REVOKED = 1 << 7,
    CT_PROVEN = 1 << 8,
    CT_REVIEWED = 1 << 9,
    CT_UNDOING = 1 << 10,
    CT_START_OVER = 1 << 11,      /* once undone, try again */
    CT_URGENT = 1 << 12,          /* `revoke` named it, so it cannot wait for its replacement */
    CT_DEFAULT_PROFILE = 1 << 13, /* nobody asked for this profile */
    CT_FALLEN_BACK = 1 << 14,     /* the default profile failed the check */
    CT_CHECK_FAILED = 1 << 15,    /* delivered for good, but the application is not well */
    CT_CHECKED_AGAIN = 1 << 16,   /* the hooks have had their say after the revocation */
    CT_STRANDED = 1 << 17,        /* a store lost the new credential, which may be in use */
};

typedef enum {
    CT_UNDECIDED, /* shown as "planned" */
    CT_EXPOSED,
    CT_ROTATED,
    CT_OUTCOME_REVOKED,
    CT_ALREADY_DEAD,
    CT_PENDING,
    CT_OUTCOME_MANUAL,
    CT_OUTCOME_REFUSED,
    CT_OUTCOME_FAILED,
    CT_CURRENT,
    CT_DUE,
    CT_OVERDUE,
    CT_OMITTED, /* not this run's business: left out of the result */
} ct_outcome;

typedef enum { CT_BY_EXPOSURE, CT_BY_SCHEDULE, CT_BY_REQUEST } ct_trigger;

typedef struct {
    ct_note kind;
    char text[];
} ct_job_note;

typedef struct ct_job {
    ct_rotation rotation; /* first, so that a pointer to one is a pointer to the other */
    struct ct_run *run;
    const ct_provider *provider; /* NULL if a person must rotate it */
    ct_site_service *service;
    struct ct_job *other_reading_of;

    /* Journalled. */
    char id[17], tag[13];
    ct_fingerprint fingerprint;
    char *key, *new_key; /* of the old and, once delivery began, the new credential's document */
    json_t *variables, *facts, *rights;
    json_t *document;  /* what the state knew of it, or NULL */
    ct_list stores;    /* the ct_site_store that hold it */
    json_t *carriers;  /* for stores that cannot be read: see carriers.h; or NULL */
    json_t *spellings; /* how the old credential was written, where unusual; or NULL */
    json_t *aliases;   /* keys that it had, or would have, while less was known of it; or NULL */
    json_t *work;      /* the open work that it found: see work.h; or NULL */
    json_t *secret_in; /* the names of the stores that were seen to hold the old secret; or NULL */
    ct_list notes;     /* of ct_job_note */
    unsigned progress;
    ct_trigger trigger;
    int64_t max_age_ms, grace_ms, revoke_after, delivered_at;
    int64_t rewrites;     /* how often a resumed delivery found the old secret in a store */
    char *failure, *next; /* why it stopped, and what a person should do */

    /* This process only. */
    ct_outcome outcome;
    const char *kind; /* what sort of secret, with no provider */
    ct_secret *extra;
    char *folded_journal;             /* see ct_job_fold_journal */
    const ct_site_store *unreachable; /* may hold it, and cannot be read */
    const ct_site_store *stuck_at;    /* keeps it unfinished, as it cannot be written; or NULL */
    const ct_site_store *piecemeal;   /* takes its id and its secret one at a time; or NULL */
    bool stored;                      /* a readable store holds it */
    const ct_site_store *rival;       /* holds another password of the same login; or NULL */
    json_t *names;                    /* `variables`, and what the stores call it; or NULL */
    json_t *cautions;   /* warnings about its stores, which outlast a reset; or NULL */
    char *unseen;       /* why only its name or fingerprint is known; or NULL */
    char *owner;        /* its principal, with no secret cut out: for matching, never for showing */
    char *resource;     /* what it claims, once planned */
    bool doubtful;      /* read from a comment, or perhaps misread: left out if it is dead */
    bool superseded;    /* unseen, and a store has another value in its place */
    bool unaccounted;   /* some service refused it without showing it gone */
    bool claimed;       /* it has a row in the state, which this run owns */
    bool adopted;       /* that row was begun by another run */
    bool deferred;      /* looked at again in the next pass */
    bool recorded;      /* its outcome is in the trail */
    bool unsaved;       /* a commit failed, so its row is as it was before */
    bool undeliverable; /* the old one is gone, and the new one is not in place */
    struct ct_job *second_try_of; /* it gives back the rights that this one's replacement lost */
    ct_profile asked;             /* the profile before the provider or a rule of ours changed it */
    enum { CT_USE_UNKNOWN, CT_STILL_USED, CT_NO_WAIT } use; /* of the old credential */
    _Atomic bool stood_in; /* a service or store of ours logged in with its replacement */
    bool only_work;        /* it is in the result only to show open work */
    bool looked_again, rehearsed, recheck;
    unsigned tries, failures;
    int64_t step_began_ms, failing_since_ms, wake_ms;
    struct {
        unsigned answers;
        int64_t began_ms, agreed_since_ms;
    } settling;
} ct_job;

ct_job *ct_job_new(struct ct_run *run);
ct_job *ct_job_from(struct ct_run *run, const ct_credential *credential);
void ct_job_free(ct_job *job);
/* Forgets what the provider learnt and did, for another attempt under a new tag. */
void ct_job_reset(ct_job *job);
void ct_job_set_document(ct_job *job, json_t *document); /* takes it over */

static inline bool ct_job_has(const ct_job *job, unsigned progress)
{
    return (job->progress & progress) != 0;
}
/* The key of a credential's document: a password counts for one server only. Caller frees. */
char *ct_document_key(const ct_fingerprint *fingerprint, const ct_provider *provider,
                      const ct_site_service *service);
ct_fingerprint ct_credential_fingerprint(const ct_state *state, const ct_credential *credential);
ct_fingerprint ct_job_new_fingerprint(const ct_job *job);
ct_job *ct_job_likeliest_reading(ct_job *job); /* itself, unless it is another reading */
bool ct_job_is_in(const ct_job *job, const ct_site_store *store);
int64_t ct_job_known(const ct_job *job, const char *field); /* a number in its document, or 0 */

const char *ct_job_note_text(const ct_job *job, ct_note kind); /* the first, or NULL */
json_t *ct_job_notes(const ct_job *job, ct_note kind);         /* an array; caller frees */
void ct_job_drop_notes(ct_job *job, ct_note kind);
void ct_job_caution(ct_job *job, const char *format, ...) CT_PRINTF(2, 3);
/* ct_rotation_leave_open for what is found in its stores. Like a caution, it outlasts a reset. */
void ct_job_keep_open(ct_job *job, const char *id, const char *format, ...) CT_PRINTF(3, 4);
const char *ct_job_name(const ct_job *job); /* its first variable, for messages */
char *ct_job_argument(const ct_job *job);   /* the same as one word of a shell; caller frees */
char *ct_shell_word(const char *text);      /* caller frees */

void ct_job_clear_verdict(ct_job *job); /* its outcome, failure and advice */
/* Says why it stopped. `error` may be the job's own. */
void ct_job_blame(ct_job *job, const ct_error *error);
void ct_job_advise(ct_job *job, const char *format, ...) CT_PRINTF(2, 3);
/* These end its part in this run. `why` may be NULL; ct_job_advise may follow. */
void ct_job_end(ct_job *job, ct_outcome outcome, const ct_error *why);
void ct_job_refuse(ct_job *job, const char *format, ...) CT_PRINTF(2, 3);
/* Whether hooks, or a look at credturn's own login, are still due after the revocation. */
bool ct_job_needs_last_check(const ct_job *job);
/* Whether the state must keep its row for a later run. */
bool ct_job_is_unfinished(const ct_job *job);

#endif
