#include "core/plan/mentions.h"
#include "core/util/span.h"

#include <ctype.h>

typedef struct login {
    void *owner;
    const char *user;
    ct_list passwords; /* the names of the variables that hold the password alone */
    struct login *same_word;
    const ct_survey *settled_in; /* the last store of which nothing more is to be learnt */
} login;

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

/* The size of the word at the start of `text`; any other sign is a word of its own. */
static size_t word_size(const char *text)
{
    size_t size = 1;
    while (is_word_byte(text[0]) && is_word_byte(text[size]))
        size++;
    return size;
}

static bool starts_with_word(const char *text, const char *word)
{
    return strncmp(text, word, strlen(word)) == 0 && !is_word_byte(text[strlen(word)]);
}

static bool has_word(const char *text, const char *word)
{
    for (const char *at = text; (at = strstr(at, word)); at++)
        if ((at == text || !is_word_byte(at[-1])) && starts_with_word(at, word))
            return true;
    return false;
}

/* The name by which others refer to a variable: services.db.environment.DB_PASS sets DB_PASS. */
static const char *short_name(const ct_variable *variable)
{
    const char *dot = strrchr(variable->name, '.');
    return dot && isupper((unsigned char)dot[1]) ? dot + 1 : variable->name;
}

static void edit_key(ct_text *key, const login *whose, const ct_survey *survey, const char *name)
{
    const void *pair[] = {whose, survey};
    ct_text_add(key, (const void *)pair, sizeof pair);
    ct_text_puts(key, name);
}

/* With an empty name, it is about the whole store. */
static void mark_edited(ct_mentions *all, login *whose, const ct_survey *survey, const char *name)
{
    CT_SCOPED_TEXT key = {0};
    edit_key(&key, whose, survey, name);
    *ct_map_slot(&all->edited, key.data, key.size) = whose;
}

static bool is_edited(const ct_mentions *all, const login *whose, const ct_survey *survey,
                      const char *name)
{
    CT_SCOPED_TEXT key = {0};
    edit_key(&key, whose, survey, name);
    return ct_map_get(&all->edited, key.data, key.size) != NULL;
}

static void add_password(ct_mentions *all, login *whose, const char *name)
{
    if (!whose->passwords.count) {
        void **first = ct_map_slot(&all->by_word, whose->user, word_size(whose->user));
        whose->same_word = *first;
        *first = whose;
    }
    CT_EACH (const char, known, &whose->passwords)
        if (strcmp(known, name) == 0)
            return;
    ct_list_add(&whose->passwords, ct_strdup(name));
}

void ct_mentions_add(ct_mentions *all, const ct_survey *survey, const ct_search *search,
                     void *owner)
{
    const char *user = search->from->id;
    if (!search->count || !user || !user[0] || ct_matches_by_value(search->provider))
        return;
    void **slot = ct_map_slot(&all->by_owner, (const void *)&owner, sizeof owner);
    login *whose = *slot;
    if (!whose) {
        whose = *slot = ct_alloc(1, sizeof *whose);
        *whose = (login){.owner = owner, .user = user};
        ct_list_add(&all->logins, whose);
    }
    for (const ct_place *place = search->places; place < search->places + search->count; place++) {
        const ct_variable *variable = place->variable;
        if (place->field == CT_FIELD_ID) {
            mark_edited(all, whose, survey, "");
            mark_edited(all, whose, survey, variable->name);
        } else if (place->size == ct_secret_size(variable->value) && variable->name[0]) {
            add_password(all, whose, short_name(variable));
        }
    }
}

/* Whether it is text that a program may use, and no comment. */
static bool is_used(const ct_variable *variable, bool is_remark)
{
    return !is_remark || (variable->flags & CT_VARIABLE_UNNAMED);
}

/* A name with no value passes the variable on, as in Compose. */
static bool names_password(const login *whose, const ct_variable *variable)
{
    const char *text =
        ct_secret_size(variable->value) ? ct_secret_expose(variable->value) : short_name(variable);
    CT_EACH (const char, name, &whose->passwords)
        if (has_word(text, name))
            return true;
    return false;
}

static bool any_names_password(const login *whose, const ct_variables *list, bool are_remarks)
{
    for (size_t i = 0; i < ct_variables_count(list); i++)
        if (is_used(ct_variables_at(list, i), are_remarks) &&
            names_password(whose, ct_variables_at(list, i)))
            return true;
    return false;
}

/* Whether the user in `variable` would be left behind. Where the store has a user that does change,
 * the same word elsewhere is mostly the database's name, so there only this one value counts. */
static bool is_left_behind(const ct_mentions *all, login *whose, const ct_survey *survey,
                           const ct_variable *variable)
{
    if (is_edited(all, whose, survey, ""))
        return !is_edited(all, whose, survey, variable->name) && names_password(whose, variable);
    whose->settled_in = survey;
    return any_names_password(whose, survey->variables, false) ||
           any_names_password(whose, survey->remarks, true);
}

static void look_at(ct_mentions *all, const ct_survey *survey, const ct_variable *variable,
                    ct_list *owners)
{
    for (const char *at = ct_secret_expose(variable->value); *at; at += word_size(at)) {
        login *each = ct_map_get(&all->by_word, at, word_size(at));
        for (; each; each = each->same_word) {
            if (each->settled_in == survey || !starts_with_word(at, each->user) ||
                !is_left_behind(all, each, survey, variable))
                continue;
            each->settled_in = survey;
            ct_list_add(owners, each->owner);
        }
    }
}

ct_list ct_mentions_find(ct_mentions *all, const ct_survey *survey)
{
    ct_list owners = {0};
    const ct_variables *lists[] = {survey->variables, survey->remarks};
    for (size_t list = 0; all->by_word.count && list < CT_COUNT(lists); list++)
        for (size_t i = 0; i < ct_variables_count(lists[list]); i++)
            if (is_used(ct_variables_at(lists[list], i), list == 1))
                look_at(all, survey, ct_variables_at(lists[list], i), &owners);
    return owners;
}

void ct_mentions_drop(ct_mentions *all)
{
    CT_EACH (login, each, &all->logins) {
        CT_EACH (char, name, &each->passwords)
            ct_free(name);
        ct_list_drop(&each->passwords);
        ct_free(each);
    }
    ct_list_drop(&all->logins);
    ct_map_drop(&all->by_owner);
    ct_map_drop(&all->by_word);
    ct_map_drop(&all->edited);
}
