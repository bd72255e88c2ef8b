#include "core/config/reader.h"

#include "core/config/keys.h"
#include "core/config/nearest.h"
#include "core/config/paths.h"

#include <ctype.h>
#include <string.h>

json_t *ct_read_refuse(const ct_config_reader *reader, const ct_node *node, const char *hint,
                       const char *format, ...)
{
    CT_SCOPED_TEXT why = {0};
    va_list arguments;
    va_start(arguments, format);
    ct_text_vprintf(&why, format, arguments);
    va_end(arguments);
    ct_fail(reader->error, CT_INVALID, "%s, line %zu: %s", reader->file, node->line,
            ct_text_string(&why));
    if (hint)
        ct_hint(reader->error, "%s", hint);
    return NULL;
}

json_t *ct_read_refuse_unknown(const ct_config_reader *reader, const ct_node *word,
                               const char *kind, const json_t *known)
{
    ct_nearest nearest = {.typed = word->text};
    for (size_t i = 0; i < json_array_size(known); i++)
        ct_nearest_offer(&nearest, json_string_value(json_array_get(known, i)));
    CT_SCOPED_TEXT hint = {0};
    if (nearest.name) {
        ct_text_printf(&hint, "did you mean \"%s\"?", nearest.name);
    } else if (json_array_size(known)) {
        ct_text_puts(&hint, "use one of: ");
        ct_text_join(&hint, known, ", ");
    }
    if (!ct_is_quotable(word->text))
        return ct_read_refuse(reader, word, hint.data, "unknown %s", kind);
    return ct_read_refuse(reader, word, hint.data, "unknown %s \"%s\"", kind, word->text);
}

json_t *ct_read_text(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    if (node->kind == CT_NODE_LIST || node->kind == CT_NODE_MAP)
        return ct_read_refuse(reader, node, "put quotes around text that holds [, { or a colon",
                              "%s must be text", name);
    if (!*node->text)
        return ct_read_refuse(reader, node, "give it one, or take it out", "%s has no value", name);
    return ct_json_text(node->text);
}

/* Reads text that must be on one line. YAML joins "- a" and a deeper "- b" into the one name "a -
 * b", which would match nothing. */
json_t *ct_read_name(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    if (node->folded)
        return ct_read_refuse(reader, node,
                              "indent all entries alike, and within [ ] put a comma after each",
                              "%s runs on into the next line", name);
    return ct_read_text(reader, name, node);
}

json_t *ct_read_choice(const ct_config_reader *reader, const char *name, const ct_node *node,
                       const char *choices)
{
    if (ct_is_choice(node->text, choices))
        return ct_json_text(node->text);
    CT_SCOPED char *words = ct_choices_in_words(choices);
    return ct_read_refuse(reader, node, NULL, "%s must be %s", name, words);
}

static json_t *read_boolean(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    if (ct_is_choice(node->text, "true|True|TRUE"))
        return json_true();
    if (ct_is_choice(node->text, "false|False|FALSE"))
        return json_false();
    return ct_read_refuse(reader, node, NULL, "%s must be true or false", name);
}

static json_t *read_integer(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    size_t digits = strspn(node->text, "0123456789");
    if (digits == 0 || digits > 15 || node->text[digits])
        return ct_read_refuse(reader, node, "write it in digits, as in 100",
                              "%s must be a whole number", name);
    return json_integer(strtoll(node->text, NULL, 10));
}

static json_t *read_duration(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    int64_t milliseconds = 0;
    if (!ct_duration_parse(node->text, &milliseconds))
        return ct_read_refuse(reader, node,
                              "write a whole number and a unit, as in 30s, 15m, 12h or 90d",
                              "%s is not a duration", name);
    return json_integer(milliseconds);
}

json_t *ct_read_time_limit(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    json_auto_t *limit = read_duration(reader, name, node);
    if (limit && json_integer_value(limit) == 0)
        return ct_read_refuse(reader, node, "there is always a limit; write a long one instead",
                              "%s cannot be zero", name);
    return json_incref(limit);
}

json_t *ct_read_path(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    json_auto_t *text = ct_read_text(reader, name, node);
    if (!text)
        return NULL;
    if (strstr(node->text, "://"))
        return ct_read_refuse(reader, node, NULL, "%s must be a path, not a URL", name);
    if (node->text[0] == '$')
        return ct_read_refuse(reader, node, "write the whole path, or start it with ~/ or ./",
                              "%s starts with $, but variables are not expanded", name);
    CT_SCOPED char *path = ct_path_absolute(reader->folder, node->text);
    if (!path)
        return ct_read_refuse(reader, node, "write the whole path",
                              "%s starts with ~, but this user has no home folder", name);
    return json_string_nocheck(path);
}

static json_t *read_url(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    json_auto_t *text = ct_read_text(reader, name, node);
    if (!text)
        return NULL;
    if (ct_url_check(node->text, reader->error)) {
        reader->error->status = CT_INVALID;
        ct_wrap(reader->error, "%s, line %zu: %s", reader->file, node->line, name);
        return NULL;
    }
    size_t size = strlen(node->text);
    while (size && node->text[size - 1] == '/')
        size--;
    return json_stringn(node->text, size);
}

json_t *ct_read_list(const ct_config_reader *reader, const char *name, const ct_node *node,
                     ct_read *item)
{
    if (node->kind != CT_NODE_LIST && node->kind != CT_NODE_EMPTY)
        return ct_read_refuse(reader, node, "start each entry with \"- \", or write [one, two]",
                              "%s must be a list", name);
    json_auto_t *list = json_array();
    CT_SCOPED char *entry = ct_format("an entry of %s", name);
    CT_EACH (const ct_node, child, &node->children) {
        json_t *value = item(reader, entry, child);
        if (!value)
            return NULL;
        json_array_append_new(list, value);
    }
    return json_incref(list);
}

static json_t *read_argument(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    return node->kind == CT_NODE_SCALAR ? ct_json_text(node->text)
                                        : ct_read_text(reader, name, node);
}

json_t *ct_read_command(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    if (node->kind != CT_NODE_LIST || node->children.count == 0)
        return ct_read_refuse(reader, node,
                              "write [systemctl, restart, agent], or [sh, -c, \"a && b\"] for a "
                              "shell command",
                              "%s must be a list of a program and its arguments", name);
    json_auto_t *argv = ct_read_list(reader, name, node, read_argument);
    if (!argv)
        return NULL;
    const ct_node *first = node->children.items[0];
    ct_read *read_program = strchr(first->text, '/') ? ct_read_path : ct_read_text;
    json_t *program = read_program(reader, "the program", first);
    if (!program)
        return NULL;
    json_array_set_new(argv, 0, program);
    return json_incref(argv);
}

static json_t *read_variable(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    bool valid = *node->text && !isdigit((unsigned char)*node->text);
    for (const char *at = node->text; *at; at++)
        valid = valid && (isalnum((unsigned char)*at) || *at == '_');
    if (!valid)
        return ct_read_refuse(reader, node, "write the name alone, with no $ and no value",
                              "%s must be the name of an environment variable", name);
    return ct_json_text(node->text);
}

json_t *ct_read_variables(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    return ct_read_list(reader, name, node, read_variable);
}

static json_t *read_secret(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    static const char *const forms = "write {env: NAME}, {file: PATH} or {command: [PROGRAM, ...]}";
    static const ct_special specials[] = {
        {"env", read_variable}, {"pass_env", ct_read_variables}, {0}};
    if (node->kind != CT_NODE_MAP)
        return ct_read_refuse(reader, node, forms,
                              "%s must say where the secret is kept, and never hold it", name);
    /* In {hunter} the secret is a key, which the error for an unknown key would repeat. */
    CT_EACH (const ct_node, value, &node->children) {
        if (value->kind == CT_NODE_EMPTY)
            return ct_read_refuse(reader, value, forms, "a key in %s has no value", name);
    }
    ct_schema schema = {name, ct_reference_keys, specials, NULL};
    json_auto_t *reference = ct_read_object(reader, &schema, node);
    if (!reference)
        return NULL;
    bool passes = json_object_get(reference, "pass_env");
    if (json_object_size(reference) != (passes ? 2 : 1))
        return ct_read_refuse(reader, node, forms, "%s needs exactly one source", name);
    if (passes && !json_object_get(reference, "command"))
        return ct_read_refuse(reader, node, NULL, "pass_env goes only with command");
    json_t *variable = json_object_get(reference, "env");
    if (variable)
        json_array_append(reader->secret_variables, variable);
    return json_incref(reference);
}

static json_t *plain_scalar(const ct_node *node)
{
    if (node->kind == CT_NODE_EMPTY)
        return json_null();
    json_t *value = node->quoted ? NULL : json_loads(node->text, JSON_DECODE_ANY, NULL);
    return value ? value : ct_json_text(node->text);
}

/* Turns any node into JSON. The tree's depth limit bounds the recursion. */
static json_t *read_anything(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    if (node->kind == CT_NODE_EMPTY || node->kind == CT_NODE_SCALAR)
        return plain_scalar(node);
    json_t *values =
        ct_read_list(reader, name, &(ct_node){.children = node->children}, read_anything);
    if (node->kind == CT_NODE_LIST)
        return values;
    json_t *object = json_object();
    CT_EACH (const ct_node, key, &node->keys)
        json_object_set_nocheck(object, key->text, json_array_get(values, key_at));
    json_decref(values);
    return object;
}

static json_t *read_map(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    if (node->kind != CT_NODE_MAP)
        return ct_read_refuse(reader, node, "write {key: value}", "%s must be a mapping", name);
    return read_anything(reader, name, node);
}

static json_t *read_texts(const ct_config_reader *reader, const char *name, const ct_node *node)
{
    return ct_read_list(reader, name, node, ct_read_name);
}

static json_t *read_setting(const ct_config_reader *reader, const ct_setting *setting,
                            const ct_special *specials, const ct_node *node)
{
    static ct_read *const by_type[] = {
        [CT_SETTING_TEXT] = ct_read_text,    [CT_SETTING_BOOLEAN] = read_boolean,
        [CT_SETTING_INTEGER] = read_integer, [CT_SETTING_DURATION] = read_duration,
        [CT_SETTING_PATH] = ct_read_path,    [CT_SETTING_URL] = read_url,
        [CT_SETTING_SECRET] = read_secret,   [CT_SETTING_COMMAND] = ct_read_command,
        [CT_SETTING_TEXT_LIST] = read_texts, [CT_SETTING_MAP] = read_map,
    };
    for (; specials && specials->name; specials++) {
        if (strcmp(specials->name, setting->name) == 0)
            return specials->read(reader, setting->name, node);
    }
    if (setting->type == CT_SETTING_TEXT && setting->choices)
        return ct_read_choice(reader, setting->name, node, setting->choices);
    if ((size_t)setting->type >= CT_COUNT(by_type))
        return ct_read_refuse(reader, node, NULL, "%s needs a newer credturn", setting->name);
    return by_type[setting->type](reader, setting->name, node);
}

static bool read_keys(const ct_config_reader *reader, const ct_schema *schema,
                      const ct_setting *keys, const ct_node *node, json_t *object)
{
    const ct_special *specials = keys == schema->keys ? schema->specials : NULL;
    for (const ct_setting *key = keys; key && key->name; key++) {
        const ct_node *child = ct_node_get(node, key->name);
        if (!child && key->required) {
            CT_SCOPED char *hint = key->help ? ct_format("%s: %s", key->name, key->help) : NULL;
            ct_read_refuse(reader, node, hint, "%s needs \"%s\"", schema->what, key->name);
            return false;
        }
        if (!child || json_object_get(object, key->name))
            continue;
        json_t *value = read_setting(reader, key, specials, child);
        if (!value)
            return false;
        json_object_set_new(object, key->name, value);
    }
    return true;
}

json_t *ct_read_object(const ct_config_reader *reader, const ct_schema *schema, const ct_node *node)
{
    if (node->kind != CT_NODE_MAP)
        return ct_read_refuse(reader, node, "write it as key: value, with a space after the colon",
                              "%s must be a mapping", schema->what);
    CT_EACH (const ct_node, key, &node->keys) {
        if (ct_setting_find(schema->keys, key->text) || ct_setting_find(schema->more, key->text))
            continue;
        json_auto_t *known = json_array();
        ct_setting_names(schema->keys, known);
        ct_setting_names(schema->more, known);
        return ct_read_refuse_unknown(reader, key, "key", known);
    }
    json_auto_t *object = json_object();
    if (!read_keys(reader, schema, schema->keys, node, object) ||
        !read_keys(reader, schema, schema->more, node, object))
        return NULL;
    return json_incref(object);
}
