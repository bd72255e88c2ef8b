#include "core/drill/rehearsal.h"
#include "core/config/reader.h"
#include "core/engine/engine.h"
#include "core/evidence/record.h"
#include "core/report/report.h"
#include "core/state/trail.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *folder_of(const ct_exercise *exercise)
{
    return ct_format("%s/credturn-drill-%s", exercise->parent, exercise->tag);
}

static ct_status write_store(const char *path, const ct_variables *variables, ct_error *error)
{
    CT_SCOPED_TEXT content = {0};
    for (size_t at = 0; at < ct_variables_count(variables); at++) {
        const ct_variable *variable = ct_variables_at(variables, at);
        if (strpbrk(ct_secret_expose(variable->value), "'\r\n"))
            return ct_fail(error, CT_FAILED, "%s cannot stand in a dotenv file", variable->name);
        ct_text_printf(&content, "%s='%s'\n", variable->name, ct_secret_expose(variable->value));
    }
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = file >= 0 && ct_file_write_durably(file, &content);
    if ((file >= 0 && close(file) != 0) || !written)
        return ct_fail(error, CT_FAILED, "cannot write %s: %s", path, strerror(errno));
    return CT_OK;
}

/* Writes the store, which is also the report, and has the engine rotate it. */
static ct_status rotate(const ct_exercise *exercise, ct_config *config, json_t **result,
                        ct_error *error)
{
    CT_SCOPED char *path = ct_format("%s/throwaway.env", config->state_directory);
    json_auto_t *paths = json_pack("[o]", ct_json_text(path));
    CT_SCOPED_REPORT report = NULL;
    if (mkdir(config->state_directory, 0700) != 0)
        return ct_fail(error, CT_FAILED, "cannot create %s: %s", config->state_directory,
                       strerror(errno));
    if (write_store(path, exercise->drill.leaked, error) ||
        ct_report_read(path, "dotenv", &report, error) ||
        ct_stores_add_options(config->stores,
                              &(ct_config_options){.store_paths = paths, .reload = "none"}, error))
        return error->status;
    ct_request request = {.task = CT_TASK_ROTATE,
                          .command = "drill",
                          .config = config,
                          .reports = {(void *[]){report}, 1, 1},
                          .has_profile = true,
                          .profile = CT_WORKLOAD,
                          .tag = exercise->tag,
                          .progress = exercise->show};
    return ct_engine_run(&request, result, error);
}

/* How far the rotation came, by its trail. */
typedef struct {
    const char *step; /* the first that did not end; NULL before the plan was made */
    int64_t began_ms, proven_ms;
} course;

static ct_status follow(void *context, const char *line, size_t size, ct_error *error)
{
    static const char *const steps_after[][2] = {{"planned", "issue"},    {"issued", "verify"},
                                                 {"verified", "deliver"}, {"delivered", "revoke"},
                                                 {"revoked", "prove"},    {"proven", "review"}};
    course *taken = context;
    json_auto_t *record = NULL;
    if (ct_record_parse(line, size, &record, error))
        return error->status;
    for (size_t at = 0; at < CT_COUNT(steps_after); at++)
        if (ct_record_is(record, "event", steps_after[at][0]))
            taken->step = steps_after[at][1];
    if (!taken->began_ms)
        taken->began_ms = ct_record_time_ms(record);
    if (ct_record_is(record, "event", "proven"))
        taken->proven_ms = ct_record_time_ms(record);
    return CT_OK;
}

static void pass_on(ct_exercise *exercise, const json_t *texts, const char *lead)
{
    for (size_t at = 0; at < json_array_size(texts); at++)
        ct_drill_note(&exercise->drill, CT_NOTE_WARNING, "%s%s", lead,
                      json_string_value(json_array_get(texts, at)));
}

static bool stop_unrotated(ct_exercise *exercise, const json_t *credential, const char *step)
{
    ct_error why = {0};
    bool refused = ct_record_is(credential, "state", "refused");
    ct_fail(&why, refused ? CT_REFUSED : CT_FAILED, "%s", ct_record_text(credential, "error"));
    if (!why.message[0])
        ct_fail(&why, CT_FAILED, "the throwaway ended as \"%s\", not rotated",
                credential ? ct_record_text(credential, "state") : "not recognised");
    /* What the engine would have a person run is for a rotation that still exists. */
    const char *next = ct_record_text(credential, "next");
    const char *resume = strstr(next, "; then run `credturn resume`");
    if (resume || !strstr(next, "`credturn resume`"))
        ct_hint(&why, "%.*s", (int)(resume ? (size_t)(resume - next) : strlen(next)), next);
    if (!step)
        step = json_is_true(json_object_get(credential, "old_live")) ? "plan" : "identify";
    ct_exercise_stop(exercise, step, &why);
    return false;
}

/* Takes what the engine said of the throwaway into the exercise's result. */
static bool judge(ct_exercise *exercise, const json_t *credential, const course *taken)
{
    const json_t *privileges = json_object_get(credential, "privileges");
    pass_on(exercise, json_object_get(credential, "warnings"), "");
    if (!ct_record_is(credential, "state", "rotated") || !taken->proven_ms)
        return stop_unrotated(exercise, credential, taken->step);
    pass_on(exercise, json_object_get(credential, "open_work"), "a real leak would leave open: ");
    ct_drill_note(&exercise->drill, CT_NOTE_PROOF, "%s", ct_record_text(credential, "proof"));
    json_object_set_new(exercise->result, "lockout_ms",
                        json_integer(taken->proven_ms - taken->began_ms));
    if (!ct_record_is(privileges, "profile", "workload")) {
        ct_error why = {0};
        ct_fail(&why, CT_FAILED, "the replacement kept its rights, and did not get `workload`");
        ct_exercise_stop(exercise, "narrow", &why);
        return false;
    }
    if (json_is_true(json_object_get(privileges, "applied")) &&
        json_array_size(json_object_get(privileges, "dropped")))
        ct_drill_note(&exercise->drill, CT_NOTE_PROOF,
                      "the replacement was narrowed to `workload`");
    return true;
}

static ct_status read_back(const ct_config *config, course *taken, ct_variables *delivered,
                           ct_error *error)
{
    CT_SCOPED_STATE state = NULL;
    CT_SCOPED_BACKENDS backends = {0};
    if (ct_state_open(config, CT_STATE_READ, &state, error) ||
        ct_trail_each(state, follow, taken, error))
        return error->status;
    ct_store_handle *store = ct_backends_add_store(&backends, json_array_get(config->stores, 0));
    if (ct_store_read(store, 0))
        *error = store->error;
    for (size_t at = 0; at < ct_variables_count(store->snapshot.variables); at++) {
        const ct_variable *variable = ct_variables_at(store->snapshot.variables, at);
        ct_variables_add(delivered, variable->name, ct_secret_expose(variable->value),
                         ct_secret_size(variable->value));
    }
    return error->status;
}

bool ct_rehearse(ct_exercise *exercise, const ct_config *config, ct_variables *delivered)
{
    CT_SCOPED char *folder = folder_of(exercise);
    json_auto_t *providers = json_pack("[O]", exercise->drill.settings);
    json_auto_t *stores = json_array(), *none = json_array(), *result = NULL;
    ct_config own = {.state_directory = folder,
                     .providers = providers,
                     .stores = stores,
                     .rules = none,
                     .protect = config->protect,
                     .notify = none};
    course taken = {0};
    ct_error error = {0};
    if (rotate(exercise, &own, &result, &error) || read_back(&own, &taken, delivered, &error)) {
        error.status = CT_FAILED;
        ct_exercise_stop(exercise, "rotate", &error);
        return false;
    }
    pass_on(exercise, json_object_get(result, "errors"), "");
    return judge(exercise, json_array_get(json_object_get(result, "credentials"), 0), &taken);
}

ct_status ct_rehearsal_remove(const ct_exercise *exercise, ct_error *error)
{
    CT_SCOPED char *path = folder_of(exercise);
    struct stat about;
    if (lstat(path, &about) == 0 && (!S_ISDIR(about.st_mode) || about.st_uid != geteuid()))
        return ct_fail(error, CT_FAILED, "%s is no folder of this user's, and stays", path);
    DIR *entries = opendir(path);
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        unlinkat(dirfd(entries), entry->d_name, 0); /* what stays fails the rmdir */
    if (entries)
        closedir(entries);
    if (rmdir(path) == 0 || errno == ENOENT)
        return CT_OK;
    return ct_fail(error, CT_FAILED, "cannot remove %s: %s", path, strerror(errno));
}
