/* The edits that take some jobs' credentials in one store from old to new, or back. */
#ifndef CORE_DELIVER_EDITS_H
#define CORE_DELIVER_EDITS_H

#include "core/discover/locate.h"
#include "core/job/job.h"

typedef enum { CT_FORWARD, CT_BACK } ct_direction;

typedef struct {
    ct_job *job;
    ct_place place;
    size_t nth; /* among the job's places with this field and variable name */
} ct_edit_origin;

typedef struct {
    ct_store_handle *store;
    const ct_list *jobs;     /* borrowed; NULL once the searches are dropped */
    ct_search *searches;     /* one for each job */
    ct_edit *edits;          /* NULL while only the places are known */
    ct_edit_origin *origins; /* one for each edit */
    size_t count;
} ct_edit_set;

/* Surveys the store's snapshot, and makes the edits. A set lasts until the store is read again. */
ct_edit_set ct_edits_find(ct_run *run, ct_store_handle *store, const ct_list *jobs,
                          ct_direction direction);
/* Before there are new credentials: only the places of the old ones, in the snapshot's survey. */
ct_edit_set ct_edits_locate(ct_store_handle *store, const ct_survey *survey, const ct_list *jobs);
/* Keeps the located places of the jobs that are about to be rehearsed, and edits in stand-ins. */
void ct_edits_use_stand_ins(ct_edit_set *set);
void ct_edits_drop_searches(ct_edit_set *set);
/* Asks the store whether it could make them, which fills their refusals and spellings. */
ct_status ct_edits_prepare(ct_edit_set *set, ct_error *error);
/* Keeps in each job how its old credential is written, for a rollback byte for byte. */
void ct_edits_keep_spellings(const ct_edit_set *set);
/* The error for a refused edit. */
void ct_edit_explain(const ct_edit_set *set, size_t index, ct_error *error);
void ct_edits_drop(ct_edit_set *set);
#define CT_SCOPED_EDITS __attribute__((cleanup(ct_edits_drop))) ct_edit_set

/* Whether the store has all of the new credential that it had of the old one. */
bool ct_is_in_place(const ct_job *job, const ct_store_handle *store, const ct_search *search);

#endif
