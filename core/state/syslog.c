/* A copy of the trail for the local syslog daemon. syslog(3) would wait for ever on a stuck one. */
#include "internal.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

enum { MESSAGE_LIMIT = 64000 };

static int connect_as(int type)
{
    static const struct sockaddr_un address = {AF_UNIX, "/dev/log"};
    static const struct timeval patience = {.tv_sec = 1};
    int endpoint = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    if (endpoint >= 0 &&
        (setsockopt(endpoint, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0 ||
         connect(endpoint, (const struct sockaddr *)&address, sizeof address) != 0)) {
        close(endpoint);
        return -1;
    }
    return endpoint;
}

static bool send_line(ct_syslog *log, const char *line, size_t size)
{
    if (log->socket < 0)
        log->socket = connect_as(SOCK_DGRAM);
    if (log->socket < 0)
        log->socket = connect_as(SOCK_STREAM);
    CT_SCOPED char *message =
        ct_format("<%d>credturn[%d]: %.*s\n", LOG_AUTHPRIV | LOG_INFO, getpid(),
                  size < MESSAGE_LIMIT ? (int)size : MESSAGE_LIMIT, line);
    return log->socket >= 0 && send(log->socket, message, strlen(message), MSG_NOSIGNAL) > 0;
}

void ct_syslog_send(ct_syslog *log, const char *lines)
{
    for (const char *end; log->enabled && (end = strchr(lines, '\n')); lines = end + 1) {
        if (!send_line(log, lines, (size_t)(end - lines))) {
            ct_debug("state: no more records go to syslog in this run: %s", strerror(errno));
            log->enabled = false;
        }
    }
}
