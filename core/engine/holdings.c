/* Before anything changes: which stores hold each credential, and could they take a new one? */
#include "core/engine/carriers.h"
#include "core/engine/edits.h"
#include "core/engine/output.h"

enum { LEFTOVERS_NAMED = 5 };

static bool may_hold(const ct_site_store *store, const ct_job *job)
{
    const json_t *declared = ct_site_store_declared(store);
    for (size_t i = 0; i < json_array_size(job->variables); i++)
        if (ct_json_has(declared, json_string_value(json_array_get(job->variables, i))))
            return true;
    return !declared;
}

static void cannot_write(ct_job *job, const ct_error *why)
{
    if (job->unwritable)
        return;
    job->unwritable = ct_alloc(1, sizeof *why);
    *job->unwritable = *why;
}

static void note_leftovers(ct_job *job, const ct_site_store *store, const ct_list *leftovers)
{
    CT_SCOPED_TEXT names = {0};
    for (size_t i = 0; i < leftovers->count && i < LEFTOVERS_NAMED; i++)
        ct_text_printf(&names, "%s%s", i ? ", " : "", ((ct_variable *)leftovers->items[i])->name);
    if (leftovers->count > LEFTOVERS_NAMED)
        ct_text_printf(&names, " and %zu more", leftovers->count - LEFTOVERS_NAMED);
    if (leftovers->count)
        ct_rotation_note(&job->rotation, CT_NOTE_WARNING,
                         "the same value stands in %s of %s, which credturn leaves as it is",
                         names.data, store->info.name);
}

typedef struct {
    bool secret, id;
} halves;

static void take_search(ct_job *job, ct_site_store *store, const ct_search *search, halves *seen)
{
    note_leftovers(job, store, &search->leftovers);
    if (!search->count)
        return;
    ct_list_add(&job->stores, store);
    seen->secret |= search->holds_secret;
    seen->id |= search->holds_id;
    job->stored |= search->holds_secret && !store->info.write_only;
    if (search->id_fixed ||
        (store->info.write_only && !search->holds_id && !ct_matches_by_value(job->provider)))
        job->rotation.id_writable = false;
    CT_EACH (const ct_sighting, sighting, &search->sightings)
        ct_facts_add(job->facts, sighting->finding->facts);
}

static void rehearse(ct_edit_set *set)
{
    ct_error why = {0};
    bool writable = ct_edits_prepare(set, &why) == CT_OK;
    if (!writable)
        ct_wrap(&why, "cannot write %s", set->store->info.name);
    for (size_t i = 0; i < set->count; i++) {
        const ct_edit_origin *origin = &set->origins[i];
        if (writable && !set->edits[i].refusal)
            continue;
        if (writable && origin->place.field == CT_FIELD_ID) {
            origin->job->rotation.id_writable = false;
            continue;
        }
        if (writable)
            ct_edit_explain(set, i, &why);
        cannot_write(origin->job, &why);
    }
}

static void gather_carriers(ct_run *run, const ct_list *jobs, const ct_survey *survey)
{
    ct_search *searches = ct_alloc(jobs->count, sizeof *searches);
    for (size_t i = 0; i < jobs->count; i++) {
        const ct_job *job = jobs->items[i];
        searches[i] = (ct_search){
            .provider = job->provider, .service = job->service, .from = &job->rotation.old};
    }
    ct_locate(survey, searches, jobs->count);
    CT_EACH (const ct_site_store, store, &run->site.stores)
        for (size_t i = 0; store->info.write_only && i < jobs->count; i++)
            if (ct_site_store_declared(store) || ct_is_this_output(run, store))
                ct_carriers_gather(jobs->items[i], store, &searches[i]);
    ct_searches_free(searches, jobs->count);
}

/* A store's own spelling of a variable is preferred to the untrusted report's. */
static void gather_all_carriers(ct_run *run, const ct_list *jobs)
{
    bool needed = false;
    CT_EACH (const ct_site_store, store, &run->site.stores)
        needed |= store->info.write_only;
    if (!needed)
        return;
    CT_EACH (const ct_survey, survey, &run->store_surveys)
        gather_carriers(run, jobs, survey);
    CT_EACH (const ct_survey, survey, &run->report_surveys)
        gather_carriers(run, jobs, survey);
}

static void search_store(ct_run *run, size_t index, const ct_list *jobs, halves *seen)
{
    ct_site_store *store = run->site.stores.items[index];
    if (store->error.status != CT_OK) {
        CT_EACH (ct_job, job, jobs)
            if (!job->unreachable && may_hold(store, job))
                job->unreachable = store;
        return;
    }
    CT_SCOPED_EDITS set =
        ct_edits_find(run, store, run->store_surveys.items[index], jobs, CT_REHEARSE);
    for (size_t i = 0; i < jobs->count; i++)
        take_search(jobs->items[i], store, &set.searches[i], &seen[i]);
    ct_task task = run->request->task;
    if (set.count && (task == CT_TASK_PLAN || task == CT_TASK_ROTATE))
        rehearse(&set);
}

static void forget_holdings(ct_job *job)
{
    job->stores.count = 0;
    job->stored = false;
    job->unreachable = NULL;
    job->rotation.id_writable = true;
    ct_free(job->unwritable);
    job->unwritable = NULL;
    json_decref(job->carriers);
    job->carriers = NULL;
}

static void search_stores(ct_run *run, const ct_list *jobs)
{
    gather_all_carriers(run, jobs);
    CT_SCOPED halves *seen = ct_alloc(jobs->count, sizeof *seen);
    for (size_t i = 0; i < run->store_surveys.count; i++)
        search_store(run, i, jobs, seen);
    for (size_t i = 0; i < jobs->count; i++) {
        ct_job *job = jobs->items[i];
        if (!seen[i].secret)
            job->stores.count = 0;
        if (!seen[i].id && job->rotation.old.id)
            job->rotation.id_writable = false;
    }
}

/* Readings of one text want the same bytes, so each round takes only one of them. */
static ct_list take_round(ct_list *left)
{
    CT_SCOPED_MAP taken = {0};
    ct_list round = {0};
    size_t kept = 0;
    CT_EACH (ct_job, job, left) {
        const ct_job *text = ct_job_likeliest_reading(job);
        void **slot = ct_map_slot(&taken, (const void *)&text, sizeof(void *));
        if (*slot)
            left->items[kept++] = job;
        else
            ct_list_add(&round, *slot = job);
    }
    left->count = kept;
    return round;
}

void ct_find_holdings(ct_run *run, const ct_list *jobs)
{
    CT_SCOPED_LIST left = {0};
    CT_EACH (ct_job, job, jobs) {
        if (job->provider && job->rotation.old.secret) {
            forget_holdings(job);
            ct_list_add(&left, job);
        }
    }
    while (left.count) {
        CT_SCOPED_LIST round = take_round(&left);
        search_stores(run, &round);
    }
}
