/* The PostgreSQL provider's table. */
#include "drill.h"
#include "recognise.h"
#include "steps.h"

#include <credturn/plugin.h>

/* Each call holds up to three of the server's connections. */
enum { CONCURRENCY = 8 };

static void run_batch(ct_service *service, const pg_batch *batch, pg_step *step)
{
    ct_error error = {0};
    PG_SCOPED_CONNECTION admin = pg_connection_take(service, service->endpoints, NULL, &error);
    if (admin)
        step(admin, batch);
    else
        pg_batch_fail(batch, &error);
    for (size_t at = 0; at < batch->count; at++)
        if (batch->items[at]->error.status == CT_CONFLICT)
            batch->items[at]->error.status = CT_TRANSIENT;
}

static void run(ct_service *service, ct_rotation *const *rotations, size_t count, pg_step *step)
{
    for (size_t done = 0; done < count;) {
        pg_batch batch = {0};
        while (done < count && batch.count < PG_BATCH_LIMIT)
            batch.items[batch.count++] = rotations[done++];
        run_batch(service, &batch, step);
    }
}

/* Runs a step as the new login, if credturn's own administrator is the one being locked out. */
static void run_after_delivery(ct_service *service, ct_rotation *const *rotations, size_t count,
                               pg_step *step)
{
    for (size_t at = 0; at < count; at++)
        if (rotations[at]->is_admin && rotations[at]->fresh.id && rotations[at]->fresh.secret)
            pg_connections_adopt(service, &rotations[at]->fresh);
    run(service, rotations, count, step);
}

KIT_STEP(identify_step, run, pg_identify)
KIT_STEP(plan_step, run, pg_plan)
KIT_STEP(issue_step, run, pg_issue)
KIT_STEP(verify_step, run, pg_verify)
KIT_STEP(in_use_step, run, pg_in_use)
KIT_STEP(withdraw_step, run, pg_withdraw)
KIT_STEP(recheck_step, run, pg_recheck)
KIT_STEP(revoke_step, run_after_delivery, pg_revoke)
KIT_STEP(prove_step, run_after_delivery, pg_prove)
KIT_STEP(review_step, run_after_delivery, pg_review)

static const ct_setting rights[] = {
    {"grants", CT_SETTING_MAP, true,
     "Tables and their privileges, as in {\"public.orders\": [select, insert]}.", NULL},
    {0},
};

static const char *const admin_variables[] = {PG_ADMIN_VARIABLE, NULL};

static const ct_provider provider = {
    .version = CT_VERSION,
    .name = "postgres",
    .batch_limit = PG_BATCH_LIMIT,
    .concurrency = CONCURRENCY,
    .settings = pg_settings,
    .rights = rights,
    .admin_variables = admin_variables,
    .setup = "set " PG_ADMIN_VARIABLE " to an administrator's URL for that server, or list the "
             "address under aliases if it is another name for a configured one",
    .recognise = pg_recognise,
    .from_environment = pg_from_environment,
    .open = pg_open,
    .close = pg_close,
    .serves = pg_serves,
    .identify = identify_step,
    .plan = plan_step,
    .issue = issue_step,
    .verify = verify_step,
    .revoke = revoke_step,
    .prove = prove_step,
    .withdraw = withdraw_step,
    .review = review_step,
    .recheck = recheck_step,
    .examine = pg_examine,
    .in_use = in_use_step,
    .drill = &pg_drill,
};

static const ct_provider *const providers[] = {&provider, NULL};

CT_PLUGIN(postgres) = {CT_VERSION, providers, NULL};
