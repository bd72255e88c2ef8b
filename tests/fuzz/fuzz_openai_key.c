/* Finding OpenAI keys in a value, and comparing one with a redacted value. */
#include "core/util/findings.h"
#include "providers/openai/key.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CT_SCOPED_VARIABLES seen = ct_variables_new();
    const char *value = ct_secret_expose(ct_variables_add(seen, "KEY", data, size)->value);
    ct_findings found = {0};
    openai_recognise(seen, &found);
    CT_EACH (ct_finding, finding, &found.list) {
        const ct_secret *key = finding->login.secret;
        const ct_place *place = &finding->places[0];
        if (openai_kind_of(key) == OPENAI_NO_KEY || place->size != ct_secret_size(key) ||
            memcmp(value + place->offset, ct_secret_expose(key), place->size) != 0)
            abort();
        (void)openai_is_misshapen(key);
        (void)openai_fits(value, key);
    }
    ct_findings_drop(&found);
    return 0;
}
