/* Sends HTTP requests at a pace that a service accepts.
 *
 * A lane names the calls that a service counts together: its address, whose calls they are, and
 * which API. The whole process shares it. Calls go at once until the service throttles one. Then
 * those of that lane wait for its Retry-After, and leave a gap that doubles with further
 * throttling and shrinks to nothing as they succeed. Other lanes never wait. */
#ifndef KIT_LIMITER_H
#define KIT_LIMITER_H

#include <credturn/host.h>

/* Whether a reply asks for fewer requests. */
typedef bool kit_throttle_test(const ct_http_reply *reply);

/* Sends once, as ct_http_send does, when the lane's turn has come. A turn that is more than 2 s
 * away is CT_TRANSIENT with that delay, and nothing is sent: this frees the thread. A NULL lane is
 * never held back, and a NULL test means HTTP 429. */
ct_status kit_send(const char *lane, kit_throttle_test *is_throttled,
                   const ct_http_request *request, ct_http_reply *reply, ct_error *error);

#endif
