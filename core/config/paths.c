#include "core/config/paths.h"

#include <credturn/host.h>
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { LINK_LIMIT = 40 };

static const char *home(void)
{
    const char *folder = ct_getenv("HOME");
    if (!folder) {
        const struct passwd *user = getpwuid(geteuid());
        folder = user ? user->pw_dir : NULL;
    }
    return folder && folder[0] == '/' ? folder : NULL;
}

/* Adds a path without its empty parts and single dots. ".." stays, since what it means depends on
 * the links before it. */
static void add_components(ct_text *text, const char *path)
{
    while (*path) {
        size_t size = strcspn(path, "/");
        if (size > 1 || (size == 1 && *path != '.')) {
            ct_text_putc(text, '/');
            ct_text_add(text, path, size);
        }
        path += size + (path[size] == '/');
    }
}

static char *join(const char *folder, const char *path)
{
    ct_text text = {0};
    if (*path != '/')
        add_components(&text, folder);
    add_components(&text, path);
    if (!text.size)
        ct_text_putc(&text, '/');
    return ct_text_take(&text);
}

char *ct_path_absolute(const char *folder, const char *path)
{
    char current[PATH_MAX];
    if (*path == '/') {
        folder = "/";
    } else if (strncmp(path, "~/", 2) == 0) {
        folder = home();
        path += 1 + strspn(path + 1, "/");
    } else if (!folder) {
        folder = getcwd(current, sizeof current);
    }
    return folder ? join(folder, path) : NULL;
}

char *ct_path_folder(const char *absolute_path)
{
    const char *slash = strrchr(absolute_path, '/');
    if (!slash || slash == absolute_path)
        return ct_strdup("/");
    return ct_strndup(absolute_path, (size_t)(slash - absolute_path));
}

/* Returns the path of `name` in an XDG folder. A relative XDG variable is ignored, as its
 * specification says: it would lead into the working directory. */
static char *user_path(const char *variable, const char *fallback, const char *name)
{
    const char *folder = ct_getenv(variable);
    if (folder && folder[0] == '/')
        return join(folder, name);
    CT_SCOPED char *usual = ct_path_absolute(NULL, fallback);
    return usual ? join(usual, name) : NULL;
}

char *ct_user_config_path(void)
{
    return user_path("XDG_CONFIG_HOME", "~/.config", "credturn/credturn.yaml");
}

char *ct_user_state_path(void)
{
    return user_path("XDG_STATE_HOME", "~/.local/state", "credturn");
}

/* Whether the group is the user's alone. Many systems make one, with a umask that lets it write. */
static bool is_private_group(gid_t id)
{
    const struct passwd *user = getpwuid(geteuid());
    const struct group *group = getgrgid(id);
    if (id == 0 || !user || !group || user->pw_gid != id ||
        strcmp(user->pw_name, group->gr_name) != 0)
        return false;
    for (char *const *member = group->gr_mem; *member; member++) {
        if (strcmp(*member, user->pw_name) != 0)
            return false;
    }
    return true;
}

/* Whether the file has an access control list. The group's bits then stand for all that it
 * names. */
static bool has_access_list(const char *path)
{
    return lgetxattr(path, "system.posix_acl_access", NULL, 0) > 0;
}

static bool others_may_write(const char *path, const struct stat *info)
{
    if (S_ISLNK(info->st_mode) || (S_ISDIR(info->st_mode) && (info->st_mode & S_ISVTX)))
        return false;
    return (info->st_mode & S_IWOTH) ||
           ((info->st_mode & S_IWGRP) &&
            (!is_private_group(info->st_gid) || has_access_list(path)));
}

/* Kubernetes mounts a ConfigMap read-only, in a folder of mode 0777. */
static bool is_mounted_read_only(const char *path)
{
    struct statvfs mount;
    return statvfs(path, &mount) == 0 && (mount.f_flag & ST_RDONLY);
}

static ct_status check_entry(const char *path, const struct stat *info, ct_error *error)
{
    const char *kind = S_ISDIR(info->st_mode) ? "the folder " : "";
    if (info->st_uid != 0 && info->st_uid != geteuid()) {
        ct_fail(error, CT_INVALID, "%s%s belongs to another user, who can write to it", kind, path);
        return ct_hint(error, "keep the file where only you and root can write, or run credturn "
                              "as its owner");
    }
    if (others_may_write(path, info) && !(S_ISDIR(info->st_mode) && is_mounted_read_only(path))) {
        ct_fail(error, CT_INVALID, "other users can write to %s%s", kind, path);
        return ct_hint(error, "check that nobody has changed it, then run: chmod go-w %s", path);
    }
    return CT_OK;
}

static ct_status cannot_open(const char *path, int cause, ct_error *error)
{
    return ct_fail(error, CT_INVALID, "cannot open %s: %s", path, strerror(cause));
}

/* Checks `path` up to its first link. `followed` is then the path with that link replaced. */
static ct_status check_to_link(const char *path, char **followed, ct_error *error)
{
    for (size_t end = 1;; end += 1 + strcspn(path + end + 1, "/")) {
        CT_SCOPED char *part = ct_strndup(path, end);
        struct stat info;
        if (lstat(part, &info) != 0)
            return cannot_open(path, errno, error);
        if (check_entry(part, &info, error))
            return CT_INVALID;
        if (S_ISLNK(info.st_mode)) {
            char target[PATH_MAX];
            ssize_t size = readlink(part, target, sizeof target);
            if (size < 0)
                return cannot_open(path, errno, error);
            CT_SCOPED char *folder = ct_path_folder(part);
            CT_SCOPED char *rest = ct_format("%.*s%s", (int)size, target, path + end);
            *followed = join(folder, rest);
            return CT_OK;
        }
        if (!path[end])
            return CT_OK;
    }
}

/* Whether the path is a pipe that nobody else can open, as in `--config <(...)`. */
static bool is_inherited_pipe(const char *path)
{
    struct stat info;
    return (strncmp(path, "/dev/fd/", 8) == 0 || strncmp(path, "/proc/self/fd/", 14) == 0 ||
            strcmp(path, "/dev/stdin") == 0) &&
           stat(path, &info) == 0 && S_ISFIFO(info.st_mode);
}

ct_status ct_path_check_trusted(const char *absolute_path, ct_error *error)
{
    if (is_inherited_pipe(absolute_path) || strcmp(absolute_path, "/dev/null") == 0)
        return CT_OK;
    CT_SCOPED char *path = ct_strdup(absolute_path);
    for (int links = 0; links < LINK_LIMIT; links++) {
        char *followed = NULL;
        ct_status status = check_to_link(path, &followed, error);
        if (!followed)
            return status;
        ct_free(path);
        path = followed;
    }
    return cannot_open(absolute_path, ELOOP, error);
}
