/* Sends one signed request as a plugin would, for test_sigv4.py.
 * usage: send_signed SCOPE KEY_ID KEY METHOD URL BODY [HEADER]... */
#include "core/util/util.h"

#include <stdio.h>
#include <string.h>

int main(int count, char **words)
{
    if (count < 7)
        return 2;
    ct_runtime_init();
    CT_SCOPED_SECRET key = ct_secret_new(words[3], strlen(words[3]));
    ct_http_request request = {
        .sigv4 = {words[1], words[2], key},
        .method = words[4],
        .url = words[5],
        .body = *words[6] ? words[6] : NULL,
        .body_size = strlen(words[6]),
        .headers = (const char *const *)words + 7,
    };
    CT_SCOPED_REPLY reply = {0};
    ct_error error = {0};
    if (ct_http_send(&request, &reply, &error) == CT_OK)
        return 0;
    (void)fprintf(stderr, "%s\n", error.message);
    return 1;
}
