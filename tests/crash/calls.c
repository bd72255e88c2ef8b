/* The C library's functions that the preloaded library stands in front of. */
#include "faults.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */

typedef struct {
    char text[PATH_MAX];
} path;

static path path_of(int descriptor)
{
    char link[64];
    path found = {{0}};
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, found.text, sizeof found.text - 1) < 0)
        found.text[0] = '\0';
    return found;
}

static mode_t type_of(int descriptor)
{
    struct stat about;
    return fstat(descriptor, &about) == 0 ? about.st_mode & S_IFMT : 0;
}

static bool may_write(int file)
{
    if (type_of(file) != S_IFREG)
        return true;
    faults_before_step();
    return !faults_strike(CALL_WRITE, path_of(file).text);
}

ssize_t send(int socket, const void *bytes, size_t size, int flags)
{
    char *change = faults_describe_change(bytes, size);
    if (change)
        faults_before_step();
    ssize_t sent = syscall(SYS_sendto, socket, bytes, size, flags, NULL, 0);
    if (change && sent > 0)
        faults_after_step("send", change, socket);
    if (change)
        explicit_bzero(change, size);
    free(change);
    return sent;
}

ssize_t write(int file, const void *bytes, size_t size)
{
    if (type_of(file) == S_IFSOCK)
        return send(file, bytes, size, 0);
    return may_write(file) ? syscall(SYS_write, file, bytes, size) : -1;
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset)
{
    return may_write(file) ? syscall(SYS_pwrite64, file, bytes, size, offset) : -1;
}

static int flush(long number, int file)
{
    path name = path_of(file);
    faults_before_step();
    if (faults_strike(CALL_SYNC, name.text))
        return -1;
    int result = (int)syscall(number, file);
    faults_after_step("flush", name.text, -1);
    return result;
}

int fsync(int file)
{
    return flush(SYS_fsync, file);
}

int fdatasync(int file)
{
    return flush(SYS_fdatasync, file);
}

static int give_name(long number, int from_folder, const char *from, int folder, const char *name,
                     int flags)
{
    faults_before_step();
    if (faults_strike(CALL_RENAME, name[0] == '/' ? name : path_of(folder).text))
        return -1;
    int result = (int)syscall(number, from_folder, from, folder, name, flags);
    faults_after_step(number == SYS_linkat ? "link" : "rename", name, -1);
    return result;
}

int linkat(int from_folder, const char *from, int folder, const char *name, int flags)
{
    return give_name(SYS_linkat, from_folder, from, folder, name, flags);
}

int renameat(int from_folder, const char *from, int folder, const char *name)
{
    return give_name(SYS_renameat2, from_folder, from, folder, name, 0);
}

int rename(const char *from, const char *name)
{
    return renameat(AT_FDCWD, from, AT_FDCWD, name);
}

int posix_spawnp(pid_t *id, const char *program, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const argv[], char *const environment[])
{
    __typeof__(posix_spawnp) *real = (__typeof__(real))dlsym(RTLD_NEXT, "posix_spawnp");
    char line[PATH_MAX];
    (void)snprintf(line, sizeof line, "COMMAND %s", program);
    char *change = faults_describe_change(line, strlen(line));
    if (change)
        faults_before_step();
    int failure = real(id, program, actions, attributes, argv, environment);
    if (change)
        faults_after_step("run", program, -1);
    free(change);
    return failure;
}

/* glibc's own allocator, under names that need no dlsym, which allocates. */
void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *block, size_t size) __asm__("__libc_realloc");

void *malloc(size_t size)
{
    return faults_strike(CALL_ALLOCATE, NULL) ? NULL : real_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return faults_strike(CALL_ALLOCATE, NULL) ? NULL : real_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    return faults_strike(CALL_ALLOCATE, NULL) ? NULL : real_realloc(block, size);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
