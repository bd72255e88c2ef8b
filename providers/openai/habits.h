/* What the old key used on three or more of the last 30 days, beyond calling models. The default
 * profile keeps that. A day or two prove nothing, since they may be a thief's.
 *
 * OpenAI's usage shows batches of completions and file searches, by key. It shows no upload,
 * fine-tuning or other batch, but these leave files in the project, and a file has a purpose. */
#ifndef PROVIDERS_OPENAI_HABITS_H
#define PROVIDERS_OPENAI_HABITS_H

#include "openai.h"

typedef struct {
    bool batches, files;
    bool unnamed;      /* something whose scopes OpenAI does not publish */
    char seen[240];    /* what showed these; or empty */
    char unknown[560]; /* why there may be other habits; or empty */
} openai_habits;

/* Whether this rotation's rights depend on the old key's habits. */
bool openai_needs_habits(const ct_rotation *rotation);
/* Starts the service's one look at the usage, beside the steps, unless it has begun. */
void openai_habits_begin(const openai_job *job);
/* CT_WAIT while that look lasts. What cannot be read is `unknown`, and no error. */
ct_status openai_habits_of(const openai_job *job, openai_habits *habits);
void openai_habits_end(ct_service *service);

#endif
