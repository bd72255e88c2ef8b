/* Runs hooks and helpers, with an environment that holds no secret. */
#include "core/process/command.h"
#include "core/classify/classify.h"
#include "core/util/util.h"

#include <builtin/host.h>
#include <pthread.h>
#include <string.h>

typedef enum { HELPER, HOOK, SIGNIN } purpose;

static pthread_mutex_t stored_lock = PTHREAD_MUTEX_INITIALIZER;
static ct_map stored_values; /* those that the environment has too */

void ct_command_withhold_values(const ct_variables *stored)
{
    CT_SCOPED_MAP by_value = {0};
    for (char *const *entry = ct_environment(); *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (equals)
            *ct_map_slot(&by_value, equals + 1, strlen(equals + 1)) = *entry;
    }
    pthread_mutex_lock(&stored_lock);
    for (size_t i = 0; i < ct_variables_count(stored); i++) {
        const ct_secret *value = ct_variables_at(stored, i)->value;
        if (ct_map_get(&by_value, ct_secret_expose(value), ct_secret_size(value)))
            *ct_map_slot(&stored_values, ct_secret_expose(value), ct_secret_size(value)) =
                &stored_values;
    }
    pthread_mutex_unlock(&stored_lock);
}

static bool is_stored(const char *value)
{
    pthread_mutex_lock(&stored_lock);
    bool found = ct_map_get(&stored_values, value, strlen(value));
    pthread_mutex_unlock(&stored_lock);
    return found;
}

static bool may_pass(const char *entry, const ct_command *command, purpose use)
{
    const char *equals = strchr(entry, '=');
    if (!equals)
        return false;
    CT_SCOPED char *name = ct_strndup(entry, (size_t)(equals - entry));
    const char *value = equals + 1;
    if (json_object_get(command->set_env, name))
        return false;
    if (ct_json_has(command->pass_env, name))
        return true;
    return !ct_environment_is_withheld(name) && !ct_holds_guarded(value, strlen(value)) &&
           (ct_classify(name, value, strlen(value)).class != CT_CLASS_SECRET ||
            (use == SIGNIN && !is_stored(value)));
}

static ct_status judge(const ct_command *command, const ct_process_result *result, ct_error *error)
{
    const char *program = json_string_value(json_array_get(command->argv, 0));
    if (result->timed_out)
        return ct_fail(error, CT_IN_DOUBT, "%s did not finish in time, and was killed", program);
    if (result->output_cut)
        return ct_fail(error, CT_FAILED, "%s printed more than %d MiB", program,
                       CT_REPLY_LIMIT >> 20);
    if (result->exit_code == 0)
        return CT_OK;
    if (result->signal)
        ct_fail(error, CT_FAILED, "%s was ended by signal %d", program, result->signal);
    else
        ct_fail(error, CT_FAILED, "%s exited with status %d", program, result->exit_code);
    return ct_hint(error, "run it by hand to see why; its output is not shown, as it may hold a "
                          "secret");
}

static ct_status run(const ct_command *command, purpose use, ct_error *error)
{
    bool is_hook = use == HOOK;
    CT_SCOPED_LIST environment = {0};
    for (char *const *entry = ct_environment(); *entry; entry++)
        if (may_pass(*entry, command, use))
            ct_list_add(&environment, ct_strdup(*entry));
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)command->set_env, name, value)
        if (json_is_string(value))
            ct_list_add(&environment, ct_format("%s=%s", name, json_string_value(value)));
    ct_list_add(&environment, NULL);

    ct_process process = {.command = *command,
                          .environment = (char *const *)environment.items,
                          .merge_stderr = is_hook,
                          .may_linger = is_hook};
    ct_process_result result;
    ct_status status = ct_process_run(&process, &result, error);
    for (size_t i = 0; i < environment.count; i++)
        ct_free(environment.items[i]);
    result.output_cut &= !is_hook;
    return status == CT_OK ? judge(command, &result, error) : status;
}

ct_status ct_command_run(const ct_command *command, ct_error *error)
{
    return run(command, HELPER, error);
}

ct_status ct_command_run_hook(const ct_command *command, ct_error *error)
{
    return run(command, HOOK, error);
}

ct_status ct_command_run_signin(const ct_command *command, ct_error *error)
{
    return run(command, SIGNIN, error);
}
