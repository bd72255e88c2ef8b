#include "core/engine/hooks.h"

enum { RESTART_PATIENCE_MS = 30 * 60000, RESTART_RETRIES = 5 };

static ct_status restart(const ct_site_store *store, const char *token, bool *began,
                         ct_error *error)
{
    int64_t deadline = ct_clock_ms() + RESTART_PATIENCE_MS;
    for (unsigned failures = 0;;) {
        *error = (ct_error){0};
        ct_status status = store->type->restart(store->store, token, error);
        *began |= status == CT_WAIT;
        bool again = status == CT_WAIT || (ct_is_passing(status) && failures < RESTART_RETRIES);
        if (!again || ct_clock_ms() > deadline)
            return status;
        failures = status == CT_WAIT ? 0 : failures + 1;
        ct_sleep_ms(status == CT_WAIT ? error->delay_ms : ct_backoff_ms(failures, error));
    }
}

ct_status ct_hook_run(const ct_site_store *store, const char *hook, const char *run_id,
                      const char *action, ct_error *error)
{
    json_auto_t *context =
        json_pack("{s:o,s:s,s:s}", "CREDTURN_STORE", ct_json_text(store->info.name), "CREDTURN_RUN",
                  run_id, "CREDTURN_ACTION", action);
    ct_command command = {
        .argv = json_object_get(store->settings, hook),
        .pass_env = json_object_get(store->settings, "pass_env"),
        .set_env = context,
        .timeout_ms = ct_setting_integer(store->settings, "hook_timeout", CT_HOOK_TIMEOUT_MS)};
    return ct_command_run(&command, error);
}

static bool has_hook(const ct_site_store *store, const char *hook)
{
    return json_is_array(json_object_get(store->settings, hook));
}

bool ct_store_has_hooks(const ct_site_store *store)
{
    return store->info.restarts || has_hook(store, "reload") || has_hook(store, "check");
}

static bool run_hook(const ct_run *run, const ct_site_store *store, const char *hook, bool rollback,
                     ct_error *error)
{
    if (!has_hook(store, hook))
        return true;
    ct_run_progress(run, "%s: %s", store->info.name, hook);
    const char *action = rollback ? "rollback" : "deliver";
    if (ct_hook_run(store, hook, ct_state_run(run->state), action, error) == CT_OK)
        return true;
    ct_wrap(error, "the %s hook of %s failed", hook, store->info.name);
    return false;
}

ct_hooks_result ct_hooks_run(const ct_run *run, const ct_site_store *store, const char *token,
                             bool rollback, ct_error *error)
{
    if (store->info.restarts && store->type->restart) {
        bool began = false;
        ct_run_progress(run, "%s: restart", store->info.name);
        if (restart(store, token, &began, error) != CT_OK) {
            ct_wrap(error, "the restart after writing %s failed", store->info.name);
            return began ? CT_UNHEALTHY : CT_RELOAD_FAILED;
        }
    }
    if (!run_hook(run, store, "reload", rollback, error))
        return CT_RELOAD_FAILED;
    return rollback || run_hook(run, store, "check", false, error) ? CT_HOOKS_PASSED : CT_UNHEALTHY;
}
