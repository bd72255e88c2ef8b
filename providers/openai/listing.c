#include "listing.h"
#include "api.h"
#include "key.h"

/* Without this parameter, the list can leave out keys that work. */
#define KEYS_PATH "/organization/projects/{}/api_keys?owner_project_access=any"

typedef struct openai_cached {
    bool loading;
    int64_t begun_ms; /* when the fetch of `listing` began */
    json_t *listing;
    ct_error error; /* of the last fetch, for those who waited for it */
} openai_cached;

const json_t *openai_owner_of(const json_t *key)
{
    const json_t *owner = json_object_get(key, "owner");
    const json_t *nested = json_object_get(owner, openai_text(owner, "type"));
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
        if (json_object_get(by_id, openai_text(item, "id")))
            continue; /* pages can overlap */
        json_object_set(by_id, openai_text(item, "id"), item);
        const char *redacted = openai_text(item, "redacted_value");
        if (strlen(redacted) >= OPENAI_ENDING_SIZE)
            file_under(by_ending, redacted + strlen(redacted) - OPENAI_ENDING_SIZE, item);
        file_under(by_owner, openai_text(openai_owner_of(item), "id"), item);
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
        if (openai_fits(openai_text(item, "redacted_value"), key))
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
    return openai_path(list == OPENAI_KEYS ? KEYS_PATH : KEYS_PATH "&status=inactive", project);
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
    bool none = list == OPENAI_REVOKED_KEYS || openai_same(reply.code, "project_archived");
    if (!none && openai_expect(job, doing, &reply) != CT_OK)
        return job->error->status;
    for (size_t i = 0; project && i < json_array_size(items); i++)
        json_object_set_new(json_array_get(items, i), "project", json_string(project));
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

static openai_cached *cached_as(ct_service *service, const char *name)
{
    const json_t *place = json_object_get(service->cached_at, name);
    if (place)
        return service->cached[json_integer_value(place)];
    size_t count = json_object_size(service->cached_at);
    if ((count & (count - 1)) == 0)
        service->cached = ct_resize(service->cached, count ? 2 * count : 1, sizeof(void *));
    json_object_set_new(service->cached_at, name, json_integer((json_int_t)count));
    return service->cached[count] = ct_alloc(1, sizeof(openai_cached));
}

/* Called with the lock held, which it releases while it fetches. */
static ct_status refresh(const openai_job *job, openai_list list, const char *project,
                         int64_t since, openai_cached *entry)
{
    ct_service *service = job->service;
    entry->loading = true;
    pthread_mutex_unlock(&service->lock);
    int64_t begun_ms = ct_clock_ms();
    json_t *listing = NULL;
    ct_status status = list == OPENAI_ALL_KEYS ? fetch_all(job, since, &listing)
                                               : fetch(job, list, project, &listing);
    pthread_mutex_lock(&service->lock);
    entry->loading = false;
    entry->error = status == CT_OK ? (ct_error){0} : *job->error;
    if (status == CT_OK) {
        json_decref(entry->listing);
        entry->listing = listing;
        entry->begun_ms = begun_ms;
    }
    pthread_cond_broadcast(&service->loaded);
    return status;
}

ct_status openai_listing(const openai_job *job, openai_list list, const char *project,
                         int64_t since, json_t **listing)
{
    ct_service *service = job->service;
    CT_SCOPED char *name = path_of(list, project);
    ct_status status = CT_OK;
    pthread_mutex_lock(&service->lock);
    openai_cached *entry = cached_as(service, name);
    while (status == CT_OK && !(entry->listing && entry->begun_ms > since)) {
        if (!entry->loading) {
            status = refresh(job, list, project, since, entry);
            break;
        }
        /* The fetch has its own deadline. Sharing its failure keeps the waiters from running
         * into the same timeout one after another. */
        pthread_cond_wait(&service->loaded, &service->lock);
        if (!entry->loading && entry->error.status != CT_OK) {
            *job->error = entry->error;
            status = entry->error.status;
        }
    }
    if (status == CT_OK) {
        json_decref(*listing);
        *listing = json_incref(entry->listing);
    }
    pthread_mutex_unlock(&service->lock);
    return status;
}

void openai_listings_drop(ct_service *service)
{
    for (size_t i = 0; i < json_object_size(service->cached_at); i++) {
        json_decref(service->cached[i]->listing);
        ct_free(service->cached[i]);
    }
    ct_free(service->cached);
    json_decref(service->cached_at);
}

void openai_mark_handled(ct_service *service, const char *id)
{
    pthread_mutex_lock(&service->lock);
    json_object_set_new(service->handled, id, json_true());
    pthread_mutex_unlock(&service->lock);
}

bool openai_is_handled(ct_service *service, const char *id)
{
    pthread_mutex_lock(&service->lock);
    bool handled = json_object_get(service->handled, id) != NULL;
    pthread_mutex_unlock(&service->lock);
    return handled;
}
