/* `log export`, `log key` and `log checkpoint`: what an auditor takes away. */
#include "cmd/history.h"

#include <string.h>

static ct_status write_line(void *context, const char *line, size_t size, ct_error *error)
{
    (void)context;
    return cmd_write(line, size, error) ? error->status : cmd_write("\n", 1, error);
}

static int run_export(const cmd_arguments *arguments)
{
    ct_error error;
    ct_verdict verdict;
    CT_SCOPED_STATE state = NULL;
    if (cmd_history(arguments, true, &state, &error) ||
        ct_trail_export(state, write_line, NULL, &verdict, &error) || cmd_flush(&error) ||
        ct_verdict_require(&verdict, &error))
        return cmd_fail(&error);
    return CMD_EXIT_OK;
}

static int run_key(const cmd_arguments *arguments)
{
    ct_error error;
    CT_SCOPED_CONFIG config = NULL;
    CT_SCOPED_STATE state = NULL;
    if (cmd_config(arguments, &config, &error) ||
        ct_state_open(config, CT_STATE_READ, &state, &error) ||
        (ct_state_is_new(state) && !config->state_key && cmd_no_state(state, &error)))
        return cmd_fail(&error);
    CT_SCOPED char *pem = ct_public_key_pem(ct_trail_key(state));
    if (cmd_flag(arguments, "json")) {
        ct_digest id = ct_public_key_id(ct_trail_key(state));
        json_auto_t *output = json_pack("{s:i, s:s, s:s}", "schema", 1, "key", id.hex, "pem", pem);
        cmd_print_json(output);
    } else if (cmd_write(pem, strlen(pem), &error)) {
        return cmd_fail(&error);
    }
    return cmd_flush(&error) ? cmd_fail(&error) : CMD_EXIT_OK;
}

static int run_checkpoint(const cmd_arguments *arguments)
{
    ct_error error;
    ct_checkpoint checkpoint;
    bool found;
    CT_SCOPED_STATE state = NULL;
    if (cmd_history(arguments, true, &state, &error) ||
        ct_trail_checkpoint(state, &checkpoint, &found, &error))
        return cmd_fail(&error);
    if (!found) {
        ct_fail(&error, CT_FAILED, "there is no checkpoint yet, since no run has finished");
        ct_hint(&error, "finish one with: credturn resume");
        return cmd_fail(&error);
    }
    CT_SCOPED char *line = ct_checkpoint_line(&checkpoint);
    if (write_line(NULL, line, strlen(line), &error) || cmd_flush(&error))
        return cmd_fail(&error);
    return CMD_EXIT_OK;
}

const cmd_command cmd_log_export = {
    .name = "log export",
    .summary = "Print the whole trail for an auditor",
    .description = "Prints every record as JSON Lines, then a signed checkpoint that covers them. "
                   "A trail that was tampered with is printed as it stands, and the exit code is "
                   "1.",
    .examples = (const char *const[]){"credturn log export > trail.jsonl", NULL},
    .run = run_export,
};

const cmd_command cmd_log_key = {
    .name = "log key",
    .summary = "Print the public key that checks the trail",
    .description = "Prints the Ed25519 public key as PEM. Give it to your auditor early, and apart "
                   "from any export.",
    .examples = (const char *const[]){"credturn log key > trail.pem", NULL},
    .run = run_key,
};

const cmd_command cmd_log_checkpoint = {
    .name = "log checkpoint",
    .summary = "Print the latest signed checkpoint",
    .description = "Prints the checkpoint of the last finished run. Keep it where this host cannot "
                   "write: with it, `log verify --checkpoint` detects a trail that was rolled "
                   "back.",
    .examples = (const char *const[]){"credturn log checkpoint > checkpoint.json", NULL},
    .run = run_checkpoint,
};
