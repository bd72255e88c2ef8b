/* What a key may do, found by trying. Each try lists something or sends an empty request, so
 * nothing is made or billed. The journal's `could` keeps the old key's answers. */
#ifndef PROVIDERS_OPENAI_ABILITIES_H
#define PROVIDERS_OPENAI_ABILITIES_H

#include "api.h"

typedef enum {
    OPENAI_LISTING_MODELS,
    OPENAI_READING_FILES,
    OPENAI_RESPONDING,
    OPENAI_CHATTING,
    OPENAI_EMBEDDING,
    OPENAI_WRITING_FILES,
    OPENAI_READING_BATCHES,
    OPENAI_RUNNING_BATCHES,
    OPENAI_READING_FINE_TUNING,
    OPENAI_ABILITY_COUNT,
} openai_ability;

typedef enum { OPENAI_UNANSWERED, OPENAI_CAN, OPENAI_CANNOT } openai_verdict;

const char *openai_ability_words(openai_ability ability); /* "list models" */
bool openai_grants(const json_t *scopes, openai_ability ability);
/* Whether even the loosest reading of the scopes leaves it out. */
bool openai_withholds(const json_t *scopes, openai_ability ability);

openai_verdict openai_verdict_of(const openai_reply *reply);
ct_status openai_try(const openai_job *job, const ct_secret *key, openai_ability ability,
                     openai_verdict *verdict);

/* These are about the old key. It is not tried twice for the same thing. */
void openai_record_answer(const openai_job *job, openai_ability ability, const openai_reply *reply);
ct_status openai_try_old(const openai_job *job, openai_ability ability);
openai_verdict openai_could(const openai_job *job, openai_ability ability);
/* Whether its answers so far show that it does not have just these scopes. */
bool openai_belies(const openai_job *job, const json_t *scopes);
/* The scopes, less what it was denied. Of a broad scope, only what it was seen to do is left. */
json_t *openai_less_denied(const openai_job *job, const json_t *scopes);

#endif
