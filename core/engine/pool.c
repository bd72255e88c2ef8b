/* Takes jobs through their steps on threads, each job at its own pace. A task is one provider's
 * step for a batch of jobs, a round on a group of stores, or the claims of those that are planned.
 * A job is in one queue or one task at a time, and only that task may touch it. */
#include "core/engine/pool.h"
#include "core/deliver/groups.h"
#include "core/engine/catch_up.h"
#include "core/engine/steps.h"
#include "core/plan/policy.h"

#include <pthread.h>
#include <time.h>

enum {
    DEFAULT_AT_ONCE =
        64, /* for each service, and for the stores: one that hangs starves no other */
    MOST_THREADS = 512,
    CLAIM_GATHER_MS =
        300,              /* so that a run's rotations usually begin in one commit, or not at all */
    LONGEST_NAP_MS = 100, /* so that a signal is noticed */
};

typedef struct {
    ct_list jobs;
    size_t head;
} queue;

typedef struct {
    const ct_service_handle *service;
    queue waiting[CT_PROVIDER_STEPS];
    size_t running;
} lane;

/* The readings of one text, which go on only when all have been tried. */
typedef struct {
    ct_list jobs;
    size_t unknown;
} readings;

typedef struct {
    ct_run *run;
    ct_claims *claims;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    ct_map lane_by_service, readings_by_job;
    ct_list lanes, readings, sleepers, unclaimed;
    ct_groups *groups;
    size_t next_lane, running, rounds;
    bool claiming;
    size_t unplanned; /* jobs that have yet to be claimed, or to end */
    int64_t claims_due_ms;
    int64_t next_wake_ms;
    size_t active, total; /* jobs that still have a step to take, and all that had one */
    pthread_t threads[MOST_THREADS];
    size_t started, idle;
} pool;

typedef struct {
    ct_step_name step;
    lane *lane;     /* for a provider's step */
    ct_round round; /* its jobs are those of any task */
} task;

static void **slot_of(ct_map *map, const void *pointer)
{
    return ct_map_slot(map, (const void *)&pointer, sizeof pointer);
}

static lane *lane_of(pool *all, const ct_service_handle *service)
{
    void **slot = slot_of(&all->lane_by_service, service);
    if (!*slot) {
        lane *added = *slot = ct_alloc(1, sizeof *added);
        added->service = service;
        ct_list_add(&all->lanes, added);
    }
    return *slot;
}

static void place(pool *all, ct_job *job, int64_t now)
{
    ct_step_name step = ct_job_next_step(job);
    if (step == CT_STEP_CLAIM && !ct_claims_will_take(all->claims, job))
        step = CT_STEP_NONE;
    if (job->unplanned && (step == CT_STEP_CLAIM || step == CT_STEP_NONE)) {
        job->unplanned = false;
        all->unplanned--;
    }
    if (ct_groups_offer(all->groups, job, step, now))
        return;
    if (step == CT_STEP_NONE) {
        all->active--;
    } else if (step == CT_STEP_CLAIM) {
        all->claims_due_ms = all->unclaimed.count ? all->claims_due_ms : now + CLAIM_GATHER_MS;
        ct_list_add(&all->unclaimed, job);
    } else if (job->wake_ms > now) {
        ct_list_add(&all->sleepers, job);
        if (job->wake_ms < all->next_wake_ms)
            all->next_wake_ms = job->wake_ms;
    } else {
        ct_list_add(&lane_of(all, job->service)->waiting[step].jobs, job);
    }
}

static void take_back(pool *all, ct_job *job, int64_t now)
{
    void **slot = slot_of(&all->readings_by_job, job);
    readings *text = *slot;
    if (!text || ct_job_next_step(job) == CT_STEP_IDENTIFY) {
        place(all, job, now);
        return;
    }
    *slot = NULL;
    if (--text->unknown)
        return;
    ct_policy_choose_readings(&text->jobs);
    CT_EACH (ct_job, each, &text->jobs)
        place(all, each, now);
}

static void find_readings(pool *all, const ct_list *jobs)
{
    CT_SCOPED_MAP by_likeliest = {0};
    CT_EACH (ct_job, job, jobs) {
        if (!job->unchosen)
            continue;
        job->unchosen = false;
        void **slot = slot_of(&by_likeliest, ct_job_likeliest_reading(job));
        if (!*slot)
            ct_list_add(&all->readings, *slot = ct_alloc(1, sizeof(readings)));
        readings *text = *slot_of(&all->readings_by_job, job) = *slot;
        ct_list_add(&text->jobs, job);
        text->unknown++;
    }
}

static void wake_sleepers(pool *all, int64_t now)
{
    if (now < all->next_wake_ms && !ct_stopping())
        return;
    CT_SCOPED_LIST sleepers = all->sleepers;
    all->sleepers = (ct_list){0};
    all->next_wake_ms = INT64_MAX;
    CT_EACH (ct_job, job, &sleepers)
        take_back(all, job, now);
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
static bool take_batch(pool *all, task *next)
{
    for (size_t i = 0; i < all->lanes.count; i++) {
        lane *each = next->lane = all->lanes.items[all->next_lane++ % all->lanes.count];
        const ct_provider *provider = each->service->provider;
        if ((provider->concurrency && each->running >= provider->concurrency) ||
            (!all->run->request->threads && each->running >= DEFAULT_AT_ONCE))
            continue;
        for (next->step = 0; next->step < CT_PROVIDER_STEPS; next->step++) {
            take_from(&each->waiting[next->step], provider->batch_limit ? provider->batch_limit : 1,
                      &next->round.jobs);
            if (next->round.jobs.count) {
                each->running++;
                return true;
            }
        }
    }
    return false;
}

static bool take_task(pool *all, task *next, int64_t now, int64_t *wake_ms)
{
    size_t most = all->run->request->threads;
    if (most && all->running >= most)
        return false;
    if ((most || all->rounds < DEFAULT_AT_ONCE) &&
        ct_groups_begin_round(all->groups, now, &next->round, wake_ms)) {
        next->step = next->round.step;
        all->rounds++;
        return true;
    }
    if (all->claiming || !all->unclaimed.count)
        return take_batch(all, next);
    if (all->unplanned && now < all->claims_due_ms) {
        *wake_ms = all->claims_due_ms < *wake_ms ? all->claims_due_ms : *wake_ms;
        return take_batch(all, next);
    }
    next->step = CT_STEP_CLAIM;
    next->round.others_coming = all->unplanned;
    next->round.jobs = all->unclaimed;
    all->unclaimed = (ct_list){0};
    all->claiming = true;
    return true;
}

static void perform(pool *all, task *taken)
{
    ct_round *round = &taken->round;
    if (taken->step < CT_PROVIDER_STEPS)
        ct_take_step(all->run, taken->lane->service, taken->step, &round->jobs);
    else if (taken->step == CT_STEP_CLAIM)
        ct_claims_take(all->claims, &round->jobs, round->others_coming);
    else if (taken->step == CT_STEP_DRY_RUN)
        ct_dry_run(all->run, round);
    else if (taken->step == CT_STEP_CATCH_UP)
        ct_catch_up(all->run, round);
    else if (taken->step == CT_STEP_LAST_CHECK)
        ct_check_again(all->run, round);
    else
        ct_deliver(all->run, round);
}

static void finish(pool *all, task *done, int64_t cpu_ms)
{
    int64_t now = ct_clock_ms();
    if (done->step < CT_PROVIDER_STEPS) {
        done->lane->running--;
    } else if (done->step == CT_STEP_CLAIM) {
        all->claiming = false;
    } else {
        all->rounds--;
        ct_groups_end_round(all->groups, &done->round, now, cpu_ms);
    }
    CT_EACH (ct_job, job, &done->round.jobs)
        take_back(all, job, now);
    ct_list_drop(&done->round.jobs);
}

static int64_t thread_cpu_ms(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static void *work(void *context);

/* Leaves another thread to look for more tasks, and to keep the time. */
static void hand_over(pool *all, const task *taken)
{
    if (all->idle)
        pthread_cond_signal(&all->changed);
    else if (all->active > taken->round.jobs.count && all->started < MOST_THREADS &&
             all->started < all->running && all->running != all->run->request->threads &&
             pthread_create(&all->threads[all->started], NULL, work, all) == 0)
        all->started++;
}

static void *work(void *context)
{
    pool *all = context;
    pthread_mutex_lock(&all->lock);
    for (int64_t now = ct_clock_ms(); wake_sleepers(all, now), all->active; now = ct_clock_ms()) {
        task taken = {0};
        int64_t wake_ms =
            now + LONGEST_NAP_MS < all->next_wake_ms ? now + LONGEST_NAP_MS : all->next_wake_ms;
        if (!take_task(all, &taken, now, &wake_ms)) {
            struct timespec until = {.tv_sec = wake_ms / 1000, .tv_nsec = wake_ms % 1000 * 1000000};
            all->idle++;
            pthread_cond_timedwait(&all->changed, &all->lock, &until);
            all->idle--;
            continue;
        }
        all->running++;
        hand_over(all, &taken);
        ct_run_progress(all->run, "[%zu/%zu] %s: %s", all->total - all->active, all->total,
                        ct_job_name(taken.round.jobs.items[0]), ct_step_label(taken.step));
        pthread_mutex_unlock(&all->lock);
        int64_t cpu_ms = thread_cpu_ms();
        perform(all, &taken);
        cpu_ms = thread_cpu_ms() - cpu_ms;
        pthread_mutex_lock(&all->lock);
        all->running--;
        finish(all, &taken, cpu_ms);
    }
    pthread_cond_broadcast(&all->changed);
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

static void free_pool(pool *all)
{
    CT_EACH (lane, each, &all->lanes) {
        for (size_t step = 0; step < CT_PROVIDER_STEPS; step++)
            ct_list_drop(&each->waiting[step].jobs);
        ct_free(each);
    }
    CT_EACH (readings, text, &all->readings) {
        ct_list_drop(&text->jobs);
        ct_free(text);
    }
    ct_list *lists[] = {&all->lanes, &all->readings, &all->sleepers, &all->unclaimed};
    for (size_t i = 0; i < CT_COUNT(lists); i++)
        ct_list_drop(lists[i]);
    ct_map_drop(&all->lane_by_service);
    ct_map_drop(&all->readings_by_job);
    ct_groups_free(all->groups);
    pthread_cond_destroy(&all->changed);
}

void ct_pool_run(ct_run *run, const ct_list *jobs, ct_claims *claims)
{
    pool all = {.run = run,
                .claims = claims,
                .lock = PTHREAD_MUTEX_INITIALIZER,
                .groups = ct_groups_new(jobs, !claims),
                .next_wake_ms = INT64_MAX,
                .active = jobs->count};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&all.changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    find_readings(&all, jobs);
    CT_EACH (ct_job, job, jobs)
        all.unplanned += job->unplanned = !job->claimed;
    CT_EACH (ct_job, job, jobs) {
        job->wake_ms = 0;
        take_back(&all, job, ct_clock_ms());
    }
    all.total = all.active;
    work(&all);
    while (all.started)
        pthread_join(all.threads[--all.started], NULL);
    free_pool(&all);
}
