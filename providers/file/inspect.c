#include "inspect.h"

#include "scan.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { GIT_TIMEOUT_MS = 10000 };

typedef struct {
    const char *root;     /* of the work tree, with its final slash */
    const char *relative; /* the file's path from there */
} tracked_path;

/* Quotes a path as one word of a shell. The caller frees it. */
static char *shell_word(const char *path)
{
    if (!path[strspn(path, SCAN_WORD "/.-+@")])
        return ct_strdup(path);
    ct_text word = {0};
    ct_text_putc(&word, '\'');
    for (; *path; path++)
        ct_text_add(&word, *path == '\'' ? "'\\''" : path, *path == '\'' ? 4 : 1);
    ct_text_putc(&word, '\'');
    return ct_text_take(&word);
}

/* Runs a git command that only reads, and takes over `words`. Naming the repository makes git read
 * it whoever owns it, so the two ways are shut in which its configuration could make these commands
 * start a program: the file system monitor, and a fetch of missing objects. */
static ct_status ask_git(const tracked_path *file, json_t *words, ct_text *answer, ct_error *error)
{
    json_auto_t *argv = json_pack("[ssssso ssss]", "git", "--no-pager", "--literal-pathspecs",
                                  "--no-optional-locks", "-C", json_string_nocheck(file->root),
                                  "--git-dir=.git", "--work-tree=.", "-c", "core.fsmonitor=");
    json_array_extend(argv, words);
    json_decref(words);
    json_auto_t *environment =
        json_pack("{ss ss sn sn sn}", "GIT_ALLOW_PROTOCOL", "", "GIT_NO_LAZY_FETCH", "1",
                  "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY");
    return ct_command_run(
        &(ct_command){
            .argv = argv, .set_env = environment, .output = answer, .timeout_ms = GIT_TIMEOUT_MS},
        error);
}

/* Whether a filter encrypts the file on its way into git, as those of git-crypt, transcrypt and
 * git-agecrypt do. One that is named but not set up in this clone does nothing. */
static bool is_encrypted(const tracked_path *file)
{
    CT_SCOPED_TEXT answer = {0};
    CT_SCOPED_TEXT program = {0};
    ct_error ignored;
    json_t *question = json_pack("[sssso]", "check-attr", "-z", "filter", "--",
                                 json_string_nocheck(file->relative));
    size_t start = strlen(file->relative) + 1 + sizeof "filter";
    if (ask_git(file, question, &answer, &ignored) != CT_OK || answer.size <= start)
        return false;
    const char *filter = answer.data + start;
    if (!strstr(filter, "crypt") && !strstr(filter, "sops"))
        return false;
    CT_SCOPED char *key = ct_format("filter.%s.clean", filter);
    question = json_pack("[sso]", "config", "--get", json_string_nocheck(key));
    return ask_git(file, question, &program, &ignored) == CT_OK && program.size > 1;
}

static ct_status check_work_tree(const char *path, const tracked_path *file, ct_error *error)
{
    CT_SCOPED_TEXT listed = {0};
    CT_SCOPED char *root = shell_word(file->root);
    CT_SCOPED char *relative = shell_word(file->relative);
    json_t *question = json_pack("[sso]", "ls-files", "--", json_string_nocheck(file->relative));
    if (ask_git(file, question, &listed, error) != CT_OK) {
        error->status = CT_MANUAL;
        ct_wrap(error, "cannot ask git whether it tracks %s", path);
        return ct_hint(error, "see that this prints nothing: git -C %s ls-files -- %s", root,
                       relative);
    }
    if (!listed.size || is_encrypted(file))
        return CT_OK;
    ct_fail(error, CT_REFUSED, "git tracks %s, so the next commit would publish the new secret",
            path);
    return ct_hint(error,
                   "run `git -C %s rm --cached -- %s`, add the file to .gitignore, and run "
                   "again",
                   root, relative);
}

/* Whether `root` is the top of a git work tree. A linked work tree and a submodule have a file in
 * place of the folder. */
static bool has_repository(const char *root)
{
    struct stat status;
    CT_SCOPED char *entry = ct_format("%s.git", root);
    CT_SCOPED char *index = ct_format("%s.git/index", root);
    return stat(index, &status) == 0 || (stat(entry, &status) == 0 && S_ISREG(status.st_mode));
}

ct_status file_inspect(const char *path, ct_error *error)
{
    char real[PATH_MAX];
    struct stat status;
    if (!realpath(path, real) || stat(real, &status) != 0)
        return CT_OK;
    unsigned mode = status.st_mode & 0777;
    bool open_to_all = mode & S_IROTH;
    ct_error doubt = {0};
    for (const char *slash = real; (slash = strchr(slash, '/')); slash++) {
        CT_SCOPED char *folder = ct_strndup(real, (size_t)(slash + 1 - real));
        open_to_all = open_to_all && stat(folder, &status) == 0 && (status.st_mode & S_IXOTH);
        ct_error found = {0};
        if (has_repository(folder) &&
            check_work_tree(path, &(tracked_path){folder, slash + 1}, &found) != CT_OK &&
            doubt.status != CT_REFUSED)
            doubt = found;
    }
    if (!open_to_all || doubt.status == CT_REFUSED) {
        *error = doubt;
        return error->status;
    }
    CT_SCOPED char *word = shell_word(real);
    ct_fail(error, CT_MANUAL, "every user of this machine can read %s (mode %04o)", path, mode);
    return ct_hint(error,
                   "see that the application's user or group owns it, run `chmod o-rwx %s`, "
                   "and rotate again if others log in here",
                   word);
}
