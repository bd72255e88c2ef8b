/* Fetches the secret that a setting refers to: from a variable, a file or a command. */
#include "core/process/reference.h"

#include "core/util/util.h"

enum { SECRET_LIMIT = 1 << 20 };

static bool offline;

static ct_status fetch(const json_t *reference, ct_text *value, ct_error *error)
{
    const char *variable = ct_json_string(reference, "env");
    const char *path = ct_json_string(reference, "file");
    const json_t *argv = json_object_get(reference, "command");
    if (variable && !ct_getenv(variable)) {
        ct_fail(error, CT_INVALID, "the variable %s is not set", variable);
        return ct_hint(error, "set %s in credturn's own environment", variable);
    }
    if (variable) {
        ct_text_puts(value, ct_getenv(variable));
        return CT_OK;
    }
    if (path)
        return ct_file_read(path, SECRET_LIMIT, value, error);
    if (!argv)
        return ct_fail(error, CT_INVALID, "a secret needs one of env, file or command");
    ct_command command = {
        .argv = argv, .pass_env = json_object_get(reference, "pass_env"), .output = value};
    if (ct_command_run(&command, error) == CT_OK)
        return CT_OK;
    error->status = CT_FAILED;
    return ct_wrap(error, "cannot fetch a secret");
}

ct_status ct_secret_fetch(const json_t *reference, ct_secret **secret, ct_error *error)
{
    CT_SCOPED_TEXT value = {0};
    if (fetch(reference, &value, error) != CT_OK)
        return error->status;
    size_t size = value.size;
    if (size && value.data[size - 1] == '\n')
        size--;
    if (size && value.data[size - 1] == '\r')
        size--;
    if (!size) {
        CT_SCOPED_TEXT shown = {0};
        ct_text_add_json(&shown, reference);
        return ct_fail(error, CT_INVALID, "the secret %s is empty", shown.data);
    }
    *secret = ct_secret_new(value.data, size);
    ct_secret_guard(*secret);
    return CT_OK;
}

void ct_settings_go_offline(void)
{
    offline = true;
}

ct_status ct_secret_resolve(const json_t *reference, ct_secret **secret, ct_error *error)
{
    if (offline && json_object_get(reference, "command"))
        return ct_fail(error, CT_FAILED, "an offline command runs no program to fetch a secret");
    return ct_secret_fetch(reference, secret, error);
}
