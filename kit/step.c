#include "step.h"

#include "json.h"
#include "limiter.h"

#define SETTLED "settled"
#define AWAITED_SINCE "awaited_since"

enum { SHORTEST_POLL_MS = 200, LONGEST_POLL_MS = 4000, POLL_BY_ONE_IN = 4 };

void kit_each(ct_service *service, ct_rotation *const *batch, size_t count,
              ct_status (*work)(ct_service *service, ct_rotation *rotation))
{
    for (size_t at = 0; at < count; at++)
        work(service, batch[at]);
}

bool kit_settle(ct_rotation *rotation, const char *wait, bool agrees, int64_t settle_ms,
                const char *otherwise)
{
    if (agrees && kit_same(wait, ct_json_string(rotation->journal, SETTLED)))
        return true;
    bool settled = ct_rotation_settle(rotation, agrees, settle_ms, otherwise);
    json_object_set_new(rotation->journal, SETTLED, settled ? json_string(wait) : json_null());
    return settled;
}

void kit_unsettle(ct_rotation *rotation)
{
    json_object_del(rotation->journal, SETTLED);
}

bool kit_await(ct_rotation *rotation, int64_t now)
{
    ct_error *error = &rotation->error;
    if (!json_object_get(rotation->journal, AWAITED_SINCE))
        json_object_set_new(rotation->journal, AWAITED_SINCE, json_integer(now));
    int64_t waited_ms = (now - kit_integer(rotation->journal, AWAITED_SINCE)) * 1000;
    if (waited_ms > KIT_TIMEOUT_MS) {
        kit_stop_awaiting(rotation);
        error->status = CT_FAILED;
        return false;
    }
    int64_t poll_ms = SHORTEST_POLL_MS + waited_ms / POLL_BY_ONE_IN;
    if (error->delay_ms < poll_ms)
        error->delay_ms = poll_ms < LONGEST_POLL_MS ? poll_ms : LONGEST_POLL_MS;
    error->status = CT_WAIT;
    return true;
}

void kit_stop_awaiting(ct_rotation *rotation)
{
    json_object_del(rotation->journal, AWAITED_SINCE);
}

int64_t kit_count_try(ct_rotation *rotation, const char *name)
{
    int64_t tries = kit_integer(rotation->journal, name) + 1;
    json_object_set_new(rotation->journal, name, json_integer(tries));
    return tries;
}

bool kit_has_tries_left(ct_rotation *rotation, const char *name, int64_t limit)
{
    return kit_count_try(rotation, name) % limit != 0;
}

ct_status kit_forgive(ct_error *error)
{
    *error = (ct_error){0};
    return CT_OK;
}

ct_login kit_current_admin(const ct_login *configured)
{
    ct_login successor = {0};
    if (configured->secret && ct_successor_of(configured->secret, &successor))
        return successor;
    return (ct_login){ct_strdup(configured->id), ct_secret_copy(configured->secret)};
}
