/* From the request's reports, or from the stores, to jobs. */
#include "core/discover/key_files.h"
#include "core/discover/signs.h"
#include "core/engine/output.h"
#include "core/engine/recall.h"

#include <string.h>

enum { SECRET_LIMIT = 50000 }; /* a job takes several KiB, however short its line in a report */

void ct_run_drop_surveys(ct_list *surveys)
{
    CT_EACH (ct_survey, survey, surveys)
        ct_survey_drop(&survey);
    ct_list_drop(surveys);
}

void ct_run_read_stores(ct_run *run)
{
    ct_task task = run->request->task;
    ct_run_drop_surveys(&run->store_surveys);
    CT_EACH (ct_site_store, store, &run->site.stores) {
        if (task != CT_TASK_RESUME && (task != CT_TASK_SCAN || store->info.offline)) {
            ct_run_progress(run, "%s: read", store->info.name);
            ct_site_store_read(store, task == CT_TASK_REVOKE ? 0 : CT_READ_RETRIES);
        }
        const ct_variables *held = store->snapshot.variables;
        ct_list_add(&run->store_surveys, ct_survey_new(&run->site, held, store->snapshot.remarks));
    }
}

/* A mistyped path is bad usage. A store that is merely down fails what it may hold, later. */
static ct_status check_stores(ct_run *run, ct_error *error)
{
    const ct_request *request = run->request;
    CT_EACH (const ct_site_store, store, &run->site.stores) {
        if (ct_is_output(store) && ct_output_check(store, error) != CT_OK)
            return error->status;
        if (store->error.status == CT_OK || request->task == CT_TASK_RESUME)
            continue;
        if (store->error.status == CT_INVALID && request->task != CT_TASK_REVOKE &&
            !ct_site_store_declared(store)) {
            *error = store->error;
            return ct_wrap(error, "cannot read %s", store->info.name);
        }
        if (request->reports.count)
            ct_run_warn(run, "cannot read %s: %s", store->info.name, store->error.message);
        else
            ct_run_fail(run, &store->error, "cannot read %s", store->info.name);
    }
    if (request->reports.count || run->site.stores.count || request->task == CT_TASK_RESUME ||
        request->task == CT_TASK_STATUS)
        return CT_OK;
    ct_fail(error, CT_INVALID, "no store is configured, so there is nothing to look through");
    return ct_hint(error, "name the application's file with --store, or list `stores` in the "
                          "configuration");
}

static void add_name(ct_run *run, ct_map *listed, const char *name)
{
    void **slot = ct_map_slot(listed, name, strlen(name));
    if (!*slot)
        json_array_append_new(run->names, ct_json_text(name));
    *slot = run;
}

void ct_run_survey_reports(ct_run *run)
{
    ct_run_drop_surveys(&run->report_surveys);
    CT_EACH (const ct_report, report, &run->request->reports)
        CT_EACH (const ct_variables, environment, &report->environments)
            ct_list_add(&run->report_surveys, ct_survey_new(&run->site, environment, NULL));
}

static void resolve_reports(ct_run *run)
{
    CT_SCOPED_LIST held = {0};
    CT_SCOPED_MAP listed = {0};
    CT_EACH (const ct_site_store, store, &run->site.stores)
        if (store->snapshot.variables)
            ct_list_add(&held, store->snapshot.variables);
    CT_EACH (ct_report, report, &run->request->reports) {
        ct_report_resolve(report, &held);
        for (size_t i = 0; i < json_array_size(report->names); i++)
            add_name(run, &listed, json_string_value(json_array_get(report->names, i)));
        json_array_extend(run->warnings, report->warnings);
    }
    if (run->request->reports.count)
        return;
    CT_EACH (const ct_variables, variables, &held)
        for (size_t i = 0; i < ct_variables_count(variables); i++)
            add_name(run, &listed, ct_variables_at(variables, i)->name);
}

typedef struct {
    ct_run *run;
    ct_discovery found;
    ct_list matches; /* of ct_match, one for each report */
    ct_map by_key;
} intake;

static void drop_intake(intake *all)
{
    ct_matches_drop(&all->matches);
    ct_discovery_drop(&all->found);
    ct_map_drop(&all->by_key);
}

static bool is_known_name(const intake *all, const char *name)
{
    CT_EACH (const ct_credential, credential, &all->found.credentials)
        if (ct_json_has(credential->variables, name))
            return true;
    CT_EACH (const ct_match, match, &all->matches)
        if (ct_recalls_name(match, name))
            return true;
    return ct_json_has(all->run->names, name);
}

static ct_status check_input(const intake *all, ct_error *error)
{
    const ct_run *run = all->run;
    CT_EACH (const ct_match, match, &all->matches) {
        if (match->report->refusal.status != CT_OK && !match->shown.count && !match->earlier) {
            *error = match->report->refusal;
            return error->status;
        }
    }
    for (size_t i = 0; i < json_array_size(run->request->variables); i++) {
        const char *name = json_string_value(json_array_get(run->request->variables, i));
        if (is_known_name(all, name) || json_array_size(run->errors))
            continue;
        ct_fail(error, CT_INVALID, "--variable number %zu names no variable of the %s", i + 1,
                run->request->reports.count ? "report" : "stores");
        return ct_hint(error, "`credturn %s` lists the names",
                       run->request->reports.count ? "scan REPORT" : "status");
    }
    return CT_OK;
}

static bool is_selected(const ct_request *request, const json_t *variables)
{
    for (size_t i = 0; i < json_array_size(variables); i++)
        if (ct_json_has(request->variables, json_string_value(json_array_get(variables, i))))
            return true;
    return !request->variables;
}

/* Takes over the job. Returns NULL, having freed it, if it is not selected or is there already. */
static ct_job *admit(intake *all, ct_job *job, bool is_likeliest)
{
    const ct_request *request = all->run->request;
    void **same = ct_map_slot(&all->by_key, job->key, strlen(job->key));
    if (*same || !is_selected(request, job->variables)) {
        all->run->left_out += !*same && request->reports.count && is_likeliest;
        ct_job_free(job);
        return NULL;
    }
    *same = job;
    if (!request->reports.count)
        job->trigger =
            request->due || request->task == CT_TASK_STATUS ? CT_BY_SCHEDULE : CT_BY_REQUEST;
    job->rotation.scheduled = job->trigger == CT_BY_SCHEDULE;
    job->rotation.replace = request->task != CT_TASK_REVOKE;
    job->rotation.reissue = request->reissue && !job->doubtful;
    ct_list_add(&all->run->jobs, job);
    return job;
}

static void **pointer_slot(ct_map *map, const void *pointer)
{
    return ct_map_slot(map, (const void *)&pointer, sizeof pointer);
}

/* A doubtful one is worth a try at its service, where it has one. */
static ct_job *admit_credential(intake *all, const ct_credential *credential)
{
    ct_job *job = ct_job_from(all->run, credential);
    job->doubtful = credential->doubtful || ct_recalls_doubt(&all->matches, job);
    if (job->provider || !job->doubtful)
        return admit(all, job, !credential->other_reading_of && !job->doubtful);
    ct_job_free(job);
    return NULL;
}

static void admit_credentials(intake *all, const ct_list *credentials)
{
    CT_SCOPED_MAP jobs = {0};
    CT_EACH (const ct_credential, credential, credentials)
        *pointer_slot(&jobs, credential) = admit_credential(all, credential);
    CT_EACH (const ct_credential, credential, credentials) {
        ct_job *job = *pointer_slot(&jobs, credential);
        if (job && credential->other_reading_of)
            job->other_reading_of = *pointer_slot(&jobs, credential->other_reading_of);
    }
}

/* Ties what is known of a hidden value to its report. */
static ct_fingerprint hidden_key(const ct_run *run, const ct_report *report, const char *name)
{
    CT_SCOPED_SECRET digest = ct_secret_new(report->digest.hex, strlen(report->digest.hex));
    return ct_state_fingerprint(run->state, "unresolved", name, digest);
}

static void admit_unresolved(intake *all, const ct_report *report, const json_t *entry)
{
    const char *name = ct_json_string(entry, "variable");
    ct_job *job = ct_job_new(all->run);
    job->variables = json_pack("[s]", name);
    job->unseen = ct_strdup(ct_json_string(entry, "reason"));
    job->superseded = json_is_true(json_object_get(entry, "differs"));
    job->key = ct_strdup(hidden_key(all->run, report, name).hex);
    admit(all, job, true);
}

static void add_alias(const intake *all, ct_job *job, const char *key)
{
    if (ct_map_get(&all->by_key, key, strlen(key))) /* it is another job's own */
        return;
    if (!job->aliases)
        job->aliases = json_array();
    json_array_append_new(job->aliases, json_string(key));
}

/* Another run on this report may find no store that holds a hidden value, before or after. */
static void alias_hidden_values(const intake *all, const ct_report *report)
{
    CT_SCOPED_MAP resolved = {0};
    size_t index;
    json_t *name;
    json_array_foreach (report->resolved, index, name)
        *ct_map_slot(&resolved, json_string_value(name), json_string_length(name)) = name;
    CT_EACH (ct_job, job, &all->run->jobs)
        json_array_foreach (job->variables, index, name)
            if (job->service &&
                ct_map_get(&resolved, json_string_value(name), json_string_length(name)))
                add_alias(all, job, hidden_key(all->run, report, json_string_value(name)).hex);
}

/* A password that was refused for want of a provider is on record without its server. */
static ct_status alias_if_unserved_before(const intake *all, ct_job *job, ct_error *error)
{
    json_auto_t *document = NULL;
    if (!job->service || ct_matches_by_value(job->provider) || job->trigger != CT_BY_EXPOSURE)
        return CT_OK;
    if (ct_state_credential(all->run->state, job->fingerprint.hex, &document, error) != CT_OK)
        return error->status;
    const json_t *names = json_object_get(document, "variables");
    bool covered = json_object_get(document, "open");
    for (size_t i = 0; covered && i < json_array_size(names); i++)
        covered = ct_json_has(job->variables, json_string_value(json_array_get(names, i)));
    if (covered)
        add_alias(all, job, job->fingerprint.hex);
    return CT_OK;
}

static ct_status find_aliases(const intake *all, ct_error *error)
{
    CT_EACH (const ct_report, report, &all->run->request->reports)
        if (json_array_size(report->resolved))
            alias_hidden_values(all, report);
    CT_EACH (ct_job, job, &all->run->jobs)
        if (alias_if_unserved_before(all, job, error) != CT_OK)
            return error->status;
    return CT_OK;
}

/* For a credential of which only the fingerprint is known. */
static void admit_unmatched(intake *all, const json_t *entry, const char *why)
{
    const char *key = ct_json_string(entry, "key");
    const char *provider = ct_json_string(entry, "provider");
    ct_job *job = ct_job_new(all->run);
    job->provider = provider ? ct_provider_find(provider) : NULL;
    job->variables = json_incref(json_object_get(entry, "variables"));
    (void)snprintf(job->fingerprint.hex, sizeof job->fingerprint.hex, "%s",
                   ct_json_string(entry, "fingerprint"));
    job->key = ct_strdup(key ? key : job->fingerprint.hex);
    job->unseen = ct_strdup(why);
    admit(all, job, true);
}

/* One fingerprint stands for its login at every server, and for every reading of the same text. */
static void admit_fingerprints(intake *all, const json_t *entries)
{
    ct_run *run = all->run;
    CT_SCOPED_DISCOVERY found = {0};
    CT_SCOPED_MAP leaked = {0};
    CT_SCOPED_MAP stored = {0};
    CT_SCOPED_MAP texts = {0};
    CT_SCOPED_LIST chosen = {0};
    size_t index;
    json_t *entry;
    json_array_foreach (entries, index, entry) {
        const char *fingerprint = ct_json_string(entry, "fingerprint");
        *ct_map_slot(&leaked, fingerprint, strlen(fingerprint)) = entry;
    }
    ct_discover(&run->store_surveys, &(ct_list){0}, &found);
    CT_EACH (ct_credential, credential, &found.credentials) {
        ct_fingerprint fingerprint = ct_credential_fingerprint(run->state, credential);
        *ct_map_slot(&stored, fingerprint.hex, strlen(fingerprint.hex)) = credential;
        if (ct_map_get(&leaked, fingerprint.hex, strlen(fingerprint.hex)))
            *pointer_slot(&texts, ct_likeliest_reading(credential)) = credential;
    }
    CT_EACH (ct_credential, credential, &found.credentials)
        if (*pointer_slot(&texts, ct_likeliest_reading(credential)))
            ct_list_add(&chosen, credential);
    admit_credentials(all, &chosen);
    json_array_foreach (entries, index, entry) {
        const char *fingerprint = ct_json_string(entry, "fingerprint");
        if (!ct_map_get(&stored, fingerprint, strlen(fingerprint)))
            admit_unmatched(all, entry,
                            "no store holds the value that leaked: the store's value differs from "
                            "it, or the report was made with another state");
    }
}

static ct_status check_count(const ct_list *reports, const ct_discovery *found, ct_error *error)
{
    size_t count = found->credentials.count;
    CT_EACH (const ct_report, report, reports)
        count += json_array_size(report->fingerprints) + json_array_size(report->unresolved);
    if (count <= SECRET_LIMIT)
        return CT_OK;
    ct_fail(error, CT_INVALID, "there are %zu secrets, more than the limit of %d for one run",
            count, SECRET_LIMIT);
    return ct_hint(error, "split the %s over several runs", reports->count ? "report" : "stores");
}

static void admit_recalled(intake *all, const ct_match *match)
{
    const char *key;
    json_t *entry;
    json_object_foreach (ct_recalled_credentials(match), key, entry)
        admit_unmatched(all, entry,
                        "an earlier run found it in this report, and no store holds it now");
    if (!match->whole)
        ct_report_leave_unread(match->report);
}

/* Example files are full of secrets in comments. One counts if it looks issued, or logs in. */
static void admit_comments(intake *all, const ct_report *report)
{
    ct_run *run = all->run;
    CT_SCOPED_SURVEY survey = ct_survey_new(&run->site, report->comments, NULL);
    CT_SCOPED_DISCOVERY found = {0};
    CT_SCOPED_LIST chosen = {0};
    ct_discover(&(ct_list){(void *[]){survey}, 1, 1}, &run->store_surveys, &found);
    CT_EACH (ct_credential, credential, &found.credentials) {
        const ct_secret *secret = credential->login.secret;
        bool can_be_tried = credential->service && run->request->task != CT_TASK_SCAN &&
                            (credential->login.id || ct_matches_by_value(credential->provider));
        credential->doubtful = can_be_tried;
        if (secret && (can_be_tried ||
                       ct_value_has_issued_run(ct_secret_expose(secret), ct_secret_size(secret))))
            ct_list_add(&chosen, credential);
    }
    admit_credentials(all, &chosen);
}

static ct_status make_jobs(intake *all, ct_error *error)
{
    ct_run *run = all->run;
    const ct_list *reports = &run->request->reports;
    admit_credentials(all, &all->found.credentials);
    if (reports->count)
        json_array_extend(run->ignored, all->found.ignored);
    CT_EACH (ct_match, match, &all->matches) {
        const ct_report *report = match->report;
        if (json_array_size(report->fingerprints))
            admit_fingerprints(all, report->fingerprints);
        for (size_t i = 0; i < json_array_size(report->unresolved); i++)
            admit_unresolved(all, report, json_array_get(report->unresolved, i));
        if (ct_variables_count(report->comments))
            admit_comments(all, report);
    }
    CT_EACH (ct_match, match, &all->matches)
        admit_recalled(all, match);
    if (run->left_out)
        ct_run_warn(run, "--variable leaves out %zu other exposed secret%s", run->left_out,
                    run->left_out == 1 ? "" : "s");
    if (!ct_run_changes(run))
        return CT_OK;
    return find_aliases(all, error) == CT_OK ? ct_remember(run, &all->matches, &all->found, error)
                                             : error->status;
}

static void discover(intake *all)
{
    ct_run *run = all->run;
    const ct_list *reports = &run->request->reports;
    ct_discover(reports->count ? &run->report_surveys : &run->store_surveys, &run->store_surveys,
                &all->found);
    all->matches = ct_match_stores(reports, &run->report_surveys, &run->store_surveys, &all->found);
    CT_EACH (const ct_report, report, reports)
        ct_find_key_files(&run->site, report, &all->found);
}

static ct_status open_state(intake *all, ct_state_mode mode, ct_error *error)
{
    ct_run *run = all->run;
    ct_state_drop(&run->state);
    if (ct_state_open(run->request->config, mode, &run->state, error) != CT_OK)
        return error->status;
    CT_EACH (ct_match, match, &all->matches)
        if (mode != CT_STATE_KEYS && ct_recall(run, match, error) != CT_OK)
            return error->status;
    return CT_OK;
}

/* Bad input makes no state. But what an earlier run found in a report may make it good. */
static ct_status check_and_open(intake *all, ct_error *error)
{
    ct_task task = all->run->request->task;
    ct_state_mode looking = task == CT_TASK_SCAN ? CT_STATE_KEYS : CT_STATE_READ;
    ct_error ignored = {0};
    if (all->matches.count && check_input(all, &ignored) != CT_OK)
        (void)open_state(all, looking, &ignored);
    if (check_input(all, error) != CT_OK)
        return error->status;
    return open_state(all, ct_run_changes(all->run) ? CT_STATE_WRITE : looking, error);
}

ct_status ct_run_intake(ct_run *run, ct_error *error)
{
    const ct_request *request = run->request;
    ct_site_open(&run->site, request->config);
    if (request->output)
        ct_output_store(&run->site, request->output);
    ct_run_read_stores(run);
    if (check_stores(run, error) != CT_OK)
        return error->status;
    resolve_reports(run);
    ct_run_survey_reports(run);
    __attribute__((cleanup(drop_intake))) intake all = {.run = run};
    discover(&all);
    if (check_count(&request->reports, &all.found, error) != CT_OK ||
        check_and_open(&all, error) != CT_OK)
        return error->status;
    return request->task == CT_TASK_RESUME ? ct_run_check_forgotten(run, error)
                                           : make_jobs(&all, error);
}
