#include "limiter.h"

#include "json.h"

#include <pthread.h>

enum { FIRST_GAP_MS = 50, LONGEST_GAP_MS = 2000, LONGEST_WAIT_MS = 2000, SHRINK_BY_ONE_IN = 8 };

typedef struct pace {
    char *lane;
    int64_t gap_ms;
    int64_t next_turn_ms;
    int64_t slowed_at_ms; /* calls that were sent before this say nothing about the new gap */
    long status;          /* of the reply that throttled */
    struct pace *next;
} pace;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* never held during a wait or a call */
static pace *paces;                                      /* of the lanes that were throttled */

static pace *pace_of(const char *lane)
{
    pace *found = paces;
    while (found && !kit_same(found->lane, lane))
        found = found->next;
    return found;
}

static ct_status wait_for_turn(const char *lane, int64_t longest_ms, ct_error *error)
{
    pthread_mutex_lock(&lock);
    pace *own = pace_of(lane);
    int64_t now = ct_clock_ms();
    int64_t wait_ms = own && own->next_turn_ms > now ? own->next_turn_ms - now : 0;
    long status = own ? own->status : 0;
    if (own && wait_ms <= longest_ms)
        own->next_turn_ms = now + wait_ms + own->gap_ms;
    pthread_mutex_unlock(&lock);
    if (wait_ms > longest_ms) {
        ct_fail(error, CT_TRANSIENT, "the service asks for fewer requests (HTTP %ld)", status);
        error->delay_ms = wait_ms;
        return CT_TRANSIENT;
    }
    if (wait_ms)
        ct_sleep_ms(wait_ms);
    return CT_OK;
}

static void slow_down(const char *lane, int64_t sent_at_ms, const ct_http_reply *reply)
{
    pthread_mutex_lock(&lock);
    pace *own = pace_of(lane);
    if (!own) {
        own = ct_alloc(1, sizeof *own);
        *own = (pace){.lane = ct_strdup(lane), .next = paces};
        paces = own;
    }
    int64_t now = ct_clock_ms();
    if (sent_at_ms >= own->slowed_at_ms) {
        own->gap_ms = 2 * own->gap_ms < FIRST_GAP_MS ? FIRST_GAP_MS : 2 * own->gap_ms;
        own->gap_ms = own->gap_ms < LONGEST_GAP_MS ? own->gap_ms : LONGEST_GAP_MS;
        own->slowed_at_ms = now;
    }
    int64_t pause_ms = reply->retry_after_ms > own->gap_ms ? reply->retry_after_ms : own->gap_ms;
    if (own->next_turn_ms < now + pause_ms)
        own->next_turn_ms = now + pause_ms;
    own->status = reply->status;
    pthread_mutex_unlock(&lock);
}

static void speed_up(const char *lane)
{
    pthread_mutex_lock(&lock);
    pace *own = pace_of(lane);
    if (own)
        own->gap_ms = own->gap_ms * (SHRINK_BY_ONE_IN - 1) / SHRINK_BY_ONE_IN;
    pthread_mutex_unlock(&lock);
}

ct_status kit_send(const char *lane, kit_throttle_test *is_throttled,
                   const ct_http_request *request, ct_http_reply *reply, ct_error *error)
{
    if (!lane)
        return ct_http_send(request, reply, error);
    *reply = (ct_http_reply){0};
    /* A request with little time spends at most half of it waiting. */
    bool hurried = request->timeout_ms && request->timeout_ms / 2 < LONGEST_WAIT_MS;
    if (wait_for_turn(lane, hurried ? request->timeout_ms / 2 : LONGEST_WAIT_MS, error) != CT_OK)
        return error->status;
    int64_t sent_at_ms = ct_clock_ms();
    if (ct_http_send(request, reply, error) != CT_OK)
        return error->status;
    if (is_throttled ? is_throttled(reply) : reply->status == 429)
        slow_down(lane, sent_at_ms, reply);
    else
        speed_up(lane);
    return CT_OK;
}
