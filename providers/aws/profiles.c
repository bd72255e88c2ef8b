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

/* The profile that a "[...]" line opens; NULL for a section of another kind. */
static json_t *open_section(json_t *profiles, char *line, bool is_config)
{
    line[strcspn(line, "]")] = '\0';
    char *name = trim(line + 1);
    if (is_config && strncmp(name, "profile", 7) == 0 && isspace((unsigned char)name[7]))
        name = trim(name + 7);
    else if (is_config && strcmp(name, "default") != 0)
        return NULL;
    size_t size = strlen(name);
    if (size >= 2 && (*name == '"' || *name == '\'') && name[size - 1] == *name) {
        name[size - 1] = '\0';
        name++;
    }
    if (!json_object_get(profiles, name))
        json_object_set_new(profiles, name, json_object());
    return json_object_get(profiles, name);
}

static void add_setting(json_t *profile, char *line)
{
    size_t split = strcspn(line, "=:");
    if (!profile || !line[split])
        return;
    line[split] = '\0';
    for (char *at = line; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    const char *value = trim(line + split + 1);
    if (*value)
        json_object_set_new(profile, trim(line), ct_json_text(value));
}

void aws_profiles_parse(json_t *profiles, const char *text, size_t size, bool is_config)
{
    CT_SCOPED char *copy = ct_strndup(text, size);
    char *rest = strncmp(copy, "\xef\xbb\xbf", 3) == 0 ? copy + 3 : copy;
    json_t *profile = NULL;
    size_t setting_indent = SIZE_MAX; /* a deeper line belongs to the setting above it */
    while (rest) {
        char *line = strsep(&rest, "\n");
        size_t indent = strspn(line, " \t");
        line = trim(line);
        if (!*line || *line == '#' || *line == ';' || indent > setting_indent)
            continue;
        setting_indent = *line == '[' ? SIZE_MAX : indent;
        if (*line == '[')
            profile = open_section(profiles, line, is_config);
        else
            add_setting(profile, line);
    }
}

/* NULL if there is no such file. */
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
