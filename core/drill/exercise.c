#include "core/drill/exercise.h"

#include <string.h>

enum {
    TIMEOUT_MS = 120000,
    RETRIES = 5, /* of a failure that names no delay */
    AGREEING_ANSWERS = 3,
    LEAST_SETTLING_MS = 3000,
    PAUSE_MS = 50
};

ct_exercise *ct_exercise_new(const char *provider, const char *service)
{
    ct_exercise *exercise = ct_alloc(1, sizeof *exercise);
    exercise->drill =
        (ct_drill){.tag = exercise->tag, .journal = json_object(), .leaked = ct_variables_new()};
    exercise->result = json_pack("{s:o,s:o,s:n,s:s,s:[],s:[],s:[],s:n,s:n,s:n,s:n,s:b}", "provider",
                                 ct_json_text(provider), "service", ct_json_text(service),
                                 "principal", "state", "planned", "changes", "proofs", "warnings",
                                 "lockout_ms", "step", "error", "next", "left_behind", false);
    return exercise;
}

void ct_exercise_free(ct_exercise *exercise)
{
    json_decref(exercise->drill.settings);
    json_decref(exercise->drill.journal);
    ct_variables_drop(&exercise->drill.leaked);
    json_decref(exercise->result);
    ct_free(exercise->parent);
    ct_free(exercise);
}

void ct_drill_note(ct_drill *drill, ct_note kind, const char *format, ...)
{
    json_t *result = ((ct_exercise *)drill)->result;
    va_list arguments;
    va_start(arguments, format);
    CT_SCOPED char *text = ct_vformat_scrubbed(format, arguments);
    va_end(arguments);
    const char *list = kind == CT_NOTE_CHANGE  ? "changes"
                       : kind == CT_NOTE_PROOF ? "proofs"
                                               : "warnings";
    if (kind == CT_NOTE_PRINCIPAL)
        json_object_set_new(result, "principal", ct_json_text(text));
    else
        ct_json_add_once(json_object_get(result, list), text);
}

bool ct_drill_settle(ct_drill *drill, bool agrees, int64_t settle_ms, const char *otherwise)
{
    ct_exercise *exercise = (ct_exercise *)drill;
    int64_t now = ct_clock_ms();
    if (!exercise->settling.began_ms)
        exercise->settling.began_ms = now;
    exercise->settling.answers = agrees ? exercise->settling.answers + 1 : 0;
    if (exercise->settling.answers == 1)
        exercise->settling.agreed_since_ms = now;
    if (exercise->settling.answers >= AGREEING_ANSWERS &&
        now - exercise->settling.agreed_since_ms >= settle_ms)
        return true;
    bool hopeless =
        !agrees && now - exercise->settling.began_ms > LEAST_SETTLING_MS + 6 * settle_ms;
    ct_fail(&drill->error, hopeless ? CT_FAILED : CT_WAIT, "%s", otherwise);
    drill->error.delay_ms = settle_ms / 5 + (agrees ? 0 : PAUSE_MS);
    return false;
}

bool ct_exercise_is(const ct_exercise *exercise, const char *state)
{
    return strcmp(ct_json_string(exercise->result, "state"), state) == 0;
}

void ct_exercise_set_state(ct_exercise *exercise, const char *state)
{
    json_object_set_new(exercise->result, "state", json_string(state));
}

void ct_exercise_stop(ct_exercise *exercise, const char *step, const ct_error *why)
{
    if (ct_exercise_is(exercise, "failed")) {
        ct_drill_note(&exercise->drill, CT_NOTE_WARNING, "%s failed too: %s", step, why->message);
        return;
    }
    ct_exercise_set_state(exercise, why->status == CT_REFUSED ? "refused" : "failed");
    json_object_update_new(exercise->result,
                           json_pack("{s:s,s:o,s:o}", "step", step, "error",
                                     ct_json_text(why->message), "next",
                                     ct_json_text(why->hint[0] ? why->hint : NULL)));
}

ct_status ct_exercise_call(ct_exercise *exercise, const char *name, ct_drill_step *step)
{
    ct_error *error = &exercise->drill.error;
    if (!step)
        return CT_OK;
    CT_SCOPED char *line = ct_format("%s: %s", exercise->service->provider->name, name);
    if (exercise->show)
        exercise->show(line);
    ct_debug("drill: %s", line);
    memset(&exercise->settling, 0, sizeof exercise->settling);
    int64_t deadline_ms = ct_clock_ms() + TIMEOUT_MS;
    for (unsigned failures = 0;;) {
        *error = (ct_error){0};
        ct_status status = error->status = step(exercise->service->service, &exercise->drill);
        bool again = ct_is_retryable(status) && (failures < RETRIES || error->delay_ms);
        int64_t delay_ms = again ? ct_backoff_ms(failures++, error) : error->delay_ms;
        if ((!again && status != CT_WAIT) || ct_clock_ms() + delay_ms > deadline_ms)
            return status;
        /* A signal cuts short every wait but that of the removal. */
        if (ct_stopping() && step != exercise->service->provider->drill->remove_throwaway)
            return ct_fail(error, CT_FAILED, "stopped by a signal");
        ct_sleep_ms(delay_ms);
    }
}

bool ct_exercise_take(ct_exercise *exercise, const char *name, ct_drill_step *step)
{
    if (ct_stopping())
        ct_fail(&exercise->drill.error, CT_FAILED, "stopped by a signal");
    else if (ct_exercise_call(exercise, name, step) == CT_OK)
        return true;
    ct_exercise_stop(exercise, name, &exercise->drill.error);
    return false;
}
