/* From a live key's value to its entry in the organization's lists. */
#ifndef PROVIDERS_OPENAI_LOCATE_H
#define PROVIDERS_OPENAI_LOCATE_H

#include "api.h"

/* Finds the old key's entry. `probe` is OpenAI's answer to the old key. On CT_OK `key` is a new
 * reference to the entry that is certainly the old key's. A guess is never made: it is CT_FOREIGN
 * or CT_REFUSED instead. */
ct_status openai_locate(const openai_job *job, const openai_reply *probe, json_t **key);

#endif
