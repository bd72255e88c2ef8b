#include "core/discover/key_files.h"

#include "core/config/paths.h"
#include "core/util/span.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

enum { PATHS_LIMIT = 16 }; /* in one list, as KUBECONFIG is */

/* Adds what tells this file from a later one in its place. One in a folder that credturn may not
 * enter counts, since the application may. */
static void describe(ct_text *files, const char *folder, ct_span path)
{
    CT_SCOPED char *joined =
        ct_format("%s%s%.*s", folder, *folder ? "/" : "", (int)path.size, path.data);
    struct stat about;
    bool seen = stat(joined, &about) == 0;
    if (seen && S_ISREG(about.st_mode) && about.st_size)
        ct_text_printf(files, "%.*s %lld %lld.%ld\n", (int)path.size, path.data,
                       (long long)about.st_size, (long long)about.st_mtim.tv_sec,
                       about.st_mtim.tv_nsec);
    else if (!seen && errno == EACCES && span_starts(path, "/"))
        ct_text_printf(files, "%.*s\n", (int)path.size, path.data);
}

static const char *value_of(const ct_variables *environment, const char *name)
{
    const ct_variable *variable = ct_variables_find(environment, name);
    return variable ? ct_secret_expose(variable->value) : NULL;
}

/* Describes the files that a path may name. A relative path starts where the process ran, which is
 * often beside a store, or here. */
static void look_for(ct_text *files, const ct_backends *backends, const ct_variables *environment,
                     ct_span path)
{
    size_t before = files->size;
    bool in_home = span_take(&path, "~/");
    const char *start = value_of(environment, in_home ? "HOME" : "PWD");
    if (in_home && !start)
        start = ct_getenv("HOME");
    if (span_starts(path, "/")) {
        describe(files, "", path);
        return;
    }
    if (start && strlen(start) < PATH_MAX)
        describe(files, start, path);
    CT_EACH (const ct_store_handle, store, &backends->stores) {
        const char *file = ct_json_string(store->settings, "path");
        CT_SCOPED char *folder = file && file[0] == '/' ? ct_path_folder(file) : NULL;
        if (folder && !in_home && files->size == before)
            describe(files, folder, path);
    }
    if (!in_home && files->size == before)
        describe(files, "", path);
}

static void forget_ignored(ct_discovery *found, const ct_map *names)
{
    json_t *kept = json_array(), *entry;
    size_t index;
    json_array_foreach (found->ignored, index, entry) {
        const char *name = ct_json_string(entry, "variable");
        if (!ct_map_get(names, name, strlen(name)))
            json_array_append(kept, entry);
    }
    json_decref(found->ignored);
    found->ignored = kept;
}

static void add_credential(ct_discovery *found, ct_map *by_files, const ct_text *files,
                           const char *name, ct_classification class)
{
    void **slot = ct_map_slot(by_files, files->data, files->size);
    if (!*slot) {
        ct_credential *added = *slot = ct_alloc(1, sizeof *added);
        *added = (ct_credential){.login.secret = ct_secret_new(files->data, files->size),
                                 .variables = json_array(),
                                 .facts = json_array(),
                                 .class = {CT_CLASS_SECRET, class.kind, class.advice}};
        ct_list_add(&found->credentials, added);
    }
    json_array_append_new(((ct_credential *)*slot)->variables, ct_json_text(name));
}

/* Whether `name` is a NAME_FILE that was filled from a store, or listed as unresolved. */
static bool is_followed(const ct_map *unresolved, const ct_report *report, const char *name)
{
    CT_SCOPED char *stem =
        span_ends(span_of(name), "_FILE") ? ct_strndup(name, strlen(name) - strlen("_FILE")) : NULL;
    return stem &&
           (ct_map_get(unresolved, name, strlen(name)) || ct_json_has(report->resolved, stem));
}

static void index_names(ct_map *map, const json_t *entries)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const char *name = ct_json_string(json_array_get(entries, i), "variable");
        *ct_map_slot(map, name, strlen(name)) = map;
    }
}

void ct_find_key_files(const ct_backends *backends, const ct_report *report, ct_discovery *found)
{
    CT_SCOPED_MAP ignored = {0};
    CT_SCOPED_MAP unresolved = {0};
    CT_SCOPED_MAP by_files = {0};
    CT_SCOPED_MAP taken = {0};
    index_names(&ignored, found->ignored);
    index_names(&unresolved, report->unresolved);
    CT_EACH (const ct_variables, environment, &report->environments) {
        for (size_t i = 0; i < ct_variables_count(environment); i++) {
            const ct_variable *variable = ct_variables_at(environment, i);
            const char *name = variable->name;
            ct_span paths = span_of_secret(variable->value), path;
            if (!ct_map_get(&ignored, name, strlen(name)) || paths.size >= PATH_MAX)
                continue;
            ct_classification class = ct_classify(name, paths.data, paths.size);
            if (class.class != CT_CLASS_POINTER || !ct_points_to_file(name) ||
                is_followed(&unresolved, report, name))
                continue;
            CT_SCOPED_TEXT files = {0};
            for (size_t count = 0; count < PATHS_LIMIT && span_split(&paths, ':', &path); count++)
                look_for(&files, backends, environment, path);
            if (!files.size)
                continue;
            add_credential(found, &by_files, &files, name, class);
            *ct_map_slot(&taken, name, strlen(name)) = found;
        }
    }
    if (taken.count)
        forget_ignored(found, &taken);
}
