/* What became of each credential, as the document of docs/output.md. */
#include "core/engine/output.h"
#include "core/report/report.h"

#include <string.h>

enum { EXIT_DONE, EXIT_FAILED, EXIT_ACTION = 3 };

static const char *const STATES[] = {
    [CT_UNDECIDED] = "planned",
    [CT_EXPOSED] = "exposed",
    [CT_ROTATED] = "rotated",
    [CT_OUTCOME_REVOKED] = "revoked",
    [CT_ALREADY_DEAD] = "already-dead",
    [CT_PENDING] = "pending",
    [CT_OUTCOME_MANUAL] = "manual",
    [CT_OUTCOME_REFUSED] = "refused",
    [CT_OUTCOME_FAILED] = "failed",
    [CT_CURRENT] = "current",
    [CT_DUE] = "due",
    [CT_OVERDUE] = "overdue",
};
static const char *const TRIGGERS[] = {"exposure", "schedule", "request"};

const char *ct_job_principal(const ct_job *job)
{
    const char *principal = ct_job_note_text(job, CT_NOTE_PRINCIPAL);
    return principal ? principal : ct_json_string(job->document, "principal");
}

static const char *known_work(const ct_job *job)
{
    return ct_json_string(json_object_get(job->document, "open"), "kind");
}

/* A person's word closes what credturn cannot see; never what it sees to be live or stored dead. */
static bool is_acknowledged(const ct_job *job)
{
    return ct_job_known(job, "acked_at") && !known_work(job) && job->rotation.liveness != CT_LIVE &&
           (job->outcome == CT_OUTCOME_MANUAL || job->outcome == CT_OUTCOME_REFUSED ||
            (job->outcome == CT_ALREADY_DEAD && !job->stored && !job->unreachable));
}

static bool has_way_in(const ct_job *job)
{
    return ct_job_note_text(job, CT_NOTE_WAY_IN) ||
           (known_work(job) && strcmp(known_work(job), "review") == 0);
}

const char *ct_job_open_work(const ct_job *job)
{
    if (has_way_in(job))
        return "review";
    if (job->trigger != CT_BY_EXPOSURE || is_acknowledged(job) || ct_job_has(job, CT_PROVEN))
        return NULL;
    if (job->outcome == CT_OUTCOME_MANUAL)
        return "manual";
    bool left = job->outcome == CT_OUTCOME_REFUSED || job->outcome == CT_OUTCOME_FAILED ||
                (job->outcome == CT_ALREADY_DEAD && job->next && !ct_job_known(job, "retired_at"));
    return left ? "exposed" : NULL;
}

int ct_job_exit_code(const ct_job *job)
{
    bool in_status = job->run->request->task == CT_TASK_STATUS;
    if (job->outcome == CT_OUTCOME_FAILED)
        return in_status && job->adopted ? EXIT_ACTION : EXIT_FAILED;
    if (has_way_in(job) || (in_status && known_work(job)))
        return EXIT_ACTION;
    if (is_acknowledged(job))
        return EXIT_DONE;
    switch (job->outcome) {
    case CT_ROTATED:
    case CT_OUTCOME_REVOKED:
    case CT_CURRENT:
    case CT_DUE:
        return EXIT_DONE;
    case CT_PENDING:
    case CT_OUTCOME_MANUAL:
        return job->trigger == CT_BY_SCHEDULE ? EXIT_DONE : EXIT_ACTION;
    case CT_ALREADY_DEAD:
        return job->next ? EXIT_ACTION : EXIT_DONE;
    default:
        return EXIT_ACTION;
    }
}

static json_t *old_live(const ct_job *job)
{
    ct_liveness liveness = job->rotation.liveness;
    if (ct_job_has(job, CT_PROVEN))
        return json_false();
    if (liveness == CT_UNKNOWN || (liveness != CT_LIVE && ct_job_has(job, CT_REVOKING)))
        return json_null();
    return json_boolean(liveness == CT_LIVE);
}

static void add_advice(ct_text *advice, const char *format, ...) CT_PRINTF(2, 3);
static void add_advice(ct_text *advice, const char *format, ...)
{
    if (advice->size)
        ct_text_puts(advice, "; ");
    va_list arguments;
    va_start(arguments, format);
    ct_text_vprintf(advice, format, arguments);
    va_end(arguments);
}

static void advise_on_stores(const ct_job *job, ct_text *advice)
{
    const char *when = job->outcome == CT_UNDECIDED ? "afterwards, " : "";
    CT_EACH (const ct_site_store, store, &job->stores) {
        if (!job->rotation.replace && !store->info.write_only)
            add_advice(advice,
                       "%s%s holds a dead credential: to replace it, run this command again "
                       "with `rotate --reissue` in place of `revoke`",
                       when, store->info.name);
        else if (job->rotation.replace && ct_is_output(store))
            add_advice(advice,
                       "%shand the replacement in %s to the application, and delete that file",
                       when, store->info.name);
        else if (job->rotation.replace && !ct_site_store_reloads(store))
            add_advice(advice, "%srestart the application that reads %s", when, store->info.name);
    }
    if (job->rotation.is_admin)
        add_advice(advice, "%sgive credturn the new administrator credential too", when);
}

static void advise_after_check(const ct_job *job, ct_text *advice)
{
    CT_SCOPED char *name = ct_job_argument(job);
    add_advice(advice, "the new credential stays, as the old one is gone");
    if (job->rotation.narrows)
        add_advice(advice,
                   "`credturn rotate --variable %s --privileges original` gives its rights back",
                   name);
}

static void advise_resuming(const ct_job *job, ct_text *advice)
{
    const ct_site_store *store = job->stuck_at;
    add_advice(advice, "%srun `credturn resume`", job->next ? "then " : "");
    if (!store || (store->error.status == CT_OK && !store->info.write_only))
        return;
    CT_SCOPED char *name = ct_shell_word(store->info.name);
    ct_text_printf(advice, ", with `--forget-store %s` if that store is gone for good", name);
}

static void advise_on_failure(const ct_job *job, ct_text *advice)
{
    if (ct_job_is_unfinished(job))
        advise_resuming(job, advice);
    else if (ct_job_has(job, CT_CHECK_FAILED))
        advise_after_check(job, advice);
    else if (!advice->size)
        add_advice(advice, "mend the cause, and run this command again");
}

static json_t *next_action(const ct_job *job)
{
    CT_SCOPED_TEXT advice = {0};
    CT_SCOPED char *name = ct_job_argument(job);
    if (is_acknowledged(job) && !has_way_in(job))
        return json_null();
    if (job->undeliverable && !ct_job_has(job, CT_DELIVERING))
        add_advice(&advice, "the application has no working credential until this is finished");
    if (job->next)
        add_advice(&advice, "%s", job->next);
    if (job->outcome == CT_OUTCOME_FAILED)
        advise_on_failure(job, &advice);
    if (job->outcome == CT_PENDING)
        add_advice(&advice, "the old credential works until `credturn resume` runs after %s",
                   ct_time_format(job->revoke_after).text);
    if (job->outcome == CT_UNDECIDED || job->outcome == CT_ROTATED ||
        job->outcome == CT_OUTCOME_REVOKED || (job->outcome == CT_PENDING && job->claimed))
        advise_on_stores(job, &advice);
    if (has_way_in(job))
        add_advice(&advice, "close the way back in that is listed under review");
    if (has_way_in(job) || (job->outcome == CT_OUTCOME_MANUAL && ct_run_changes(job->run) &&
                            job->trigger == CT_BY_EXPOSURE && job->rotation.liveness != CT_LIVE))
        add_advice(&advice, "then run `credturn ack %s --note TEXT`", name);
    return ct_json_text(advice.size ? advice.data : NULL);
}

json_t *ct_job_store_names(const ct_job *job)
{
    json_t *names = json_array();
    CT_EACH (const ct_site_store, store, &job->stores)
        json_array_append_new(names, ct_json_text(store->info.name));
    return names;
}

static json_t *note_json(const ct_job *job, ct_note kind)
{
    return ct_json_text(ct_job_note_text(job, kind));
}

static json_t *privileges(const ct_job *job)
{
    bool chosen = job->provider && job->rotation.replace && ct_job_has(job, CT_IDENTIFIED) &&
                  job->run->request->task != CT_TASK_STATUS &&
                  (job->claimed || ct_job_has(job, CT_PLANNED));
    return json_pack(
        "{s:s?,s:b,s:o,s:o,s:o}", "profile", chosen ? ct_profile_name(job->rotation.profile) : NULL,
        "applied", job->rotation.applied, "dropped", ct_job_notes(job, CT_NOTE_DROPPED), "before",
        note_json(job, CT_NOTE_RIGHTS_BEFORE), "after", note_json(job, CT_NOTE_RIGHTS_AFTER));
}

static json_t *review(const ct_job *job)
{
    json_t *items = ct_job_notes(job, CT_NOTE_WAY_IN);
    if (!json_array_size(items) && has_way_in(job))
        json_array_append(items, json_object_get(json_object_get(job->document, "open"), "detail"));
    json_auto_t *others = ct_job_notes(job, CT_NOTE_REVIEW);
    json_array_extend(items, others);
    return items;
}

static void set_time(json_t *object, const char *key, int64_t unix_seconds)
{
    if (unix_seconds)
        json_object_set_new(object, key, json_string(ct_time_format(unix_seconds).text));
}

static void set_some(json_t *object, const char *key, json_t *value)
{
    if (json_is_string(value) || json_array_size(value) || json_is_true(value))
        json_object_set(object, key, value);
    json_decref(value);
}

/* These stand in the result only where they have a value. */
static void add_details(json_t *described, const ct_job *job)
{
    set_some(described, "kind", ct_json_text(job->kind));
    set_some(described, "service", ct_json_text(job->service ? job->service->name : NULL));
    set_some(described, "old_key", note_json(job, CT_NOTE_OLD_KEY));
    set_some(described, "reach", ct_job_notes(job, CT_NOTE_REACH));
    set_some(described, "acknowledged", json_boolean(is_acknowledged(job)));
    if (job->outcome == CT_UNDECIDED)
        set_some(described, "changes", ct_job_notes(job, CT_NOTE_CHANGE));
    if (ct_job_has(job, CT_VERIFIED) && job->provider) {
        set_some(described, "new_principal", note_json(job, CT_NOTE_NEW_PRINCIPAL));
        set_some(described, "new_key", note_json(job, CT_NOTE_NEW_KEY));
        set_some(described, "new_fingerprint", json_string(ct_job_new_fingerprint(job).hex));
    }
    ct_age age = ct_job_age(job);
    set_time(described, "created_at", age.created_at);
    set_time(described, "last_used_at", job->rotation.last_used_at);
    if (job->outcome == CT_PENDING)
        set_time(described, "revoke_after", job->revoke_after);
    if (job->run->request->task == CT_TASK_STATUS && job->stored && job->provider) {
        set_time(described, "due_at", age.due_at);
        set_time(described, "overdue_at", age.limit_at);
        json_object_set_new(described, "max_age_seconds", json_integer(job->max_age_ms / 1000));
        if (age.created_at)
            json_object_set_new(described, "age_seconds", json_integer(ct_now() - age.created_at));
    }
}

json_t *ct_job_describe(const ct_job *job)
{
    json_t *described = json_pack(
        "{s:O,s:s?,s:o,s:s?,s:s,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:s,s:b,s:b}", "variables",
        job->variables, "provider", job->provider ? job->provider->name : NULL, "principal",
        ct_json_text(ct_job_principal(job)), "fingerprint",
        job->fingerprint.hex[0] ? job->fingerprint.hex : NULL, "state", STATES[job->outcome],
        "old_live", old_live(job), "proof", note_json(job, CT_NOTE_PROOF), "stores",
        ct_job_store_names(job), "warnings", ct_job_notes(job, CT_NOTE_WARNING), "review",
        review(job), "error", ct_json_text(job->failure), "next", next_action(job), "privileges",
        privileges(job), "trigger", TRIGGERS[job->trigger], "unfinished", ct_job_is_unfinished(job),
        "open", ct_job_exit_code(job) != EXIT_DONE);
    add_details(described, job);
    return described;
}

static int worse(int a, int b)
{
    return a == EXIT_FAILED || b == EXIT_DONE ? a : b;
}

static json_t *describe_reports(const ct_run *run, int *exit_code)
{
    json_t *reports = json_array();
    CT_EACH (const ct_report, report, &run->request->reports) {
        json_array_append_new(
            reports, json_pack("{s:o,s:s,s:s,s:o,s:O}", "source", ct_json_text(report->source),
                               "format", report->format, "sha256", report->digest.hex, "incomplete",
                               ct_json_text(report->incomplete), "resolved", report->resolved));
        if (report->incomplete)
            *exit_code = worse(*exit_code, EXIT_ACTION);
    }
    return reports;
}

json_t *ct_run_describe(ct_run *run, bool release_jobs)
{
    int exit_code = json_array_size(run->errors) ? EXIT_FAILED : EXIT_DONE;
    json_t *credentials = json_array();
    CT_EACH (ct_job, job, &run->jobs) {
        bool shown = job->outcome != CT_CURRENT || run->request->task == CT_TASK_STATUS;
        if (shown && job->outcome != CT_OMITTED) {
            json_array_append_new(credentials, ct_job_describe(job));
            exit_code = worse(exit_code, ct_job_exit_code(job));
        }
        if (release_jobs)
            ct_job_free(job);
    }
    if (release_jobs)
        run->jobs.count = 0;
    json_t *reports = describe_reports(run, &exit_code);
    return json_pack("{s:i,s:s,s:s,s:i,s:o,s:O,s:o,s:I,s:O,s:O,s:O}", "schema", 1, "run",
                     ct_state_run(run->state), "command", run->request->command, "exit", exit_code,
                     "reports", reports, "variables", run->names, "credentials", credentials,
                     "left_out", (json_int_t)run->left_out, "ignored", run->ignored, "warnings",
                     run->warnings, "errors", run->errors);
}

json_t *ct_count_states(const json_t *result)
{
    json_t *counts = json_object();
    size_t index;
    const json_t *credential;
    json_array_foreach (json_object_get(result, "credentials"), index, credential) {
        const char *state = ct_json_string(credential, "state");
        json_object_set_new(counts, state, json_integer(ct_setting_integer(counts, state, 0) + 1));
    }
    return counts;
}
