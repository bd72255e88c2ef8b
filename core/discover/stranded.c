#include "core/discover/stranded.h"
#include "core/report/search.h"

#include <ctype.h>
#include <string.h>

enum { NEARBY = 512 }; /* how far from a password its user name or its URL's start is looked for */

static void take_unchanged(const ct_survey *survey, ct_search *search,
                           const ct_service_handle *service, ct_login login, ct_list *into)
{
    const ct_sighting *sighting = ct_survey_find(survey, search->provider, service, &login);
    for (; sighting; sighting = sighting->same_login) {
        const ct_finding *finding = sighting->finding;
        for (size_t i = 0; !finding->extra && i < finding->place_count; i++) {
            const ct_place *place = &finding->places[i];
            if (place->field != CT_FIELD_ID && !ct_search_covers(search, place) &&
                !ct_search_changes_otherwise(survey, search, place->variable))
                ct_list_add(into, (void *)place->variable);
        }
    }
}

void ct_find_stranded(const ct_survey *survey, ct_search *search)
{
    const ct_login *login = search->from;
    if (ct_matches_by_value(search->provider)) {
        if (login->id)
            take_unchanged(survey, search, NULL, (ct_login){login->id, NULL}, &search->stranded);
        return;
    }
    take_unchanged(survey, search, search->service, *login, &search->stranded);
    if (!login->id || !search->service)
        return;
    take_unchanged(survey, search, search->service, (ct_login){NULL, login->secret},
                   &search->stranded);
    take_unchanged(survey, search, NULL, *login, &search->elsewhere);
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

/* The text ends in a NUL. */
static bool is_word(const char *text, size_t offset, size_t size)
{
    return !(offset && is_word_byte(text[offset - 1])) && !is_word_byte(text[offset + size]);
}

/* A lower-case word, as "postgres", is also the name of users, databases and programs. */
static bool is_common(const ct_secret *secret)
{
    return strspn(ct_secret_expose(secret), "abcdefghijklmnopqrstuvwxyz_-") ==
           ct_secret_size(secret);
}

/* Its own provider would have recognised the URL, so this is another system's. */
static bool is_in_url(const char *text, size_t offset)
{
    size_t start = offset;
    while (start && offset - start < NEARBY && !isspace((unsigned char)text[start - 1]) &&
           !strchr("\"'", text[start - 1]))
        start--;
    return memmem(text + start, offset - start, "://", 3) != NULL;
}

static bool is_beside(const char *name, const ct_place *hit)
{
    const char *text = ct_secret_expose(hit->variable->value);
    size_t size = strlen(name), end = hit->offset + hit->size + NEARBY;
    if (end > ct_secret_size(hit->variable->value))
        end = ct_secret_size(hit->variable->value);
    for (size_t at = hit->offset > NEARBY ? hit->offset - NEARBY : 0; at + size <= end; at++)
        if (memcmp(text + at, name, size) == 0 && is_word(text, at, size) &&
            (at < hit->offset || at >= hit->offset + hit->size))
            return true;
    return false;
}

static bool shows(const ct_variable *variable, const ct_place *hit)
{
    return variable != hit->variable &&
           memmem(ct_secret_expose(variable->value), ct_secret_size(variable->value),
                  ct_secret_expose(hit->variable->value) + hit->offset, hit->size);
}

bool ct_is_only_read_so(const ct_survey *survey, const ct_search *search, const ct_place *hit)
{
    const ct_variable *usual = ct_variables_find(survey->variables, hit->variable->name);
    for (; usual; usual = ct_variables_earlier(survey->variables, usual))
        if (ct_search_has_place_in(search, usual) || shows(usual, hit))
            return false;
    if (hit->size == ct_secret_size(hit->variable->value))
        return true;
    const ct_variables *lists[] = {survey->variables, survey->remarks};
    for (size_t list = 0; list < CT_COUNT(lists); list++) {
        for (size_t i = 0; i < ct_variables_count(lists[list]); i++) {
            const ct_variable *other = ct_variables_at(lists[list], i);
            if (!(other->flags & CT_VARIABLE_OTHER_READING) && shows(other, hit))
                return false;
        }
    }
    return !is_common(search->from->secret);
}

bool ct_is_stranded(const ct_survey *survey, const ct_search *search, const ct_place *hit,
                    bool is_remark)
{
    const ct_variable *variable = hit->variable;
    const ct_login *login = search->from;
    const char *text = ct_secret_expose(variable->value);
    if (is_remark && !(variable->flags & CT_VARIABLE_UNNAMED))
        return false;
    if (ct_matches_by_value(search->provider))
        return true;
    if (is_common(login->secret) || !is_word(text, hit->offset, hit->size))
        return false;
    bool named = login->id && is_beside(login->id, hit);
    if (is_remark)
        return named || !is_in_url(text, hit->offset);
    /* It is another login's, unless that password only seems longer, as in PGPASSWORD=x psql. */
    const ct_place *known = ct_survey_password_at(survey, hit);
    if (known)
        return known->size > hit->size && isspace((unsigned char)text[hit->offset + hit->size]);
    return named && !is_in_url(text, hit->offset);
}

typedef struct {
    const ct_survey *survey;
    ct_needles wanted;
    ct_map listed; /* pairs of a search and a variable */
    const ct_variable *variable;
    bool is_remark, is_base64;
} second_look;

static bool is_first_listing(second_look *look, const ct_search *search,
                             const ct_variable *variable)
{
    const void *pair[] = {search, variable};
    void **slot = ct_map_slot(&look->listed, (const void *)pair, sizeof pair);
    bool first = !*slot;
    *slot = look;
    return first;
}

static void on_disguised(void *context, void *owner, size_t offset, size_t size)
{
    (void)offset, (void)size;
    second_look *look = context;
    ct_search *search = owner;
    const ct_variable *variable = look->variable;
    const char *text = ct_secret_expose(variable->value), *id = search->from->id;
    ct_place whole = {.variable = variable, .size = ct_secret_size(variable->value)};
    if (!look->is_remark && (ct_search_covers(search, &whole) ||
                             ct_search_changes_otherwise(look->survey, search, variable)))
        return;
    if (!is_first_listing(look, search, variable))
        return;
    bool used = !look->is_remark || (variable->flags & CT_VARIABLE_UNNAMED);
    bool is_url = strstr(text, "://") && !strpbrk(text, " \n");
    bool belongs = ct_matches_by_value(search->provider) || look->is_base64 || look->is_remark ||
                   (id && strstr(text, id) && !is_url);
    ct_list_add(used && belongs ? &search->stranded : &search->leftovers, (void *)variable);
}

static void look_through(second_look *look, const ct_variables *variables, bool are_remarks)
{
    look->is_remark = are_remarks;
    for (size_t i = 0; i < ct_variables_count(variables); i++) {
        look->variable = ct_variables_at(variables, i);
        if (are_remarks && (look->variable->flags & CT_VARIABLE_OTHER_READING))
            continue;
        ct_span value = span_of_secret(look->variable->value);
        CT_SCOPED_TEXT decoded = {0};
        look->is_base64 = ct_text_decode_base64(&decoded, value.data, value.size);
        if (look->is_base64)
            ct_wanted_search(&look->wanted, span_of_text(&decoded), on_disguised, look);
        look->is_base64 = false;
        ct_wanted_search(&look->wanted, value, on_disguised, look);
    }
}

void ct_find_disguised(const ct_survey *survey, ct_search *searches, size_t count)
{
    second_look look = {.survey = survey};
    for (ct_search *search = searches; search < searches + count; search++) {
        if (search->to || is_common(search->from->secret))
            continue;
        ct_wanted_add(&look.wanted, span_of_secret(search->from->secret), search);
        const ct_list *known[] = {&search->stranded, &search->elsewhere, &search->leftovers};
        for (size_t i = 0; i < CT_COUNT(known); i++)
            CT_EACH (const ct_variable, variable, known[i])
                is_first_listing(&look, search, variable);
    }
    if (look.wanted.all.count) {
        look_through(&look, survey->variables, false);
        look_through(&look, survey->remarks, true);
    }
    ct_needles_drop(&look.wanted);
    ct_map_drop(&look.listed);
}
