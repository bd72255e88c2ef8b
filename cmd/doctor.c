#include "core/setup/doctor.h"
#include "cmd/cmd.h"

#include <string.h>

static size_t count(const json_t *checks, const char *status)
{
    size_t total = 0;
    for (size_t i = 0; i < json_array_size(checks); i++)
        total += strcmp(ct_json_string(json_array_get(checks, i), "status"), status) == 0;
    return total;
}

static void print_check(const json_t *check)
{
    const char *status = ct_json_string(check, "status");
    const char *fix = ct_json_string(check, "fix");
    cmd_style style = strcmp(status, "failed") == 0 ? CMD_BAD : CMD_NOTICE;
    CT_SCOPED char *lead = ct_format("%-9s", status);
    cmd_say(stdout, fix ? style : CMD_GOOD, lead, "%s: %s", ct_json_string(check, "check"),
            ct_json_string(check, "subject"));
    cmd_say(stdout, CMD_PLAIN, "         ", "%s", ct_json_string(check, "detail"));
    if (fix)
        cmd_say(stdout, CMD_BOLD, "         fix: ", "%s", fix);
}

static void print_checks(const json_t *checks)
{
    for (size_t i = 0; i < json_array_size(checks); i++)
        print_check(json_array_get(checks, i));
    size_t failed = count(checks, "failed");
    size_t warnings = count(checks, "warning");
    cmd_say(stdout, CMD_PLAIN, "", "%s", "");
    cmd_say(stdout, failed ? CMD_BAD : CMD_GOOD, "", "%zu ok, %zu warning%s, %zu failed.",
            count(checks, "ok"), warnings, warnings == 1 ? "" : "s", failed);
}

static int run(const cmd_arguments *arguments)
{
    ct_error error = {0};
    CT_SCOPED_CONFIG config = NULL;
    ct_doctor_request request = {.offline = cmd_flag(arguments, "offline"),
                                 .run_checks = cmd_flag(arguments, "run-checks"),
                                 .progress = cmd_progress};
    if (request.offline && request.run_checks)
        ct_fail(&error, CT_INVALID, "--offline runs nothing, so it cannot go with --run-checks");
    if (error.status || cmd_config(arguments, &config, &error))
        return cmd_fail(&error);
    request.config = config;
    json_auto_t *checks = ct_doctor(&request);
    int code = count(checks, "failed") ? CMD_EXIT_FAILED : CMD_EXIT_OK;
    if (cmd_flag(arguments, "json")) {
        json_auto_t *result = json_pack("{si ss sO si}", "schema", 1, "command", "doctor", "checks",
                                        checks, "exit", code);
        cmd_print_json(result);
    } else {
        print_checks(checks);
    }
    return code;
}

static const cmd_option options[] = {
    {.name = "offline", .help = "Check only the configuration; contact and run nothing"},
    {.name = "run-checks", .help = "Also run each store's check hook"},
    {0},
};

const cmd_command cmd_doctor = {
    .name = "doctor",
    .summary = "Check the configuration against the services and stores",
    .description = "Checks the configuration, each administrator's login and rights, each store "
                   "and its hooks, the clock and the state, and plans a rotation of each stored "
                   "credential. It changes nothing, and each failure comes with its fix. Exits 1 "
                   "if a check fails.",
    .examples = (const char *const[]){"credturn doctor", "credturn doctor --run-checks",
                                      "credturn doctor --offline --config new.yaml", NULL},
    .options = options,
    .run = run,
};
