/* AWS Signature Version 4. libcurl has a signer, but what it signs differs by version. */
#ifndef CORE_UTIL_SIGV4_H
#define CORE_UTIL_SIGV4_H

#include <credturn/host.h>

/* Signs a request as botocore does. `lines` is an array of its headers, each "Name: value", and
 * gains Host, X-Amz-Date and Authorization. libcurl must have been started. */
ct_status ct_sigv4_sign(const ct_http_request *request, json_t *lines, ct_error *error);

#endif
