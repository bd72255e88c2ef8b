#include "profiles.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

enum { FILE_LIMIT = 4 << 20 };

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t size = strlen(text);
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        text[--size] = '\0';
    return text;
}

static json_t *member_object(json_t *parent, const char *name)
{
    if (!json_object_get(parent, name))
        json_object_set_new(parent, name, json_object());
    return json_object_get(parent, name);
}

/* Makes the key of a "services" section. No profile's name has a closing bracket. */
static char *services_key(const char *name)
{
    return ct_format("[services %s]", name);
}

/* The NAME of a "KIND NAME" header, or NULL. */
static char *name_after(char *header, const char *kind)
{
    size_t size = strlen(kind);
    bool matches = strncmp(header, kind, size) == 0 && isspace((unsigned char)header[size]);
    return matches ? trim(header + size) : NULL;
}

static char *unquote(char *name)
{
    size_t size = strlen(name);
    if (size < 2 || (*name != '"' && *name != '\'') || name[size - 1] != *name)
        return name;
    name[size - 1] = '\0';
    return name + 1;
}

/* What a "[...]" line opens; NULL for a section of no use here. */
static json_t *open_section(json_t *sections, char *line, bool is_config)
{
    line[strcspn(line, "]")] = '\0';
    char *header = trim(line + 1);
    if (!is_config || strcmp(header, "default") == 0)
        return member_object(sections, unquote(header));
    char *name = name_after(header, "profile");
    if (name)
        return member_object(sections, unquote(name));
    name = name_after(header, "services");
    CT_SCOPED char *key = name ? services_key(unquote(name)) : NULL;
    return key ? member_object(sections, key) : NULL;
}

static void add_setting(json_t *section, char *text)
{
    size_t split = strcspn(text, "=:\n");
    if (!section || !text[split] || text[split] == '\n')
        return;
    text[split] = '\0';
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    const char *value = trim(text + split + 1);
    if (*value)
        json_object_set_new(section, trim(text), ct_json_text(value));
}

static void end_setting(json_t *section, ct_text *lines)
{
    if (lines->size)
        add_setting(section, lines->data);
    ct_text_drop(lines);
}

static json_t *read_sections(char *rest, bool is_config)
{
    json_t *sections = json_object(), *section = NULL;
    ct_text setting = {0};
    size_t setting_indent = SIZE_MAX; /* a deeper line goes on with the setting above it */
    while (rest) {
        char *line = strsep(&rest, "\n");
        size_t indent = strspn(line, " \t");
        line = trim(line);
        if (!*line || *line == '#' || *line == ';')
            continue;
        if (indent <= setting_indent) {
            end_setting(section, &setting);
            setting_indent = *line == '[' ? SIZE_MAX : indent;
        }
        if (setting_indent == SIZE_MAX)
            section = open_section(sections, line, is_config);
        else
            ct_text_printf(&setting, "%s\n", line);
    }
    end_setting(section, &setting);
    return sections;
}

static void drop_key(json_t *profile)
{
    static const char *const parts[] = {"aws_access_key_id", "aws_secret_access_key",
                                        "aws_session_token", "aws_security_token"};
    for (size_t at = 0; at < CT_COUNT(parts); at++)
        json_object_del(profile, parts[at]);
}

/* Merges a profile's sections. A key comes whole from one file, and the config file's gives way to
 * a process. */
static void merge(json_t *profile, json_t *section, bool is_config)
{
    bool has_process = json_object_get(section, "credential_process");
    if (has_process || json_object_get(section, "aws_access_key_id"))
        drop_key(profile);
    if (has_process && is_config)
        drop_key(section);
    json_object_update(profile, section);
}

void aws_profiles_parse(json_t *profiles, const char *text, size_t size, bool is_config)
{
    CT_SCOPED char *copy = ct_strndup(text, size);
    json_auto_t *sections =
        read_sections(strncmp(copy, "\xef\xbb\xbf", 3) == 0 ? copy + 3 : copy, is_config);
    const char *name;
    json_t *section;
    json_object_foreach (sections, name, section)
        merge(member_object(profiles, name), section, is_config);
}

char *aws_profiles_endpoint(const json_t *profiles, const json_t *profile, const char *service)
{
    const char *name = ct_json_string(profile, "services");
    CT_SCOPED char *key = name ? services_key(name) : NULL;
    CT_SCOPED char *lines =
        key ? ct_strdup(ct_json_string(json_object_get(profiles, key), service)) : NULL;
    json_auto_t *nested = json_object();
    for (char *rest = lines; rest;)
        add_setting(nested, strsep(&rest, "\n"));
    const char *url = ct_json_string(nested, "endpoint_url");
    return ct_strdup(url ? url : ct_json_string(profile, "endpoint_url"));
}

/* Finds one of AWS's files. NULL if there is no such file. */
static char *find_file(bool is_config)
{
    const char *home = ct_getenv("HOME");
    const char *given = ct_getenv(is_config ? "AWS_CONFIG_FILE" : "AWS_SHARED_CREDENTIALS_FILE");
    char *path = NULL;
    if (given && home && strncmp(given, "~/", 2) == 0)
        path = ct_format("%s%s", home, given + 1);
    else if (given)
        path = ct_strdup(given);
    else if (home)
        path = ct_format("%s/.aws/%s", home, is_config ? "config" : "credentials");
    if (path && access(path, F_OK) == 0)
        return path;
    ct_free(path);
    return NULL;
}

static ct_status load_file(json_t *profiles, bool is_config, ct_error *error)
{
    CT_SCOPED char *path = find_file(is_config);
    CT_SCOPED_TEXT content = {0};
    if (path && ct_file_read(path, FILE_LIMIT, &content, error))
        return error->status;
    aws_profiles_parse(profiles, ct_text_string(&content), content.size, is_config);
    return CT_OK;
}

ct_status aws_profiles_load(json_t *profiles, ct_error *error)
{
    return load_file(profiles, true, error) ? error->status : load_file(profiles, false, error);
}

bool aws_profiles_exist(void)
{
    CT_SCOPED char *config = find_file(true);
    CT_SCOPED char *credentials = find_file(false);
    return config || credentials;
}

/* Returns the end of the word, or NULL inside an open quote. */
static const char *read_word(const char *at, ct_text *word)
{
    char quote = '\0';
    for (; *at && (quote || !isspace((unsigned char)*at)); at++) {
        if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\", at[1]))))
            ct_text_putc(word, *++at);
        else if (*at == quote)
            quote = '\0';
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
        else
            ct_text_putc(word, *at);
    }
    return quote ? NULL : at;
}

json_t *aws_command_split(const char *line)
{
    json_auto_t *words = json_array();
    for (;;) {
        while (isspace((unsigned char)*line))
            line++;
        if (!*line)
            return json_array_size(words) ? json_incref(words) : NULL;
        CT_SCOPED_TEXT word = {0};
        line = read_word(line, &word);
        if (!line)
            return NULL;
        json_array_append_new(words, ct_json_text(ct_text_string(&word)));
    }
}
