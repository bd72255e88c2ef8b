#include "limiter.h"

#include "json.h"

#include <builtin/host.h>
#include <pthread.h>

enum {
    FIRST_GAP_MS = 50,
    LONGEST_GAP_MS = 2000,
    LONGEST_PAUSE_MS = 5000, /* a refused request may count against the limit too */
    SHRINK_BY_ONE_IN = 8,
    SHORT_WAIT_MS = 2000,
    FORGET_AFTER_MS = 10000, /* a lane that nobody tried for this long may have recovered */
    NAP_MS = 100,
};

typedef struct pace {
    char *lane;
    int64_t gap_ms;
    int64_t pause_ms;         /* in place of the gap, until a call gets through; else 0 */
    int64_t refused_since_ms; /* while there is a pause */
    int64_t slowed_at_ms;     /* calls that were sent before this say nothing about the new pace */
    int64_t last_turn_ms;
    int64_t closed_until_ms; /* by Retry-After */
    long status;             /* of the reply that throttled */
    struct pace *next;
} pace;

/* One request, over all its tries. */
typedef struct {
    const char *lane;
    bool is_patient;
    int64_t deadline_ms; /* no wait ends later */
    int64_t sent_at_ms;
} call;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* never held during a wait or a call */
static pace *paces;                                      /* of the lanes that were throttled */

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t most(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static pace *pace_of(const char *lane)
{
    pace *found = paces;
    while (found && !kit_same(found->lane, lane))
        found = found->next;
    return found;
}

static int64_t next_turn_of(const pace *own)
{
    return most(own->closed_until_ms, own->last_turn_ms + most(own->gap_ms, own->pause_ms));
}

static ct_status give_up(const char *lane, ct_error *error)
{
    pthread_mutex_lock(&lock);
    const pace *own = pace_of(lane);
    ct_fail(error, CT_TRANSIENT, "the service asks for fewer requests (HTTP %ld)", own->status);
    error->delay_ms = most(1, next_turn_of(own) - ct_clock_ms());
    pthread_mutex_unlock(&lock);
    return CT_TRANSIENT;
}

/* Takes the lane's turn and returns 0, or returns how far away it is. `lane_deadline_ms` is when
 * the lane will have been refused for too long. */
static int64_t take_turn(const char *lane, int64_t now, int64_t *lane_deadline_ms)
{
    pthread_mutex_lock(&lock);
    pace *own = pace_of(lane);
    int64_t wait_ms = own ? next_turn_of(own) - now : 0;
    if (own && wait_ms < -FORGET_AFTER_MS)
        own->pause_ms = 0;
    if (own && wait_ms <= 0)
        own->last_turn_ms = now;
    *lane_deadline_ms = own && own->pause_ms ? own->refused_since_ms + KIT_TIMEOUT_MS : INT64_MAX;
    pthread_mutex_unlock(&lock);
    return most(0, wait_ms);
}

/* Waits for the lane's turn. False if that would take too long. */
static bool wait_for_turn(call *self)
{
    for (;;) {
        int64_t now = ct_clock_ms(), lane_deadline_ms;
        int64_t wait_ms = take_turn(self->lane, now, &lane_deadline_ms);
        if (!wait_ms) {
            self->sent_at_ms = now;
            return true;
        }
        ct_haste haste = ct_current_haste();
        if (haste == CT_SIGNALLED)
            self->deadline_ms = least(self->deadline_ms, now + SHORT_WAIT_MS);
        if (haste == CT_CANCELLED || now + wait_ms > least(self->deadline_ms, lane_deadline_ms))
            return false;
        ct_sleep_ms(least(wait_ms, NAP_MS));
    }
}

static void slow_down(const call *self, const ct_http_reply *reply)
{
    pthread_mutex_lock(&lock);
    pace *own = pace_of(self->lane);
    if (!own) {
        own = ct_alloc(1, sizeof *own);
        *own = (pace){.lane = ct_strdup(self->lane), .next = paces};
        paces = own;
    }
    int64_t now = ct_clock_ms();
    if (self->sent_at_ms >= own->slowed_at_ms) {
        if (!own->pause_ms) {
            own->gap_ms = least(most(2 * own->gap_ms, FIRST_GAP_MS), LONGEST_GAP_MS);
            own->refused_since_ms = now;
        }
        own->pause_ms = least(most(2 * own->pause_ms, own->gap_ms), LONGEST_PAUSE_MS);
        own->slowed_at_ms = own->last_turn_ms = now;
    }
    own->closed_until_ms = most(own->closed_until_ms, now + reply->retry_after_ms);
    own->status = reply->status;
    pthread_mutex_unlock(&lock);
}

static void speed_up(const call *self)
{
    pthread_mutex_lock(&lock);
    pace *own = pace_of(self->lane);
    if (own && self->sent_at_ms > own->slowed_at_ms) {
        own->gap_ms = own->gap_ms * (SHRINK_BY_ONE_IN - 1) / SHRINK_BY_ONE_IN;
        own->pause_ms = 0;
    }
    pthread_mutex_unlock(&lock);
}

static ct_status send_in_turn(call *self, kit_throttle_test *is_throttled,
                              const ct_http_request *request, ct_http_reply *reply, ct_error *error)
{
    if (!self->lane)
        return ct_http_send(request, reply, error);
    *reply = (ct_http_reply){0};
    while (wait_for_turn(self)) {
        if (ct_http_send(request, reply, error) != CT_OK)
            return error->status;
        if (is_throttled ? !is_throttled(reply) : reply->status != 429) {
            speed_up(self);
            return CT_OK;
        }
        slow_down(self, reply);
        ct_http_reply_drop(reply);
        self->deadline_ms = least(self->deadline_ms, self->sent_at_ms + KIT_TIMEOUT_MS);
        if (!self->is_patient)
            break;
    }
    return give_up(self->lane, error);
}

ct_status kit_send_patiently(const char *lane, kit_throttle_test *is_throttled,
                             const ct_http_request *request, ct_http_reply *reply, ct_error *error)
{
    call self = {.lane = lane, .is_patient = true, .deadline_ms = INT64_MAX};
    return send_in_turn(&self, is_throttled, request, reply, error);
}

ct_status kit_send(const char *lane, kit_throttle_test *is_throttled,
                   const ct_http_request *request, ct_http_reply *reply, ct_error *error)
{
    if (!request->timeout_ms)
        return kit_send_patiently(lane, is_throttled, request, reply, error);
    int64_t wait_ms = least(request->timeout_ms / 2, SHORT_WAIT_MS);
    call self = {.lane = lane, .deadline_ms = ct_clock_ms() + wait_ms};
    return send_in_turn(&self, is_throttled, request, reply, error);
}
