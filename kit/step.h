/* What the steps of every provider need: adapters, waits, counts of tries, the administrator. */
#ifndef KIT_STEP_H
#define KIT_STEP_H

#include <credturn/provider.h>

/* Defines the ct_step `name`, which hands its batch and `work` to `run`: kit_each, or the
 * provider's own function of that shape. */
#define KIT_STEP(name, run, work)                                                                  \
    static void name(ct_service *service, ct_rotation *const *batch, size_t count)                 \
    {                                                                                              \
        run(service, batch, count, work);                                                          \
    }

/* Calls `work` for one rotation after another. It leaves its result in the rotation's error. */
void kit_each(ct_service *service, ct_rotation *const *batch, size_t count,
              ct_status (*work)(ct_service *service, ct_rotation *rotation));

/* Waits as ct_rotation_settle does, but remembers in the journal that `wait` has settled, for as
 * long as answers agree. So a fault in what follows is retried without the whole wait again. */
bool kit_settle(ct_rotation *rotation, const char *wait, bool agrees, int64_t settle_ms,
                const char *otherwise);
/* Makes the next kit_settle wait in full. */
void kit_unsettle(ct_rotation *rotation);

/* Makes the rotation's error, which says that a change does not show yet, a CT_WAIT. Once that has
 * gone on for KIT_TIMEOUT_MS it makes it CT_FAILED, and returns false. `now` is the service's
 * time, in Unix seconds. */
bool kit_await(ct_rotation *rotation, int64_t now);
/* Gives the next kit_await all its time again. Call it when the change shows. */
void kit_stop_awaiting(ct_rotation *rotation);

/* Counts one more try under `name` in the journal, and returns the count. */
int64_t kit_count_try(ct_rotation *rotation, const char *name);
/* Counts likewise. False at every `limit`th try, so that a later run has as many again. */
bool kit_has_tries_left(ct_rotation *rotation, const char *name, int64_t limit);

/* Forgets an error that the caller has dealt with, and returns CT_OK. */
ct_status kit_forgive(ct_error *error);

/* Copies the administrator's login as it is now: the verified replacement if this run has rotated
 * `configured`, else that. Ask before each use, since a rollback takes a replacement back. */
ct_login kit_current_admin(const ct_login *configured);

#endif
