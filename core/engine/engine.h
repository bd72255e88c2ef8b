/* Takes credentials from a report or the stores to their final states. */
#ifndef CORE_ENGINE_ENGINE_H
#define CORE_ENGINE_ENGINE_H

#include "core/config/config.h"
#include "core/util/util.h"

typedef enum {
    CT_TASK_SCAN, /* these three change nothing, not even the state */
    CT_TASK_PLAN,
    CT_TASK_STATUS,
    CT_TASK_ROTATE,
    CT_TASK_REVOKE,
    CT_TASK_RESUME,
} ct_task;

typedef struct {
    ct_task task;
    const char *command; /* its name, for the result and the trail */
    const ct_config *config;

    ct_list reports;         /* ct_report, not yet resolved; with none, the stores are the source */
    const json_t *variables; /* only credentials with one of these names; or NULL */
    bool due;                /* only those that are due: a scheduled run */

    bool has_profile, has_strategy, has_grace; /* these override `rules` */
    ct_profile profile;
    ct_strategy strategy;
    int64_t grace_ms;
    bool revoke_first, reissue;
    bool verify;          /* status: log in with what is stored, and recheck what was retired */
    const char *output;   /* a new file that also takes the replacements; or NULL */
    const json_t *forget; /* resume: the names of stores that are gone for good; or NULL */
    const char *reason;   /* or NULL */
    size_t threads;       /* 0 for the default */

    /* Shown the plan, in the form of a result, before the first change; false ends the run with
     * nothing changed. Not called when there is nothing to change. May be NULL. */
    bool (*confirm)(const json_t *plan);
    void (*progress)(const char *line); /* thread-safe; may be NULL */
} ct_request;

/* On CT_OK, `result` is the document of docs/output.md, with the exit code in `exit`. Any other
 * status means that no credential was touched. One call at a time in a process. */
ct_status ct_engine_run(const ct_request *request, json_t **result, ct_error *error);

/* From each state among a result's credentials to how many are in it. The caller frees. */
json_t *ct_count_states(const json_t *result);

/* Records that a person dealt with the variable `name`, and closes its open work. */
ct_status ct_acknowledge(const ct_config *config, const char *name, const char *note,
                         json_t **result, ct_error *error);

/* Posts a run's result to each configured webhook. A failure joins the result's `warnings`. */
void ct_notify(const ct_config *config, json_t *result);

#endif
