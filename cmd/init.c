#include "cmd/cmd.h"
#include "core/config/paths.h"
#include "core/report/report.h"
#include "core/setup/draft.h"

#include <string.h>
#include <unistd.h>

#define SYSTEM_STATE "/var/lib/credturn"

/* `found` says whether later commands will find the file without --config. */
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
        status = ct_draft_make(config, &reports, draft, error);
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
    cmd_say(stdout, CMD_BOLD, "", "Next:");
    for (size_t i = 0; i < json_array_size(draft->next); i++)
        cmd_say(stdout, CMD_PLAIN, "  - ", "%s", json_string_value(json_array_get(draft->next, i)));
}

static ct_status save(const cmd_arguments *arguments, const ct_config *config, ct_draft *draft,
                      ct_error *error)
{
    CT_SCOPED char *path = NULL;
    bool found = false;
    if (choose_path(arguments, &path, &found, error) || ct_draft_save(draft, path, error))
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
    if (make_draft(arguments, config, &draft, &error))
        return cmd_fail(&error);
    if (cmd_flag(arguments, "print"))
        (void)fputs(draft.text.data, stdout);
    else if (save(arguments, config, &draft, &error))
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
    .description = "Writes a commented configuration with the providers that the report and the "
                   "stores call for. It holds references and no secret, and takes no address from "
                   "the report. The file is --config, else $CREDTURN_CONFIG, else "
                   "~/.config/credturn/credturn.yaml. Nothing is overwritten, and no service is "
                   "contacted.",
    .examples =
        (const char *const[]){"credturn init leak.txt --store /srv/agent/.env",
                              "credturn init --store .env --reload 'systemctl restart agent'",
                              "sudo credturn init --system --store /srv/agent/.env", NULL},
    .options = options,
    .run = run,
};
