#include "core/discover/stranded.h"

#include <ctype.h>
#include <string.h>

enum { NEARBY = 512 }; /* how far from a password its user name or its URL's start is looked for */

static void take_unchanged(const ct_survey *survey, ct_search *search,
                           const ct_site_service *service, ct_login login, ct_list *into)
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
    return named && !is_in_url(text, hit->offset) && !ct_survey_knows(survey, hit);
}
