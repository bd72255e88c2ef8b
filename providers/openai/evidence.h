/* A key does not show its scopes. These functions find out what can be known of them. */
#ifndef PROVIDERS_OPENAI_EVIDENCE_H
#define PROVIDERS_OPENAI_EVIDENCE_H

#include "openai.h"

typedef struct {
    json_t *scopes; /* the most that the key can have; NULL when nothing is known */
    bool exact;     /* and it has just these */
    bool tried;     /* where not exact: they are what the key was seen to do */
    bool edited;    /* a person changed them after the key was made */
    bool refused;   /* the log is off, or the admin key may not read it */
} openai_evidence;

void openai_evidence_drop(openai_evidence *evidence);
#define OPENAI_SCOPED_EVIDENCE __attribute__((cleanup(openai_evidence_drop))) openai_evidence

/* From the organization's audit log. A log that is off or forbidden is no error, but it is
 * `refused` and, in a rotation, a warning. */
ct_status openai_logged_scopes(const openai_job *job, const char *id, openai_evidence *evidence);
/* Of the old key: from the log, our lineage, its owner's roles and what it is seen to do. */
ct_status openai_old_scopes(const openai_job *job, openai_evidence *evidence);

/* Appends the roles that the old key's owner has in its project. None if OpenAI does not tell. */
ct_status openai_owner_roles(const openai_job *job, json_t *roles);

/* Call it on the failure of a look. After an exposure, one that repeats becomes a warning and
 * CT_OK, since nothing that is down may keep an exposed key alive. */
ct_status openai_bear_with(const openai_job *job);

#endif
