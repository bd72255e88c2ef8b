/* A bounded pool of threads that takes jobs through their providers' steps. Jobs that wait for
 * the same step of the same service form a batch; a job that must wait holds no thread. */
#include "core/engine/run.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

enum {
    DEFAULT_THREADS = 64,
    RETRIES = 5,
    FAILURES_IN_ALL = 20,      /* in one step, where waits in between start the retries afresh */
    RETRY_PATIENCE_MS = 25000, /* no new try begins later than this after the first that failed */
    LONGEST_RETRY_AFTER_MS = 120000,
    WAIT_PATIENCE_MS = 15 * 60000,
    LONGEST_NAP_MS = 100, /* so that a signal is noticed */
};

typedef struct {
    ct_list jobs;
    size_t head;
} queue;

typedef struct {
    const ct_site_service *service;
    queue waiting[CT_PROVIDER_STEPS];
    size_t running;
} lane;

typedef struct {
    ct_run *run;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    lane *lanes;
    size_t lane_count, next_lane;
    ct_list sleepers;
    int64_t next_wake_ms;
    size_t active, total; /* jobs that still have a step to take, and all that had one */
} pool;

static ct_step *step_function(const ct_provider *provider, ct_step_name step)
{
    ct_step *const functions[CT_PROVIDER_STEPS] = {
        [CT_STEP_IDENTIFY] = provider->identify, [CT_STEP_PLAN] = provider->plan,
        [CT_STEP_ISSUE] = provider->issue,       [CT_STEP_VERIFY] = provider->verify,
        [CT_STEP_REVOKE] = provider->revoke,     [CT_STEP_PROVE] = provider->prove,
        [CT_STEP_REVIEW] = provider->review,     [CT_STEP_WITHDRAW] = provider->withdraw,
        [CT_STEP_RECHECK] = provider->recheck,   [CT_STEP_IN_USE] = provider->in_use,
    };
    return functions[step];
}

static lane *lane_of(pool *all, const ct_site_service *service)
{
    size_t i = 0;
    while (all->lanes[i].service != service)
        i++;
    return &all->lanes[i];
}

static void place(pool *all, ct_job *job, int64_t now)
{
    ct_step_name step = ct_job_next_step(job);
    if (step >= CT_PROVIDER_STEPS) {
        all->active--;
    } else if (job->wake_ms > now) {
        ct_list_add(&all->sleepers, job);
        if (job->wake_ms < all->next_wake_ms)
            all->next_wake_ms = job->wake_ms;
    } else {
        ct_list_add(&lane_of(all, job->service)->waiting[step].jobs, job);
    }
}

static void wake_sleepers(pool *all)
{
    int64_t now = ct_clock_ms();
    if (now < all->next_wake_ms && !ct_stopping())
        return;
    CT_SCOPED_LIST sleepers = all->sleepers;
    all->sleepers = (ct_list){0};
    all->next_wake_ms = INT64_MAX;
    CT_EACH (ct_job, job, &sleepers)
        place(all, job, now);
}

static void take_from(queue *waiting, size_t limit, ct_list *batch)
{
    while (waiting->head < waiting->jobs.count && batch->count < limit)
        ct_list_add(batch, waiting->jobs.items[waiting->head++]);
    if (waiting->head == waiting->jobs.count)
        waiting->head = waiting->jobs.count = 0;
}

/* Lanes take turns. Within one, earlier steps go first, which keeps batches full and starts
 * every job's waits early. */
static lane *take_batch(pool *all, ct_list *batch, ct_step_name *step)
{
    for (size_t i = 0; i < all->lane_count; i++) {
        lane *each = &all->lanes[all->next_lane++ % all->lane_count];
        const ct_provider *provider = each->service->provider;
        if (provider->concurrency && each->running >= provider->concurrency)
            continue;
        for (*step = 0; *step < CT_PROVIDER_STEPS; ++*step) {
            take_from(&each->waiting[*step], provider->batch_limit ? provider->batch_limit : 1,
                      batch);
            if (batch->count)
                return each;
        }
    }
    return NULL;
}

/* Whether the step is to be called again, and if so when. */
static bool calls_again(ct_job *job, int64_t called_ms)
{
    ct_error *error = &job->rotation.error;
    int64_t now = ct_clock_ms();
    int64_t delay_ms = error->delay_ms;
    if (error->status == CT_WAIT && now - job->step_began_ms > WAIT_PATIENCE_MS) {
        error->status = CT_FAILED;
        ct_wrap(error, "gave up waiting");
    }
    if (error->status == CT_WAIT) {
        job->tries = 0;
    } else if (ct_is_passing(error->status)) {
        if (!job->tries)
            job->failing_since_ms = called_ms;
        if (job->tries == RETRIES || ++job->failures > FAILURES_IN_ALL ||
            now - job->failing_since_ms > RETRY_PATIENCE_MS || delay_ms > LONGEST_RETRY_AFTER_MS)
            return false;
        job->failing_since_ms += delay_ms; /* a wait that the service asks for costs no patience */
        job->settling.answers = 0;
        delay_ms = ct_backoff_ms(job->tries++, error);
        ct_debug("%s: %s; trying again", ct_job_name(job), error->message);
    } else {
        return false;
    }
    job->wake_ms = now + delay_ms;
    return true;
}

static void after_step(ct_job *job, ct_step_name step, int64_t called_ms, ct_changes *changes,
                       ct_list *staged)
{
    const char *event = NULL;
    ct_secret_guard(job->rotation.fresh.secret);
    if (job->outcome != CT_UNDECIDED) /* a commit inside the step failed */
        return;
    if (calls_again(job, called_ms)) {
        /* Only these can have made something that a crash must not forget. */
        if (step != CT_STEP_ISSUE && step != CT_STEP_REVOKE && step != CT_STEP_WITHDRAW)
            return;
    } else {
        ct_debug("%s: %s: %s", ct_job_name(job), ct_step_label(step),
                 job->rotation.error.status == CT_OK ? "done" : job->rotation.error.message);
        event = ct_job_step_ended(job, step);
        job->tries = job->failures = 0;
        job->step_began_ms = 0;
        memset(&job->settling, 0, sizeof job->settling);
    }
    if (job->claimed) {
        ct_job_stage(job, event, changes);
        ct_list_add(staged, job);
    }
}

static void run_batch(ct_run *run, const ct_site_service *service, ct_step_name step,
                      const ct_list *batch)
{
    int64_t called_ms = ct_clock_ms();
    CT_SCOPED_LIST going = {0};
    CT_EACH (ct_job, job, batch) {
        if (ct_job_next_step(job) != step) /* a signal came while it stood in the queue */
            continue;
        job->rotation.error = (ct_error){0};
        if (!job->step_began_ms)
            job->step_began_ms = called_ms;
        if (step == CT_STEP_PROVE)
            job->rotation.liveness = CT_UNKNOWN;
        ct_job_unfold_journal(job);
        ct_list_add(&going, job);
    }
    if (!going.count)
        return;
    step_function(service->provider, step)(service->service, (ct_rotation *const *)going.items,
                                           going.count);
    ct_changes *changes = ct_changes_new();
    CT_SCOPED_LIST staged = {0};
    CT_EACH (ct_job, job, &going)
        after_step(job, step, called_ms, changes, &staged);
    ct_jobs_commit(run, (ct_job *const *)staged.items, staged.count, changes);
    CT_EACH (ct_job, job, &going)
        ct_job_fold_journal(job);
}

static void nap(pool *all)
{
    int64_t now = ct_clock_ms();
    int64_t until_ms =
        all->next_wake_ms < now + LONGEST_NAP_MS ? all->next_wake_ms : now + LONGEST_NAP_MS;
    struct timespec until = {.tv_sec = until_ms / 1000, .tv_nsec = until_ms % 1000 * 1000000};
    pthread_cond_timedwait(&all->changed, &all->lock, &until);
}

static void *work(void *context)
{
    pool *all = context;
    pthread_mutex_lock(&all->lock);
    for (wake_sleepers(all); all->active; wake_sleepers(all)) {
        CT_SCOPED_LIST batch = {0};
        ct_step_name step;
        lane *from = take_batch(all, &batch, &step);
        if (!from) {
            nap(all);
            continue;
        }
        from->running++;
        pthread_cond_signal(&all->changed); /* there may be more for another thread */
        ct_run_progress(all->run, "[%zu/%zu] %s: %s", all->total - all->active, all->total,
                        ct_job_name(batch.items[0]), ct_step_label(step));
        pthread_mutex_unlock(&all->lock);
        run_batch(all->run, from->service, step, &batch);
        pthread_mutex_lock(&all->lock);
        from->running--;
        int64_t now = ct_clock_ms();
        CT_EACH (ct_job, job, &batch)
            place(all, job, now);
    }
    pthread_cond_broadcast(&all->changed);
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

static size_t threads_wanted(const pool *all)
{
    size_t useful = 0;
    for (size_t i = 0; i < all->lane_count; i++) {
        size_t jobs = 0;
        for (size_t step = 0; step < CT_PROVIDER_STEPS; step++)
            jobs += all->lanes[i].waiting[step].jobs.count;
        size_t limit = all->lanes[i].service->provider->concurrency;
        useful += limit && limit < jobs ? limit : jobs;
    }
    size_t allowed = all->run->request->threads ? all->run->request->threads : DEFAULT_THREADS;
    return useful < allowed ? useful : allowed;
}

static void run_threads(pool *all)
{
    size_t wanted = threads_wanted(all);
    CT_SCOPED pthread_t *threads = ct_alloc(wanted, sizeof *threads);
    size_t started = 0;
    while (started + 1 < wanted && pthread_create(&threads[started], NULL, work, all) == 0)
        started++;
    work(all);
    while (started)
        pthread_join(threads[--started], NULL);
}

void ct_schedule(ct_run *run, const ct_list *jobs)
{
    pool all = {.run = run,
                .lock = PTHREAD_MUTEX_INITIALIZER,
                .lane_count = run->site.services.count,
                .lanes = ct_alloc(run->site.services.count, sizeof(lane)),
                .next_wake_ms = INT64_MAX,
                .active = jobs->count};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&all.changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    for (size_t i = 0; i < all.lane_count; i++)
        all.lanes[i].service = run->site.services.items[i];
    CT_EACH (ct_job, job, jobs)
        place(&all, job, INT64_MAX);
    all.total = all.active;
    run_threads(&all);

    for (size_t i = 0; i < all.lane_count; i++)
        for (size_t step = 0; step < CT_PROVIDER_STEPS; step++)
            ct_list_drop(&all.lanes[i].waiting[step].jobs);
    ct_free(all.lanes);
    ct_list_drop(&all.sleepers);
    pthread_cond_destroy(&all.changed);
}
