/* Atomic and durable writing, with the system calls failed on purpose. */
#include "file_store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/fs.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#define OLD "A=old\n"
#define NEW "A=new\n"
enum { APP = 54321, OTHER = 54322 };

/* The definitions below take the place of libc's. Each call is logged by its first letter. */
static struct {
    char log[64];
    size_t calls, fail_from, fail_to; /* counted from 1 */
    void (*instead)(void);            /* of failing */
} trap;

static void arm(size_t from, size_t to, void (*instead)(void))
{
    memset(&trap, 0, sizeof trap);
    trap.fail_from = from;
    trap.fail_to = to;
    trap.instead = instead;
}

static bool fails(char letter)
{
    if (trap.calls + 1 < sizeof trap.log)
        trap.log[trap.calls] = letter;
    bool due = ++trap.calls >= trap.fail_from && trap.calls <= trap.fail_to;
    if (due && trap.instead)
        trap.instead();
    errno = letter == 'w' ? ENOSPC : EIO;
    return due && !trap.instead;
}

ssize_t write(int fd, const void *buf, size_t n)
{
    return fails('w') ? -1 : syscall(SYS_write, fd, buf, n);
}

int fchmod(int fd, mode_t mode)
{
    return fails('m') ? -1 : (int)syscall(SYS_fchmod, fd, mode);
}

int fsync(int fd)
{
    return fails('s') ? -1 : (int)syscall(SYS_fsync, fd);
}

int renameat(int oldfd, const char *old, int newfd, const char *new)
{
    return fails('r') ? -1 : renameat2(oldfd, old, newfd, new, 0);
}

static bool without_links;

int linkat(int fromfd, const char *from, int tofd, const char *to, int flags)
{
    errno = ENOENT;
    return without_links ? -1 : (int)syscall(SYS_linkat, fromfd, from, tofd, to, flags);
}

#define CALLS "wmsrs"

static int files_here(void)
{
    int count = -2;
    DIR *folder = opendir(".");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static ct_error rotate(const char *path, size_t fail_from, size_t fail_to, void (*instead)(void))
{
    OPENED o = open_store(path, "dotenv");
    if (o.error.status != CT_OK)
        return o.error;
    edit(&o, "A", "old", "new");
    arm(fail_from, fail_to, instead);
    ct_status status = commit(&o);
    trap.fail_to = 0;
    assert_int_equal(status, o.error.status);
    return o.error;
}

static void assert_rotation(const char *path, ct_status status, const char *message)
{
    ct_error error = rotate(path, 0, 0, NULL);
    assert_string_equal(error.message, message);
    assert_int_equal(error.status, status);
}

static void the_file_is_flushed_before_the_rename_and_the_folder_after(void **state)
{
    (void)state;
    put("env", OLD);
    assert_rotation("env", CT_OK, "");
    assert_string_equal(trap.log, CALLS);
    assert_holds("env", NEW);
    assert_int_equal(files_here(), 1);
}

static void a_failed_call_changes_nothing(void **state)
{
    (void)state;
    static const char *const messages[] = {
        "cannot write the new file: No space left on device",
        "cannot keep its mode: Input/output error",
        "cannot flush the new file to disk: Input/output error",
        "cannot move the new file into place: Input/output error",
        "cannot flush its folder to disk: Input/output error",
    };
    put("env", OLD);
    for (size_t call = 1; call <= strlen(CALLS); call++) {
        ct_error error = rotate("env", call, call, NULL);
        assert_int_equal(error.status, CT_FAILED);
        assert_string_equal(error.message, messages[call - 1]);
        assert_holds("env", OLD);
        assert_int_equal(files_here(), 1);
    }
}

static void a_disk_that_dies_after_the_rename_is_a_failure(void **state)
{
    (void)state;
    put("env", OLD);
    assert_int_equal(rotate("env", strlen(CALLS), SIZE_MAX, NULL).status, CT_FAILED);
    assert_holds("env", NEW);
    assert_int_equal(files_here(), 1);
}

static void it_works_without_anonymous_files(void **state)
{
    (void)state;
    put("env", OLD);
    without_links = true;
    assert_rotation("env", CT_OK, "");
    without_links = false;
    assert_holds("env", NEW);
    assert_int_equal(files_here(), 1);
}

static void die(void)
{
    (void)raise(SIGKILL);
}

static void a_kill_leaves_a_whole_file_and_the_next_write_tidies_up(void **state)
{
    (void)state;
    for (size_t call = 1; call <= strlen(CALLS); call++) {
        put("env", OLD);
        pid_t child = fork();
        if (child == 0)
            _exit((int)rotate("env", call, call, die).status);
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(WIFSIGNALED(status));
        if (call < strlen(CALLS)) {
            assert_holds("env", OLD);
            assert_rotation("env", CT_OK, "");
        }
        assert_holds("env", NEW);
        assert_int_equal(files_here(), 1);
    }
}

static void edit_in_place(void)
{
    put("env", "A=odd\n");
}

static void edit_by_rename(void)
{
    put("saved", "A=odd\n");
    assert_int_equal(rename("saved", "env"), 0);
}

static void an_edit_made_while_we_write_is_kept(void **state)
{
    (void)state;
    void (*const editors[])(void) = {edit_in_place, edit_by_rename};
    for (size_t i = 0; i < CT_COUNT(editors); i++) {
        put("env", OLD);
        assert_int_equal(rotate("env", 3, 3, editors[i]).status, CT_CONFLICT);
        assert_holds("env", "A=odd\n");
        assert_int_equal(files_here(), 1);
    }
}

static void the_wait_for_the_lock_ends(void **state)
{
    (void)state;
    put("env", OLD);
    int folder = open(".", O_RDONLY);
    assert_int_equal(flock(folder, LOCK_EX), 0);
    assert_rotation("env", CT_TRANSIENT, "another process has kept its folder locked for 5 s");
    assert_holds("env", OLD);
    close(folder);
    assert_rotation("env", CT_OK, "");
}

static void mode_owner_and_attributes_survive(void **state)
{
    (void)state;
    put("env", OLD);
    bool has_attribute = setxattr("env", "user.origin", "deploy", 6, 0) == 0;
    assert_true(geteuid() != 0 || chown("env", APP, OTHER) == 0);
    assert_int_equal(chmod("env", 0440), 0);
    struct stat before, after;
    assert_int_equal(stat("env", &before), 0);
    assert_rotation("env", CT_OK, "");
    assert_int_equal(stat("env", &after), 0);
    assert_int_equal(after.st_mode, before.st_mode);
    assert_int_equal(after.st_uid, before.st_uid);
    assert_int_equal(after.st_gid, before.st_gid);
    char value[16] = "";
    assert_int_equal(getxattr("env", "user.origin", value, sizeof value), has_attribute ? 6 : -1);
    assert_string_equal(value, has_attribute ? "deploy" : "");
}

static void an_acl_is_kept_and_none_is_gained(void **state)
{
    (void)state;
    /* Version 2, then tag and rights, and id: owner rw, OTHER r, group none, mask r, rest none. */
    static const uint32_t acl[] = {2,   0x60001, ~0U, 0x40002, OTHER, 0x4,
                                   ~0U, 0x40010, ~0U, 0x20,    ~0U};
    put("with", OLD);
    put("without", OLD);
    if (setxattr("with", "system.posix_acl_access", acl, sizeof acl, 0) != 0)
        skip();
    assert_rotation("with", CT_OK, "");
    uint32_t kept[CT_COUNT(acl)];
    assert_int_equal(getxattr("with", "system.posix_acl_access", kept, sizeof kept), sizeof acl);
    assert_memory_equal(kept, acl, sizeof acl);
    assert_int_equal(setxattr(".", "system.posix_acl_default", acl, sizeof acl, 0), 0);
    assert_rotation("without", CT_OK, "");
    assert_int_equal(getxattr("without", "system.posix_acl_access", kept, sizeof kept), -1);
}

static void honest_symlinks_stay(void **state)
{
    (void)state;
    assert_int_equal(mkdir("shared", 0755) | mkdir("v1", 0755), 0);
    put("shared/env", OLD);
    CT_SCOPED char *here = ct_format("/proc/%d/cwd/v1", getpid());
    assert_int_equal(symlink(here, "current") | symlink("../shared/env", "v1/env"), 0);
    if (geteuid() == 0)
        assert_int_equal(lchown("v1/env", APP, APP) | chown("shared/env", APP, APP), 0);
    assert_rotation("current/env", CT_OK, "");
    assert_holds("shared/env", NEW);
    struct stat link;
    assert_true(lstat("v1/env", &link) == 0 && S_ISLNK(link.st_mode));
}

static void a_symlink_to_the_file_of_another_owner_is_not_followed(void **state)
{
    (void)state;
    if (geteuid() != 0)
        skip();
    assert_int_equal(mkdir("etc", 0755) | mkdir("app", 0755) | chown("app", APP, APP), 0);
    put("etc/env", OLD);
    assert_int_equal(symlink("etc/env", "file") | lchown("file", APP, APP), 0);
    assert_int_equal(symlink("etc", "folder") | lchown("folder", APP, APP), 0);
    assert_int_equal(symlink("../etc/env", "app/moved") | symlink("file", "chain"), 0);
    static const char *const paths[] = {"file", "folder/env", "app/moved", "chain"};
    for (size_t i = 0; i < CT_COUNT(paths); i++)
        assert_rotation(paths[i], CT_REFUSED,
                        "a symlink that user 54321 controls leads to a file of user 0, so it is "
                        "not followed");
    assert_holds("etc/env", OLD);

    put("app/env", OLD);
    OPENED swapped = open_store("app/env", "dotenv");
    edit(&swapped, "A", "old", "new");
    assert_int_equal(rename("app/moved", "app/env"), 0);
    assert_int_equal(commit(&swapped), CT_REFUSED);
    assert_holds("etc/env", OLD);
}

static void only_a_regular_file_of_sane_size_is_read(void **state)
{
    (void)state;
    put("huge", "");
    assert_int_equal(mkfifo("pipe", 0600) | symlink("loop", "loop") | truncate("huge", 1 << 30), 0);
    assert_rotation("pipe", CT_INVALID, "is a pipe, socket or device, not a regular file");
    assert_rotation("/dev/null", CT_INVALID, "is a pipe, socket or device, not a regular file");
    assert_rotation(".", CT_INVALID, "is a directory, not a regular file");
    assert_rotation("huge", CT_INVALID, "is larger than 16 MiB");
    assert_rotation("huge/env", CT_INVALID, "cannot be opened: Not a directory");
    assert_rotation("none", CT_INVALID, "cannot be opened: No such file or directory");
    assert_rotation("loop", CT_INVALID, "cannot be opened: Too many levels of symbolic links");
}

static void hard_links_are_refused(void **state)
{
    (void)state;
    put("env", OLD);
    assert_int_equal(link("env", "twin"), 0);
    assert_rotation("env", CT_REFUSED, "it has other hard links, which would keep the old secret");
    assert_holds("env", OLD);
}

static ct_error prepare_unprivileged(const char *path)
{
    bool root = geteuid() == 0;
    OPENED o = open_store(path, "dotenv");
    assert_true(!root || seteuid(APP) == 0);
    (void)prepare(&o);
    assert_true(!root || seteuid(0) == 0);
    return o.error;
}

static void prepare_foresees_missing_rights(void **state)
{
    (void)state;
    put("env", OLD);
    assert_int_equal(chmod(".", 0555) | chmod("env", 0644), 0);
    ct_error error = prepare_unprivileged("env");
    assert_int_equal(chmod(".", 0777), 0);
    assert_string_equal(error.message, "its folder cannot be written: Permission denied");
    error = prepare_unprivileged("env");
    assert_string_equal(
        error.message, geteuid() ? "" : "cannot keep its owner and group: Operation not permitted");
}

static void use_capability(int number, bool on)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    assert_int_equal(syscall(SYS_capget, &header, sets), 0);
    sets[0].effective = on ? sets[0].permitted : sets[0].effective & ~(1U << number);
    assert_int_equal(syscall(SYS_capset, &header, sets), 0);
}

static void prepare_foresees_a_mode_that_cannot_be_kept(void **state)
{
    (void)state;
    if (geteuid() != 0)
        skip();
    put("env", OLD);
    assert_int_equal(chown("env", APP, APP), 0);
    OPENED o = open_store("env", "dotenv");
    use_capability(CAP_FOWNER, false);
    (void)prepare(&o);
    use_capability(CAP_FOWNER, true);
    assert_string_equal(o.error.message, "cannot keep its mode: Operation not permitted");
    assert_int_equal(prepare(&o), CT_OK);
    assert_int_equal(files_here(), 1);
}

static bool mark_append_only(int file, bool on)
{
    int flags;
    if (ioctl(file, FS_IOC_GETFLAGS, &flags) != 0)
        return false;
    flags = on ? flags | FS_APPEND_FL : flags & ~FS_APPEND_FL;
    return ioctl(file, FS_IOC_SETFLAGS, &flags) == 0;
}

static void no_draft_is_made_in_a_folder_that_would_keep_it(void **state)
{
    (void)state;
    put("env", OLD);
    int folder = open(".", O_RDONLY);
    if (!mark_append_only(folder, true))
        skip();
    ct_error error = rotate("env", 0, 0, NULL);
    assert_true(mark_append_only(folder, false));
    close(folder);
    assert_int_equal(files_here(), 1);
    assert_string_equal(error.message, "its folder is marked append-only");
}

/* As with /proc/PID/root, the text of this link is no way to the place that it stands for. */
static void a_link_in_proc_leads_where_the_kernel_says(void **state)
{
    (void)state;
    assert_int_equal(mkdir("closed", 0700) | mkdir("closed/app", 0755), 0);
    put("closed/app/env", OLD);
    assert_int_equal(chmod("closed/app", 0755) | chmod("closed/app/env", 0644), 0);
    int folder = open("closed/app", O_RDONLY);
    CT_SCOPED char *path = ct_format("/proc/self/fd/%d/env", folder);
    bool root = geteuid() == 0;
    assert_true(chmod("closed", 0) == 0 && (!root || seteuid(APP) == 0));
    OPENED o = open_store(path, "dotenv");
    assert_true((!root || seteuid(0) == 0) && chmod("closed", 0700) == 0);
    close(folder);
    assert_string_equal(o.error.message, "");
    assert_non_null(ct_variables_find(o.snapshot.variables, "A"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(the_file_is_flushed_before_the_rename_and_the_folder_after),
        IN_FOLDER(a_failed_call_changes_nothing),
        IN_FOLDER(a_disk_that_dies_after_the_rename_is_a_failure),
        IN_FOLDER(it_works_without_anonymous_files),
        IN_FOLDER(a_kill_leaves_a_whole_file_and_the_next_write_tidies_up),
        IN_FOLDER(an_edit_made_while_we_write_is_kept),
        IN_FOLDER(the_wait_for_the_lock_ends),
        IN_FOLDER(mode_owner_and_attributes_survive),
        IN_FOLDER(an_acl_is_kept_and_none_is_gained),
        IN_FOLDER(honest_symlinks_stay),
        IN_FOLDER(a_symlink_to_the_file_of_another_owner_is_not_followed),
        IN_FOLDER(only_a_regular_file_of_sane_size_is_read),
        IN_FOLDER(hard_links_are_refused),
        IN_FOLDER(prepare_foresees_missing_rights),
        IN_FOLDER(prepare_foresees_a_mode_that_cannot_be_kept),
        IN_FOLDER(no_draft_is_made_in_a_folder_that_would_keep_it),
        IN_FOLDER(a_link_in_proc_leads_where_the_kernel_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
