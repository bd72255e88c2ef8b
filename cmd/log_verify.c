/* `log verify`: checks a state's trail or an export, and says what it could not check. */
#include "cmd/history.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { KEY_LIMIT = 1 << 16, CHECKPOINT_LIMIT = 16 << 20 };

static ct_status read_key(const char *path, ct_public_key *key, ct_error *error)
{
    CT_SCOPED_TEXT pem = {0};
    if (ct_file_read(path, KEY_LIMIT, &pem, error))
        return error->status;
    if (ct_public_key_parse(pem.data, pem.size, key))
        return CT_OK;
    ct_fail(error, CT_INVALID, "%s is not an Ed25519 public key in PEM form", path);
    return ct_hint(error, "--key takes a file with the output of: credturn log key");
}

static ct_status read_checkpoint(const char *path, ct_checkpoint *checkpoint, ct_error *error)
{
    CT_SCOPED_TEXT text = {0};
    if (ct_file_read(path, CHECKPOINT_LIMIT, &text, error))
        return error->status;
    size_t mark = strncmp(text.data, "\xef\xbb\xbf", 3) ? 0 : 3; /* from an editor on Windows */
    if (ct_checkpoint_parse(text.data + mark, text.size - mark, checkpoint))
        return CT_OK;
    ct_fail(error, CT_INVALID, "%s is not a checkpoint", path);
    return ct_hint(error, "--checkpoint takes a file with the output of: credturn log checkpoint");
}

static ct_status verify_file(const char *path, const ct_trail_check *check, ct_verdict *verdict,
                             ct_error *error)
{
    if (!strcmp(path, "-"))
        return ct_trail_verify_export(stdin, check, verdict, error);
    FILE *file = fopen(path, "re");
    if (!file)
        return ct_fail(error, CT_INVALID, "cannot read %s: %s", path, strerror(errno));
    ct_status status = ct_trail_verify_export(file, check, verdict, error);
    (void)fclose(file);
    return status;
}

static ct_status verify(const cmd_arguments *arguments, ct_trail_check check, ct_verdict *verdict,
                        ct_error *error)
{
    const json_t *operands = cmd_operands(arguments);
    const char *path = json_string_value(json_array_get(operands, 0));
    if (json_array_size(operands) > 1)
        return ct_fail(error, CT_INVALID, "log verify takes one export at a time");
    if (path && check.key)
        return verify_file(path, &check, verdict, error);
    CT_SCOPED_STATE state = NULL;
    if (cmd_history(arguments, true, &state, error))
        return path ? ct_hint(error, "to check an export without its state, add --key FILE")
                    : error->status;
    if (!path)
        return ct_trail_verify(state, &check, verdict, error);
    check.key = ct_trail_key(state);
    return verify_file(path, &check, verdict, error);
}

static json_t *not_checked(const ct_trail_check *check, const ct_verdict *verdict)
{
    json_t *list = json_array();
    int64_t last_signed = verdict->checkpoint.link.seq;
    if (verdict->records > last_signed)
        json_array_append_new(
            list,
            json_sprintf("records %" PRId64 " to %" PRId64 " have no signature yet: their run "
                         "is still going, or was killed. They were written with the state's "
                         "key, and the next run to finish will sign them",
                         last_signed + 1, verdict->records));
    if (!check->key)
        json_array_append_new(list, json_string("whether this is the original key: it came from "
                                                "the state itself. Add --key with a copy kept "
                                                "elsewhere"));
    if (!check->kept)
        json_array_append_new(list, json_string("whether the trail was rolled back to an earlier "
                                                "one. Add --checkpoint with one kept elsewhere"));
    else if (verdict->records > check->kept->link.seq)
        json_array_append_new(list, json_sprintf("whether records after %" PRId64 ", where the "
                                                 "kept checkpoint ends, were rolled back",
                                                 check->kept->link.seq));
    return list;
}

static void print_json(const ct_verdict *verdict, json_t *gaps)
{
    bool intact = !verdict->problem[0];
    const char *key = verdict->checkpoint.key_id.hex;
    json_auto_t *output =
        json_pack("{s:i, s:b, s:I, s:I, s:s?, s:o?, s:s?, s:O}", "schema", 1, "intact", intact,
                  "records", (json_int_t)verdict->records, "signed",
                  (json_int_t)(intact ? verdict->checkpoint.link.seq : 0), "key", *key ? key : NULL,
                  "first_bad", intact ? NULL : json_integer(verdict->first_bad), "problem",
                  intact ? NULL : verdict->problem, "not_checked", gaps);
    cmd_print_json(output);
}

static void print_text(const ct_verdict *verdict, const json_t *gaps)
{
    const ct_checkpoint *checkpoint = &verdict->checkpoint;
    if (verdict->problem[0]) {
        cmd_say(stdout, CMD_BAD, "tampered: ", "%s", verdict->problem);
        cmd_say(stdout, CMD_PLAIN, "next: ",
                "keep this copy as evidence, and compare it with a backup or an earlier export");
        return;
    }
    if (checkpoint->link.seq)
        cmd_say(
            stdout, CMD_GOOD,
            "intact: ", "%" PRId64 " records, signed up to record %" PRId64 " at %s with key %s",
            verdict->records, checkpoint->link.seq, checkpoint->time.text, checkpoint->key_id.hex);
    else
        cmd_say(stdout, CMD_GOOD, "intact: ", "%" PRId64 " records, none signed", verdict->records);
    size_t at;
    const json_t *gap;
    json_array_foreach (gaps, at, gap)
        cmd_say(stdout, CMD_NOTICE, "not checked: ", "%s", json_string_value(gap));
}

static int run_verify(const cmd_arguments *arguments)
{
    const char *key_path = cmd_value(arguments, "key");
    const char *kept_path = cmd_value(arguments, "checkpoint");
    ct_public_key key;
    ct_checkpoint kept = {0};
    ct_trail_check check = {.key = key_path ? &key : NULL, .kept = kept_path ? &kept : NULL};
    ct_verdict verdict = {0};
    ct_error error;
    if ((key_path && read_key(key_path, &key, &error)) ||
        (kept_path && read_checkpoint(kept_path, &kept, &error)) ||
        verify(arguments, check, &verdict, &error))
        return cmd_fail(&error);
    json_auto_t *gaps = verdict.problem[0] ? json_array() : not_checked(&check, &verdict);
    if (cmd_flag(arguments, "json"))
        print_json(&verdict, gaps);
    else
        print_text(&verdict, gaps);
    return verdict.problem[0] ? CMD_EXIT_FAILED : CMD_EXIT_OK;
}

const cmd_command cmd_log_verify = {
    .name = "log verify",
    .operands = "[FILE]",
    .summary = "Check that the trail has not been tampered with",
    .description = "Checks the state's trail, or an export. With --key, an export needs no state "
                   "and no configuration. The exit code is 0 if it is intact, and 1 if not, with "
                   "the first bad record named.",
    .examples = (const char *const[]){"credturn log verify",
                                      "credturn log verify trail.jsonl --key trail.pem",
                                      "credturn log verify --checkpoint checkpoint.json", NULL},
    .options =
        (const cmd_option[]){
            {.name = "key", .value = "FILE", .help = "The public key, from `log key`"},
            {.name = "checkpoint",
             .value = "FILE",
             .help = "An earlier checkpoint that the trail must contain"},
            {0},
        },
    .run = run_verify,
};
