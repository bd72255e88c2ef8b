#include "cmd/request.h"
#include "core/process/reference.h"

static int run(const cmd_arguments *arguments)
{
    ct_settings_go_offline();
    return cmd_request_perform(arguments, CT_TASK_SCAN, "scan");
}

const cmd_command cmd_scan = {
    .name = "scan",
    .operands = "REPORT...",
    .summary = "List the credentials in a report, offline",
    .description = "Reads each report (- is standard input) and lists the secrets in it, with the "
                   "provider that can rotate each one. It contacts no service and changes nothing. "
                   "Exits 3 if it finds any.",
    .examples = (const char *const[]){"credturn scan leak.txt", "credturn scan /proc/1234/environ",
                                      "docker inspect agent | credturn scan - --json", NULL},
    .options = (const cmd_option[]){CMD_FORMAT_OPTION, {0}},
    .run = run,
};
