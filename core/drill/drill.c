#include "core/drill/drill.h"
#include "core/drill/hooks.h"
#include "core/drill/ledger.h"
#include "core/drill/rehearsal.h"
#include "core/engine/notify.h"
#include "core/job/admin.h"

#include <string.h>

/* One invocation. */
typedef struct {
    ct_request request;
    ct_run run; /* with no jobs: the backends, the state and the errors */
    ct_list exercises;
    json_t *hooks;
} session;

static void start(session *all, const ct_config *config, const char *command)
{
    all->request = (ct_request){.config = config, .command = command};
    all->run = (ct_run){
        .request = &all->request, .lock = PTHREAD_MUTEX_INITIALIZER, .errors = json_array()};
    all->hooks = json_array();
}

static void drop_session(session *all)
{
    CT_EACH (ct_exercise, exercise, &all->exercises)
        ct_exercise_free(exercise);
    ct_list_drop(&all->exercises);
    json_decref(all->hooks);
    json_decref(all->run.errors);
    ct_backends_close(&all->run.backends);
    ct_state_drop(&all->run.state);
}
#define SCOPED_SESSION __attribute__((cleanup(drop_session))) session

static void skip_leftover(ct_exercise *exercise, const char *why)
{
    ct_exercise_set_state(exercise, "skipped");
    ct_drill_note(&exercise->drill, CT_NOTE_WARNING,
                  "an interrupted drill may have left %s, but %s; `credturn resume` removes it "
                  "under that drill's configuration",
                  ct_json_string(exercise->result, "principal"), why);
}

static void plan_leftover(const session *all, ct_exercise *exercise)
{
    const char *provider = ct_json_string(exercise->result, "provider");
    const char *service = ct_json_string(exercise->result, "service");
    exercise->show = all->request.progress;
    exercise->service = provider && service
                            ? ct_backends_find_service(&all->run.backends, provider, service)
                            : NULL;
    if (!exercise->service || !exercise->service->provider->drill) {
        skip_leftover(exercise, "its service is not configured");
        return;
    }
    exercise->drill.settings = json_deep_copy(exercise->service->settings);
    ct_drill_note(&exercise->drill, CT_NOTE_CHANGE, "remove what an interrupted drill left");
}

static ct_exercise *plan_exercise(const session *all, const ct_service_handle *service)
{
    ct_exercise *exercise = ct_exercise_new(service->provider->name, service->name);
    const char *parent = all->request.config->state_directory;
    if (!parent)
        parent = ct_getenv("TMPDIR") && *ct_getenv("TMPDIR") == '/' ? ct_getenv("TMPDIR") : "/tmp";
    exercise->parent = ct_strdup(parent);
    exercise->service = service;
    exercise->show = all->request.progress;
    exercise->drill.settings = json_deep_copy(service->settings);
    ct_ledger_name(all->run.state, exercise);
    if (!service->provider->drill) {
        ct_exercise_set_state(exercise, "skipped");
        ct_drill_note(&exercise->drill, CT_NOTE_WARNING,
                      "this provider cannot make a throwaway, so nothing is known of it");
    } else if (!service->service) {
        ct_exercise_stop(exercise, "open", &service->error);
    } else {
        ct_exercise_take(exercise, "prepare", service->provider->drill->plan);
    }
    return exercise;
}

/* Removes all that the exercise made, and says in its result whether something is left. */
static void clean_up(ct_exercise *exercise)
{
    ct_error error = {0};
    ct_drill_step *remove = exercise->service->provider->drill->remove_throwaway;
    if (exercise->drill.made && ct_exercise_call(exercise, "remove", remove))
        error = exercise->drill.error;
    ct_error of_folder = {0};
    if (ct_rehearsal_remove(exercise, &of_folder) && !error.status)
        error = of_folder;
    json_object_set_new(exercise->result, "left_behind", json_boolean(error.status != CT_OK));
    if (error.status == CT_FOREIGN && exercise->leftover) {
        skip_leftover(exercise, error.message);
    } else if (error.status != CT_OK) {
        error.status = CT_FAILED;
        ct_exercise_stop(exercise, "remove", &error);
    } else if (ct_exercise_is(exercise, "planned")) {
        ct_exercise_set_state(exercise, exercise->leftover ? "cleaned-up" : "passed");
    }
}

static void carry_out(const session *all, ct_exercise *exercise)
{
    const ct_drill_steps *steps = exercise->service->provider->drill;
    CT_SCOPED_VARIABLES delivered = ct_variables_new();
    ct_error error = {0};
    if (ct_ledger_commit_intent(all->run.state, exercise, &error)) {
        ct_exercise_stop(exercise, "prepare", &error);
        return;
    }
    if (ct_exercise_take(exercise, "make", steps->make_throwaway) &&
        ct_exercise_take(exercise, "intrude", steps->open_session) &&
        ct_rehearse(exercise, all->request.config, delivered)) {
        exercise->drill.delivered = delivered;
        ct_exercise_take(exercise, "check", steps->check);
        exercise->drill.delivered = NULL;
    }
    clean_up(exercise);
}

static void count_in(json_t *counts, const json_t *entries)
{
    for (size_t at = 0; at < json_array_size(entries); at++) {
        const char *state = ct_json_string(json_array_get(entries, at), "state");
        json_object_set_new(counts, state, json_integer(ct_setting_integer(counts, state, 0) + 1));
    }
}

static json_t *describe(const session *all)
{
    json_t *drills = json_array(), *counts = json_object();
    CT_EACH (const ct_exercise, exercise, &all->exercises)
        json_array_append(drills, exercise->result);
    count_in(counts, drills);
    count_in(counts, all->hooks);
    int code = json_object_get(counts, "failed") || json_array_size(all->run.errors)      ? 1
               : json_object_get(counts, "refused") || json_object_get(counts, "planned") ? 3
                                                                                          : 0;
    return json_pack("{s:i,s:s,s:s,s:s,s:i,s:o,s:O,s:o,s:[],s:O}", "schema", 1, "run",
                     ct_state_run(all->run.state), "command", all->request.command, "version",
                     CT_RELEASE, "exit", code, "drills", drills, "hooks", all->hooks, "counts",
                     counts, "warnings", "errors", all->run.errors);
}

static void take_exercises(session *all)
{
    CT_EACH (ct_exercise, exercise, &all->exercises) {
        ct_error error = {0};
        if (ct_exercise_is(exercise, "planned") && exercise->leftover)
            clean_up(exercise);
        else if (ct_exercise_is(exercise, "planned"))
            carry_out(all, exercise);
        if (!ct_exercise_is(exercise, "skipped") &&
            ct_ledger_commit_outcome(all->run.state, exercise, &error))
            ct_run_fail(&all->run, &error, "cannot record the drill");
    }
}

/* Does what is planned, as one run of the trail. */
static ct_status perform(session *all, json_t **result, ct_error *error)
{
    json_auto_t *details =
        json_pack("{s:s,s:o,s:[],s:b}", "command", all->request.command, "reason",
                  ct_json_text(all->request.reason), "reports", "scheduled", 0);
    ct_catch_signals();
    if (ct_state_begin(all->run.state, details, error))
        return error->status;
    take_exercises(all);
    if (json_array_size(all->hooks))
        ct_drill_run_hooks(&all->run, all->hooks);
    *result = describe(all);
    json_auto_t *summary = json_pack("{s:O,s:O,s:O,s:O}", "exit", json_object_get(*result, "exit"),
                                     "counts", json_object_get(*result, "counts"), "errors",
                                     all->run.errors, "hooks", all->hooks);
    json_t *checkpoint = NULL;
    ct_error why = {0};
    if (ct_state_end(all->run.state, summary, &checkpoint, &why) == CT_OK) {
        json_object_set_new(*result, "checkpoint", checkpoint);
    } else {
        ct_run_fail(&all->run, &why, "cannot close the audit trail");
        json_object_set_new(*result, "exit", json_integer(1));
    }
    return CT_OK;
}

static ct_status open_for_writing(session *all, ct_error *error)
{
    if (ct_state_open(all->request.config, CT_STATE_WRITE, &all->run.state, error) ||
        ct_ledger_leftovers(all->run.state, &all->exercises, error))
        return error->status;
    ct_backends_open(&all->run.backends, all->request.config);
    CT_EACH (ct_exercise, exercise, &all->exercises)
        plan_leftover(all, exercise);
    return CT_OK;
}

static void show_progress(const ct_drill_request *request, const char *line)
{
    if (request->progress)
        request->progress(line);
}

ct_status ct_drill_run(const ct_drill_request *request, json_t **result, ct_error *error)
{
    if (!json_array_size(request->config->providers)) {
        ct_fail(error, CT_INVALID, "no provider is configured, so there is nothing to drill");
        return ct_hint(error, "`credturn init` writes a configuration");
    }
    SCOPED_SESSION all = {0};
    start(&all, request->config, "drill");
    all.request.reason = request->reason;
    all.request.progress = request->progress;
    if (open_for_writing(&all, error))
        return error->status;
    ct_admin_begin(request->config);
    CT_EACH (const ct_service_handle, service, &all.run.backends.services)
        ct_list_add(&all.exercises, plan_exercise(&all, service));
    ct_admin_end();
    if (request->hooks)
        ct_drill_plan_hooks(&all.run, all.hooks);
    show_progress(request, NULL);
    json_auto_t *plan = describe(&all);
    if (request->confirm && json_object_get(json_object_get(plan, "counts"), "planned") &&
        !request->confirm(plan)) {
        *result = json_incref(plan);
        return CT_OK;
    }
    ct_status status = perform(&all, result, error);
    show_progress(request, NULL);
    if (status == CT_OK)
        ct_notify(request->config, *result);
    return status;
}

/* Looks without writing, since nearly always there are none. */
static ct_status find_leftovers(const ct_config *config, bool *any, ct_error *error)
{
    SCOPED_SESSION all = {0};
    if (ct_state_open(config, CT_STATE_READ, &all.run.state, error) ||
        ct_ledger_leftovers(all.run.state, &all.exercises, error))
        return error->status;
    *any = all.exercises.count > 0;
    return CT_OK;
}

void ct_drill_resume(const ct_config *config, json_t *result)
{
    SCOPED_SESSION all = {0};
    json_auto_t *own = NULL;
    ct_error error = {0};
    bool any = false;
    start(&all, config, "resume");
    if (ct_stopping() || (find_leftovers(config, &any, &error) == CT_OK && !any))
        return;
    if (error.status || open_for_writing(&all, &error) || perform(&all, &own, &error))
        ct_run_fail(&all.run, &error, "cannot look for interrupted drills");
    json_array_extend(json_object_get(result, "errors"), all.run.errors);
    if (!own || ct_setting_integer(own, "exit", 0))
        json_object_set_new(result, "exit", json_integer(1));
    if (own)
        json_object_set(result, "drills", json_object_get(own, "drills"));
}
