#include "settings.h"

#include "address.h"

#include <ctype.h>
#include <string.h>

#define HARMLESS                                                                                   \
    "search_path|statement_timeout|lock_timeout|idle_in_transaction_session_timeout|"              \
    "idle_session_timeout|transaction_timeout|timezone|datestyle|intervalstyle|client_encoding|"   \
    "application_name|client_min_messages|extra_float_digits|bytea_output|lc_monetary|"            \
    "lc_numeric|lc_time|default_text_search_config|default_transaction_isolation|"                 \
    "default_transaction_read_only|default_transaction_deferrable|default_tablespace|"             \
    "temp_tablespaces|work_mem|maintenance_work_mem|temp_buffers|hash_mem_multiplier|jit|"         \
    "synchronous_commit|plan_cache_mode|random_page_cost|seq_page_cost|effective_cache_size|"      \
    "max_parallel_workers_per_gather|join_collapse_limit|from_collapse_limit|"                     \
    "tcp_keepalives_idle|tcp_keepalives_interval|tcp_keepalives_count"
#define PRIVILEGED "temp_file_limit|session_preload_libraries|deadlock_timeout|track_functions"
/* SET takes each of their elements as a literal of its own. */
#define LISTS "search_path|temp_tablespaces|session_preload_libraries"

static bool is_copied(pg_slice name, bool privileged)
{
    bool logging = name.size > 4 && strncmp(name.data, "log_", 4) == 0;
    /* Only a superuser can give a role an application's or an extension's own setting. That holds
     * even for one that users may choose, in a session that has not loaded the extension. */
    bool custom = memchr(name.data, '.', name.size) != NULL;
    return pg_slice_is(name, HARMLESS) ||
           (privileged && (logging || custom || pg_slice_is(name, PRIVILEGED)));
}

json_t *pg_settings_choose(const json_t *role, bool privileged, json_t *left)
{
    const json_t *found = json_object_get(role, "settings");
    json_t *chosen = json_array();
    for (size_t at = 0; at < json_array_size(found); at++) {
        const char *database = ct_json_string(json_array_get(found, at), "database");
        pg_slice value = pg_slice_of(ct_json_string(json_array_get(found, at), "entry"));
        pg_slice key = pg_slice_cut(&value, '=');
        if (!value.data || (!database && pg_slice_is(key, "role")))
            continue;
        CT_SCOPED char *name = ct_strndup(key.data, key.size);
        if (is_copied(key, privileged))
            pg_settings_add(chosen, database, name, value.data);
        else
            pg_list_add_once(left, name);
    }
    return chosen;
}

const char *pg_settings_role(const json_t *role)
{
    const json_t *found = json_object_get(role, "settings");
    for (size_t at = 0; at < json_array_size(found); at++) {
        pg_slice value = pg_slice_of(ct_json_string(json_array_get(found, at), "entry"));
        if (pg_slice_is(pg_slice_cut(&value, '='), "role") &&
            !ct_json_string(json_array_get(found, at), "database"))
            return value.data;
    }
    return NULL;
}

void pg_settings_add(json_t *settings, const char *database, const char *name, const char *value)
{
    json_array_append_new(
        settings, json_pack("{ss?ssss}", "database", database, "name", name, "value", value));
}

const char *pg_settings_find(const json_t *settings, const char *database, const char *name)
{
    const char *general = NULL;
    for (size_t at = 0; at < json_array_size(settings); at++) {
        const json_t *setting = json_array_get(settings, at);
        if (!pg_same(ct_json_string(setting, "name"), name))
            continue;
        if (pg_same(ct_json_string(setting, "database"), database))
            return ct_json_string(setting, "value");
        if (!ct_json_string(setting, "database"))
            general = ct_json_string(setting, "value");
    }
    return general;
}

/* The names in a list of identifiers, as the server reads one. */
static json_t *split_list(const char *text)
{
    json_t *names = json_array();
    while (*(text += strspn(text, ", \t\r\n"))) {
        CT_SCOPED_TEXT name = {0};
        if (*text == '"') {
            for (text++; *text && (*text != '"' || *++text == '"'); text++)
                ct_text_putc(&name, *text);
        } else {
            for (; *text && !strchr(", \t\r\n", *text); text++)
                ct_text_putc(&name, (char)tolower((unsigned char)*text));
        }
        json_array_append_new(names, ct_json_text(ct_text_string(&name)));
    }
    return names;
}

char *pg_search_path_pin(const char *path, const char *schema)
{
    json_auto_t *names = split_list(path);
    if (!pg_list_has(names, "$user"))
        return NULL;
    ct_text pinned = {0};
    for (size_t at = 0; at < json_array_size(names); at++) {
        const char *name = json_string_value(json_array_get(names, at));
        pg_sql(&pinned, "%s%I", at ? ", " : "", pg_same(name, "$user") ? schema : name);
    }
    return ct_text_take(&pinned);
}

void pg_settings_write(ct_text *script, const char *role, const json_t *settings)
{
    for (size_t at = 0; at < json_array_size(settings); at++) {
        const json_t *setting = json_array_get(settings, at);
        const char *name = ct_json_string(setting, "name");
        const char *value = ct_json_string(setting, "value");
        pg_sql(script, "ALTER ROLE %I", role);
        if (ct_json_string(setting, "database"))
            pg_sql(script, " IN DATABASE %I", ct_json_string(setting, "database"));
        pg_sql(script, " SET %I = ", name);
        json_auto_t *names = pg_slice_is(pg_slice_of(name), LISTS) ? split_list(value) : NULL;
        for (size_t next = 0; next < json_array_size(names); next++)
            pg_sql(script, "%s%L", next ? ", " : "",
                   json_string_value(json_array_get(names, next)));
        pg_sql(script, json_array_size(names) ? ";" : "%L;", value);
    }
}
