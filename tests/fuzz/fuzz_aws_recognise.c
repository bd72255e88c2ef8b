#include "core/util/findings.h"
#include "providers/aws/steps.h"

#include <stdlib.h>
#include <string.h>

/* Each line is NAME=value. Every place must lie inside its variable. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CT_SCOPED char *text = ct_strndup((const char *)data, size);
    CT_SCOPED_VARIABLES seen = ct_variables_new();
    for (char *rest = text; rest;) {
        char *value = strsep(&rest, "\n");
        const char *name = strsep(&value, "=");
        if (value)
            ct_variables_add(seen, name, value, strlen(value))->flags =
                *name == '?' ? CT_VARIABLE_UNNAMED : 0;
    }
    ct_findings found = {0};
    aws_recognise(seen, &found);
    CT_EACH (ct_finding, finding, &found.list) {
        for (size_t at = 0; at < finding->place_count; at++) {
            const ct_place *place = &finding->places[at];
            if (place->offset + place->size > ct_secret_size(place->variable->value))
                abort();
        }
    }
    ct_findings_drop(&found);
    return 0;
}
