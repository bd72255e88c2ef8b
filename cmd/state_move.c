/* `state move`: from one host's folder to a fleet's database. */
#include "cmd/cmd.h"
#include "core/state/move.h"

static long long count_of(const json_t *moved, const char *kind)
{
    return json_integer_value(json_object_get(moved, kind));
}

static int run_move(const cmd_arguments *arguments)
{
    ct_error error;
    const json_t *operands = cmd_operands(arguments);
    const char *folder = json_string_value(json_array_get(operands, 0));
    if (json_array_size(operands) != 1 || !*folder) {
        ct_fail(&error, CT_INVALID, "state move takes the one folder to move");
        ct_hint(&error, "for example: credturn state move /var/lib/credturn");
        return cmd_fail(&error);
    }
    CT_SCOPED_CONFIG config = NULL;
    json_auto_t *moved = NULL;
    if (cmd_config(arguments, &config, &error) || ct_state_move(config, folder, &moved, &error))
        return cmd_fail(&error);
    if (cmd_flag(arguments, "json")) {
        json_auto_t *output = json_pack("{s:i}", "schema", 1);
        json_object_update(output, moved);
        cmd_print_json(output);
        return CMD_EXIT_OK;
    }
    if (json_object_get(moved, "records"))
        cmd_say(stdout, CMD_GOOD,
                "moved: ", "%lld records, %lld credentials and %lld unfinished rotations to %s",
                count_of(moved, "records"), count_of(moved, "credentials"),
                count_of(moved, "rotations"), ct_json_string(moved, "to"));
    else
        cmd_say(stdout, CMD_GOOD, "moved: ", "an earlier try had copied everything to %s",
                ct_json_string(moved, "to"));
    cmd_say(stdout, CMD_PLAIN,
            "next: ", "%s takes no more runs. Keep its key: every host needs it as `state_key`",
            folder);
    return CMD_EXIT_OK;
}

const cmd_command cmd_state_move = {
    .name = "state move",
    .operands = "FOLDER",
    .summary = "Move a local state into PostgreSQL, for a fleet",
    .description = "Copies the trail, the credentials' history and unfinished rotations from "
                   "FOLDER into the empty PostgreSQL state that the configuration names, all or "
                   "nothing. `state_key` must give the folder's key. Afterwards the folder can be "
                   "read, but takes no more runs.",
    .examples = (const char *const[]){"credturn state move /var/lib/credturn", NULL},
    .run = run_move,
};
