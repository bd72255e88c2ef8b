#include "core/deliver/output.h"
#include "core/deliver/templates.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char HEADING[] = "# credturn rotation ";
enum { ID_SIZE = sizeof((ct_job *)NULL)->id - 1, OUTPUT_LIMIT = 64 << 20 };

void ct_output_add_bare(ct_job *job, ct_store_handle *store)
{
    const ct_login *old = &job->rotation.old;
    if (ct_job_is_in(job, store))
        return;
    CT_SCOPED_VARIABLES parts = ct_variables_new();
    ct_search *search = ct_alloc(1, sizeof *search);
    for (ct_field field = old->id ? CT_FIELD_ID : CT_FIELD_SECRET; field <= CT_FIELD_SECRET;
         field++) {
        CT_SCOPED char *name =
            ct_format("%s_%s", ct_job_name(job), field == CT_FIELD_ID ? "ID" : "SECRET");
        CT_SCOPED_SECRET text = ct_field_text(old, field, CT_PLAIN);
        size_t size = ct_secret_size(text);
        ct_search_add(search,
                      (ct_place){ct_variables_add(parts, name, ct_secret_expose(text), size), 0,
                                 size, field, CT_PLAIN});
    }
    ct_templates_gather(job, store, search);
    ct_searches_free(search, 1);
    ct_list_add(&job->stores, store);
}

static ct_status read_existing(const char *path, ct_text *content, ct_error *error)
{
    struct stat about;
    if (lstat(path, &about) != 0 && errno == ENOENT)
        return CT_OK;
    if (lstat(path, &about) == 0 && S_ISREG(about.st_mode) && about.st_uid == geteuid() &&
        ct_file_read(path, OUTPUT_LIMIT, content, error) == CT_OK &&
        (!content->size || strncmp(content->data, HEADING, strlen(HEADING)) == 0))
        return CT_OK;
    ct_fail(error, CT_INVALID, "--output %s exists, and credturn did not write it", path);
    return ct_hint(error, "name a new file; to update an application's file, use --store");
}

ct_status ct_output_check(const ct_store_handle *store, ct_error *error)
{
    CT_SCOPED_TEXT content = {0};
    CT_SCOPED char *copy = ct_strdup(store->info.name);
    if (access(dirname(copy), R_OK | W_OK | X_OK) != 0)
        return ct_fail(error, CT_INVALID, "cannot make --output %s: %s", store->info.name,
                       strerror(errno));
    CT_SCOPED_BACKENDS backends = {0};
    json_auto_t *as_file =
        json_pack("{s:s,s:o}", "type", "dotenv", "path", ct_json_text(store->info.name));
    const ct_error *found = ct_store_inspect(ct_backends_add_store(&backends, as_file));
    if (found->status != CT_REFUSED)
        return read_existing(store->info.name, &content, error);
    *error = *found;
    return error->status = CT_INVALID;
}

static void keep_other_blocks(ct_text *kept, const char *content, const ct_list *jobs)
{
    CT_SCOPED_MAP ours = {0};
    CT_EACH (ct_job, job, jobs)
        *ct_map_slot(&ours, job->id, ID_SIZE) = job;
    bool skipping = false;
    for (const char *line = content, *end; *line; line = *end ? end + 1 : end) {
        end = strchrnul(line, '\n');
        if ((size_t)(end - line) >= strlen(HEADING) + ID_SIZE &&
            strncmp(line, HEADING, strlen(HEADING)) == 0)
            skipping = ct_map_get(&ours, line + strlen(HEADING), ID_SIZE) != NULL;
        if (!skipping)
            ct_text_printf(kept, "%.*s\n", (int)(end - line), line);
    }
}

/* Quoted only where needed, and then so that a shell would expand nothing. */
static void add_entry(ct_text *block, const ct_variable *variable)
{
    for (const char *letter = variable->name; *letter; letter++)
        ct_text_putc(block, isalnum((unsigned char)*letter) ? *letter : (char)'_');
    const char *value = ct_secret_expose(variable->value);
    bool bare = true;
    for (const char *letter = value; *letter; letter++)
        bare &= isalnum((unsigned char)*letter) || strchr("!%*+,-./:=?@[]^_", *letter);
    if (bare || !strpbrk(value, "'\r\n")) {
        ct_text_printf(block, bare ? "=%s\n" : "='%s'\n", value);
        return;
    }
    ct_text_puts(block, "=\"");
    for (; *value; value++) {
        if (strchr("\"\\$`\r\n", *value))
            ct_text_putc(block, '\\');
        ct_text_add(block, *value == '\n' ? "n" : *value == '\r' ? "r" : value, 1);
    }
    ct_text_puts(block, "\"\n");
}

static void add_blocks(ct_text *content, const ct_edit_set *set)
{
    CT_SCOPED_VARIABLES edited = ct_edits_apply(set->edits, set->count);
    const ct_job *current = NULL;
    for (size_t i = 0, variable = 0; i < set->count; i++) {
        if (i && set->edits[i].variable == set->edits[i - 1].variable)
            continue;
        if (current != set->origins[i].job) {
            current = set->origins[i].job;
            ct_text_printf(content, "%s%s\n", HEADING, current->id);
        }
        add_entry(content, ct_variables_at(edited, variable++));
    }
}

static int open_folder(const char *path)
{
    CT_SCOPED char *copy = ct_strdup(path);
    return open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool replace_file(const char *path, const char *draft, int folder, const ct_text *content)
{
    if (!content->size)
        return unlink(path) == 0 ? fsync(folder) == 0 : errno == ENOENT;
    int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    bool written = ct_file_write_durably(file, content);
    if (close(file) == 0 && written && rename(draft, path) == 0)
        return fsync(folder) == 0;
    int cause = errno;
    unlink(draft);
    errno = cause;
    return false;
}

static ct_status rewrite(const ct_edit_set *set, ct_direction direction, int folder,
                         ct_error *error)
{
    const char *path = set->store->info.name;
    CT_SCOPED char *draft = ct_format("%s.credturn-new", path);
    CT_SCOPED_TEXT before = {0};
    CT_SCOPED_TEXT after = {0};
    /* Another run may be writing its own blocks, which are the only copy of its replacements. */
    bool busy = flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!busy)
        unlink(draft); /* left by a crash */
    if (read_existing(path, &before, error) != CT_OK)
        return error->status;
    keep_other_blocks(&after, ct_text_string(&before), set->jobs);
    /* What made the write fail must not hold up a rollback that has nothing to take out. */
    if (direction == CT_BACK && strcmp(ct_text_string(&before), ct_text_string(&after)) == 0)
        return CT_OK;
    if (busy)
        return ct_fail(error, CT_CONFLICT, "another process keeps its folder locked");
    if (direction == CT_FORWARD)
        add_blocks(&after, set);
    return replace_file(path, draft, folder, &after)
               ? CT_OK
               : ct_fail(error, CT_FAILED, "%s", strerror(errno));
}

ct_status ct_output_write(const ct_edit_set *set, ct_direction direction, ct_error *error)
{
    int folder = open_folder(set->store->info.name);
    if (folder < 0) {
        int cause = errno;
        bool nothing_to_remove =
            direction == CT_BACK && access(set->store->info.name, F_OK) != 0 && errno == ENOENT;
        return nothing_to_remove ? CT_OK : ct_fail(error, CT_FAILED, "%s", strerror(cause));
    }
    ct_status status = rewrite(set, direction, folder, error);
    close(folder);
    return status;
}
