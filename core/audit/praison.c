#include "core/audit/praison.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char PACKAGE[] = "praisonaiagents-";

bool ct_praison_is_vulnerable(const char *version)
{
    static const long fixed[] = {1, 6, 78};
    for (size_t i = 0; version && *version && i < CT_COUNT(fixed); i++) {
        char *rest;
        long part = strtol(version, &rest, 10);
        if (part != fixed[i])
            return part < fixed[i];
        version = *rest == '.' ? rest + 1 : "0";
    }
    return false;
}

static char *find_under(const char *folder, size_t size, const char *pattern)
{
    CT_SCOPED_TEXT wanted = {0};
    for (size_t i = 0; i < size; i++)
        ct_text_printf(&wanted, "%s%c", strchr("*?[\\", folder[i]) ? "\\" : "", folder[i]);
    ct_text_printf(&wanted, "%s/%s[0-9]*-info", pattern, PACKAGE);
    glob_t found;
    if (!size || glob(wanted.data, 0, NULL, &found) != 0)
        return NULL;
    const char *version = strrchr(found.gl_pathv[0], '/') + 1 + strlen(PACKAGE);
    size_t length = strspn(version, "0123456789.");
    char *kept = ct_strndup(version, length - (version[length - 1] == '.'));
    globfree(&found);
    return kept;
}

static const char *value_of(const ct_variables *environment, const char *name)
{
    const ct_variable *variable = ct_variables_find(environment, name);
    return variable ? ct_secret_expose(variable->value) : "";
}

/* Returns the folder of a program. It follows no link, since a virtual environment's python is
 * one. */
static char *folder_of(const char *program, const char *path)
{
    if (strchr(program, '/'))
        return ct_strndup(program, (size_t)(strrchr(program, '/') - program));
    for (size_t size; *path; path += size + (path[size] == ':')) {
        size = strcspn(path, ":");
        CT_SCOPED char *candidate = ct_format("%.*s/%s", (int)size, path, program);
        if (access(candidate, X_OK) == 0)
            return ct_strndup(path, size);
    }
    return ct_strdup("");
}

char *ct_praison_find(const char *program, const ct_variables *environment)
{
    char *version = NULL;
    const char *path = value_of(environment, "PYTHONPATH");
    for (size_t size; *path && !version; path += size + (path[size] == ':')) {
        size = strcspn(path, ":");
        version = find_under(path, size, "");
    }
    CT_SCOPED char *bin = folder_of(program, value_of(environment, "PATH"));
    const char *const places[][2] = {
        {".", ""},
        {bin, "/../lib/python3*/*-packages"},
        {value_of(environment, "VIRTUAL_ENV"), "/lib/python3*/*-packages"},
        {value_of(environment, "HOME"), "/.local/lib/python3*/*-packages"},
        {bin, "/../local/lib/python3*/*-packages"},
    };
    for (size_t i = 0; i < CT_COUNT(places) && !version; i++)
        version = find_under(places[i][0], strlen(places[i][0]), places[i][1]);
    return version;
}
