/* Sends HTTP requests at a pace that a service accepts, and again while it throttles them.
 *
 * A lane names the calls that a service counts together: its address, whose calls they are, and
 * which API. The whole process shares it. Calls go at once until the service throttles one. Then
 * those of that lane wait for its Retry-After, or for a pause that doubles with each refusal in a
 * row. They also leave a gap, which grows with each spell of refusals and shrinks to nothing as
 * they succeed. Other lanes never wait. */
#ifndef KIT_LIMITER_H
#define KIT_LIMITER_H

#include <credturn/host.h>

/* How long throttling is retried, and how long a change may take to show. */
enum { KIT_TIMEOUT_MS = 120000 };

/* Whether a reply asks for fewer requests. Such a request must have had no effect. */
typedef bool kit_throttle_test(const ct_http_reply *reply);

/* Sends as ct_http_send does, when the lane's turn has come, and again while it is throttled.
 * Nothing else is retried. It gives up, with an error for which kit_is_throttling holds:
 *   - once the call, or the whole lane, has met nothing but throttling for KIT_TIMEOUT_MS;
 *   - at once, if the service asks for a longer wait than that, or the thread is cancelled;
 *   - within two seconds of a signal.
 * A NULL lane is never held back or retried, and a NULL test means HTTP 429. */
ct_status kit_send_patiently(const char *lane, kit_throttle_test *is_throttled,
                             const ct_http_request *request, ct_http_reply *reply, ct_error *error);
/* The same. But a request that sets `timeout_ms` is in a hurry: it is sent once at most, and waits
 * for its turn no longer than half that time, or two seconds. */
ct_status kit_send(const char *lane, kit_throttle_test *is_throttled,
                   const ct_http_request *request, ct_http_reply *reply, ct_error *error);

/* Whether the service asked for a wait, rather than failed. */
static inline bool kit_is_throttling(const ct_error *error)
{
    return error->status == CT_TRANSIENT && error->delay_ms > 0;
}

#endif
