#include "folder.h"

#include "core/config/paths.h"
#include "db.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define KEY_FILE "key"
#define KEY_DRAFT "key.new"

static ct_status cannot(const char *verb, const char *path, ct_error *error)
{
    ct_fail(error, CT_FAILED, "cannot %s %s for the state: %s", verb, path, strerror(errno));
    return ct_hint(error, "check its permissions and the free space, or name another folder with "
                          "--state");
}

ct_status ct_folder_check(const char *folder, bool to_write, bool *exists, ct_error *error)
{
    struct stat about;
    *exists = stat(folder, &about) == 0;
    if (!*exists)
        return errno == ENOENT ? CT_OK : cannot("open", folder, error);
    if (!S_ISDIR(about.st_mode)) {
        ct_fail(error, CT_INVALID, "the state %s is not a folder", folder);
        return ct_hint(error, "name a folder with --state or `state`");
    }
    if (about.st_mode & (S_IWGRP | S_IWOTH)) {
        ct_fail(error, CT_INVALID, "other users can write to the state folder %s", folder);
        return ct_hint(error, "check that nobody has, then run: chmod 700 %s", folder);
    }
    /* Files that root left in the timer's folder would lock the timer out. */
    if (to_write && about.st_uid != geteuid()) {
        ct_fail(error, CT_INVALID, "the state folder %s belongs to another user", folder);
        return ct_hint(error, "run as its owner: sudo -u '#%u' credturn ...", about.st_uid);
    }
    return CT_OK;
}

ct_status ct_folder_check_writable(const char *folder, ct_error *error)
{
    bool exists;
    if (ct_folder_check(folder, true, &exists, error))
        return error->status;
    CT_SCOPED char *nearest = ct_strdup(folder);
    while (access(nearest, F_OK) != 0 && strcmp(nearest, "/") != 0) {
        char *parent = ct_path_folder(nearest);
        ct_free(nearest);
        nearest = parent;
    }
    if (access(nearest, W_OK | X_OK) == 0)
        return CT_OK;
    ct_fail(error, CT_FAILED, "this user cannot write there");
    return ct_hint(error, "run credturn as its owner, or set state to another folder");
}

static bool sync_path(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool synced = fsync(file) == 0;
    int cause = errno;
    close(file);
    errno = cause;
    return synced;
}

static ct_status make_one(const char *path, ct_error *error)
{
    if (access(path, F_OK) == 0)
        return CT_OK;
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return cannot("create", path, error);
    CT_SCOPED char *parent = ct_format("%s/..", path);
    return sync_path(parent) || errno == EACCES ? CT_OK : cannot("create", path, error);
}

static ct_status make_with_parents(const char *folder, ct_error *error)
{
    for (const char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        CT_SCOPED char *parent = ct_strndup(folder, (size_t)(slash - folder));
        if (make_one(parent, error))
            return error->status;
    }
    return make_one(folder, error);
}

ct_status ct_folder_lock(const char *folder, int *lock, ct_error *error)
{
    bool exists;
    if (make_with_parents(folder, error) || ct_folder_check(folder, true, &exists, error))
        return error->status;
    int file = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (file < 0)
        return cannot("open", folder, error);
    int64_t deadline = ct_clock_ms() + CT_DB_WAIT_MS;
    while (flock(file, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || ct_clock_ms() > deadline) {
            cannot("lock", folder, error);
            close(file);
            return error->status;
        }
        ct_sleep_ms(2);
    }
    *lock = file;
    return CT_OK;
}

bool ct_folder_has(const char *folder, const char *name)
{
    CT_SCOPED char *path = ct_format("%s/%s", folder, name);
    struct stat about;
    return lstat(path, &about) == 0 || errno != ENOENT;
}

bool ct_folder_has_database(const char *folder)
{
    return ct_folder_has(folder, CT_DB_FILE "-wal") || ct_folder_has(folder, CT_DB_FILE);
}

ct_status ct_folder_publish(const char *folder, const char *draft, const char *name,
                            ct_error *error)
{
    CT_SCOPED char *from = ct_format("%s/%s", folder, draft);
    CT_SCOPED char *to = ct_format("%s/%s", folder, name);
    if (!sync_path(from) || rename(from, to) != 0 || !sync_path(folder))
        return cannot("create", to, error);
    return CT_OK;
}

static ct_status create_key(const char *folder, ct_error *error)
{
    CT_SCOPED_SECRET key = ct_secret_random(48);
    CT_SCOPED char *line = ct_format("%s\n", ct_secret_expose(key));
    CT_SCOPED char *draft = ct_format("%s/" KEY_DRAFT, folder);
    unlink(draft);
    int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return cannot("create", draft, error);
    errno = ENOSPC; /* the meaning of a short write */
    bool written = write(file, line, strlen(line)) == (ssize_t)strlen(line);
    if (close(file) != 0 || !written)
        return cannot("write", draft, error);
    return ct_folder_publish(folder, KEY_DRAFT, KEY_FILE, error);
}

static ct_status read_key(const char *folder, ct_secret **key, ct_error *error)
{
    CT_SCOPED char *path = ct_format("%s/" KEY_FILE, folder);
    CT_SCOPED_TEXT content = {0};
    if (ct_file_read(path, 4096, &content, error)) {
        ct_wrap(error, "cannot read the state's key");
        return ct_hint(error, "run as the owner of %s", folder);
    }
    *key = ct_secret_new(ct_text_string(&content), strcspn(ct_text_string(&content), "\r\n"));
    ct_secret_guard(*key);
    return CT_OK;
}

ct_status ct_folder_key(const char *folder, bool create, ct_secret **key, ct_error *error)
{
    *key = NULL;
    /* The key is made first, so in this order a creator at work cannot look like a lost key. */
    bool has_database = ct_folder_has_database(folder);
    if (ct_folder_has(folder, KEY_FILE))
        return read_key(folder, key, error);
    if (has_database) {
        ct_fail(error, CT_INVALID, "the state in %s has no key", folder);
        return ct_hint(error,
                       "set the `state_key` that it was made with, or restore %s/" KEY_FILE
                       " from a backup",
                       folder);
    }
    if (!create)
        return CT_OK;
    return create_key(folder, error) ? error->status : read_key(folder, key, error);
}

bool ct_folder_shows_key(const char *folder)
{
    CT_SCOPED char *path = ct_format("%s/" KEY_FILE, folder);
    struct stat outer, key;
    return stat(folder, &outer) == 0 && stat(path, &key) == 0 &&
           (outer.st_mode & (S_IXGRP | S_IXOTH)) && (key.st_mode & (S_IRGRP | S_IROTH));
}
