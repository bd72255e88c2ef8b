/* What to count, and where to strike. */
#include "faults.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <regex.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { REPLY_TIMEOUT_MS = 60000, LINE = 4096 };

static int log_file = -1, memory_file = -1;
static regex_t changes, reads;
static atomic_long steps, calls;
static struct {
    long before, after;
    int number;
} signalling;
static struct {
    char kinds[8], under[LINE];
    long first, last;
    int cause;
} failing;
/* The library's own allocations are neither counted nor failed. */
static _Thread_local bool inside __attribute__((tls_model("initial-exec")));

static void note(const char *verb, const char *object)
{
    char line[LINE];
    int size = snprintf(line, sizeof line, "%.20s %.4000s\n", verb, object);
    syscall(SYS_write, log_file, line, size);
}

static void send_signal(void)
{
    note("struck", "signal");
    (void)raise(signalling.number);
}

void faults_before_step(void)
{
    static atomic_flag sent = ATOMIC_FLAG_INIT;
    if (steps + 1 == signalling.before && !atomic_flag_test_and_set(&sent))
        send_signal();
}

void faults_after_step(const char *verb, const char *object, int awaited)
{
    int cause = errno;
    note(verb, object);
    if (++steps == signalling.after) {
        if (awaited >= 0)
            poll(&(struct pollfd){awaited, POLLIN, 0}, 1, REPLY_TIMEOUT_MS);
        send_signal();
    }
    errno = cause;
}

char *faults_describe_change(const void *message, size_t size)
{
    const unsigned char *bytes = message;
    inside = true;
    char *text = calloc(1, size + 1);
    if (!text)
        abort();
    for (size_t at = 0; at < size; at++)
        text[at] = (char)(bytes[at] >= ' ' && bytes[at] <= '~' ? bytes[at] : '.');
    bool is_change = !regexec(&changes, text, 0, NULL, 0) && regexec(&reads, text, 0, NULL, 0);
    inside = false;
    if (is_change)
        return text;
    explicit_bzero(text, size); /* or the copy of memory would show the secret of a login */
    free(text);
    return NULL;
}

bool faults_strike(call kind, const char *path)
{
    if (inside || !strchr(failing.kinds, (int)kind) ||
        (path && strncmp(path, failing.under, strlen(failing.under)) != 0))
        return false;
    long nth = ++calls;
    if (nth < failing.first || nth > failing.last)
        return false;
    if (nth == failing.first)
        note("struck", path ? path : "allocation");
    errno = failing.cause;
    return true;
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    unsetenv(name);
    return value ? value : "";
}

static int open_setting(const char *name)
{
    return open(setting(name), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
}

static void read_signal(const char *text)
{
    char *rest = strchr(text, ' ');
    if (!rest)
        return;
    *(text[0] == 'b' ? &signalling.before : &signalling.after) = strtol(rest, &rest, 10);
    signalling.number = (int)strtol(rest, NULL, 10);
}

static void read_failure(const char *text)
{
    char *rest = strchr(text, ' ');
    if (!rest)
        return;
    (void)snprintf(failing.kinds, sizeof failing.kinds, "%.*s", (int)(rest - text), text);
    failing.first = strtol(rest, &rest, 10);
    failing.last = strtol(rest, &rest, 10);
    failing.cause = (int)strtol(rest, NULL, 10);
}

__attribute__((constructor)) static void start(void)
{
    unsetenv("LD_PRELOAD");
    log_file = open_setting("FAULTS_LOG");
    memory_file = open_setting("FAULTS_MEMORY");
    if (log_file < 0 || regcomp(&changes, setting("FAULTS_CHANGES"), REG_EXTENDED | REG_NOSUB) ||
        regcomp(&reads, setting("FAULTS_READS"), REG_EXTENDED | REG_NOSUB))
        abort();
    (void)snprintf(failing.under, sizeof failing.under, "%s", setting("FAULTS_UNDER"));
    read_signal(setting("FAULTS_SIGNAL"));
    read_failure(setting("FAULTS_FAIL"));
}

/* Allocates nothing, so that what was freed is seen as it was left. */
static void copy_memory(void)
{
    static char maps[1 << 18];
    int file = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    size_t size = 0;
    for (ssize_t got; (got = read(file, maps + size, sizeof maps - 1 - size)) > 0;)
        size += (size_t)got;
    close(file);
    for (char *line = maps; *line; line = strchr(line, '\n') + 1) {
        unsigned long from = strtoul(line, &line, 16);
        unsigned long to = strtoul(line + 1, &line, 16);
        if (strncmp(line, " rw", 3) == 0)
            syscall(SYS_write, memory_file, from, to - from);
    }
}

__attribute__((destructor)) static void finish(void)
{
    char count[32];
    (void)snprintf(count, sizeof count, "%ld", (long)calls);
    note("calls", count);
    if (memory_file >= 0)
        copy_memory();
}
