/* Sets of scopes, as JSON arrays of strings. ["all"] is an unrestricted key. An empty set must
 * never reach OpenAI, which reads it as unrestricted. Functions return new references. */
#ifndef PROVIDERS_OPENAI_SCOPES_H
#define PROVIDERS_OPENAI_SCOPES_H

#include <kit.h>

#define OPENAI_LIST_MODELS "api.model.read"
#define OPENAI_READ_FILES "api.files.read"
#define OPENAI_WRITE_FILES "api.files.write"
/* OpenAI's documents do not name these two; users quote them from its refusals. */
#define OPENAI_READ_BATCHES "api.batch.read"
#define OPENAI_WRITE_BATCHES "api.batch.write"

json_t *openai_scopes_all(void);
bool openai_scopes_are_all(const json_t *scopes);
/* Whether the set names this scope, or is unrestricted. */
bool openai_scopes_name(const json_t *scopes, const char *scope);
/* The same, or a broader scope in it implies this one. */
bool openai_scopes_cover(const json_t *scopes, const char *scope);

/* Adds to `scopes` those of `more` that it lacks. */
void openai_scopes_add(json_t *scopes, const json_t *more);

json_t *openai_scopes_common(const json_t *a, const json_t *b);
json_t *openai_scopes_beyond(const json_t *scopes, const json_t *ceiling);
json_t *openai_scopes_inference(const json_t *ceiling);
json_t *openai_scopes_reading(const json_t *ceiling);
json_t *openai_scopes_without_administration(const json_t *scopes);
/* Those that OpenAI's documents name. */
json_t *openai_scopes_published(const json_t *scopes);
/* Less the inference scopes that OpenAI's documents do not name. */
json_t *openai_scopes_documented(const json_t *scopes);

/* "a, b, c", or "all scopes". The caller frees. */
char *openai_scopes_text(const json_t *scopes);

#endif
