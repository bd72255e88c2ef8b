/* Reads all stores at once. One that is slow, and that the run can do without for now, is left to
 * go on in the background: it is `late` until ct_run_await_stores. */
#include "core/plan/reads.h"

#include <stdatomic.h>

enum {
    AT_ONCE = 64,
    GO_AHEAD_MS =
        1000,          /* how long the exposed credentials wait for a store that they do not need */
    GIVE_UP_MS = 3000, /* and how long a revocation waits to tell of a dead value in one */
    POLL_MS = 2,
};

/* A thread reads into a copy of the store, so that the run may look at the store meanwhile. */
typedef struct {
    ct_store_handle *store;
    ct_store_handle copy;
    atomic_bool done;
} store_read;

typedef struct ct_reads {
    const ct_run *run;
    ct_list all; /* of store_read */
    atomic_size_t next;
    atomic_bool cancelled;
    int64_t began_ms;
    pthread_t threads[AT_ONCE];
    size_t started;
} ct_reads;

static void read_store(const ct_run *run, ct_store_handle *store)
{
    ct_run_progress(run, "%s: read", store->info.name);
    ct_store_read(store, run->request->task == CT_TASK_REVOKE ? 0 : CT_READ_RETRIES);
}

static void *read_each(void *context)
{
    ct_reads *reads = context;
    ct_cancel_with(&reads->cancelled);
    for (size_t at; (at = reads->next++) < reads->all.count;) {
        store_read *one = reads->all.items[at];
        read_store(reads->run, &one->copy);
        one->done = true;
    }
    ct_cancel_with(NULL);
    return NULL;
}

static void take_result(store_read *one)
{
    if (one->store)
        ct_store_take(one->store, &one->copy);
    one->store = NULL;
}

/* Whether every read is over; with `only_needed`, every one that a rotation must wait for. */
static bool are_done(const ct_reads *reads, bool only_needed)
{
    bool revoking = reads->run->request->task == CT_TASK_REVOKE;
    CT_EACH (const store_read, one, &reads->all)
        if (!one->done && !(only_needed && (revoking || ct_store_declared(one->store))))
            return false;
    return true;
}

void ct_run_await_stores(ct_run *run, bool needed)
{
    ct_reads *reads = run->reads;
    if (!reads)
        return;
    while (!are_done(reads, false) && !ct_stopping() &&
           (needed || ct_clock_ms() < reads->began_ms + GIVE_UP_MS))
        ct_sleep_ms(POLL_MS);
    reads->cancelled = true;
    while (reads->started)
        pthread_join(reads->threads[--reads->started], NULL);
    CT_EACH (store_read, one, &reads->all) {
        take_result(one);
        ct_free(one);
    }
    ct_list_drop(&reads->all);
    ct_free(reads);
    run->reads = NULL;
}

static void begin_reads(ct_run *run)
{
    ct_task task = run->request->task;
    ct_reads *reads = run->reads = ct_alloc(1, sizeof *reads);
    reads->run = run;
    reads->began_ms = ct_clock_ms();
    CT_EACH (ct_store_handle, store, &run->backends.stores) {
        /* One that was late and then failed has had its time. */
        if (task == CT_TASK_RESUME || (task == CT_TASK_SCAN && !store->info.offline) ||
            (store->was_late && store->error.status != CT_OK))
            continue;
        if (!store->store || store->info.offline || store->info.write_only ||
            !store->type->version.minor) {
            read_store(run, store);
            continue;
        }
        store_read *one = ct_alloc(1, sizeof *one);
        one->store = store;
        one->copy = *store;
        one->copy.snapshot = (ct_snapshot){0};
        ct_list_add(&reads->all, one);
    }
    while (reads->started < reads->all.count && reads->started < AT_ONCE &&
           reads->started != (run->request->threads ? run->request->threads : AT_ONCE) &&
           pthread_create(&reads->threads[reads->started], NULL, read_each, reads) == 0)
        reads->started++;
    if (!reads->started)
        read_each(reads);
}

void ct_run_read_stores(ct_run *run, bool may_go_ahead)
{
    begin_reads(run);
    ct_reads *reads = run->reads;
    while (may_go_ahead && !are_done(reads, ct_clock_ms() > reads->began_ms + GO_AHEAD_MS))
        ct_sleep_ms(POLL_MS);
    if (!may_go_ahead || are_done(reads, false)) {
        ct_run_await_stores(run, true);
        return;
    }
    CT_EACH (store_read, one, &reads->all) {
        if (one->done) {
            take_result(one);
        } else {
            one->store->late = one->store->was_late = true;
            ct_fail(&one->store->error, CT_TRANSIENT, "it has not answered yet");
        }
    }
}
