/* `providers` and `stores`: each entry is read against the table that its `type` names. */
#include "core/config/keys.h"
#include "core/config/paths.h"
#include "core/config/reader.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

static const ct_node *type_of(const ct_config_reader *reader, const char *name, const ct_node *node,
                              const json_t *known)
{
    const ct_node *type = ct_node_get(node, "type");
    if (type)
        return type;
    CT_SCOPED_TEXT hint = {0};
    ct_text_puts(&hint, "start it with type: and one of ");
    ct_text_join(&hint, known, ", ");
    ct_read_refuse(reader, node, hint.data, "%s needs \"type\"", name);
    return NULL;
}

static json_t *read_provider(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    json_auto_t *known = json_array();
    for (size_t i = 0; ct_provider_at(i); i++)
        ct_json_add_once(known, ct_provider_at(i)->name);
    const ct_node *type = type_of(reader, name, node, known);
    if (!type)
        return NULL;
    const ct_provider *provider = ct_provider_find(type->text);
    if (!provider)
        return ct_read_refuse_unknown(reader, type, "provider type", known);
    CT_SCOPED char *what = ct_format("the %s provider", provider->name);
    return ct_read_object(reader, &(ct_schema){what, ct_provider_keys, NULL, provider->settings},
                          node);
}

json_t *ct_read_providers(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    return ct_read_list(reader, name, node, read_provider);
}

ct_status ct_providers_add_aliases(json_t *providers, const json_t *aliases, ct_error *error)
{
    if (!aliases)
        return CT_OK;
    json_t *chosen = NULL;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(providers); i++) {
        json_t *each = json_array_get(providers, i);
        if (ct_setting_find(ct_provider_find(ct_json_string(each, "type"))->settings, "aliases")) {
            chosen = each;
            count++;
        }
    }
    if (count != 1) {
        ct_fail(error, CT_INVALID, "--alias applies to one database server, and %s configured",
                count ? "several are" : "none is");
        return ct_hint(error, count ? "list the address under that provider's aliases"
                                    : "give credturn the server's administrator first");
    }
    if (!json_object_get(chosen, "aliases"))
        json_object_set_new(chosen, "aliases", json_array());
    json_array_extend(json_object_get(chosen, "aliases"), (json_t *)aliases);
    return CT_OK;
}

static json_t *read_reload(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    if (strcmp(node->text, "none") == 0)
        return json_string("none");
    return ct_read_command(reader, name, node);
}

static json_t *read_store(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    static const ct_special specials[] = {{"reload", read_reload},
                                          {"hook_timeout", ct_read_time_limit},
                                          {"pass_env", ct_read_variables},
                                          {0}};
    json_auto_t *known = json_array();
    for (size_t i = 0; ct_store_type_at(i); i++)
        ct_json_add_once(known, ct_store_type_at(i)->name);
    const ct_node *type = type_of(reader, name, node, known);
    if (!type)
        return NULL;
    const ct_store_type *store = ct_store_type_find(type->text);
    if (!store)
        return ct_read_refuse_unknown(reader, type, "store type", known);
    CT_SCOPED char *what = ct_format("the %s store", store->name);
    return ct_read_object(reader, &(ct_schema){what, ct_store_keys, specials, store->settings},
                          node);
}

/* Returns the slot of `seen` for the place that a store names: its own settings, with links
 * followed. */
static void **place_slot(ct_map *seen, const json_t *store)
{
    const char *type = ct_json_string(store, "type");
    const ct_store_type *table = ct_store_type_find(type);
    CT_SCOPED_TEXT place = {0};
    ct_text_puts(&place, type);
    for (const ct_setting *key = table->settings; key && key->name; key++) {
        const json_t *value = json_object_get(store, key->name);
        const char *text = json_string_value(value);
        char real[PATH_MAX];
        ct_text_putc(&place, '\0');
        if (text)
            ct_text_puts(&place,
                         key->type == CT_SETTING_PATH && realpath(text, real) ? real : text);
        else if (value)
            ct_text_add_json(&place, value);
    }
    return ct_map_slot(seen, place.data, place.size);
}

/* Gives `first` the hooks that only `again` has. Returns a key on which they differ, or NULL. */
static const char *merge_hooks(json_t *first, const json_t *again)
{
    for (const ct_setting *key = ct_store_keys; key->name; key++) {
        json_t *value = json_object_get(again, key->name);
        const json_t *earlier = json_object_get(first, key->name);
        if (value && earlier && !json_equal(value, earlier))
            return key->name;
        if (value)
            json_object_set(first, key->name, value);
    }
    return NULL;
}

json_t *ct_read_stores(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    json_auto_t *listed = ct_read_list(reader, name, node, read_store);
    if (!listed)
        return NULL;
    json_auto_t *stores = json_array();
    CT_SCOPED_MAP seen = {0};
    CT_EACH (const ct_node, entry, &node->children) {
        json_t *store = json_array_get(listed, entry_at);
        void **first = place_slot(&seen, store);
        if (!*first) {
            *first = store;
            json_array_append(stores, store);
            continue;
        }
        const char *differs = merge_hooks(*first, store);
        if (differs)
            return ct_read_refuse(reader, entry, "make the two entries one",
                                  "this store is listed earlier, with another \"%s\"", differs);
    }
    return json_incref(stores);
}

static json_t *shell_command(const char *command)
{
    return json_pack("[sso]", "/bin/sh", "-c", json_string_nocheck(command));
}

/* Returns the entry that --store stands for: a listed store of that file, or else a new one. The
 * file store tells formats apart, and reads one named as a dotenv file just as the dotenv store
 * does. */
static json_t *entry_for(json_t *stores, const char *path)
{
    char real[PATH_MAX], listed[PATH_MAX];
    const char *wanted = realpath(path, real) ? real : path;
    for (size_t i = 0; i < json_array_size(stores); i++) {
        json_t *store = json_array_get(stores, i);
        const char *type = ct_json_string(store, "type"), *its = ct_json_string(store, "path");
        if ((strcmp(type, "dotenv") == 0 || strcmp(type, "file") == 0) &&
            strcmp(realpath(its, listed) ? listed : its, wanted) == 0)
            return store;
    }
    json_t *added = json_pack("{ss so}", "type", fnmatch("*.env", path, 0) == 0 ? "dotenv" : "file",
                              "path", json_string_nocheck(path));
    json_array_append_new(stores, added);
    return added;
}

static ct_status add_file(json_t *stores, const char *given, const ct_config_options *options,
                          ct_error *error)
{
    if (strcmp(given, "-") == 0)
        return ct_fail(error, CT_INVALID, "--store must be a file, since credturn writes to it");
    CT_SCOPED char *path = ct_path_absolute(NULL, given);
    if (!path)
        return ct_fail(error, CT_INVALID, "cannot find the folder of --store: give the whole path");
    json_t *store = entry_for(stores, path);
    if (options->reload && strcmp(options->reload, "none") == 0)
        json_object_set_new(store, "reload", json_string("none"));
    else if (options->reload)
        json_object_set_new(store, "reload", shell_command(options->reload));
    if (options->check)
        json_object_set_new(store, "check", shell_command(options->check));
    return CT_OK;
}

ct_status ct_stores_add_options(json_t *stores, const ct_config_options *options, ct_error *error)
{
    size_t count = json_array_size(options->store_paths);
    if (count == 0 && (options->reload || options->check)) {
        ct_fail(error, CT_INVALID,
                "--%s applies to the files given with --store, and there is none",
                options->reload ? "reload" : "check");
        return ct_hint(error, "add --store PATH, or set the hook on a store in the configuration");
    }
    if (count == 0)
        return CT_OK;
    if (!ct_store_type_find("dotenv"))
        return ct_fail(error, CT_INVALID, "--store needs the dotenv store, which this build lacks");
    for (size_t i = 0; i < count; i++) {
        const char *path = json_string_value(json_array_get(options->store_paths, i));
        if (add_file(stores, path, options, error))
            return CT_INVALID;
    }
    return CT_OK;
}
