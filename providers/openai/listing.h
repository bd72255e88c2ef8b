/* Lists of projects and keys, fetched once and shared between threads.
 *
 * A listing is an immutable JSON object:
 *   items                  the array as OpenAI gave it; a project's key also gets `project`
 *   by_id                  id to item
 *   by_ending, by_owner    the last characters of a redacted value, or an owner's id, to items
 *   organization           the reply's openai-organization header, if it had one */
#ifndef PROVIDERS_OPENAI_LISTING_H
#define PROVIDERS_OPENAI_LISTING_H

#include "openai.h"

typedef enum {
    OPENAI_PROJECTS,     /* not the archived ones, whose keys no longer work */
    OPENAI_KEYS,         /* of one project; or, with none, the admin keys */
    OPENAI_REVOKED_KEYS, /* of one project, if OpenAI tells; OPENAI_KEYS comes with them */
    OPENAI_ALL_KEYS,     /* of every project */
} openai_list;

/* Replaces `*listing`, which may be NULL, by one that was begun after `since`, a time of
 * ct_clock_ms. The caller releases it. */
ct_status openai_listing(const openai_job *job, openai_list list, const char *project,
                         int64_t since, json_t **listing);
/* Whether this run has asked for the project's keys. */
bool openai_has_listed(const openai_job *job, const char *project);

/* Looks up a name in one of a listing's indexes. Borrowed from the listing; NULL if there is
 * none. */
json_t *openai_listed(const json_t *listing, const char *index, const char *name);
/* A new array of the keys whose redacted value fits. */
json_t *openai_matches(const json_t *listing, const ct_secret *key);
/* The user or service account of a listed key. */
const json_t *openai_owner_of(const json_t *key);

#endif
