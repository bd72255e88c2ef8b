#include "place.h"

#include "document.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { SYMLINK_LIMIT = 40 };

typedef struct {
    char *rest; /* what is left of the path starts at `at` */
    size_t at;
    unsigned symlinks;
    /* The user, besides root and ourselves, who had a say in where a symlink led; or 0. */
    uid_t steered_by;
    bool steered_by_several;
} walk;

ct_status file_fail(ct_error *error, ct_status status, const char *what)
{
    int code = errno;
    ct_fail(error, status, "%s: %s", what, strerror(code));
    switch (code) {
    case ENOENT:
    case ENOTDIR:
        return ct_hint(error, "check the store's path");
    case EACCES:
    case EPERM:
        return ct_hint(error, "run credturn as root, or as the owner of the file and its folder");
    case ENOSPC:
    case EDQUOT:
        return ct_hint(error, "free some space on that file system");
    case EROFS:
        return ct_hint(error, "if credturn runs as a systemd unit, add the folder to its "
                              "ReadWritePaths; if the file is a copy, name the store that it is "
                              "made from instead");
    default:
        return status;
    }
}

void file_close(int *descriptor)
{
    int code = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    errno = code;
}

void file_place_drop(file_place *place)
{
    file_close(&place->directory);
    file_close(&place->file);
}

static void note_steering(walk *w, uid_t user)
{
    if (user == 0 || user == geteuid())
        return;
    w->steered_by_several |= w->steered_by != 0 && w->steered_by != user;
    w->steered_by = user;
}

static bool restart_at(file_place *place, const char *path)
{
    file_close(&place->directory);
    place->directory = open(path[0] == '/' ? "/" : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return place->directory >= 0;
}

static void descend(file_place *place, int *directory)
{
    file_close(&place->directory);
    place->directory = *directory;
    *directory = -1;
}

/* Whether the link is in /proc. The text of a link such as /proc/PID/root names a folder in that
 * process's view, not in ours. */
static bool is_kernels_link(const file_place *place)
{
    struct statfs system;
    return fstatfs(place->directory, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Follows a symbolic link, and notes who could steer it. A link's owner chose its target, and its
 * directory's owner could have moved it there. */
static bool follow(file_place *place, walk *w, int link)
{
    char target[PATH_MAX];
    struct stat directory;
    ssize_t size = readlinkat(link, "", target, sizeof target - 1);
    if (size < 0 || fstat(place->directory, &directory) != 0)
        return false;
    if (++w->symlinks > SYMLINK_LIMIT) {
        errno = ELOOP;
        return false;
    }
    target[size] = '\0';
    note_steering(w, place->status.st_uid);
    note_steering(w, directory.st_uid);
    if (w->rest[w->at] != '\0' && is_kernels_link(place)) {
        int next = openat(place->directory, place->name, O_PATH | O_DIRECTORY | O_CLOEXEC);
        descend(place, &next);
        return place->directory >= 0;
    }
    char *rest = ct_format("%s%s", target, w->rest + w->at);
    ct_free(w->rest);
    w->rest = rest;
    w->at = 0;
    return target[0] != '/' || restart_at(place, target);
}

static bool take_component(file_place *place, walk *w)
{
    w->at += strspn(w->rest + w->at, "/");
    size_t size = strcspn(w->rest + w->at, "/");
    if (size == 0 || size > NAME_MAX) {
        errno = size ? ENAMETOOLONG : EISDIR;
        return false;
    }
    memcpy(place->name, w->rest + w->at, size);
    place->name[size] = '\0';
    w->at += size;
    return true;
}

/* Walks the path to the directory, name and status of the last component. False sets errno. */
static bool resolve(file_place *place, walk *w)
{
    if (!restart_at(place, w->rest))
        return false;
    while (take_component(place, w)) {
        SCOPED_DESCRIPTOR next =
            openat(place->directory, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (next < 0 || fstat(next, &place->status) != 0)
            return false;
        if (S_ISLNK(place->status.st_mode)) {
            if (!follow(place, w, next))
                return false;
        } else if (w->rest[w->at] == '\0') {
            return true;
        } else {
            descend(place, &next);
        }
    }
    return false;
}

static ct_status check(const file_place *place, const walk *w, ct_error *error)
{
    if (w->steered_by && (w->steered_by_several || w->steered_by != place->status.st_uid)) {
        ct_fail(error, CT_REFUSED,
                "a symlink that user %u controls leads to a file of user %u, so it is not followed",
                w->steered_by, place->status.st_uid);
        return ct_hint(error, "check where it leads; if that is right, give the real path instead");
    }
    if (!S_ISREG(place->status.st_mode)) {
        ct_fail(error, CT_INVALID, "is %s, not a regular file",
                S_ISDIR(place->status.st_mode) ? "a directory" : "a pipe, socket or device");
        return ct_hint(error, "name the file that holds the application's secrets");
    }
    return CT_OK;
}

static ct_status open_checked(file_place *place, walk *w, ct_error *error)
{
    if (!resolve(place, w))
        return file_fail(error, CT_INVALID, "cannot be opened");
    /* Before opening, which can itself set a device off; and after, in case of a swap. */
    if (check(place, w, error) != CT_OK)
        return error->status;
    place->file = openat(place->directory, place->name,
                         O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (place->file < 0 || fstat(place->file, &place->status) != 0)
        return file_fail(error, CT_INVALID, "cannot be opened");
    return check(place, w, error);
}

ct_status file_place_open(file_place *place, const char *path, ct_error *error)
{
    *place = (file_place){.directory = -1, .file = -1};
    walk w = {.rest = ct_strdup(path)};
    ct_status status = open_checked(place, &w, error);
    ct_free(w.rest);
    return status;
}

ct_status file_place_read(const file_place *place, ct_text *content, ct_error *error)
{
    enum { CHUNK = 16 << 10 };
    CT_SCOPED char *chunk = ct_alloc(CHUNK, 1);
    while (place->status.st_size <= DOC_SIZE_LIMIT && content->size <= DOC_SIZE_LIMIT) {
        ssize_t size = pread(place->file, chunk, CHUNK, (off_t)content->size);
        if (size == 0)
            return CT_OK;
        if (size > 0)
            ct_text_add(content, chunk, (size_t)size);
        else if (errno != EINTR)
            return file_fail(error, CT_FAILED, "cannot be read");
    }
    ct_fail(error, CT_INVALID, "is larger than 16 MiB");
    return ct_hint(error, "name the file that holds the application's secrets");
}
