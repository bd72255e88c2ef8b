#include "listing.h"
#include "api.h"
#include "key.h"

/* Without this parameter, the list can leave out keys that work. */
#define KEYS_PATH "/organization/projects/{}/api_keys?owner_project_access=any"

typedef struct {
    const openai_job *job;
    openai_list list;
    const char *project;
    int64_t since;
} query;

const json_t *openai_owner_of(const json_t *key)
{
    const json_t *owner = json_object_get(key, "owner");
    const json_t *nested = json_object_get(owner, kit_text(owner, "type"));
    return json_is_object(nested) ? nested : owner;
}

json_t *openai_listed(const json_t *listing, const char *index, const char *name)
{
    return name ? json_object_get(json_object_get(listing, index), name) : NULL;
}

static void file_under(json_t *index, const char *name, json_t *item)
{
    if (!json_object_get(index, name))
        json_object_set_new_nocheck(index, name, json_array());
    json_array_append(json_object_get(index, name), item);
}

static json_t *make_listing(json_t *items)
{
    json_t *by_id = json_object();
    json_t *by_ending = json_object();
    json_t *by_owner = json_object();
    size_t index;
    json_t *item;
    json_array_foreach (items, index, item) {
        if (json_object_get(by_id, kit_text(item, "id")))
            continue; /* pages can overlap */
        json_object_set(by_id, kit_text(item, "id"), item);
        const char *redacted = kit_text(item, "redacted_value");
        if (strlen(redacted) >= OPENAI_ENDING_SIZE)
            file_under(by_ending, redacted + strlen(redacted) - OPENAI_ENDING_SIZE, item);
        file_under(by_owner, kit_text(openai_owner_of(item), "id"), item);
    }
    return json_pack("{sOsososo}", "items", items, "by_id", by_id, "by_ending", by_ending,
                     "by_owner", by_owner);
}

json_t *openai_matches(const json_t *listing, const ct_secret *key)
{
    const char *ending = ct_secret_expose(key) + ct_secret_size(key) - OPENAI_ENDING_SIZE;
    const json_t *alike = openai_listed(listing, "by_ending", ending);
    json_t *matches = json_array();
    size_t index;
    json_t *item;
    json_array_foreach (alike, index, item)
        if (openai_fits(kit_text(item, "redacted_value"), key))
            json_array_append(matches, item);
    return matches;
}

static char *path_of(openai_list list, const char *project)
{
    if (list == OPENAI_PROJECTS)
        return ct_strdup("/organization/projects");
    if (list == OPENAI_ALL_KEYS)
        return ct_strdup("*");
    if (!project)
        return ct_strdup("/organization/admin_api_keys");
    return openai_path(list == OPENAI_KEYS ? KEYS_PATH : KEYS_PATH "&status=all", project);
}

static json_t *hand_over(void *listing, ct_error *error)
{
    (void)error;
    return json_incref(listing);
}

/* Leaves the revoked keys in `items`. The rest become the project's OPENAI_KEYS unless it has them,
 * which saves one of the few listings that OpenAI allows in a minute. */
static void share_live_keys(const openai_job *job, const char *project, json_t *items)
{
    json_auto_t *all = json_copy(items);
    json_auto_t *live = json_array();
    json_array_clear(items);
    size_t index;
    json_t *key;
    json_array_foreach (all, index, key) {
        bool is_revoked =
            kit_same(kit_text(key, "status"), "inactive") || kit_integer(key, "deleted_at");
        json_array_append(is_revoked ? items : live, key);
    }
    CT_SCOPED char *name = path_of(OPENAI_KEYS, project);
    json_auto_t *listing = make_listing(live);
    ct_error ignored = {0};
    json_decref(
        kit_cache_get(job->service->listings, name, KIT_ANY_AGE, hand_over, listing, &ignored));
}

static ct_status fetch(const openai_job *job, openai_list list, const char *project,
                       json_t **listing)
{
    const char *doing = list == OPENAI_PROJECTS ? "list the projects" : "list the keys";
    CT_SCOPED char *path = path_of(list, project);
    json_auto_t *items = json_array();
    OPENAI_SCOPED_REPLY reply = {0};
    if (openai_pages(job, doing, (openai_request){.path = path}, items, &reply) != CT_OK)
        return job->error->status;
    bool none = list == OPENAI_REVOKED_KEYS || kit_same(reply.code, "project_archived");
    if (!none && openai_expect(job, doing, &reply) != CT_OK)
        return job->error->status;
    for (size_t i = 0; project && i < json_array_size(items); i++)
        json_object_set_new(json_array_get(items, i), "project", json_string(project));
    if (list == OPENAI_REVOKED_KEYS && reply.http.status == 200)
        share_live_keys(job, project, items);
    *listing = make_listing(items);
    const char *organization = ct_json_string(reply.http.headers, "openai-organization");
    json_object_set_new(*listing, "organization", ct_json_text(organization));
    return CT_OK;
}

static ct_status fetch_all(const openai_job *job, int64_t since, json_t **listing)
{
    json_auto_t *projects = NULL;
    if (openai_listing(job, OPENAI_PROJECTS, NULL, since, &projects) != CT_OK)
        return job->error->status;
    json_auto_t *items = json_array();
    const char *id;
    json_t *project;
    json_object_foreach (json_object_get(projects, "by_id"), id, project) {
        json_auto_t *keys = NULL;
        if (openai_listing(job, OPENAI_KEYS, id, since, &keys) != CT_OK)
            return job->error->status;
        json_array_extend(items, json_object_get(keys, "items"));
    }
    *listing = make_listing(items);
    return CT_OK;
}

static json_t *load(void *context, ct_error *error)
{
    const query *asked = context;
    openai_job job = {asked->job->service, asked->job->rotation, error};
    json_t *listing = NULL;
    if (asked->list == OPENAI_ALL_KEYS)
        fetch_all(&job, asked->since, &listing);
    else
        fetch(&job, asked->list, asked->project, &listing);
    return listing;
}

ct_status openai_listing(const openai_job *job, openai_list list, const char *project,
                         int64_t since, json_t **listing)
{
    CT_SCOPED char *name = path_of(list, project);
    json_t *found = kit_cache_get(job->service->listings, name, since, load,
                                  &(query){job, list, project, since}, job->error);
    if (!found)
        return job->error->status;
    json_decref(*listing);
    *listing = found;
    return CT_OK;
}

bool openai_has_listed(const openai_job *job, const char *project)
{
    CT_SCOPED char *name = path_of(OPENAI_KEYS, project);
    return kit_cache_has(job->service->listings, name);
}
