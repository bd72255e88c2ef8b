/* What `doctor` learns of the admin key, without changing anything. */
#include "api.h"
#include "evidence.h"
#include "listing.h"
#include "scopes.h"

#include <time.h>

static void read_clock(const openai_reply *reply, int64_t *clock)
{
    struct tm parts = {0};
    if (strptime(openai_text(reply->http.headers, "date"), "%a, %d %b %Y %H:%M:%S GMT", &parts))
        *clock = timegm(&parts);
}

/* Only a write would prove write access, so the audit log is asked instead. */
static ct_status describe_key(const openai_job *job, const json_t *key, ct_text *summary)
{
    OPENAI_SCOPED_EVIDENCE logged = {0};
    if (key && openai_logged_scopes(job, openai_text(key, "id"), &logged) != CT_OK)
        return job->error->status;
    if (logged.exact && !openai_scopes_cover(logged.scopes, "api.management.write")) {
        ct_fail(job->error, CT_FAILED, "the admin key lacks the scope api.management.write");
        return ct_hint(job->error, "give it write access to Organization Administration");
    }
    ct_text_puts(summary, "admin key");
    if (key)
        ct_text_printf(summary, " \"%s\" of %s", openai_text(key, "name"),
                       openai_text(openai_owner_of(key), "name"));
    if (openai_number(key, "expires_at"))
        ct_text_printf(summary, ", expires at %s",
                       ct_time_format(openai_number(key, "expires_at")).text);
    if (!logged.exact)
        ct_text_puts(summary, "; its write access is unchecked, as the audit log does not show it");
    return CT_OK;
}

ct_status openai_examine(ct_service *service, ct_text *summary, int64_t *clock, ct_error *error)
{
    const openai_job job = {.service = service, .error = error};
    OPENAI_SCOPED_REPLY reply = {0};
    openai_request request = {.path = "/organization/projects?limit=1"};
    json_auto_t *keys = NULL;
    const ct_secret *admin;
    if (openai_call(&job, "list the projects", request, &reply) != CT_OK ||
        openai_listing(&job, OPENAI_KEYS, NULL, OPENAI_ANY_AGE, &keys) != CT_OK ||
        openai_admin(&job, &admin) != CT_OK)
        return error->status;
    read_clock(&reply, clock);
    json_auto_t *matches = openai_matches(keys, admin);
    return describe_key(&job, json_array_size(matches) == 1 ? json_array_get(matches, 0) : NULL,
                        summary);
}
