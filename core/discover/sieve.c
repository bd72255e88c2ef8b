#include "core/discover/sieve.h"
#include "core/discover/locate.h"
#include "core/report/search.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const ct_provider *provider;
    const ct_login *login;
    void *owner;
    size_t order;
    unsigned caught_in; /* the last pass that caught it */
} entry;

typedef struct part_link {
    entry *entry;
    const struct part_link *next;
} part_link;

static void file_under(ct_sieve *sieve, const char *part, size_t size, entry *login)
{
    void **first = ct_map_slot(&sieve->by_part, part, size);
    part_link *added = ct_alloc(1, sizeof *added);
    *added = (part_link){login, *first};
    *first = added;
    ct_list_add(&sieve->links, added);
}

static void file_user(ct_sieve *sieve, const ct_service_handle *service, entry *login)
{
    CT_SCOPED_TEXT key = {0};
    ct_login_key(&key, login->provider, service, &(ct_login){login->login->id, NULL});
    file_under(sieve, key.data, key.size, login);
}

static void add_spelling(void *context, const char *bytes, size_t size, ct_encoding encoding)
{
    (void)encoding;
    ct_sieve *sieve = context;
    ct_needles_add(&sieve->spellings, bytes, size, sieve->entries.items[sieve->entries.count - 1]);
}

void ct_sieve_add(ct_sieve *sieve, const ct_provider *provider, const ct_service_handle *service,
                  const ct_login *login, void *owner)
{
    entry *added = ct_alloc(1, sizeof *added);
    *added = (entry){provider, login, owner, sieve->entries.count, 0};
    ct_list_add(&sieve->entries, added);
    ct_each_spelling(login, add_spelling, sieve);
    ct_wanted_add(&sieve->spellings, span_of_secret(login->secret), added);
    file_under(sieve, ct_secret_expose(login->secret), ct_secret_size(login->secret), added);
    if (!login->id)
        return;
    file_user(sieve, service, added);
    file_user(sieve, NULL, added);
    if (ct_matches_by_value(provider))
        ct_needles_add(&sieve->spellings, login->id, strlen(login->id), added);
}

/* Files the secrets that are computed from the logins. Few surveys need that. */
static void file_derived(ct_sieve *sieve)
{
    for (; sieve->derived < sieve->entries.count; sieve->derived++) {
        entry *login = sieve->entries.items[sieve->derived];
        for (unsigned form = 0; login->provider->derive; form++) {
            CT_SCOPED_SECRET derived = login->provider->derive(login->login->secret, form);
            if (!derived)
                break;
            file_under(sieve, ct_secret_expose(derived), ct_secret_size(derived), login);
        }
    }
}

typedef struct {
    ct_sieve *sieve;
    ct_list caught;
} pass;

static void catch_entry(void *context, void *owner, size_t offset, size_t size)
{
    (void)offset, (void)size;
    pass *now = context;
    entry *login = owner;
    if (login->caught_in != now->sieve->passes)
        ct_list_add(&now->caught, login);
    login->caught_in = now->sieve->passes;
}

static void catch_part(pass *now, const char *part, size_t size)
{
    for (const part_link *at = ct_map_get(&now->sieve->by_part, part, size); at; at = at->next)
        catch_entry(now, at->entry, 0, 0);
}

static void catch_sighting(pass *now, const ct_sighting *sighting)
{
    const ct_login *login = &sighting->finding->login;
    if (login->secret)
        catch_part(now, ct_secret_expose(login->secret), ct_secret_size(login->secret));
    if (!login->id)
        return;
    CT_SCOPED_TEXT key = {0};
    ct_login_key(&key, sighting->provider, sighting->service, &(ct_login){login->id, NULL});
    catch_part(now, key.data, key.size);
}

static void catch_in_texts(pass *now, const ct_variables *variables)
{
    for (size_t i = 0; i < ct_variables_count(variables); i++) {
        ct_span value = span_of_secret(ct_variables_at(variables, i)->value);
        CT_SCOPED_TEXT decoded = {0};
        if (ct_text_decode_base64(&decoded, value.data, value.size))
            ct_wanted_search(&now->sieve->spellings, span_of_text(&decoded), catch_entry, now);
        ct_wanted_search(&now->sieve->spellings, value, catch_entry, now);
    }
}

static int by_order(const void *left, const void *right)
{
    size_t a = (*(const entry *const *)left)->order, b = (*(const entry *const *)right)->order;
    return (a > b) - (a < b);
}

ct_list ct_sieve_pass(ct_sieve *sieve, const ct_survey *survey)
{
    pass now = {.sieve = sieve};
    sieve->passes++;
    CT_EACH (const ct_sighting, sighting, &survey->sightings)
        catch_sighting(&now, sighting);
    CT_EACH (const ct_sighting, copy, &survey->copies) {
        if (copy->provider->derive)
            file_derived(sieve);
        catch_sighting(&now, copy);
    }
    catch_in_texts(&now, survey->variables);
    catch_in_texts(&now, survey->remarks);
    if (now.caught.count)
        qsort((void *)now.caught.items, now.caught.count, sizeof(void *), by_order);
    for (size_t i = 0; i < now.caught.count; i++)
        now.caught.items[i] = ((const entry *)now.caught.items[i])->owner;
    return now.caught;
}

void ct_sieve_drop(ct_sieve *sieve)
{
    CT_EACH (entry, each, &sieve->entries)
        ct_free(each);
    CT_EACH (part_link, each, &sieve->links)
        ct_free(each);
    ct_list_drop(&sieve->entries);
    ct_list_drop(&sieve->links);
    ct_map_drop(&sieve->by_part);
    ct_needles_drop(&sieve->spellings);
}
