/* The steps that jobs take together in their stores. Each has a file of its own. */
#ifndef CORE_DELIVER_ROUND_H
#define CORE_DELIVER_ROUND_H

#include "core/discover/locate.h"
#include "core/job/job.h"

/* Some jobs, and the group of stores in which they take one step together. */
typedef struct {
    ct_step_name step;
    ct_list jobs;
    const ct_list *stores;
    struct ct_group *group;
    bool
        others_coming; /* other jobs are changing what the application has, so may fail its check */
    bool gap_stays;    /* another job's gap is still open, so no check can pass */
    bool calm;         /* it is a schedule's */
} ct_round;

/* dry_run.c: for those that proved live, whether the stores could take a replacement. No earlier,
 * or a made-up credential in a report could lay claim to a real one's bytes. */
void ct_dry_run(ct_run *run, const ct_round *round);

/* delivery.c: writes, reloads and checks for the jobs that are ready, and rolls back for those
 * that are being undone. */
void ct_deliver(ct_run *run, const ct_round *round);
/* Stops with both credentials as they are, because the store, as last read, lacks the new one. */
void ct_job_strand(ct_job *job, const ct_store_handle *store);

/* last_check.c: asks the hooks once more, for jobs whose old credential is proven dead. */
void ct_check_again(ct_run *run, const ct_round *round);

#endif
