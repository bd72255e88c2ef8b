#include "core/audit/known.h"
#include "core/classify/heuristics.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define SMALL "abcdefghijklmnopqrstuvwxyz"
#define WORD_BYTES SMALL "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+/.-"

/* The probe's text may have to fit in one argument. */
enum { HARMLESS_LIMIT = 40000 };
enum { SHORTEST_WORD = 16, LARGEST_FILE = 1 << 24 }; /* as in the probes */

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

static bool is_stored(const ct_backends *backends, const char *value)
{
    size_t size = strlen(value);
    CT_EACH (const ct_store_handle, store, &backends->stores) {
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

/* Makes the runner's environment. credturn's own secrets stay with it under any name, unless the
 * application has them too. */
static void build_environment(ct_known *known, const ct_backends *backends, const ct_probe *probe)
{
    CT_SCOPED_VARIABLES all = ct_variables_new();
    for (char *const *entry = ct_environment(); *entry; entry++) {
        const char *value = strchrnul(*entry, '=');
        CT_SCOPED char *name = ct_strndup(*entry, (size_t)(value - *entry));
        if (!*value++ || strcmp(name, CT_CANARY) == 0)
            continue;
        const ct_variable *added = ct_variables_add(all, name, value, strlen(value));
        if (*value && ct_environment_is_withheld(name) && !is_stored(backends, value))
            *digest_slot(&known->withheld, probe, added->value) = known;
    }
    known->given = ct_variables_new();
    for (size_t i = 0; i < ct_variables_count(all); i++) {
        const ct_variable *each = ct_variables_at(all, i);
        size_t size = ct_secret_size(each->value);
        bool telling = size >= CT_NEEDLE_MINIMUM || ct_environment_is_withheld(each->name);
        if (!telling || !*digest_slot(&known->withheld, probe, each->value))
            ct_variables_add(known->given, each->name, ct_secret_expose(each->value), size);
    }
    CT_SCOPED_SECRET canary = ct_secret_random(32);
    ct_variables_add(known->given, CT_CANARY, ct_secret_expose(canary), ct_secret_size(canary));
}

static void mark_variables(ct_origin *added)
{
    CT_EACH (const ct_sighting, sighting, &added->survey->sightings) {
        for (size_t i = 0; i < sighting->finding->place_count; i++) {
            const ct_place *place = &sighting->finding->places[i];
            added->marks[place->variable->index] |=
                place->field == CT_FIELD_ID ? CT_IS_PART : CT_IS_SECRET;
        }
    }
    for (size_t i = 0; i < ct_variables_count(added->survey->variables); i++) {
        const ct_variable *each = ct_variables_at(added->survey->variables, i);
        ct_class class =
            ct_classify(each->name, ct_secret_expose(each->value), ct_secret_size(each->value))
                .class;
        if (!added->marks[i] && class != CT_CLASS_PLAIN)
            added->marks[i] = class == CT_CLASS_SECRET ? CT_IS_SECRET : CT_IS_NOTED;
        if (strcmp(each->name, CT_CANARY) == 0)
            added->marks[i] = CT_IS_SECRET;
    }
}

static ct_known_value *add_value(ct_known *known, const ct_probe *probe, const ct_secret *bytes,
                                 ct_known_value value)
{
    ct_known_value *added = ct_alloc(1, sizeof *added);
    void **slot = digest_slot(&known->by_digest, probe, bytes);
    *added = value;
    added->same_value = *slot;
    *slot = added;
    ct_list_add(&known->values, added);
    return added;
}

/* Whether a value is long and random. Part of a digest lets its holder test guesses, so only that
 * of a random value is given out. */
static bool is_unguessable(const char *bytes, size_t size)
{
    return size >= SHORTEST_WORD && ct_value_has_issued_run(bytes, size);
}

/* Has the probe look for a secret: alone in a variable or a file, and if it can, inside a text. */
static void add_secret(ct_known *known, ct_probe *probe, const ct_secret *secret,
                       ct_known_value value)
{
    const char *bytes = ct_secret_expose(secret);
    size_t size = ct_secret_size(secret), word_size = strspn(bytes, WORD_BYTES);
    if (!size)
        return;
    bool random =
        word_size + strspn(bytes + word_size, "=") == size && is_unguessable(bytes, word_size);
    ct_secret_guard(secret);
    add_value(known, probe, secret, value)->secret = ct_secret_copy(secret);
    ct_probe_want(&probe->wholes, probe, secret, random);
    CT_SCOPED char *text = ct_format("%s\n", bytes);
    CT_SCOPED_SECRET line = ct_secret_new(text, strlen(text));
    add_value(known, probe, line, value);
    ct_probe_want(&probe->wholes, probe, line, random);
    if (!random)
        return;
    CT_SCOPED_SECRET word = ct_secret_new(bytes, word_size);
    if (word_size < size)
        add_value(known, probe, word, value);
    ct_probe_want(&probe->words, probe, word, true);
    value.from->marks[value.variable->index] |= CT_IS_WORD;
}

/* Adds a password that is part of a value. A password that is also its login's user or database
 * says little by being seen. */
static void add_password(ct_known *known, ct_probe *probe, ct_origin *from,
                         const ct_variable *variable, const ct_secret *password)
{
    if (!password || ct_secret_equal(password, variable->value))
        return;
    const char *bytes = ct_secret_expose(password);
    const char *first = *bytes ? strstr(ct_secret_expose(variable->value), bytes) : NULL;
    add_secret(known, probe, password,
               (ct_known_value){from, variable, .common = first && strstr(first + 1, bytes)});
}

/* Adds the password of a URL of any scheme, as it is written and decoded. */
static void add_url_password(ct_known *known, ct_probe *probe, ct_origin *from,
                             const ct_variable *variable)
{
    const char *login = strstr(ct_secret_expose(variable->value), "://");
    const char *colon = login ? login + 3 + strcspn(login + 3, ":/ ") : NULL;
    const char *end = colon && *colon == ':' ? memrchr(colon, '@', strcspn(colon, " \n?")) : NULL;
    if (!end)
        return;
    size_t size = (size_t)(end - ++colon);
    CT_SCOPED_SECRET written = ct_secret_new(colon, size);
    add_password(known, probe, from, variable, written);
    CT_SCOPED_TEXT text = {0};
    if (ct_text_decode_percent(&text, colon, size) && text.size != size) {
        CT_SCOPED_SECRET decoded = ct_secret_new(ct_text_string(&text), text.size);
        add_password(known, probe, from, variable, decoded);
    }
}

static bool is_common(const ct_secret *value)
{
    size_t size = ct_secret_size(value);
    return size < CT_NEEDLE_MINIMUM ||
           (size < 12 && strspn(ct_secret_expose(value), SMALL) == size);
}

static void add_values(ct_known *known, ct_probe *probe, ct_origin *from)
{
    for (size_t i = 0; i < ct_variables_count(from->survey->variables); i++) {
        const ct_variable *each = ct_variables_at(from->survey->variables, i);
        ct_known_value whole = {from, each, .common = is_common(each->value)};
        if (!(from->marks[i] & CT_IS_SECRET) || strcmp(each->name, CT_CANARY) == 0) {
            add_value(known, probe, each->value, whole);
            continue;
        }
        add_secret(known, probe, each->value, whole);
        add_url_password(known, probe, from, each);
    }
    CT_EACH (const ct_sighting, sighting, &from->survey->sightings) {
        const ct_variable *variable = ct_secret_variable(sighting->finding);
        if (variable)
            add_password(known, probe, from, variable, sighting->finding->login.secret);
    }
}

static bool holds_word(const ct_origin *from)
{
    for (size_t i = 0; from && i < ct_variables_count(from->survey->variables); i++)
        if (from->marks[i] & CT_IS_WORD)
            return true;
    return false;
}

/* Has the probe try this path, and look for the same bytes under any other. */
static void add_file(ct_known *known, ct_probe *probe, const char *path, ct_origin *from)
{
    if (!path || strchr(path, '\n') || ct_json_has(probe->files, path))
        return;
    json_t *listed = json_string_nocheck(path);
    json_array_append_new(probe->files, listed);
    struct stat about;
    CT_SCOPED_TEXT content = {0};
    ct_error ignored;
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode) ||
        ct_file_read(path, LARGEST_FILE, &content, &ignored) != CT_OK || !content.size)
        return;
    CT_SCOPED_SECRET bytes = ct_secret_new(content.data, content.size);
    add_value(known, probe, bytes, (ct_known_value){.path = json_string_value(listed)});
    ct_probe_want(&probe->wholes, probe, bytes, holds_word(from));
}

static ct_origin *add_origin(ct_known *known, ct_probe *probe, const ct_backends *backends,
                             const ct_variables *variables, const char *path)
{
    ct_origin *added = ct_alloc(1, sizeof *added);
    added->survey = ct_survey_new(backends, variables, NULL);
    added->marks = ct_alloc(ct_variables_count(variables), 1);
    added->path = path;
    mark_variables(added);
    add_values(known, probe, added);
    add_file(known, probe, path, added);
    ct_list_add(&known->origins, added);
    return added;
}

/* Adds the secrets of ./.env, which the runner may load although it is no store. */
static void add_local_dotenv(ct_known *known, ct_probe *probe, const ct_backends *backends)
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
        add_origin(known, probe, backends, report->environments.items[0], report->source)->own =
            report;
    else
        ct_report_drop(&report);
}

static void add_referenced_files(ct_known *known, ct_probe *probe, json_t *settings)
{
    const char *key;
    size_t index;
    json_t *value;
    add_file(known, probe, ct_json_string(settings, "file"), NULL);
    json_object_foreach (settings, key, value)
        add_referenced_files(known, probe, value);
    json_array_foreach (settings, index, value)
        add_referenced_files(known, probe, value);
}

static void add_usual_files(ct_known *known, ct_probe *probe, const ct_config *config)
{
    for (size_t i = 0; ct_getenv("HOME") && i < CT_COUNT(HOME_FILES); i++) {
        CT_SCOPED char *path = ct_format("%s/%s", ct_getenv("HOME"), HOME_FILES[i]);
        add_file(known, probe, path, NULL);
    }
    const char *pointers[] = {"AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
                              "GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "PGPASSFILE"};
    for (size_t i = 0; i < CT_COUNT(pointers); i++)
        add_file(known, probe, ct_getenv(pointers[i]), NULL);
    add_file(known, probe, "/var/run/secrets/kubernetes.io/serviceaccount/token", NULL);
    json_t *own[] = {config->providers, config->stores, config->notify, config->state_key,
                     config->state_postgres};
    for (size_t i = 0; i < CT_COUNT(own); i++)
        add_referenced_files(known, probe, own[i]);
}

static void list_harmless(ct_known *known, ct_probe *probe)
{
    for (size_t i = 0; i < ct_variables_count(known->given); i++) {
        ct_probe_digest digest = ct_probe_digest_of(probe, ct_variables_at(known->given, i)->value);
        bool harmless = probe->harmless.size < HARMLESS_LIMIT;
        for (const ct_known_value *each = ct_known_find(known, digest); each;
             each = each->same_value)
            harmless &= each->variable && !each->from->marks[each->variable->index];
        if (harmless)
            ct_text_printf(&probe->harmless, " %s", digest.hex);
    }
}

void ct_known_gather(ct_known *known, const ct_backends *backends, const ct_config *config,
                     ct_probe *probe)
{
    build_environment(known, backends, probe);
    add_origin(known, probe, backends, known->given, NULL);
    CT_EACH (const ct_store_handle, store, &backends->stores) {
        const char *path = store->info.offline ? ct_json_string(store->settings, "path") : NULL;
        if (store->error.status == CT_OK)
            add_origin(known, probe, backends, store->snapshot.variables, path);
        else
            add_file(known, probe, path, NULL);
    }
    add_local_dotenv(known, probe, backends);
    add_usual_files(known, probe, config);
    list_harmless(known, probe);
}

const ct_known_value *ct_known_find(const ct_known *known, ct_probe_digest digest)
{
    return ct_map_get(&known->by_digest, &digest, sizeof digest);
}

bool ct_known_is_in(const ct_known *known, const char *text)
{
    CT_EACH (const ct_known_value, each, &known->values) {
        const char *secret = each->secret ? ct_secret_expose(each->secret) : NULL;
        if (secret && (each->common ? strcmp(text, secret) == 0 : strstr(text, secret) != NULL))
            return true;
    }
    return false;
}

void ct_known_drop(ct_known *known)
{
    CT_EACH (ct_origin, each, &known->origins) {
        ct_survey_drop(&each->survey);
        ct_report_drop(&each->own);
        ct_free(each->marks);
        ct_free(each);
    }
    CT_EACH (ct_known_value, value, &known->values) {
        ct_secret_drop(&value->secret);
        ct_free(value);
    }
    ct_list_drop(&known->origins);
    ct_list_drop(&known->values);
    ct_map_drop(&known->by_digest);
    ct_map_drop(&known->withheld);
    ct_variables_drop(&known->given);
}
