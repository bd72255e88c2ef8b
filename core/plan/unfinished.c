#include "core/plan/unfinished.h"
#include "core/classify/heuristics.h"
#include "core/job/row.h"
#include "core/report/search.h"

#include <string.h>

typedef struct {
    ct_intake *all;
    ct_match *match;
    ct_map found; /* by ct_login_key */
} search;

static void expose(void *context, void *owner, size_t offset, size_t size)
{
    (void)offset, (void)size;
    search *state = context;
    const json_t *body = owner;
    const char *provider = ct_json_string(body, "provider");
    ct_credential old = {.provider = ct_provider_find(provider),
                         .service = ct_backends_find_service(&state->all->run->backends, provider,
                                                             ct_json_string(body, "service")),
                         .login = ct_row_login(body, "old")};
    CT_SCOPED_TEXT key = {0};
    ct_login_key(&key, old.provider, old.service, &old.login);
    void **slot = ct_map_slot(&state->found, key.data, key.size);
    if (*slot) {
        ct_login_drop(&old.login);
        return;
    }
    old.variables = json_deep_copy(json_object_get(body, "variables"));
    old.facts = json_deep_copy(json_object_get(body, "facts"));
    ct_credential *added = *slot = ct_alloc(1, sizeof *added);
    *added = old;
    ct_list_add(&state->all->found.credentials, added);
    ct_list_add(&state->match->shown, added);
    state->match->needed = true;
}

/* A store that takes a pair one half at a time may show the new id beside the old secret. */
static void mend_half_written(ct_intake *all, const json_t *body, const ct_login *old)
{
    ct_login fresh = ct_row_login(body, "fresh");
    bool renamed = old->id && fresh.id && strcmp(old->id, fresh.id) != 0;
    CT_EACH (ct_credential, each, renamed ? &all->found.credentials : &(ct_list){0}) {
        if (ct_secret_equal(each->login.secret, old->secret) && each->login.id &&
            strcmp(each->login.id, fresh.id) == 0) {
            ct_free(each->login.id);
            each->login.id = ct_strdup(old->id);
        }
    }
    ct_login_drop(&fresh);
}

ct_status ct_match_unfinished(ct_intake *all, ct_error *error)
{
    json_auto_t *rows = NULL;
    if (all->matches.count && ct_state_rotations(all->run->state, &rows, error) != CT_OK)
        return error->status;
    if (!json_array_size(rows))
        return CT_OK;
    search state = {.all = all};
    ct_needles wanted = {0};
    CT_EACH (ct_credential, credential, &all->found.credentials) {
        CT_SCOPED_TEXT key = {0};
        ct_login_key(&key, credential->provider, credential->service, &credential->login);
        *ct_map_slot(&state.found, key.data, key.size) = credential;
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *body = json_object_get(json_array_get(rows, i), "body");
        ct_login old = ct_row_login(body, "old");
        if (old.secret &&
            !ct_value_is_common(ct_secret_expose(old.secret), ct_secret_size(old.secret)))
            ct_wanted_add(&wanted, span_of_secret(old.secret), body);
        if ((ct_setting_integer(body, "progress", 0) & (CT_DELIVERING | CT_DELIVERED)) ==
            CT_DELIVERING)
            mend_half_written(all, body, &old);
        ct_login_drop(&old);
    }
    CT_EACH (ct_match, match, &all->matches) {
        state.match = match;
        ct_wanted_search(&wanted, span_of_text(&match->report->text), expose, &state);
    }
    ct_needles_drop(&wanted);
    ct_map_drop(&state.found);
    return CT_OK;
}
