/* A throwaway service account in an existing project, which the journal holds as `project`. A key
 * has no sessions, so the thief only uses it. */
#include "drill.h"

#include "account.h"
#include "key.h"

#define VARIABLE "OPENAI_API_KEY"
enum { LIFETIME_S = 86400 }; /* where a policy wants one */

/* Each refuses an empty request, so nothing is made or billed. */
static const char *const inference[] = {
    "/responses",   "/chat/completions",   "/completions",  "/embeddings",
    "/moderations", "/images/generations", "/audio/speech", "/audio/transcriptions"};

static openai_name name_of(const ct_drill *drill)
{
    openai_name name;
    (void)snprintf(name.text, sizeof name.text, "credturn-drill-%s", drill->tag);
    return name;
}

static char *accounts_path(const ct_drill *drill)
{
    return openai_path("/organization/projects/{}/service_accounts",
                       kit_text(drill->journal, "project"));
}

static ct_status refuse(ct_error *error)
{
    error->status = CT_REFUSED;
    return ct_hint(error, "give the admin key write access to Organization Administration, as "
                          "configs/openai-admin.txt shows");
}

/* The project with this id or, for NULL, the first. */
static const json_t *choose_project(const json_t *projects, const char *id)
{
    size_t at;
    const json_t *project;
    json_array_foreach (projects, at, project)
        if (!id || kit_same(kit_text(project, "id"), id))
            return project;
    return NULL;
}

static ct_status plan(ct_service *service, ct_drill *drill)
{
    openai_job job = {service, NULL, &drill->error};
    const char *wanted = ct_json_string(drill->settings, "drill_project");
    const char *doing = "list the projects";
    openai_request request = {.path = "/organization/projects"};
    json_auto_t *projects = json_array();
    OPENAI_SCOPED_REPLY reply = {0};
    if (openai_pages(&job, doing, request, projects, &reply) != CT_OK ||
        openai_expect(&job, doing, &reply) != CT_OK)
        return openai_lacks_scope(&reply) ? refuse(&drill->error) : drill->error.status;
    const json_t *project = choose_project(projects, wanted);
    if (!project || ct_is_protected(kit_text(project, "id"))) {
        ct_fail(&drill->error, CT_REFUSED, "%s",
                project  ? "the drill's project is protected"
                : wanted ? "`drill_project` is the id of no active project"
                         : "the organization has no active project");
        return ct_hint(&drill->error,
                       "set `drill_project` to the id (proj_...) of a spare project");
    }
    json_object_set(drill->journal, "project", json_object_get(project, "id"));
    ct_drill_note(drill, CT_NOTE_PRINCIPAL, "%s", name_of(drill).text);
    ct_drill_note(drill, CT_NOTE_CHANGE, "create the service account %s, with a key, in project %s",
                  name_of(drill).text, kit_text(project, "name"));
    ct_drill_note(drill, CT_NOTE_CHANGE,
                  "send each inference endpoint an empty request, which costs nothing");
    return CT_OK;
}

/* Deletes the throwaway and the accounts that its rotation made. `found` says if there were any. */
static ct_status delete_accounts(const openai_job *job, const ct_drill *drill, bool *found)
{
    const char *doing = "list the service accounts";
    openai_name of_rotation = openai_own_name(&(ct_rotation){.tag = drill->tag});
    CT_SCOPED char *path = accounts_path(drill);
    json_auto_t *accounts = json_array();
    OPENAI_SCOPED_REPLY reply = {0};
    *found = false;
    if (openai_pages(job, doing, (openai_request){.path = path}, accounts, &reply) != CT_OK ||
        kit_same(reply.code, "project_archived"))
        return job->error->status;
    if (openai_is_missing(&reply))
        return ct_fail(job->error, CT_FOREIGN, "this organization has no project %s",
                       kit_text(drill->journal, "project"));
    if (openai_expect(job, doing, &reply) != CT_OK)
        return job->error->status;
    size_t at;
    const json_t *account;
    json_array_foreach (accounts, at, account) {
        const char *name = kit_text(account, "name");
        if (!kit_same(name, name_of(drill).text) && !kit_same(name, of_rotation.text))
            continue;
        *found = true;
        CT_SCOPED char *id = openai_path("{}", kit_text(account, "id"));
        CT_SCOPED char *one = ct_format("%s/%s", path, id);
        CT_SCOPED char *deleting = ct_format("delete service account %s", name);
        openai_request request = {.method = "DELETE", .path = one, .changes = true};
        if (openai_send(job, deleting, request, &reply) != CT_OK ||
            (!openai_is_missing(&reply) && openai_expect(job, deleting, &reply) != CT_OK))
            return job->error->status;
    }
    return CT_OK;
}

/* Takes over `body`. */
static ct_status post(const openai_job *job, const char *path, json_t *body, openai_reply *reply)
{
    json_auto_t *owned = body;
    openai_request request = {.method = "POST", .path = path, .body = owned, .changes = true};
    return openai_call(job, "create the throwaway", request, reply);
}

/* Under a policy on lifetimes, the account comes first, and then its role and a key that expires.
 */
static ct_status create_in_parts(const openai_job *job, const ct_drill *drill, openai_reply *reply)
{
    CT_SCOPED char *path = accounts_path(drill);
    openai_name name = name_of(drill);
    if (post(job, path, json_pack("{sssb}", "name", name.text, "create_service_account_only", true),
             reply) != CT_OK)
        return job->error->status;
    CT_SCOPED char *id = openai_path("{}", kit_text(reply->json, "id"));
    CT_SCOPED char *account = ct_format("%s/%s", path, id);
    CT_SCOPED char *keys = ct_format("%s/api_keys", account);
    if (post(job, account, json_pack("{ss}", "role", "member"), reply) != CT_OK)
        return job->error->status;
    return post(job, keys, json_pack("{sssi}", "name", name.text, "expires_in_seconds", LIFETIME_S),
                reply);
}

static ct_status create(const openai_job *job, ct_drill *drill)
{
    CT_SCOPED char *path = accounts_path(drill);
    OPENAI_SCOPED_REPLY reply = {0};
    bool found, was_asked = drill->made;
    /* A key's value is shown once, so an account whose reply was lost is of no use. */
    if (was_asked && delete_accounts(job, drill, &found) != CT_OK)
        return job->error->status;
    drill->made = true;
    post(job, path, json_pack("{ss}", "name", name_of(drill).text), &reply);
    const json_t *key = json_object_get(reply.json, "api_key");
    if (openai_lacks_scope(&reply)) {
        drill->made = was_asked;
        return refuse(job->error);
    }
    if (reply.http.status == 400) {
        kit_forgive(job->error);
        create_in_parts(job, drill, &reply);
        key = reply.json;
    }
    if (job->error->status != CT_OK)
        return job->error->status;
    CT_SCOPED_SECRET secret = ct_secret_new(kit_text(key, "value"), strlen(kit_text(key, "value")));
    ct_secret_guard(secret);
    if (!openai_is_plain(secret))
        return ct_fail(job->error, CT_IN_DOUBT, "the new service account has no usable key");
    ct_variables_add(drill->leaked, VARIABLE, ct_secret_expose(secret), ct_secret_size(secret));
    return CT_OK;
}

static ct_status make_throwaway(ct_service *service, ct_drill *drill)
{
    openai_job job = {service, NULL, &drill->error};
    OPENAI_SCOPED_REPLY reply = {0};
    if ((!ct_variables_count(drill->leaked) && create(&job, drill) != CT_OK) ||
        openai_probe(&job, ct_variables_find(drill->leaked, VARIABLE)->value, NULL, &reply) !=
            CT_OK)
        return drill->error.status;
    CT_SCOPED char *otherwise = ct_format(
        "the throwaway's key does not work: OpenAI answers %ld %s", reply.http.status, reply.code);
    ct_drill_settle(drill, openai_is_alive(&reply) && !openai_lacks_scope(&reply),
                    service->settle_ms, otherwise);
    return drill->error.status;
}

static void add_to_list(ct_text *list, const char *path, const openai_reply *reply)
{
    ct_text_printf(list, "%s%s", list->size ? ", " : "", path);
    if (reply)
        ct_text_printf(list, " (%ld%s%s)", reply->http.status, *reply->code ? " " : "",
                       reply->code);
}

/* Asks each inference endpoint with the narrowed key. One that finds fault with the request has
 * let the key in. */
static ct_status check(ct_service *service, ct_drill *drill)
{
    openai_job job = {service, NULL, &drill->error};
    json_auto_t *empty = json_object();
    CT_SCOPED_TEXT open = {0};
    CT_SCOPED_TEXT closed = {0};
    CT_SCOPED_TEXT unknown = {0};
    CT_SCOPED char *reason = NULL;
    for (size_t at = 0; at < CT_COUNT(inference); at++) {
        OPENAI_SCOPED_REPLY reply = {0};
        CT_SCOPED char *doing = ct_format("try %s", inference[at]);
        openai_request request = {.method = "POST",
                                  .path = inference[at],
                                  .body = empty,
                                  .key = ct_variables_find(drill->delivered, VARIABLE)->value};
        if (openai_send(&job, doing, request, &reply) != CT_OK)
            return drill->error.status;
        if (openai_lacks_scope(&reply) && !reason)
            reason = ct_strdup(reply.message);
        if (openai_lacks_scope(&reply))
            add_to_list(&closed, inference[at], &reply);
        else if (reply.http.status == 400 || reply.http.status == 200)
            add_to_list(&open, inference[at], NULL);
        else
            add_to_list(&unknown, inference[at], &reply);
    }
    if (open.size)
        ct_drill_note(drill, CT_NOTE_PROOF, "the narrowed key is let in at %s", open.data);
    if (unknown.size)
        ct_drill_note(drill, CT_NOTE_WARNING, "these say nothing of the narrowed key's scopes: %s",
                      unknown.data);
    if (!closed.size)
        return CT_OK;
    ct_fail(&drill->error, CT_FAILED, "the narrowed key is refused for its scopes at %s: %s",
            closed.data, reason);
    return ct_hint(&drill->error,
                   "`workload` would break an application that calls these; give its key a rule "
                   "with `privileges: keep`, or with the `scopes` that it needs");
}

static ct_status remove_throwaway(ct_service *service, ct_drill *drill)
{
    openai_job job = {service, NULL, &drill->error};
    bool found;
    if (delete_accounts(&job, drill, &found) == CT_OK && found)
        ct_drill_settle(drill, false, service->settle_ms,
                        "OpenAI still lists a service account that it has deleted");
    return drill->error.status;
}

const ct_drill_steps openai_drill = {plan, make_throwaway, NULL, check, remove_throwaway};
