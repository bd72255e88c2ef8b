/* What a key's text tells, offline. */
#ifndef PROVIDERS_OPENAI_KEY_H
#define PROVIDERS_OPENAI_KEY_H

#include <credturn/variables.h>

typedef enum { OPENAI_NO_KEY, OPENAI_PROJECT_KEY, OPENAI_ADMIN_KEY, OPENAI_LEGACY_KEY } openai_kind;

/* The fewest final characters that a redacted value must show to be of use. */
enum { OPENAI_ENDING_SIZE = 3 };

void openai_recognise(const ct_variables *seen, ct_findings *found);
/* Whether it has the length and the characters of a key, of a format known or not. */
bool openai_is_plain(const ct_secret *key);
openai_kind openai_kind_of(const ct_secret *key);
/* Whether it starts like a known format but ends too early or too late. */
bool openai_is_misshapen(const ct_secret *key);
/* Whether `redacted` could stand for `key`. Other keys may fit as well. */
bool openai_fits(const char *redacted, const ct_secret *key);

/* A JSON string that ties a record to its key. Keys are random, so it gives nothing away. */
json_t *openai_digest(const ct_secret *key);

#endif
