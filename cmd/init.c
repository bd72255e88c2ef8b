#include "cmd/cmd.h"
#include "core/config/paths.h"
#include "core/report/report.h"
#include "core/setup/draft.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#define SYSTEM_STATE "/var/lib/credturn"

/* Chooses where the new configuration goes. `found` says whether later commands will find the file
 * without --config. */
static ct_status choose_path(const cmd_arguments *arguments, char **path, bool *found,
                             ct_error *error)
{
    const char *given = cmd_value(arguments, "config");
    const char *named = ct_getenv("CREDTURN_CONFIG");
    CT_SCOPED char *usual = named ? ct_path_absolute(NULL, named) : ct_user_config_path();
    if (!given && cmd_flag(arguments, "system"))
        given = CT_SYSTEM_CONFIG;
    if (!given && !named && access(CT_SYSTEM_CONFIG, F_OK) == 0) {
        ct_fail(error, CT_INVALID, "%s already exists, and a new file would hide it",
                CT_SYSTEM_CONFIG);
        return ct_hint(error, "edit it, or name a second file with --config FILE");
    }
    *path = given ? ct_path_absolute(NULL, given) : ct_strdup(usual);
    if (!*path)
        return ct_fail(error, CT_INVALID, "cannot find a place for the file: give --config FILE");
    bool usual_is_taken = usual && (named || access(usual, F_OK) == 0);
    *found = (usual && strcmp(*path, usual) == 0) ||
             (strcmp(*path, CT_SYSTEM_CONFIG) == 0 && !usual_is_taken);
    return CT_OK;
}

/* Reads one line, less the spaces around it. The caller frees it. */
static char *read_answer(void)
{
    CT_SCOPED_TEXT line = {0};
    for (int byte; (byte = getchar()) != EOF && byte != '\n';)
        if (line.size || !isspace(byte))
            ct_text_putc(&line, (char)byte);
    while (line.size && isspace((unsigned char)line.data[line.size - 1]))
        line.data[--line.size] = '\0';
    return ct_text_take(&line);
}

static void ask_for_hook(json_t *store, const char *hook, const char *question)
{
    if (json_object_get(store, hook) || feof(stdin))
        return;
    cmd_say(stderr, CMD_PLAIN, "", "%s Enter skips this.", question);
    (void)fprintf(stderr, "%s> ", hook);
    CT_SCOPED char *answer = read_answer();
    (void)fputs("\n", stderr);
    if (strcmp(answer, "none") == 0 && strcmp(hook, "reload") == 0)
        json_object_set_new(store, hook, json_string("none"));
    else if (*answer && strcmp(answer, "none") != 0)
        json_object_set_new(store, hook, json_pack("[sso]", "/bin/sh", "-c", ct_json_text(answer)));
}

/* Asks, on a terminal, for each hook that the options did not give. */
static void ask_for_hooks(const cmd_arguments *arguments, const ct_config *config)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO) || cmd_flag(arguments, "json"))
        return;
    size_t index;
    json_t *store;
    json_array_foreach (config->stores, index, store) {
        const char *path = ct_json_string(store, "path");
        CT_SCOPED char *reload =
            ct_format("Which command makes the application read %s again, as in `systemctl restart "
                      "agent`? Type none if it does so by itself.",
                      path);
        CT_SCOPED char *check =
            ct_format("Which command passes only while the application that reads %s works, as in "
                      "`curl -fsS http://127.0.0.1:8000/health`?",
                      path);
        ask_for_hook(store, "reload", reload);
        ask_for_hook(store, "check", check);
    }
}

/* Drafts the configuration. Nobody is asked anything until the input is known to be good. */
static ct_status make_draft(const cmd_arguments *arguments, const ct_config *config,
                            ct_draft *draft, ct_error *error)
{
    const json_t *paths = cmd_operands(arguments);
    CT_SCOPED_LIST reports = {0};
    ct_status status = CT_OK;
    for (size_t i = 0; !status && i < json_array_size(paths); i++) {
        ct_report *report = NULL;
        status = ct_report_read(json_string_value(json_array_get(paths, i)), NULL, &report, error);
        if (!status)
            ct_list_add(&reports, report);
    }
    if (!status)
        status = ct_draft_begin(config, &reports, draft, error);
    if (!status) {
        ask_for_hooks(arguments, config);
        status = ct_draft_finish(config, draft, error);
    }
    CT_EACH (ct_report, report, &reports)
        ct_report_drop(&report);
    return status;
}

static void print_outcome(const char *path, const ct_config *config, const ct_draft *draft)
{
    CT_SCOPED_TEXT providers = {0};
    ct_text_join(&providers, draft->providers, ", ");
    cmd_say(stdout, CMD_GOOD, "Wrote ", "%s", path);
    cmd_say(stdout, CMD_PLAIN, "  providers: ", "%s", providers.size ? providers.data : "none yet");
    for (size_t i = 0; i < json_array_size(config->stores); i++)
        cmd_say(stdout, CMD_PLAIN, "  store:     ", "%s",
                ct_json_string(json_array_get(config->stores, i), "path"));
    cmd_say(stdout, CMD_PLAIN, "  state:     ", "%s", config->state_directory);
    cmd_say(stdout, CMD_PLAIN, "", "%s", "");
    cmd_say(stdout, CMD_BOLD, "", "To finish the set-up:");
    for (size_t i = 0; i < json_array_size(draft->next); i++)
        cmd_say(stdout, CMD_PLAIN, "  - ", "%s", json_string_value(json_array_get(draft->next, i)));
}

static ct_status save(const cmd_arguments *arguments, const ct_config *config, ct_draft *draft,
                      const char *path, bool found, ct_error *error)
{
    if (ct_draft_save(draft, path, error))
        return error->status;
    CT_SCOPED char *last =
        ct_format("run: credturn doctor%s%s", found ? "" : " --config ", found ? "" : path);
    json_array_append_new(draft->next, ct_json_text(last));
    if (!cmd_flag(arguments, "json")) {
        print_outcome(path, config, draft);
        return CT_OK;
    }
    json_auto_t *result =
        json_pack("{si ss so so sO sO si}", "schema", 1, "command", "init", "config",
                  ct_json_text(path), "state", ct_json_text(config->state_directory), "providers",
                  draft->providers, "next", draft->next, "exit", CMD_EXIT_OK);
    cmd_print_json(result);
    return CT_OK;
}

static int run(const cmd_arguments *arguments)
{
    ct_error error = {0};
    CT_SCOPED_CONFIG config = NULL;
    CT_SCOPED_DRAFT draft = {0};
    if (cmd_flag(arguments, "print") && cmd_flag(arguments, "json"))
        ct_fail(&error, CT_INVALID, "--print gives YAML, so it cannot go with --json");
    if (error.status || cmd_config_without_file(arguments, &config, &error))
        return cmd_fail(&error);
    if (cmd_flag(arguments, "system") && !cmd_flag(arguments, "state")) {
        ct_free(config->state_directory);
        config->state_directory = ct_strdup(SYSTEM_STATE);
    }
    CT_SCOPED char *path = NULL;
    bool found = false;
    bool prints = cmd_flag(arguments, "print");
    if ((!prints &&
         (choose_path(arguments, &path, &found, &error) || ct_draft_check_place(path, &error))) ||
        make_draft(arguments, config, &draft, &error))
        return cmd_fail(&error);
    if (prints)
        (void)fputs(draft.text.data, stdout);
    else if (save(arguments, config, &draft, path, found, &error))
        return cmd_fail(&error);
    return CMD_EXIT_OK;
}

static const cmd_option options[] = {
    {.name = "system",
     .help = "Write " CT_SYSTEM_CONFIG ", with the state in " SYSTEM_STATE
             ", as the systemd timer expects"},
    {.name = "print", .help = "Print the configuration instead of writing it"},
    {0},
};

const cmd_command cmd_init = {
    .name = "init",
    .operands = "[REPORT]...",
    .summary = "Write a first configuration",
    .description =
        "Writes a commented configuration with the providers that the report and the "
        "stores call for. It holds references and no secret, and takes no address from "
        "the report. On a terminal it asks for each --store's reload and check, unless "
        "--reload and --check give them. The file is --config, else $CREDTURN_CONFIG, else "
        "~/.config/credturn/credturn.yaml. Nothing is overwritten, and no service is "
        "contacted.",
    .examples =
        (const char *const[]){"credturn init leak.txt --store /srv/agent/.env",
                              "credturn init --store .env --reload ./restart --check ./healthy",
                              "sudo credturn init --system --store /srv/agent/.env", NULL},
    .options = options,
    .run = run,
};
