#include "core/status/ack.h"
#include "cmd/cmd.h"

static void print(const json_t *result)
{
    size_t index;
    const json_t *item;
    json_array_foreach (json_object_get(result, "closed"), index, item) {
        CT_SCOPED_TEXT names = {0};
        ct_text_join(&names, json_object_get(item, "variables"), ", ");
        cmd_say(stdout, CMD_PLAIN, "", "Recorded as done by hand: %s", ct_text_string(&names));
        if (ct_json_string(item, "text"))
            cmd_say(stdout, CMD_PLAIN, "  ", "%s", ct_json_string(item, "text"));
    }
    json_array_foreach (json_object_get(result, "warnings"), index, item)
        cmd_say(stdout, CMD_NOTICE, "warning: ", "%s", json_string_value(item));
}

static int run(const cmd_arguments *arguments)
{
    const json_t *names = cmd_operands(arguments);
    const char *note = cmd_value(arguments, "note");
    ct_error error = {0};
    if (json_array_size(names) != 1 || !note || !*note) {
        ct_fail(&error, CT_INVALID, "ack takes one variable name, and a note of what was done");
        ct_hint(&error, "as in: credturn ack STRIPE_SECRET_KEY --note 'rolled in the dashboard'");
        return cmd_fail(&error);
    }
    CT_SCOPED_CONFIG config = NULL;
    json_auto_t *result = NULL;
    if (cmd_config(arguments, &config, &error) != CT_OK ||
        ct_acknowledge(config, json_string_value(json_array_get(names, 0)), note, &result,
                       &error) != CT_OK)
        return cmd_fail(&error);
    if (cmd_flag(arguments, "json"))
        cmd_print_json(result);
    else
        print(result);
    return CMD_EXIT_OK;
}

const cmd_command cmd_ack = {
    .name = "ack",
    .operands = "NAME",
    .summary = "Record a step done by hand",
    .description =
        "Closes the open work of a variable, such as a secret that no provider rotates or "
        "a finding under review, and puts the note in the audit trail. It holds for the "
        "value that was exposed, and says so if a store still has that value.",
    .examples =
        (const char *const[]){"credturn ack STRIPE_SECRET_KEY --note 'rolled in the dashboard'",
                              NULL},
    .options =
        (const cmd_option[]){{.name = "note", .value = "TEXT", .help = "What was done"}, {0}},
    .run = run,
};
