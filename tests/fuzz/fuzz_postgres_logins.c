/* Finding PostgreSQL logins in lines of NAME=value, and in the whole input as one value. */
#include "core/util/findings.h"
#include "providers/postgres/recognise.h"

#include <stdlib.h>
#include <string.h>

/* Every place lies inside its value, and every login has a password that libpq can send. */
static void check_places(const ct_finding *finding)
{
    bool has_secret = false;
    for (size_t at = 0; at < finding->place_count; at++) {
        const ct_place *place = &finding->places[at];
        size_t size = ct_secret_size(place->variable->value);
        if (!place->size || place->offset > size || place->size > size - place->offset ||
            (place->field == CT_FIELD_ID && !finding->login.id))
            abort();
        has_secret |= place->field != CT_FIELD_ID;
    }
    const ct_secret *secret = finding->login.secret;
    if (!secret && finding->only_copy && finding->login.id)
        return;
    if (!has_secret || !ct_secret_size(secret) ||
        strlen(ct_secret_expose(secret)) != ct_secret_size(secret))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CT_SCOPED_VARIABLES seen = ct_variables_new();
    ct_variables_add(seen, "WHOLE", data, size);
    for (kit_span rest = {(const char *)data, size}; rest.size;) {
        kit_span value = kit_span_cut(&rest, '\n');
        kit_span name = kit_span_cut(&value, '=');
        CT_SCOPED char *copy = ct_strndup(name.data, name.size);
        ct_variables_add(seen, copy, value.data ? value.data : "", value.size);
    }
    ct_findings found = {0};
    pg_recognise(seen, &found);
    CT_EACH (const ct_finding, finding, &found.list)
        check_places(finding);
    ct_findings_drop(&found);
    return 0;
}
