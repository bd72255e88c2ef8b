#include "scopes.h"

#include <string.h>

#define EVERYTHING "all"
#define ALL_READS "api.all.read"

/* OpenAI publishes no list of scopes. Its documents name the first three; its refusals, as users
 * quote them, ask for the other two. */
static const char *const inference[] = {OPENAI_LIST_MODELS, "api.model.request",
                                        "api.responses.write", "api.responses.read",
                                        "model.request"};
enum { DOCUMENTED = 3 };

static const char *scope_at(const json_t *scopes, size_t index)
{
    const char *scope = json_string_value(json_array_get(scopes, index));
    return scope ? scope : "";
}

static void add(json_t *scopes, const char *scope)
{
    if (*scope && !kit_list_has(scopes, scope))
        json_array_append_new(scopes, json_string(scope));
}

static bool is_model_request(const char *scope)
{
    return strncmp(scope, "api.model.", 10) == 0 && kit_ends_with(scope, ".request");
}

json_t *openai_scopes_all(void)
{
    return json_pack("[s]", EVERYTHING);
}

bool openai_scopes_are_all(const json_t *scopes)
{
    return kit_list_has(scopes, EVERYTHING);
}

bool openai_scopes_name(const json_t *scopes, const char *scope)
{
    return kit_list_has(scopes, scope) || openai_scopes_are_all(scopes);
}

bool openai_scopes_cover(const json_t *scopes, const char *scope)
{
    return openai_scopes_name(scopes, scope) ||
           (kit_ends_with(scope, ".read") && kit_list_has(scopes, ALL_READS)) ||
           (is_model_request(scope) && kit_list_has(scopes, "api.model.request"));
}

static void add_where(json_t *result, const json_t *scopes, const json_t *ceiling, bool covered)
{
    for (size_t i = 0; i < json_array_size(scopes); i++)
        if (openai_scopes_cover(ceiling, scope_at(scopes, i)) == covered)
            add(result, scope_at(scopes, i));
}

void openai_scopes_add(json_t *scopes, const json_t *more)
{
    for (size_t i = 0; i < json_array_size(more); i++)
        add(scopes, scope_at(more, i));
}

json_t *openai_scopes_common(const json_t *a, const json_t *b)
{
    json_t *common = json_array();
    add_where(common, a, b, true);
    add_where(common, b, a, true);
    return common;
}

json_t *openai_scopes_beyond(const json_t *scopes, const json_t *ceiling)
{
    json_t *beyond = json_array();
    add_where(beyond, scopes, ceiling, false);
    return beyond;
}

json_t *openai_scopes_inference(const json_t *ceiling)
{
    json_auto_t *wanted = json_array();
    if (kit_list_has(ceiling, "model.read")) /* the older name of api.model.read */
        add(wanted, "model.read");
    for (size_t i = 0; i < CT_COUNT(inference); i++)
        add(wanted, inference[i]);
    return openai_scopes_common(wanted, ceiling);
}

json_t *openai_scopes_reading(const json_t *ceiling)
{
    json_auto_t *reads = json_pack("[s]", ALL_READS);
    return openai_scopes_common(reads, ceiling);
}

static bool is_administration(const char *scope)
{
    static const char *const families[] = {"api.management.", "api.organization.",
                                           "api.api_keys.",   "api.roles.",
                                           "api.groups.",     "api.audit_logs."};
    for (size_t i = 0; i < CT_COUNT(families); i++)
        if (strncmp(scope, families[i], strlen(families[i])) == 0)
            return true;
    return false;
}

json_t *openai_scopes_without_administration(const json_t *scopes)
{
    json_t *left = json_array();
    for (size_t i = 0; i < json_array_size(scopes); i++)
        if (!is_administration(scope_at(scopes, i)))
            add(left, scope_at(scopes, i));
    return left;
}

json_t *openai_scopes_published(const json_t *scopes)
{
    json_auto_t *published = json_pack("[ss]", OPENAI_READ_FILES, OPENAI_WRITE_FILES);
    for (size_t i = 0; i < DOCUMENTED; i++)
        add(published, inference[i]);
    json_t *left = json_array();
    add_where(left, published, scopes, true);
    return left;
}

json_t *openai_scopes_documented(const json_t *scopes)
{
    json_auto_t *reported = json_array();
    for (size_t i = DOCUMENTED; i < CT_COUNT(inference); i++)
        add(reported, inference[i]);
    return openai_scopes_beyond(scopes, reported);
}

char *openai_scopes_text(const json_t *scopes)
{
    if (openai_scopes_are_all(scopes))
        return ct_strdup("all scopes");
    ct_text text = {0};
    for (size_t i = 0; i < json_array_size(scopes); i++)
        ct_text_printf(&text, "%s%s", i ? ", " : "", scope_at(scopes, i));
    return ct_text_take(&text);
}
