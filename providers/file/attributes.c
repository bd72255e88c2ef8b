#include "attributes.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL "system.posix_acl_access"
enum { ATTRIBUTE_LIMIT = 64 << 10 }; /* the kernel's, for a value and for the list of names */

/* Asks for the capability rather than for root: a hardened service has one without the other. */
static bool may_chown(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) != 0 || (sets[0].effective & 1U << CAP_CHOWN);
}

static bool is_in_group(gid_t group)
{
    int count = getgroups(0, NULL);
    if (count <= 0)
        return false;
    CT_SCOPED gid_t *groups = ct_alloc((size_t)count, sizeof *groups);
    for (count = getgroups(count, groups); count > 0; count--)
        if (groups[count - 1] == group)
            return true;
    return false;
}

bool file_may_keep_owner(const file_place *place)
{
    const struct stat *file = &place->status;
    struct stat folder;
    bool inherits_group = fstat(place->directory, &folder) == 0 && (folder.st_mode & S_ISGID) &&
                          folder.st_gid == file->st_gid;
    bool has_group = inherits_group || file->st_gid == getegid() || is_in_group(file->st_gid);
    return (file->st_uid == geteuid() && has_group) || may_chown();
}

static bool is_absent(void)
{
    return errno == ENODATA || errno == ENOTSUP;
}

/* Touches only what differs: setting a security label needs a right that keeping it does not. */
static bool copy_attribute(int from, int to, const char *name)
{
    CT_SCOPED char *wanted = ct_alloc(2, ATTRIBUTE_LIMIT);
    char *present = wanted + ATTRIBUTE_LIMIT;
    ssize_t present_size = fgetxattr(to, name, present, ATTRIBUTE_LIMIT);
    ssize_t size = fgetxattr(from, name, wanted, ATTRIBUTE_LIMIT);
    if (size < 0)
        return is_absent() && (present_size < 0 || fremovexattr(to, name) == 0);
    if (size == present_size && memcmp(wanted, present, (size_t)size) == 0)
        return true;
    return fsetxattr(to, name, wanted, (size_t)size, 0) == 0;
}

static bool copy_extended(int from, int to)
{
    CT_SCOPED char *names = ct_alloc(ATTRIBUTE_LIMIT + 1, 1);
    ssize_t size = flistxattr(from, names, ATTRIBUTE_LIMIT);
    if (size < 0)
        return is_absent();
    for (const char *name = names; name < names + size; name += strlen(name) + 1) {
        /* These two are digests of the old content, which the kernel makes anew. */
        bool derived = strcmp(name, "security.ima") == 0 || strcmp(name, "security.evm") == 0;
        if (!derived && strcmp(name, ACL) != 0 && !copy_attribute(from, to, name))
            return false;
    }
    /* Last, as it may take our right to write; and always, to shed one that the folder gave. */
    return copy_attribute(from, to, ACL);
}

ct_status file_copy_attributes(const file_place *from, int to, ct_error *error)
{
    const struct stat *wanted = &from->status;
    struct stat present;
    if (fstat(to, &present) != 0 ||
        ((present.st_uid != wanted->st_uid || present.st_gid != wanted->st_gid) &&
         fchown(to, wanted->st_uid, wanted->st_gid) != 0))
        return file_fail(error, CT_FAILED, "cannot keep its owner and group");
    if (!copy_extended(from->file, to))
        return file_fail(error, CT_FAILED, "cannot keep its extended attributes");
    if (fchmod(to, wanted->st_mode & 07777) != 0)
        return file_fail(error, CT_FAILED, "cannot keep its mode");
    return CT_OK;
}
