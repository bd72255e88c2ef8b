/* One run of the engine, and its parts in the order in which a job meets them. */
#ifndef CORE_ENGINE_RUN_H
#define CORE_ENGINE_RUN_H

#include "core/discover/locate.h"
#include "core/engine/engine.h"
#include "core/engine/job.h"

typedef struct ct_run {
    const ct_request *request;
    ct_site site;
    ct_state *state;
    ct_list jobs;           /* of ct_job, in the order of the result */
    ct_list report_surveys; /* of ct_survey, one for each environment of each report */
    ct_list store_surveys;  /* of ct_survey, one for each store; only until holdings are known */
    json_t *names, *ignored, *warnings, *errors; /* arrays for the result */
    json_t *work;     /* the documents of open and closed work: see work.h */
    json_t *hurried;  /* ids of pending rotations whose grace must end now */
    size_t left_out;  /* exposed secrets that --variable did not select */
    bool others_busy; /* another process is at work on this state */
} ct_run;

enum { CT_READ_RETRIES = 3 };

static inline bool ct_run_changes(const ct_run *run)
{
    return run->request->task >= CT_TASK_ROTATE;
}
void ct_run_progress(const ct_run *run, const char *format, ...) CT_PRINTF(2, 3);
void ct_run_warn(ct_run *run, const char *format, ...) CT_PRINTF(2, 3);
/* A failure that belongs to no credential, after "context: ". The run will exit 1. */
void ct_run_fail(ct_run *run, const ct_error *error, const char *format, ...) CT_PRINTF(3, 4);

/* intake.c: reads the stores, opens the state once the input is known to be good, and makes a
 * job of each credential that the request selects. */
void ct_run_read_stores(ct_run *run);
void ct_run_survey_reports(ct_run *run);
void ct_run_drop_surveys(ct_list *surveys);
ct_status ct_run_intake(ct_run *run, ct_error *error);

/* adoption.c: takes up rotations that an earlier run left, and defers jobs that another process
 * is working on. `waiting` is set if this run must wait for one. */
ct_status ct_run_adopt(ct_run *run, bool *waiting, ct_error *error);

/* forget.c: `resume --forget-store`. The check fails if a name is not one that may be forgotten. */
ct_status ct_run_check_forgotten(ct_run *run, ct_error *error);
void ct_job_forget_stores(ct_job *job);
void ct_job_warn_unforgotten(ct_job *job); /* for one in its grace, whose row stays as it is */

/* claims.c: makes this run the one writer of the planned jobs among `jobs`. Defers those that
 * must wait their turn, and those that another process has overtaken. */
ct_status ct_run_claim(ct_run *run, const ct_list *jobs, ct_error *error);

/* holdings.c: finds which stores hold each job's credential. Then, for those that proved live,
 * whether the stores could take a replacement: no earlier, or a made-up credential in a report
 * could lay claim to a real one's bytes. The first gives the places that it found, and the second
 * frees them; no store may be read in between. */
ct_list ct_find_holdings(ct_run *run, const ct_list *all);
void ct_rehearse(ct_list *places, const ct_list *jobs);

/* policy.c: the rules that decide whether a job goes on; each may end it. */
void ct_policy_before_identify(ct_job *job);
void ct_policy_after_identify(ct_job *job);
void ct_policy_inspect_stores(ct_job *job);
void ct_policy_after_plan(ct_job *job);
void ct_policy_before_resuming(ct_job *job);
void ct_policy_choose_readings(const ct_list *jobs);
void ct_job_advise_on_rival(ct_job *job); /* for a dead one: --reissue would end its rival too */
/* When its credential was made, is due and passes its maximum age; 0 for unknown. */
typedef struct {
    int64_t created_at, due_at, limit_at;
} ct_age;
ct_age ct_job_age(const ct_job *job);

/* steps.c: the order of steps. */
ct_step_name ct_job_next_step(const ct_job *job);
const char *ct_step_label(ct_step_name step);
/* Moves a job on after a step has succeeded, or failed for good with the rotation's error.
 * Returns the event for the trail, or NULL. */
const char *ct_job_step_ended(ct_job *job, ct_step_name step);
/* Gives up on the replacement: undoes it, or stops where the old credential is gone. */
const char *ct_job_abandon(ct_job *job, const ct_error *why);
/* Fails it where it stands, for a later run to take up. An earlier failure becomes a warning. */
void ct_job_stop(ct_job *job, const ct_error *error);
void ct_job_note_fallback(ct_job *job);
bool ct_job_is_forward_only(const ct_job *job);
/* Ends a job that has nothing more to do. */
void ct_job_settle(ct_job *job);

/* scheduler.c: runs provider steps until no job has one to take. */
void ct_schedule(ct_run *run, const ct_list *jobs);

/* delivery.c: writes, reloads and checks for the jobs that are ready, and rolls back for those
 * that are being undone. Returns whether there were any. */
bool ct_deliver(ct_run *run, const ct_list *jobs);
/* Sends an adopted job back to delivery if one of its stores has the old credential again,
 * and stops it if one has neither. */
void ct_confirm_delivery(ct_run *run, const ct_list *jobs);
/* The same for the same jobs, `purpose` and `content` (which may be NULL), also after a crash. */
ct_fingerprint ct_delivery_token(const ct_run *run, const ct_list *jobs, unsigned purpose,
                                 const ct_variables *content);

/* last_check.c: asks the hooks once more, for the jobs whose old credential is proven dead. Returns
 * whether there were any. */
bool ct_check_again(ct_run *run, const ct_list *jobs);

/* second_try.c: where the default profile fails the check and there is no way back, a second
 * rotation gives the rights back. The result shows the two as one. */
bool ct_job_can_regain_rights(const ct_job *job);
void ct_job_start_second_try(ct_job *job);
void ct_run_merge_second_tries(ct_run *run);

/* journal.c */
json_t *ct_job_to_json(const ct_job *job);
/* Between steps, the provider's journal is kept as text, in a seventh of the memory, and
 * rotation.journal is NULL. */
void ct_job_fold_journal(ct_job *job);
void ct_job_unfold_journal(ct_job *job);
/* The store of one entry in a body's `stores`, added to the site if need be. */
ct_site_store *ct_store_from_json(ct_run *run, const json_t *entry);
/* A job whose provider is not configured comes back failed. */
ct_job *ct_job_from_json(ct_run *run, const char *id, const json_t *body);

ct_status ct_job_load_document(ct_job *job, ct_error *error);

/* trail.c: commits jobs' progress with the records that describe it. */
void ct_job_stage(ct_job *job, const char *event, ct_changes *changes);
/* On false nothing was committed, and the jobs have failed. Frees `changes`. */
bool ct_jobs_commit(ct_run *run, ct_job *const *jobs, size_t count, ct_changes *changes);
/* Stages and commits one event for each. */
bool ct_jobs_record(ct_run *run, ct_job *const *jobs, size_t count, const char *event);

/* Records the outcome once more, for a job whose documents are written. */
void ct_job_record_outcome(ct_job *job);

/* advice.c: what a person should do about it, as an array of texts. The caller frees. */
json_t *ct_job_advice(const ct_job *job, const json_t *work);
json_t *ct_job_optional_advice(const ct_job *job); /* what they may do besides */

/* outcome.c */
bool ct_job_is_acknowledged(const ct_job *job);
int ct_job_exit_code(const ct_job *job);
const char *ct_job_open_work(const ct_job *job); /* its kind, or NULL */
json_t *ct_job_describe(const ct_job *job);
json_t *ct_job_store_names(const ct_job *job);
const char *ct_job_principal(const ct_job *job); /* or NULL */
json_t *ct_run_describe(ct_run *run, bool release_jobs);

/* status.c: adds the open work and, on request, the retired credentials. */
ct_status ct_status_intake(ct_run *run, ct_error *error);
void ct_status_judge(ct_run *run);
/* Adds a row for each open work that no job of the result shows; `kind` may be NULL for all. */
void ct_status_add_work(ct_run *run, const char *kind);

/* host.c: what steps may ask of the run. */
void ct_host_begin(const ct_config *config);
void ct_host_end(void);
void ct_host_set_successor(const ct_job *job, bool usable);
void ct_host_hide_successors(bool hidden); /* from the calling thread */

#endif
