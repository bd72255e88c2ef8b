#include "core/discover/matches.h"

#include "core/classify/heuristics.h"
#include "core/discover/literals.h"
#include "core/report/search.h"
#include "core/util/findings.h"

enum {
    NAME_LIMIT = 16,   /* of a credential, beyond which a report adds no more */
    HOLDER_LIMIT = 64, /* of one secret, that are compared with each login */
};

/* One credential of the stores. */
typedef struct held {
    ct_credential *credential;
    struct held *likeliest;   /* the likeliest reading of the same text, which may be itself */
    struct held *same_secret; /* the next one that the same secret opens */
    ct_credential *exposed;   /* what stands for it among the reports' credentials, or NULL */
    ct_credential *first;     /* of a likeliest reading: the first reading to be exposed */
    const ct_match *shown_by; /* the last report that showed it */
    const ct_match *equal_in; /* of the first with its secret: the last report that gave it */
    bool added;               /* the readers did not find it */
    bool is_copy;             /* only a part or a copy of a whole login, which stands for it */
} held;

typedef struct {
    ct_discovery stored, *found;
    held *all;
    ct_needles wanted;
    ct_map by_secret, by_login; /* held */
    ct_map explained;           /* values that hold no secret but the stores' */
    ct_map own;                 /* values whose names make them secrets all the same */
    ct_match *match;            /* of the report being searched */
    const ct_variable *variable;
    bool any_hit;
} matcher;

static void **login_slot(ct_map *map, const ct_credential *credential)
{
    CT_SCOPED_TEXT key = {0};
    ct_login_key(&key, credential->provider, credential->service, &credential->login);
    return ct_map_slot(map, key.data, key.size);
}

static held *holders_of(const matcher *state, const ct_secret *secret)
{
    return secret ? ct_map_get(&state->by_secret, ct_secret_expose(secret), ct_secret_size(secret))
                  : NULL;
}

static void want(matcher *state, ct_span secret, held *owner)
{
    if (!ct_value_is_common(secret.data, secret.size) &&
        !span_is(secret, owner->credential->login.id))
        ct_wanted_add(&state->wanted, secret, owner);
}

static void index_stores(matcher *state)
{
    const ct_list *credentials = &state->stored.credentials;
    state->all = ct_alloc(credentials->count, sizeof *state->all);
    for (size_t i = 0; i < credentials->count; i++) {
        held *each = *login_slot(&state->by_login, credentials->items[i]) = &state->all[i];
        each->credential = credentials->items[i];
        if (!each->credential->login.secret)
            continue;
        ct_span secret = span_of_secret(each->credential->login.secret);
        void **first = ct_map_slot(&state->by_secret, secret.data, secret.size);
        each->same_secret = *first;
        *first = each;
        want(state, secret, each);
        ct_span inner = secret;
        inner.data = ct_value_core(inner.data, &inner.size);
        if (!each->credential->provider && inner.size < secret.size)
            want(state, inner, each);
    }
    for (held *each = state->all; each < state->all + credentials->count; each++)
        each->likeliest = *login_slot(&state->by_login, ct_likeliest_reading(each->credential));
    CT_EACH (ct_credential, credential, &state->found->credentials) {
        held *same = *login_slot(&state->by_login, credential);
        if (same)
            same->exposed = same->likeliest->first = credential;
    }
}

/* Whether the name says whose secret this is. SMTP_PASSWORD is another service's, even if the
 * database has the same password. */
static bool names_a_secret_of_its_own(const ct_variable *variable)
{
    size_t size = strlen(variable->name);
    return !(variable->flags & CT_VARIABLE_UNNAMED) && ct_name_is_secret(variable->name) &&
           !ct_word_among(variable->name, size, "password passwd pass secret token key");
}

static void mark_parts(matcher *state, const ct_list *logins)
{
    CT_EACH (const ct_credential, login, logins) {
        held *each = login->provider ? holders_of(state, login->login.secret) : NULL;
        for (size_t looks = 0; each && looks < HOLDER_LIMIT; each = each->same_secret, looks++)
            each->is_copy |=
                !each->credential->provider || (login->login.id && !each->credential->login.id);
    }
}

/* Marks the stored copies of logins' passwords. A stored value that equals a login's password is
 * that login's, unless it is named as another service's, and neither a reference nor a provider
 * ties it to a login. */
static void mark_copies(matcher *state, const ct_list *stores)
{
    CT_SCOPED_MAP tied = {0};
    mark_parts(state, &state->stored.credentials);
    mark_parts(state, &state->found->credentials);
    CT_EACH (const ct_survey, survey, stores) {
        CT_EACH (const ct_finding, finding, &survey->found->list) {
            const void *variable = finding->only_copy ? ct_secret_variable(finding) : NULL;
            *ct_map_slot(&tied, (const void *)&variable, sizeof variable) = state;
        }
        for (size_t i = 0; i < ct_variables_count(survey->variables); i++) {
            const ct_variable *variable = ct_variables_at(survey->variables, i);
            ct_credential manual = {.login.secret = variable->value};
            held *each =
                holders_of(state, variable->value) ? *login_slot(&state->by_login, &manual) : NULL;
            if (each && each->is_copy && names_a_secret_of_its_own(variable) &&
                !(variable->flags & CT_VARIABLE_REFERENCED) &&
                !ct_map_get(&tied, (const void *)&variable, sizeof(void *)))
                each->is_copy = false;
        }
    }
}

static void on_hit(void *context, void *owner, size_t offset, size_t size)
{
    (void)offset;
    matcher *state = context;
    held *hit = owner;
    const ct_variable *variable = state->variable;
    hit->shown_by = state->match;
    state->any_hit = true;
    if (variable && !hit->exposed && size == ct_secret_size(variable->value) &&
        !names_a_secret_of_its_own(variable) &&
        json_array_size(hit->credential->variables) < NAME_LIMIT)
        ct_json_add_once(hit->credential->variables, variable->name);
}

static void show_equal(matcher *state, const ct_secret *secret)
{
    held *first = holders_of(state, secret);
    if (!first || first->equal_in == state->match)
        return;
    first->equal_in = state->match;
    for (held *each = first; each; each = each->same_secret)
        each->shown_by = state->match;
}

static void search_variable(matcher *state, const ct_variable *variable)
{
    ct_span value = span_of_secret(variable->value);
    state->variable = variable;
    state->any_hit = false;
    ct_wanted_search(&state->wanted, value, on_hit, state);
    /* A common password counts only where it is given as one. */
    if (!state->any_hit && holders_of(state, variable->value) &&
        ((variable->flags & CT_VARIABLE_UNNAMED) || ct_name_is_secret(variable->name)))
        show_equal(state, variable->value);
    if (!state->any_hit)
        return;
    if (names_a_secret_of_its_own(variable)) {
        *ct_map_slot(&state->own, value.data, value.size) = state;
        return;
    }
    CT_SCOPED_TEXT rest = ct_wanted_blank(&state->wanted, value);
    if (ct_value_shape(rest.data, rest.size, true).class != CT_CLASS_SECRET)
        *ct_map_slot(&state->explained, value.data, value.size) = state;
}

static void search_survey(matcher *state, const ct_survey *survey)
{
    for (size_t i = 0; i < ct_variables_count(survey->variables); i++)
        search_variable(state, ct_variables_at(survey->variables, i));
    CT_EACH (ct_sighting, sighting, &survey->sightings) {
        const ct_login *login = &sighting->finding->login;
        const held *holder = holders_of(state, login->secret);
        if (!sighting->finding->other_reading_of)
            show_equal(state, login->secret);
        state->match->needed |= !login->id && holder && holder->credential->login.id;
    }
}

static void on_hit_at_start(void *context, void *owner, size_t offset, size_t size)
{
    (void)owner;
    (void)size;
    *(bool *)context |= offset == 0;
}

static const char *first_unexplained(const matcher *state, const ct_variables *unread)
{
    for (size_t i = 0; i < ct_variables_count(unread); i++) {
        const ct_variable *each = ct_variables_at(unread, i);
        bool stored = false;
        ct_wanted_search(&state->wanted, span_of_secret(each->value), on_hit_at_start, &stored);
        if (!stored)
            return each->name;
    }
    return NULL;
}

/* Marks a stored credential as exposed. The readings of one text stay together, under the first
 * that was exposed. */
static void expose(matcher *state, held *each)
{
    if (!each->exposed) {
        ct_credential *first = each->likeliest->first;
        each->exposed = each->credential;
        each->exposed->other_reading_of = first;
        each->likeliest->first = first ? first : each->exposed;
        each->added = true;
        ct_list_add(&state->found->credentials, each->exposed);
    }
    ct_list_add(&state->match->shown, each->exposed);
    if (!each->added)
        return;
    state->match->needed = true;
    if (!each->exposed->other_reading_of)
        json_array_append(state->match->report->matched,
                          json_array_get(each->credential->variables, 0));
}

/* Exposes what the report showed. Whoever sees a store's text sees each reading of it. */
static void expose_shown(matcher *state)
{
    held *end = state->all + state->stored.credentials.count;
    for (int others = 0; others < 2; others++)
        for (held *each = state->all; each < end; each++)
            if ((each->likeliest != each) == others && (each->exposed || !each->is_copy) &&
                (each->shown_by == state->match || each->likeliest->shown_by == state->match))
                expose(state, each);
}

typedef struct {
    const ct_credential *read;
    bool misread;
} comparison;

static void on_hit_in_login(void *context, void *owner, size_t offset, size_t size)
{
    (void)offset;
    (void)size;
    comparison *both = context;
    const held *hit = owner;
    both->misread |= hit->added && hit->credential->service == both->read->service;
}

/* Whether it may be a stored login with the wrong user, or with more or less than its password. */
static bool may_be_misread(const matcher *state, const ct_map *added_users,
                           const ct_credential *read)
{
    comparison both = {read, false};
    ct_span secret = span_of_secret(read->login.secret);
    CT_SCOPED_TEXT user = {0};
    ct_wanted_search(&state->wanted, secret, on_hit_in_login, &both);
    for (held *each = holders_of(state, read->login.secret); each && !both.misread;
         each = each->same_secret)
        on_hit_in_login(&both, each, 0, 0);
    ct_login_key(&user, read->provider, read->service, &(ct_login){read->login.id, NULL});
    const ct_secret *whole = ct_map_get(added_users, user.data, user.size);
    return both.misread || (whole && span_has_prefix(span_of_secret(whole), secret));
}

/* Returns whether it marked any. */
static bool mark_doubtful(matcher *state)
{
    CT_SCOPED_MAP added_users = {0};
    bool any = false;
    for (held *each = state->all; each < state->all + state->stored.credentials.count; each++) {
        ct_credential user = *each->credential;
        user.login.secret = NULL;
        if (each->added && user.login.id && !user.other_reading_of)
            *login_slot(&added_users, &user) = each->credential->login.secret;
    }
    CT_EACH (ct_credential, read, &state->found->credentials) {
        if (!read->login.secret || *login_slot(&state->by_login, read))
            continue;
        ct_span secret = span_of_secret(read->login.secret);
        if (read->provider)
            read->doubtful = read->service && may_be_misread(state, &added_users, read);
        else
            read->doubtful = ct_map_get(&state->explained, secret.data, secret.size) &&
                             !ct_map_get(&state->own, secret.data, secret.size);
        any |= read->doubtful;
    }
    return any;
}

/* Exposes the words of the stores' unread text that the reports show. It comes last, since a word
 * may be part of a credential that a later report shows. */
static void expose_literals(const ct_list *matches, const ct_list *stores, ct_discovery *found)
{
    ct_literals literals = {0};
    ct_literals_gather(&literals, stores);
    CT_EACH (ct_match, match, matches) {
        CT_SCOPED_LIST shown = ct_literals_expose(&literals, &match->report->text, found);
        CT_EACH (ct_credential, each, &shown) {
            ct_list_add(&match->shown, each);
            json_array_append(match->report->matched, json_array_get(each->variables, 0));
            match->needed = true;
        }
    }
    ct_literals_drop(&literals);
}

static void drop_matcher(matcher *state)
{
    ct_list *credentials = &state->stored.credentials;
    size_t kept = 0;
    for (size_t i = 0; i < credentials->count; i++)
        if (!state->all[i].added)
            credentials->items[kept++] = credentials->items[i];
    credentials->count = kept;
    ct_discovery_drop(&state->stored);
    ct_free(state->all);
    ct_needles_drop(&state->wanted);
    ct_map_drop(&state->by_secret);
    ct_map_drop(&state->by_login);
    ct_map_drop(&state->explained);
    ct_map_drop(&state->own);
}

ct_list ct_match_stores(const ct_list *reports, const ct_list *surveys, const ct_list *stores,
                        ct_discovery *found)
{
    __attribute__((cleanup(drop_matcher))) matcher state = {.found = found};
    ct_list matches = {0};
    size_t next_survey = 0;
    if (!reports->count)
        return matches;
    ct_discover(stores, &(ct_list){0}, &state.stored);
    index_stores(&state);
    mark_copies(&state, stores);
    CT_EACH (ct_report, report, reports) {
        ct_match *match = state.match = ct_alloc(1, sizeof *match);
        ct_list_add(&matches, match);
        match->report = report;
        state.variable = NULL;
        ct_wanted_search(&state.wanted, span_of_text(&report->text), on_hit, &state);
        for (size_t left = report->environments.count; left && next_survey < surveys->count; left--)
            search_survey(&state, surveys->items[next_survey++]);
        expose_shown(&state);
        match->unexplained = first_unexplained(&state, report->unread);
        match->needed |= report->refusal.status != CT_OK || ct_variables_count(report->unread) ||
                         report->settled;
    }
    if (state.stored.credentials.count && mark_doubtful(&state))
        CT_EACH (ct_match, match, &matches)
            match->needed = true;
    expose_literals(&matches, stores, found);
    return matches;
}

void ct_matches_drop(ct_list *matches)
{
    CT_EACH (ct_match, match, matches) {
        ct_list_drop(&match->shown);
        json_decref(match->earlier);
        ct_free(match);
    }
    ct_list_drop(matches);
}

ct_status ct_match_or_refuse(const ct_backends *backends, ct_report *report, ct_error *error)
{
    CT_SCOPED_LIST surveys = {0};
    CT_SCOPED_LIST stores = {0};
    CT_SCOPED_DISCOVERY found = {0};
    if (report->refusal.status == CT_OK)
        return CT_OK;
    CT_EACH (const ct_variables, environment, &report->environments)
        ct_list_add(&surveys, ct_survey_new(backends, environment, NULL));
    CT_EACH (const ct_store_handle, store, &backends->stores)
        ct_list_add(&stores,
                    ct_survey_new(backends, store->snapshot.variables, store->snapshot.remarks));
    ct_list matches =
        ct_match_stores(&(ct_list){(void *[]){report}, 1, 1}, &surveys, &stores, &found);
    ct_matches_drop(&matches);
    CT_EACH (ct_survey, survey, &surveys)
        ct_survey_drop(&survey);
    CT_EACH (ct_survey, survey, &stores)
        ct_survey_drop(&survey);
    if (found.credentials.count)
        return CT_OK;
    *error = report->refusal;
    return error->status;
}
