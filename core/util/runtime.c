/* The process itself: its environment, its signals, and what keeps its memory private. */
#include "core/util/util.h"

#include <ctype.h>
#include <malloc.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static char **received;      /* every variable */
static char **for_libraries; /* what `environ` points to: the same strings, less PG* */
static ct_map withheld;
static atomic_bool stopping;
static _Thread_local const atomic_bool *cancel_flag;

static void *json_allocate(size_t size)
{
    return ct_resize(NULL, size, 1);
}

/* Gives malloc one arena and no fast bins. A job passes from thread to thread, so with an arena for
 * each, what one frees another could not use. Fast bins put off the merging of small blocks until
 * they have left the processor's cache. */
static void tune_allocator(void)
{
#ifdef __GLIBC__
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MXFAST, 0);
#endif
}

/* Allocates for OpenSSL, with wiping and without failure. OpenSSL can crash after an allocation has
 * failed, and does not wipe all that it frees. */
static void *crypto_resize(void *block, size_t size, const char *file, int line)
{
    (void)file, (void)line;
    if (size)
        return ct_resize(block, size, 1);
    ct_free(block);
    return NULL;
}

static void *crypto_allocate(size_t size, const char *file, int line)
{
    return crypto_resize(NULL, size, file, line);
}

static void crypto_free(void *block, const char *file, int line)
{
    crypto_resize(block, 0, file, line);
}

/* Copies the environment and wipes the original. The kernel shows that in /proc/PID/environ, where
 * a child running as root could read our admin keys. */
static void move_environment(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    received = ct_alloc(count + 1, sizeof *received);
    for_libraries = ct_alloc(count + 1, sizeof *for_libraries);
    for (size_t i = 0, kept = 0; i < count; i++) {
        received[i] = ct_strdup(environ[i]);
        explicit_bzero(environ[i], strlen(environ[i]));
        bool steers_libpq =
            strncmp(received[i], "PG", 2) == 0 && isupper((unsigned char)received[i][2]);
        if (!steers_libpq && strncmp(received[i], "SSLKEYLOGFILE=", 14) != 0)
            for_libraries[kept++] = received[i];
    }
    environ = for_libraries;
}

void ct_runtime_init(void)
{
    if (received)
        return;
    tune_allocator();
    struct rlimit core;
    if (getrlimit(RLIMIT_CORE, &core) == 0) {
        core.rlim_cur = 0;
        setrlimit(RLIMIT_CORE, &core);
    }
    prctl(PR_SET_DUMPABLE, 0);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL); /* inherited as ignored, it would hide hooks' exit codes */
    json_set_alloc_funcs(json_allocate, ct_free);
    CRYPTO_set_mem_functions(crypto_allocate, crypto_resize, crypto_free);
    json_object_seed(0);
    move_environment();
    (void)atexit(ct_guard_clear);
}

char *const *ct_environment(void)
{
    return received ? received : environ;
}

const char *ct_getenv(const char *name)
{
    size_t length = strlen(name);
    for (char *const *entry = ct_environment(); *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return (*entry)[length + 1] ? *entry + length + 1 : NULL;
    return NULL;
}

void ct_environment_withhold(const char *name)
{
    *ct_map_slot(&withheld, name, strlen(name)) = &withheld;
}

bool ct_environment_is_withheld(const char *name)
{
    return ct_map_get(&withheld, name, strlen(name)) != NULL;
}

static void note_signal(int number)
{
    (void)number;
    stopping = true;
}

void ct_catch_signals(void)
{
    /* A second signal of one kind ends the process at once, which is as safe as a crash. */
    struct sigaction action = {.sa_handler = note_signal,
                               .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
        sigaction(SIGHUP, &action, NULL);
}

bool ct_stopping(void)
{
    return stopping;
}

void ct_cancel_with(const atomic_bool *flag)
{
    cancel_flag = flag;
}

bool ct_cancelled(void)
{
    return cancel_flag && *cancel_flag;
}
