#include "replace.h"

#include "attributes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#ifndef STATX_ATTR_MOUNT_ROOT /* musl has statx, but not the kernel's names for its answers */
#define STATX_ATTR_IMMUTABLE 0x10
#define STATX_ATTR_APPEND 0x20
#define STATX_ATTR_MOUNT_ROOT 0x2000
#endif

enum { LOCK_WAIT_MS = 5000, LOCK_POLL_MS = 5 };

static ct_status conflict(ct_error *error)
{
    return ct_fail(error, CT_CONFLICT, "someone else changed it meanwhile");
}

static ct_status check_kind(const file_place *place, ct_error *error)
{
    if (place->status.st_nlink > 1) {
        ct_fail(error, CT_REFUSED, "it has other hard links, which would keep the old secret");
        return ct_hint(error, "make the other names symlinks, or copies that are stores too");
    }
    struct statx more;
    if (statx(place->file, "", AT_EMPTY_PATH, 0, &more) != 0)
        return CT_OK; /* an old kernel: the rename will tell */
    if (more.stx_attributes & STATX_ATTR_MOUNT_ROOT) {
        ct_fail(error, CT_REFUSED, "it is mounted by itself, so it cannot be replaced atomically");
        return ct_hint(error, "mount its folder instead, or run credturn where the file is kept");
    }
    if (more.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)) {
        ct_fail(error, CT_FAILED, "it is marked immutable or append-only");
        return ct_hint(error, "lift the mark with chattr -i -a");
    }
    /* A draft could be given a name there, but never be renamed or removed. */
    if (statx(place->directory, "", AT_EMPTY_PATH, 0, &more) == 0 &&
        (more.stx_attributes & STATX_ATTR_APPEND)) {
        ct_fail(error, CT_FAILED, "its folder is marked append-only");
        return ct_hint(error, "lift the mark with chattr -a");
    }
    return CT_OK;
}

static ct_status check_place(const file_place *place, ct_error *error)
{
    if (faccessat(place->directory, ".", R_OK | W_OK | X_OK, AT_EACCESS) != 0)
        return file_fail(error, CT_FAILED, "its folder cannot be written");
    if (!file_may_keep_owner(place)) {
        errno = EPERM;
        return file_fail(error, CT_FAILED, "cannot keep its owner and group");
    }
    struct statvfs disk;
    if (fstatvfs(place->file, &disk) == 0 && disk.f_blocks > 0 &&
        (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) == 0) {
        errno = ENOSPC;
        return file_fail(error, CT_FAILED, "there is no room for the new file");
    }
    return check_kind(place, error);
}

static int open_nameless(const file_place *place)
{
    return openat(place->directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
}

/* Capabilities, user namespaces, quotas and security modules all have a say, so only trying tells.
 * The file is empty and never gets a name. */
static ct_status try_draft(const file_place *place, ct_error *error)
{
    SCOPED_DESCRIPTOR draft = open_nameless(place);
    if (draft >= 0)
        return file_copy_attributes(place, draft, error);
    if (errno == ENOSPC || errno == EDQUOT)
        return file_fail(error, CT_FAILED, "there is no room for the new file");
    return CT_OK; /* this file system has no such files */
}

ct_status file_check_replaceable(const char *path, ct_error *error)
{
    SCOPED_PLACE place;
    if (file_place_open(&place, path, error) != CT_OK || check_place(&place, error) != CT_OK)
        return error->status;
    return try_draft(&place, error);
}

/* Locks the directory, which outlives the file and needs no lock file. */
static ct_status lock(int directory, ct_error *error)
{
    int64_t deadline = ct_clock_ms() + LOCK_WAIT_MS;
    while (flock(directory, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK && errno != EINTR)
            return file_fail(error, CT_FAILED, "cannot lock its folder");
        if (ct_clock_ms() > deadline) {
            ct_fail(error, CT_TRANSIENT, "another process has kept its folder locked for 5 s");
            return ct_hint(error, "find that process with lslocks");
        }
        ct_sleep_ms(LOCK_POLL_MS);
    }
    return CT_OK;
}

static ct_status fill(int draft, const file_place *place, const ct_text *content, ct_error *error)
{
    for (size_t done = 0; done < content->size;) {
        ssize_t size = write(draft, content->data + done, content->size - done);
        if (size > 0)
            done += (size_t)size;
        else if (size == 0 || errno != EINTR)
            return file_fail(error, CT_FAILED, "cannot write the new file");
    }
    if (file_copy_attributes(place, draft, error) != CT_OK)
        return error->status;
    if (fsync(draft) != 0)
        return file_fail(error, CT_FAILED, "cannot flush the new file to disk");
    return CT_OK;
}

static ct_status close_draft(int *draft, ct_error *error)
{
    int result = close(*draft);
    *draft = -1;
    return result == 0 ? CT_OK : file_fail(error, CT_FAILED, "cannot close the new file");
}

/* Leaves `content` on disk under the name `draft_name`. Where the system allows, the file has no
 * name until it is complete, so a crash before then leaves no secret behind. */
static ct_status stage(const file_place *place, const char *draft_name, const ct_text *content,
                       ct_error *error)
{
    SCOPED_DESCRIPTOR draft = open_nameless(place);
    if (draft >= 0) {
        CT_SCOPED char *handle = ct_format("/proc/self/fd/%d", draft);
        if (fill(draft, place, content, error) != CT_OK)
            return error->status;
        if (linkat(AT_FDCWD, handle, place->directory, draft_name, AT_SYMLINK_FOLLOW) == 0)
            return close_draft(&draft, error);
        file_close(&draft);
    }
    draft = openat(place->directory, draft_name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    if (draft < 0)
        return file_fail(error, CT_FAILED, "cannot make a file in its folder");
    if (fill(draft, place, content, error) != CT_OK)
        return error->status;
    return close_draft(&draft, error);
}

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static ct_status check_unchanged(const file_place *place, const ct_text *expected, ct_error *error)
{
    CT_SCOPED_TEXT content = {0};
    struct stat now;
    if (file_place_read(place, &content, error) != CT_OK)
        return error->status;
    /* Through fstat, as the first look was: a clock shim may shift one call's times only. */
    int named = openat(place->directory, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    bool same = named >= 0 && fstat(named, &now) == 0 && same_file(&now, &place->status);
    if (named >= 0)
        close(named);
    if (!same || content.size != expected->size ||
        memcmp(ct_text_string(&content), ct_text_string(expected), content.size) != 0)
        return conflict(error);
    return CT_OK;
}

/* Writes a draft and puts it in the file's place, under the lock. The draft's name is fixed, so
 * that each write removes what a killed one left. */
static ct_status swap(const file_place *place, const ct_text *before, const ct_text *after,
                      ct_error *error)
{
    CT_SCOPED char *draft_name = ct_format(".%.200s.credturn-new", place->name);
    if (unlinkat(place->directory, draft_name, 0) != 0 && errno != ENOENT)
        return file_fail(error, CT_FAILED, "cannot remove the draft of an earlier write");
    ct_status status = stage(place, draft_name, after, error);
    /* Editors take no lock, so look at the last moment, after the slow part. */
    if (status == CT_OK)
        status = check_unchanged(place, before, error);
    if (status == CT_OK &&
        renameat(place->directory, draft_name, place->directory, place->name) != 0)
        status = file_fail(error, CT_FAILED, "cannot move the new file into place");
    if (status != CT_OK && unlinkat(place->directory, draft_name, 0) != 0 && errno != ENOENT)
        ct_hint(error, "remove %s from its folder: it holds secrets", draft_name);
    return status;
}

/* Restores the old content after a failed flush. The new content shows, but may not survive a power
 * cut. Left there, it would pass for delivered, and the credential that the disk still holds would
 * be revoked. */
static ct_status take_back(const char *path, int directory, const ct_text *written,
                           const ct_text *original, ct_error *error)
{
    file_fail(error, CT_FAILED, "cannot flush its folder to disk");
    ct_error second;
    SCOPED_PLACE place;
    if (file_place_open(&place, path, &second) != CT_OK ||
        swap(&place, written, original, &second) != CT_OK) {
        /* Not CT_IN_DOUBT: the host settles that by reading, which would show the cache. */
        return ct_hint(error, "the new content is in place but may not be on disk: check the disk");
    }
    return fsync(directory) == 0 ? CT_FAILED : ct_hint(error, "check the disk");
}

ct_status file_replace(const char *path, const ct_text *before, const ct_text *after,
                       ct_error *error)
{
    SCOPED_PLACE place;
    if (file_place_open(&place, path, error) != CT_OK || check_place(&place, error) != CT_OK)
        return error->status;
    SCOPED_DESCRIPTOR directory = openat(place.directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return file_fail(error, CT_FAILED, "cannot open its folder");
    if (lock(directory, error) != CT_OK || swap(&place, before, after, error) != CT_OK)
        return error->status;
    /* EINVAL: this file system has no such thing as flushing a directory. */
    if (fsync(directory) != 0 && errno != EINVAL)
        return take_back(path, directory, after, before, error);
    return CT_OK;
}
