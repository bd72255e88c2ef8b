#include "core/deliver/hooks.h"
#include "core/deliver/hook_log.h"

enum {
    RESTART_TIMEOUT_MS = 30 * 60000,
    RESTART_RETRIES = 5,
    READY_WITHIN_MS = 30000,
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 1000
};

static ct_status restart(const ct_store_handle *store, const char *token, bool waits, bool *began,
                         ct_error *error)
{
    int64_t deadline = ct_clock_ms() + RESTART_TIMEOUT_MS;
    for (unsigned failures = 0;;) {
        *error = (ct_error){0};
        ct_status status = store->type->restart(store->store, token, error);
        if (status == CT_WAIT && !waits)
            return error->status = CT_OK;
        *began |= status == CT_WAIT;
        bool again = status == CT_WAIT || (ct_is_retryable(status) && failures < RESTART_RETRIES);
        if (!again || ct_clock_ms() > deadline)
            return status;
        failures = status == CT_WAIT ? 0 : failures + 1;
        ct_sleep_ms(status == CT_WAIT ? error->delay_ms : ct_backoff_ms(failures, error));
    }
}

static ct_status run_once(const ct_store_handle *store, const char *hook, const char *run_id,
                          const char *action, ct_text *output, ct_error *error)
{
    json_auto_t *context =
        json_pack("{s:o,s:s,s:s}", "CREDTURN_STORE", ct_json_text(store->info.name), "CREDTURN_RUN",
                  run_id, "CREDTURN_ACTION", action);
    ct_command command = {
        .argv = json_object_get(store->settings, hook),
        .pass_env = json_object_get(store->settings, "pass_env"),
        .set_env = context,
        .output = output,
        .timeout_ms = ct_setting_integer(store->settings, "hook_timeout", CT_HOOK_TIMEOUT_MS)};
    return ct_command_run_hook(&command, error);
}

ct_status ct_hook_run(const ct_store_handle *store, const char *hook, const char *run_id,
                      const char *action, ct_error *error)
{
    return run_once(store, hook, run_id, action, NULL, error);
}

bool ct_store_has_hooks(const ct_store_handle *store)
{
    return store->info.restarts || ct_store_has_hook(store, "reload") ||
           ct_store_has_hook(store, "check");
}

static void explain(const ct_run *run, const ct_store_handle *store, const char *hook,
                    const ct_text *output, ct_error *error)
{
    CT_SCOPED char *log = output->size ? ct_hook_log_write(run, store, hook, output) : NULL;
    if (log) {
        ct_error cause = *error;
        ct_fail(error, cause.status, "%s; its output is in %s", cause.message, log);
    } else if (!output->size && error->hint[0]) {
        ct_hint(error, "the hook printed nothing: run it by hand to see why it fails");
    }
    ct_wrap(error, "the %s hook of %s failed", hook, store->info.name);
}

/* Runs the hook, if the store has it, until it passes or `patience_ms` are over. With no `error`,
 * nothing is kept of a failure. */
static bool run_hook(const ct_run *run, const ct_store_handle *store, const char *hook,
                     const char *action, int64_t patience_ms, ct_error *error)
{
    if (!ct_store_has_hook(store, hook))
        return true;
    ct_run_progress(run, "%s: %s", store->info.name, hook);
    int64_t deadline = ct_clock_ms() + patience_ms;
    for (int64_t pause_ms = FIRST_PAUSE_MS;;) {
        CT_SCOPED_TEXT output = {0};
        ct_error why = {0};
        if (run_once(store, hook, ct_state_run(run->state), action, error ? &output : NULL, &why) ==
            CT_OK)
            return true;
        int64_t left_ms = deadline - ct_clock_ms();
        if (left_ms <= 0 || ct_stopping()) {
            if (error) {
                *error = why;
                explain(run, store, hook, &output, error);
            }
            return false;
        }
        ct_sleep_ms(pause_ms < left_ms ? pause_ms : left_ms);
        pause_ms = 2 * pause_ms < LONGEST_PAUSE_MS ? 2 * pause_ms : LONGEST_PAUSE_MS;
    }
}

/* Two stores with one `reload` may be in different groups, as when only one has a `check`. */
static void take_turn(const json_t *argv, bool begins)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;
    static ct_list running;
    pthread_mutex_lock(&lock);
    for (size_t at = 0; at < running.count; at++) {
        if (!json_equal(running.items[at], argv))
            continue;
        if (!begins) {
            running.items[at] = running.items[--running.count];
            pthread_cond_broadcast(&ended);
            break;
        }
        pthread_cond_wait(&ended, &lock);
        at = SIZE_MAX; /* from the start */
    }
    if (begins)
        ct_list_add(&running, (void *)argv);
    else if (!running.count)
        ct_list_drop(&running);
    pthread_mutex_unlock(&lock);
}

static bool reload(const ct_run *run, const ct_store_handle *store, const char *action,
                   ct_error *error)
{
    if (!ct_store_has_hook(store, "reload"))
        return true;
    take_turn(json_object_get(store->settings, "reload"), true);
    bool done = run_hook(run, store, "reload", action, 0, error);
    take_turn(json_object_get(store->settings, "reload"), false);
    return done;
}

static ct_health run_all(const ct_run *run, ct_store_handle *store, const char *token,
                         ct_hooks_mode mode, ct_error *error)
{
    if (store->info.restarts && store->type->restart) {
        bool began = false;
        ct_run_progress(run, "%s: restart", store->info.name);
        if (restart(store, token, mode != CT_RELOAD_ONLY, &began, error) != CT_OK) {
            ct_wrap(error, "the restart after writing %s failed", store->info.name);
            return began ? CT_UNHEALTHY : CT_RELOAD_FAILED;
        }
    }
    if (mode != CT_CHECK_ONLY &&
        !reload(run, store, mode == CT_RELOAD_AFTER_ROLLBACK ? "rollback" : "deliver", error))
        return CT_RELOAD_FAILED;
    /* Where nothing was started, there is by default nothing to wait for. */
    bool started = store->info.restarts || ct_store_has_hook(store, "reload");
    int64_t ready_ms =
        ct_setting_integer(store->settings, "ready_within", started ? READY_WITHIN_MS : 0);
    bool checks = mode == CT_RELOAD_AND_CHECK || mode == CT_CHECK_ONLY;
    store->ready_by_ms = checks ? 0 : ct_clock_ms() + ready_ms;
    if (!checks)
        return CT_NOT_ASKED;
    return run_hook(run, store, "check", "deliver", ready_ms, error) ? CT_HOOKS_PASSED
                                                                     : CT_UNHEALTHY;
}

ct_health ct_hooks_run(const ct_run *run, ct_store_handle *store, const char *token,
                       ct_hooks_mode mode, ct_error *error)
{
    ct_health health = run_all(run, store, token, mode, error);
    if (mode != CT_RELOAD_AFTER_ROLLBACK)
        store->health = health;
    return health;
}

bool ct_hooks_check(const ct_run *run, ct_store_handle *store)
{
    int64_t left_ms = store->ready_by_ms ? store->ready_by_ms - ct_clock_ms() : 0;
    bool passed = run_hook(run, store, "check", "deliver", left_ms, NULL);
    store->health = passed ? CT_HOOKS_PASSED : CT_UNHEALTHY;
    store->ready_by_ms = 0;
    return passed;
}
