/* OpenAI finds no key by its value, and a redacted value holds only about 16 bits. So a match
 * alone never selects a key for deletion. The argument is: the key works, so it is listed
 * somewhere; OpenAI confirms where; and in that place only one entry fits. */
#include "locate.h"
#include "key.h"
#include "listing.h"

/* The old key existed before the run began, so a list that lacks it is fetched again only in
 * case it lagged; not for each of many foreign keys. */
enum { LISTING_LAG_MS = 5000, REVOCATION_LAG_S = 3600, MOST_CHALLENGES = 8 };
/* OpenAI allows about 30 listings of keys in a minute. */
enum { FEW_PROJECTS = 8 };

#define NO_PROJECT "proj_000000000000000000000000"

typedef struct {
    const openai_job *job;
    const ct_secret *value;
    const openai_reply *probe;
    json_t *matches;
    bool confirmed; /* if the key is listed at all, it is among `matches` */
    bool foreign;
    bool is_costly; /* to look again would list the keys of many projects */
} search;

static void keep_matches(search *found, const char *project, const char *owner)
{
    json_auto_t *all = found->matches;
    found->matches = json_array();
    size_t index;
    json_t *key;
    json_array_foreach (all, index, key)
        if (kit_same(project, ct_json_string(key, "project")) ||
            kit_same(owner, ct_json_string(openai_owner_of(key), "id")))
            json_array_append(found->matches, key);
}

static bool is_decided(const search *found)
{
    size_t count = json_array_size(found->matches);
    return found->foreign || count == 0 || (count == 1 && found->confirmed);
}

/* Checks an admin key's organization. An admin key is ours if it is shown the same admin keys as we
 * are. */
static void compare_admin_keys(search *found, const json_t *ours)
{
    const json_t *seen = json_array_get(json_object_get(found->probe->json, "data"), 0);
    const char *id = ct_json_string(seen, "id");
    if (id) {
        found->confirmed = openai_listed(ours, "by_id", id) != NULL;
        found->foreign = !found->confirmed;
    }
}

static ct_status match_in(search *found, openai_list list, const char *project, int64_t since)
{
    const openai_job *job = found->job;
    json_auto_t *keys = NULL;
    /* The revoked keys are needed later, and bring the others with them. */
    if ((project &&
         openai_listing(job, OPENAI_REVOKED_KEYS, project, KIT_ANY_AGE, &keys) != CT_OK) ||
        openai_listing(job, list, project, since, &keys) != CT_OK)
        return job->error->status;
    json_decref(found->matches);
    found->matches = openai_matches(keys, found->value);
    if (list == OPENAI_KEYS && !project)
        compare_admin_keys(found, keys);
    return CT_OK;
}

/* Finds whether OpenAI refuses the key beside the id of a project that is not its own. */
static ct_status checks_projects(const search *found, bool *checks)
{
    OPENAI_SCOPED_REPLY reply = {0};
    ct_status status = openai_probe(found->job, found->value, NO_PROJECT, &reply);
    *checks = status == CT_OK && openai_answer_of(&reply) == OPENAI_UNCLEAR;
    return status;
}

/* Finds the key's project without listing keys, by presenting it beside each project's id. Keys
 * that leak together often share a project, so those that were listed go first. Leaves `project`
 * NULL if none takes it, or if OpenAI does not check. */
static ct_status ask_each_project(search *found, const json_t *projects, const char **project)
{
    const openai_job *job = found->job;
    bool checks;
    if (checks_projects(found, &checks) != CT_OK || !checks)
        return job->error->status;
    json_auto_t *items = json_array();
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(projects, "items"), index, item) {
        bool is_likely = openai_has_listed(job, kit_text(item, "id"));
        json_array_insert(items, is_likely ? 0 : json_array_size(items), item);
    }
    OPENAI_SCOPED_REPLY reply = {0};
    json_array_foreach (items, index, item) {
        if (openai_probe(job, found->value, kit_text(item, "id"), &reply) != CT_OK)
            return job->error->status;
        if (openai_is_alive(&reply)) {
            *project = kit_text(item, "id");
            return CT_OK;
        }
    }
    found->foreign = !found->confirmed;
    return CT_OK;
}

static ct_status gather_from_many(search *found, const json_t *projects)
{
    const char *project = NULL;
    found->is_costly = true;
    if (ask_each_project(found, projects, &project) != CT_OK || found->foreign ||
        (project && match_in(found, OPENAI_KEYS, project, KIT_ANY_AGE) != CT_OK))
        return found->job->error->status;
    if (!json_array_size(found->matches))
        return match_in(found, OPENAI_ALL_KEYS, NULL, KIT_ANY_AGE);
    found->confirmed = true;
    return CT_OK;
}

static ct_status gather(search *found, int64_t since)
{
    const openai_job *job = found->job;
    const json_t *headers = found->probe->http.headers;
    json_auto_t *projects = NULL;
    if (openai_listing(job, OPENAI_PROJECTS, NULL, since, &projects) != CT_OK)
        return job->error->status;
    bool admin = openai_kind_of(found->value) == OPENAI_ADMIN_KEY;
    const char *project = admin ? NULL : ct_json_string(headers, "openai-project");
    found->foreign = project && !openai_listed(projects, "by_id", project);
    if (found->foreign)
        return CT_OK;
    /* The header holds an id or a slug, so only equality means anything. */
    found->confirmed = project || kit_same(ct_json_string(headers, "openai-organization"),
                                           ct_json_string(projects, "organization"));
    if (admin || project)
        return match_in(found, OPENAI_KEYS, project, since);
    if (json_object_size(json_object_get(projects, "by_id")) > FEW_PROJECTS)
        return gather_from_many(found, projects);
    return match_in(found, OPENAI_ALL_KEYS, NULL, since);
}

/* Tests whether a key belongs to a project. A key is refused beside the id of a project that is not
 * its own. A made-up id comes first, to see that OpenAI does check. */
static ct_status challenge(search *found)
{
    const openai_job *job = found->job;
    if (openai_kind_of(found->value) == OPENAI_ADMIN_KEY ||
        json_array_size(found->matches) > MOST_CHALLENGES)
        return CT_OK;
    bool checks;
    if (checks_projects(found, &checks) != CT_OK || !checks)
        return job->error->status;
    OPENAI_SCOPED_REPLY reply = {0};
    for (size_t i = 0; i < json_array_size(found->matches); i++) {
        json_auto_t *key = json_incref(json_array_get(found->matches, i));
        if (openai_probe(job, found->value, kit_text(key, "project"), &reply) != CT_OK)
            return job->error->status;
        if (openai_is_alive(&reply)) {
            keep_matches(found, kit_text(key, "project"), NULL);
            found->confirmed = true;
            return CT_OK;
        }
    }
    found->foreign = !found->confirmed;
    return CT_OK;
}

static ct_status compare_organizations(search *found, const json_t *theirs)
{
    OPENAI_SCOPED_REPLY reply = {0};
    openai_request request = {.path = "/organization"};
    if (openai_send(found->job, "read the organization", request, &reply) != CT_OK)
        return found->job->error->status;
    const char *ours = ct_json_string(reply.json, "id");
    bool member = false;
    for (size_t i = 0; i < json_array_size(theirs); i++)
        member |= kit_same(ours, ct_json_string(json_array_get(theirs, i), "id"));
    found->foreign = ours && !member;
    found->confirmed = member && json_array_size(theirs) == 1;
    return CT_OK;
}

/* Asks whose the key is. GET /me is outside the published specification, so only what it affirms is
 * used. */
static ct_status ask_owner(search *found)
{
    OPENAI_SCOPED_REPLY reply = {0};
    openai_request request = {.path = "/me", .key = found->value};
    if (openai_send(found->job, "ask whose the key is", request, &reply) != CT_OK)
        return found->job->error->status;
    const char *id = ct_json_string(reply.json, "id");
    const json_t *homes = json_object_get(json_object_get(reply.json, "orgs"), "data");
    for (size_t i = 0; i < json_array_size(found->matches); i++) {
        if (kit_same(id, kit_text(openai_owner_of(json_array_get(found->matches, i)), "id"))) {
            keep_matches(found, NULL, id);
            /* A person in several organizations may hold the key in another one. */
            found->confirmed |= json_array_size(homes) <= 1;
            break;
        }
    }
    return found->confirmed || !json_array_size(homes) ? CT_OK
                                                       : compare_organizations(found, homes);
}

static ct_status refuse(const search *found, const char *why)
{
    CT_SCOPED_TEXT ids = {0};
    size_t index;
    json_t *key;
    json_array_foreach (found->matches, index, key)
        ct_text_printf(&ids, "%s%s \"%s\"", index ? ", " : "", kit_text(key, "id"),
                       kit_text(key, "name"));
    ct_fail(found->job->error, CT_REFUSED, "the key works, and it ends like %s: %s", why, ids.data);
    return ct_hint(found->job->error, "credturn deletes no key on a guess; replace and delete the "
                                      "right one in OpenAI's dashboard, then run this again");
}

/* Checks that the old key is no deleted one. A key that was just deleted is no longer listed, yet
 * can go on working for a while. Then the one entry that fits would be another key's. */
static ct_status rule_out_revoked(const search *found)
{
    const char *project = ct_json_string(json_array_get(found->matches, 0), "project");
    if (!project)
        return CT_OK;
    json_auto_t *revoked = NULL;
    if (openai_listing(found->job, OPENAI_REVOKED_KEYS, project, KIT_ANY_AGE, &revoked) != CT_OK)
        return found->job->error->status;
    json_auto_t *twins = openai_matches(revoked, found->value);
    size_t index;
    json_t *twin;
    json_array_foreach (twins, index, twin)
        if (kit_integer(twin, "deleted_at") > ct_now() - REVOCATION_LAG_S)
            return refuse(found, "a key that was deleted within the hour, but also like");
    return CT_OK;
}

static ct_status conclude(const search *found)
{
    ct_error *error = found->job->error;
    size_t count = json_array_size(found->matches);
    if (found->foreign || (count == 0 && !found->confirmed)) {
        ct_fail(error, CT_FOREIGN, "the key works, but is not one of this OpenAI organization's");
        return ct_hint(error, "add a provider with an admin key of its organization, or have its "
                              "owner delete it");
    }
    if (count == 0) {
        ct_fail(error, CT_FAILED, "the key works, but OpenAI does not list it");
        return ct_hint(error, "a deleted key can work for some minutes: run this again, and if "
                              "it still works, tell OpenAI's support");
    }
    if (count > 1)
        return refuse(found, "several keys");
    if (!found->confirmed && !kit_flag(found->job->service->settings, "trust_ending"))
        return refuse(found, "one of this organization's, but OpenAI does not confirm that it is");
    return rule_out_revoked(found);
}

static ct_status run(search *found)
{
    ct_status status = gather(found, KIT_ANY_AGE);
    if (status == CT_OK && !found->is_costly &&
        (found->foreign || !json_array_size(found->matches)))
        status = gather(found, ct_clock_ms() - LISTING_LAG_MS);
    if (status == CT_OK && !is_decided(found))
        status = challenge(found);
    if (status == CT_OK && !is_decided(found))
        status = ask_owner(found);
    return status == CT_OK ? conclude(found) : status;
}

ct_status openai_locate(const openai_job *job, const openai_reply *probe, json_t **key)
{
    search found = {.job = job, .value = job->rotation->old.secret, .probe = probe};
    ct_status status = run(&found);
    if (status == CT_OK)
        *key = json_incref(json_array_get(found.matches, 0));
    json_decref(found.matches);
    return status;
}
