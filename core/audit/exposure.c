#include "core/audit/exposure.h"
#include "core/discover/signs.h"
#include "core/discover/survey.h"

#include <stdlib.h>
#include <string.h>

enum { IS_SECRET = 1, IS_PART = 2, IS_NOTED = 4, IS_SEEN = 8, IS_WANTED = 16 };
/* The probe's text may have to fit in one argument. */
enum { HARMLESS_LIMIT = 60000 };

typedef struct {
    ct_survey *survey;
    ct_report *own; /* a file that is no store, read for this audit */
    const char *path;
    unsigned char *marks; /* one for each variable */
} origin;

typedef struct known {
    origin *from;
    const ct_variable *variable;
    struct known *same_value;
} known;

static const char *const HOME_FILES[] = {
    ".aws/credentials",
    ".pgpass",
    ".netrc",
    ".git-credentials",
    ".vault-token",
    ".kube/config",
    ".docker/config.json",
    ".config/gcloud/application_default_credentials.json",
    ".config/gh/hosts.yml",
    ".ssh/id_rsa",
    ".ssh/id_ecdsa",
    ".ssh/id_ed25519",
};

static bool is_stored(const ct_site *site, const char *value)
{
    size_t size = strlen(value);
    CT_EACH (const ct_site_store, store, &site->stores) {
        for (size_t i = 0; i < ct_variables_count(store->snapshot.variables); i++) {
            const char *held =
                ct_secret_expose(ct_variables_at(store->snapshot.variables, i)->value);
            if (size < CT_NEEDLE_MINIMUM ? strcmp(held, value) == 0 : strstr(held, value) != NULL)
                return true;
        }
    }
    return false;
}

static void **digest_slot(ct_map *map, const ct_probe *probe, const ct_secret *value)
{
    ct_probe_digest digest = ct_probe_digest_of(probe, value);
    return ct_map_slot(map, &digest, sizeof digest);
}

/* credturn's own secrets stay with it under any name, unless the application has them too. */
static void build_environment(ct_exposure *exposure, const ct_probe *probe)
{
    CT_SCOPED_VARIABLES all = ct_variables_new();
    for (char *const *entry = ct_environment(); *entry; entry++) {
        const char *value = strchrnul(*entry, '=');
        CT_SCOPED char *name = ct_strndup(*entry, (size_t)(value - *entry));
        if (!*value++ || strcmp(name, CT_CANARY) == 0)
            continue;
        const ct_variable *added = ct_variables_add(all, name, value, strlen(value));
        if (*value && ct_environment_is_withheld(name) && !is_stored(exposure->site, value))
            *digest_slot(&exposure->withheld, probe, added->value) = exposure;
    }
    exposure->given = ct_variables_new();
    for (size_t i = 0; i < ct_variables_count(all); i++) {
        const ct_variable *each = ct_variables_at(all, i);
        size_t size = ct_secret_size(each->value);
        bool telling = size >= CT_NEEDLE_MINIMUM || ct_environment_is_withheld(each->name);
        if (!telling || !*digest_slot(&exposure->withheld, probe, each->value))
            ct_variables_add(exposure->given, each->name, ct_secret_expose(each->value), size);
    }
    CT_SCOPED_SECRET canary = ct_secret_random(32);
    ct_variables_add(exposure->given, CT_CANARY, ct_secret_expose(canary), ct_secret_size(canary));
}

static void mark_variables(origin *added)
{
    CT_EACH (const ct_sighting, sighting, &added->survey->sightings) {
        for (size_t i = 0; i < sighting->finding->place_count; i++) {
            const ct_place *place = &sighting->finding->places[i];
            added->marks[place->variable->index] |=
                place->field == CT_FIELD_ID ? IS_PART : IS_SECRET;
        }
    }
    for (size_t i = 0; i < ct_variables_count(added->survey->variables); i++) {
        const ct_variable *each = ct_variables_at(added->survey->variables, i);
        ct_class class =
            ct_classify(each->name, ct_secret_expose(each->value), ct_secret_size(each->value))
                .class;
        if (!added->marks[i] && class != CT_CLASS_PLAIN)
            added->marks[i] = class == CT_CLASS_SECRET ? IS_SECRET : IS_NOTED;
        if (strcmp(each->name, CT_CANARY) == 0)
            added->marks[i] = IS_SECRET;
    }
}

static void add_file(ct_probe *probe, const char *path)
{
    if (path && !strchr(path, '\n') && !ct_json_has(probe->files, path))
        json_array_append_new(probe->files, json_string_nocheck(path));
}

static origin *add_origin(ct_exposure *exposure, ct_probe *probe, const ct_variables *variables,
                          const char *path)
{
    origin *added = ct_alloc(1, sizeof *added);
    added->survey = ct_survey_new(exposure->site, variables, NULL);
    added->marks = ct_alloc(ct_variables_count(variables), 1);
    added->path = path;
    add_file(probe, path);
    mark_variables(added);
    for (size_t i = 0; i < ct_variables_count(variables); i++) {
        known *value = ct_alloc(1, sizeof *value);
        void **slot =
            digest_slot(&exposure->by_digest, probe, ct_variables_at(variables, i)->value);
        *value = (known){added, ct_variables_at(variables, i), *slot};
        *slot = value;
        ct_list_add(&exposure->values, value);
    }
    ct_list_add(&exposure->origins, added);
    return added;
}

/* The runner may load a .env that the operator did not name as a store. */
static void add_local_dotenv(ct_exposure *exposure, ct_probe *probe)
{
    char path[4096];
    ct_report *report = NULL;
    ct_error ignored;
    if (!realpath(".env", path) || ct_json_has(probe->files, path))
        return;
    if (ct_report_read(path, "dotenv", &report, &ignored) != CT_OK)
        return;
    ct_report_resolve(report, NULL);
    if (report->environments.count)
        add_origin(exposure, probe, report->environments.items[0], report->source)->own = report;
    else
        ct_report_drop(&report);
}

static void add_referenced_files(ct_probe *probe, json_t *settings)
{
    const char *key;
    size_t index;
    json_t *value;
    add_file(probe, ct_json_string(settings, "file"));
    json_object_foreach (settings, key, value)
        add_referenced_files(probe, value);
    json_array_foreach (settings, index, value)
        add_referenced_files(probe, value);
}

static void add_usual_files(ct_probe *probe, const ct_config *config)
{
    for (size_t i = 0; ct_getenv("HOME") && i < CT_COUNT(HOME_FILES); i++) {
        CT_SCOPED char *path = ct_format("%s/%s", ct_getenv("HOME"), HOME_FILES[i]);
        add_file(probe, path);
    }
    const char *pointers[] = {"AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
                              "GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "PGPASSFILE"};
    for (size_t i = 0; i < CT_COUNT(pointers); i++)
        add_file(probe, ct_getenv(pointers[i]));
    add_file(probe, "/var/run/secrets/kubernetes.io/serviceaccount/token");
    json_t *own[] = {config->providers, config->stores, config->notify, config->state_key,
                     config->state_postgres};
    for (size_t i = 0; i < CT_COUNT(own); i++)
        add_referenced_files(probe, own[i]);
}

static unsigned char *marks_of(const known *value)
{
    return &value->from->marks[value->variable->index];
}

static void list_harmless(ct_exposure *exposure, ct_probe *probe)
{
    for (size_t i = 0; i < ct_variables_count(exposure->given); i++) {
        const ct_secret *value = ct_variables_at(exposure->given, i)->value;
        bool harmless = probe->harmless.size < HARMLESS_LIMIT;
        for (known *each = *digest_slot(&exposure->by_digest, probe, value); each;
             each = each->same_value)
            harmless &= !*marks_of(each);
        if (harmless)
            ct_text_printf(&probe->harmless, " %s", ct_probe_digest_of(probe, value).hex);
    }
}

void ct_exposure_prepare(ct_exposure *exposure, const ct_site *site, const ct_config *config,
                         ct_probe *probe)
{
    *exposure = (ct_exposure){
        .site = site, .stores = json_array(), .files = json_array(), .elsewhere = json_array()};
    for (size_t i = 0; i < CT_PROBE_SOURCES; i++)
        exposure->seen[i] = json_array();
    build_environment(exposure, probe);
    add_origin(exposure, probe, exposure->given, NULL);
    CT_EACH (const ct_site_store, store, &site->stores)
        add_origin(exposure, probe, store->snapshot.variables,
                   store->info.offline ? ct_json_string(store->settings, "path") : NULL);
    add_local_dotenv(exposure, probe);
    add_usual_files(probe, config);
    list_harmless(exposure, probe);
}

/* A secret that credturn never saw can be named, but not rotated. */
static void take_unknown(ct_exposure *exposure, const ct_probe_variable *seen,
                         const ct_state *state, ct_report *report)
{
    bool own = ct_map_get(&exposure->withheld, &seen->digest, sizeof seen->digest);
    if (!own && !seen->suspect && ct_name_read(seen->name, strlen(seen->name)) < CT_NAME_ISSUED)
        return;
    if (own || seen->source == CT_FROM_OUTER || seen->source == CT_FROM_INIT) {
        ct_json_add_once(exposure->elsewhere, seen->name);
        return;
    }
    CT_SCOPED_SECRET digest = ct_secret_new(seen->digest.hex, strlen(seen->digest.hex));
    ct_json_add_once(exposure->seen[seen->source], seen->name);
    json_array_append_new(report->fingerprints,
                          json_pack("{s:s,s:n,s:[s]}", "fingerprint",
                                    ct_state_fingerprint(state, "unseen", seen->name, digest).hex,
                                    "provider", "variables", seen->name));
}

/* Under its own name a value is that variable; under a new name it is whatever has that value. */
static void take_known(ct_exposure *exposure, const ct_probe_variable *seen, known *first)
{
    bool by_name = false;
    for (const known *each = first; each; each = each->same_value)
        by_name |= strcmp(each->variable->name, seen->name) == 0;
    for (const known *each = first; each; each = each->same_value) {
        if (by_name && strcmp(each->variable->name, seen->name) != 0)
            continue;
        if (strcmp(each->variable->name, CT_CANARY) == 0) {
            exposure->canary[seen->source] = true;
            continue;
        }
        *marks_of(each) |= IS_SEEN;
        if (*marks_of(each) & IS_SECRET)
            ct_json_add_once(exposure->seen[seen->source], seen->name);
    }
}

static void take_file(ct_exposure *exposure, const char *path)
{
    bool is_origin = false;
    CT_EACH (origin, each, &exposure->origins) {
        if (!each->path || strcmp(each->path, path) != 0)
            continue;
        is_origin = true;
        for (size_t i = 0; i < ct_variables_count(each->survey->variables); i++) {
            each->marks[i] |= IS_SEEN;
            if (each->marks[i] & IS_SECRET)
                ct_json_add_once(exposure->stores, path);
        }
    }
    if (!is_origin)
        ct_json_add_once(exposure->files, path);
}

static bool is_seen_secret(unsigned marks)
{
    return (marks & IS_SECRET) && (marks & IS_SEEN);
}

/* A user name or key id goes with its secret, whether or not the probe saw it too. */
static void want_whole_credentials(origin *from)
{
    CT_EACH (const ct_sighting, sighting, &from->survey->sightings) {
        const ct_finding *finding = sighting->finding;
        bool seen = false;
        for (size_t i = 0; i < finding->place_count; i++)
            seen |= finding->places[i].field == CT_FIELD_SECRET &&
                    is_seen_secret(from->marks[finding->places[i].variable->index]);
        for (size_t i = 0; seen && i < finding->place_count; i++)
            from->marks[finding->places[i].variable->index] |= IS_WANTED;
    }
}

static void add_environment(origin *from, ct_report *report)
{
    ct_variables *environment = ct_variables_new();
    want_whole_credentials(from);
    for (size_t i = 0; i < ct_variables_count(from->survey->variables); i++) {
        const ct_variable *each = ct_variables_at(from->survey->variables, i);
        unsigned marks = from->marks[i];
        bool neighbour = !(marks & (IS_SECRET | IS_PART | IS_NOTED));
        if (neighbour || (marks & IS_WANTED) ||
            ((marks & IS_SEEN) && (marks & (IS_SECRET | IS_NOTED))))
            ct_variables_add(environment, each->name, ct_secret_expose(each->value),
                             ct_secret_size(each->value))
                ->flags = each->flags;
        if (is_seen_secret(marks) || (marks & IS_WANTED))
            ct_json_add_once(report->names, each->name);
    }
    ct_list_add(&report->environments, environment);
}

void ct_exposure_resolve(ct_exposure *exposure, const ct_probe_answer *answer,
                         const ct_state *state, ct_report *report)
{
    CT_EACH (const ct_probe_variable, seen, &answer->variables) {
        known *first = ct_map_get(&exposure->by_digest, &seen->digest, sizeof seen->digest);
        if (strcmp(seen->name, CT_CANARY) != 0 &&
            (seen->source <= CT_FROM_PARENT || !seen->digest.hex[0]))
            ct_json_add_once(report->names, seen->name);
        if (first)
            take_known(exposure, seen, first);
        else if (seen->digest.hex[0])
            take_unknown(exposure, seen, state, report);
    }
    for (size_t i = 0; i < json_array_size(answer->files); i++)
        take_file(exposure, json_string_value(json_array_get(answer->files, i)));
    CT_EACH (origin, each, &exposure->origins)
        add_environment(each, report);
}

bool ct_exposure_any(const ct_exposure *exposure)
{
    for (size_t i = 0; i < CT_PROBE_SOURCES; i++)
        if (exposure->canary[i] || json_array_size(exposure->seen[i]))
            return true;
    return json_array_size(exposure->stores) || json_array_size(exposure->files) ||
           json_array_size(exposure->elsewhere);
}

void ct_exposure_drop(ct_exposure *exposure)
{
    CT_EACH (origin, each, &exposure->origins) {
        ct_survey_drop(&each->survey);
        ct_report_drop(&each->own);
        ct_free(each->marks);
        ct_free(each);
    }
    CT_EACH (known, value, &exposure->values)
        ct_free(value);
    ct_list_drop(&exposure->origins);
    ct_list_drop(&exposure->values);
    ct_map_drop(&exposure->by_digest);
    ct_map_drop(&exposure->withheld);
    ct_variables_drop(&exposure->given);
    for (size_t i = 0; i < CT_PROBE_SOURCES; i++)
        json_decref(exposure->seen[i]);
    json_decref(exposure->stores);
    json_decref(exposure->files);
    json_decref(exposure->elsewhere);
}
