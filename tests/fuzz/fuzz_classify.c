/* NAME=value, with the value in a block of its own size so that reading past it is caught. */
#include "core/classify/classify.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data, *equals = size ? memchr(text, '=', size) : NULL;
    if (!equals)
        return 0;
    CT_SCOPED char *name = ct_strndup(text, (size_t)(equals - text));
    size_t length = size - (size_t)(equals + 1 - text);
    CT_SCOPED char *value = ct_alloc(length, 1);
    memcpy(value, equals + 1, length);
    ct_classification found = ct_classify(name, value, length);
    if ((found.class != CT_CLASS_PLAIN) != (found.kind && found.advice))
        abort();
    ct_name_is_secret(name);
    return 0;
}
