#include "recognise.h"

#include <string.h>

/* Percent-decodes, if it can. People paste passwords with a raw %, which clients then take as it
 * stands. */
static ct_encoding decode(const char *start, const char *end, ct_text *decoded)
{
    if (ct_text_decode_percent(decoded, start, (size_t)(end - start)))
        return CT_PERCENT;
    ct_text_add(decoded, start, (size_t)(end - start));
    return CT_PLAIN;
}

/* Tells the host which bytes to replace, in this report or store. */
static void take_field(ct_finding *finding, const ct_variable *variable, ct_field field,
                       const char *start, const char *end, ct_text *decoded)
{
    ct_place place = {.variable = variable,
                      .offset = (size_t)(start - ct_secret_expose(variable->value)),
                      .size = (size_t)(end - start),
                      .field = field,
                      .encoding = decode(start, end, decoded)};
    ct_finding_place(finding, place);
}

static char *address_of(const char *host, const char *end)
{
    const char *colon = memrchr(host, ':', (size_t)(end - host));
    int size = (int)(end - host);
    if (colon && end[-1] != ']')
        return ct_format("%.*s", size, host);
    return ct_format("%.*s:%d", size, host, REDIS_DEFAULT_PORT);
}

static void recognise_url(const ct_variable *variable, ct_findings *found)
{
    const char *url = ct_secret_expose(variable->value);
    if (strncmp(url, "redis://", 8) != 0 && strncmp(url, "rediss://", 9) != 0)
        return;
    const char *user = strchr(url, '/') + 2, *end = user + strcspn(user, "/?#");
    const char *at = memrchr(user, '@', (size_t)(end - user));
    const char *colon = at ? memchr(user, ':', (size_t)(at - user)) : NULL;
    if (!colon || colon + 1 == at)
        return;

    ct_finding *finding = ct_findings_add(found);
    CT_SCOPED_TEXT name = {0};
    CT_SCOPED_TEXT password = {0};
    if (colon > user)
        take_field(finding, variable, CT_FIELD_ID, user, colon, &name);
    take_field(finding, variable, CT_FIELD_SECRET, colon + 1, at, &password);
    finding->login.id = ct_strdup(colon > user ? name.data : "default");
    finding->login.secret = ct_secret_new(password.data, password.size);

    CT_SCOPED char *address = address_of(at + 1, end);
    json_object_set_new(finding->facts, "address", ct_json_text(address));
}

void redis_recognise(const ct_variables *seen, ct_findings *found)
{
    for (size_t i = 0; i < ct_variables_count(seen); i++)
        recognise_url(ct_variables_at(seen, i), found);
}
