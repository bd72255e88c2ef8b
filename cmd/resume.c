#include "cmd/request.h"

static int run(const cmd_arguments *arguments)
{
    return cmd_request_perform(arguments, CT_TASK_RESUME, "resume");
}

const cmd_command cmd_resume = {
    .name = "resume",
    .summary = "Finish unfinished rotations",
    .description =
        "Takes up each rotation that a crash, a signal or a failure left unfinished, and revokes "
        "the credentials whose grace period is over. It never asks. It needs the same providers as "
        "the run that began the work, and remembers the stores.",
    .examples =
        (const char *const[]){"credturn resume", "credturn resume --output rescued.env", NULL},
    .options =
        (const cmd_option[]){
            {.name = "output",
             .value = "FILE",
             .help = "Also write undelivered replacements to this new file"},
            {.name = "forget-store",
             .value = "NAME",
             .repeats = true,
             .help = "Go on without this store, which is gone for good"},
            {.name = "reason", .value = "TEXT", .help = "Why, for the audit trail"},
            {.name = "yes", .help = "Accepted, and has no effect"},
            {0}},
    .run = run,
};
