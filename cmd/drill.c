#include "cmd/drill.h"
#include "cmd/request.h"
#include "core/drill/drill.h"

#include <string.h>
#include <unistd.h>

static FILE *plan_stream;

static bool is(const json_t *entry, const char *state)
{
    return strcmp(ct_json_string(entry, "state"), state) == 0;
}

static void print_heading(FILE *to, const json_t *entry, const char *kind, const char *name)
{
    cmd_style style = is(entry, "failed")                              ? CMD_BAD
                      : is(entry, "passed") || is(entry, "cleaned-up") ? CMD_GOOD
                                                                       : CMD_NOTICE;
    bool says_kind = strncmp(name, kind, strlen(kind)) == 0 && strchr(" ", name[strlen(kind)]);
    cmd_say(to, style, "", "%s%s%s: %s", says_kind ? "" : kind, says_kind ? "" : " ", name,
            ct_json_string(entry, "state"));
}

static void print_list(FILE *to, cmd_style style, const char *lead, const json_t *texts)
{
    for (size_t at = 0; at < json_array_size(texts); at++)
        cmd_say(to, style, lead, "%s", json_string_value(json_array_get(texts, at)));
}

static void print_drill(FILE *to, const json_t *drill)
{
    const char *provider = ct_json_string(drill, "provider");
    const char *service = ct_json_string(drill, "service");
    const char *principal = ct_json_string(drill, "principal");
    const json_t *lockout = json_object_get(drill, "lockout_ms");
    print_heading(to, drill, provider ? provider : "?", service ? service : "?");
    if (is(drill, "planned"))
        print_list(to, CMD_PLAIN, "  will: ", json_object_get(drill, "changes"));
    if (json_is_number(lockout))
        cmd_say(to, CMD_PLAIN, "  lock-out: ", "proven after %.1f s",
                json_number_value(lockout) / 1000);
    print_list(to, CMD_PLAIN, "  proof: ", json_object_get(drill, "proofs"));
    print_list(to, CMD_NOTICE, "  warning: ", json_object_get(drill, "warnings"));
    if (ct_json_string(drill, "error")) {
        cmd_say(to, CMD_BAD, "  step: ", "%s", ct_json_string(drill, "step"));
        cmd_say(to, CMD_BAD, "  error: ", "%s", ct_json_string(drill, "error"));
    }
    if (ct_json_string(drill, "next"))
        cmd_say(to, CMD_BOLD, "  next: ", "%s", ct_json_string(drill, "next"));
    if (is(drill, "failed") && json_is_true(json_object_get(drill, "left_behind")))
        cmd_say(to, CMD_BAD, "  left: ", "%s; `credturn resume` tries again to remove it",
                principal);
    else if (is(drill, "passed") || is(drill, "cleaned-up"))
        cmd_say(to, CMD_PLAIN, "  removed: ", "%s, and all that was made for it", principal);
    cmd_say(to, CMD_PLAIN, "", "%s", "");
}

void cmd_print_drills(FILE *to, const json_t *result)
{
    size_t at;
    const json_t *drill;
    json_array_foreach (json_object_get(result, "drills"), at, drill)
        print_drill(to, drill);
}

static void print_hooks(FILE *to, const json_t *result)
{
    size_t at;
    const json_t *entry;
    json_array_foreach (json_object_get(result, "hooks"), at, entry) {
        CT_SCOPED_TEXT names = {0};
        ct_text_join(&names, json_object_get(entry, "hooks"), " and ");
        print_heading(to, entry, "hooks of", ct_json_string(entry, "store"));
        if (is(entry, "planned"))
            cmd_say(to, CMD_PLAIN, "  will: ", "run %s on the real application", names.data);
        if (is(entry, "skipped"))
            cmd_say(to, CMD_PLAIN, "  ", "it has neither `reload` nor `check`");
        if (is(entry, "failed"))
            cmd_say(to, CMD_BAD, "  error: ", "%s", ct_json_string(entry, "error"));
        cmd_say(to, CMD_PLAIN, "", "%s", "");
    }
}

static void print_result(const json_t *result)
{
    json_t *counts = json_object_get(result, "counts");
    int64_t code = ct_setting_integer(result, "exit", 0);
    if (json_object_get(counts, "planned")) {
        cmd_say(stdout, CMD_NOTICE, "", "The plan was declined, and nothing was made.");
        return;
    }
    cmd_print_drills(stdout, result);
    print_hooks(stdout, result);
    print_list(stdout, CMD_NOTICE, "warning: ", json_object_get(result, "warnings"));
    print_list(stdout, CMD_BAD, "error: ", json_object_get(result, "errors"));
    CT_SCOPED_TEXT total = {0};
    const char *state;
    const json_t *count;
    json_object_foreach (counts, state, count)
        ct_text_printf(&total, "%s%lld %s", total.size ? ", " : "", json_integer_value(count),
                       state);
    cmd_say(stdout, code ? CMD_BAD : CMD_GOOD, "", "%s.", ct_text_string(&total));
    if (code == CMD_EXIT_FAILED)
        cmd_say(stdout, CMD_PLAIN, "",
                "This output of credturn " CT_RELEASE " holds no secret, and suits a bug report.");
}

static bool ask(const json_t *plan)
{
    cmd_print_drills(plan_stream, plan);
    print_hooks(plan_stream, plan);
    cmd_say(plan_stream, CMD_PLAIN, "",
            "Each throwaway is rotated into a temporary file, proven dead and removed.");
    cmd_say(plan_stream, CMD_PLAIN, "", "No real credential, store or role is changed.");
    return cmd_confirm(plan_stream, STDIN_FILENO);
}

static int run(const cmd_arguments *arguments)
{
    ct_error error = {0};
    CT_SCOPED_CONFIG config = NULL;
    json_auto_t *result = NULL;
    if (cmd_config(arguments, &config, &error))
        return cmd_fail(&error);
    ct_drill_request request = {.config = config,
                                .hooks = cmd_flag(arguments, "hooks"),
                                .reason = cmd_value(arguments, "reason"),
                                .confirm = cmd_flag(arguments, "yes") ? NULL : ask,
                                .progress = isatty(STDERR_FILENO) ? cmd_progress : NULL};
    if (request.confirm && !isatty(STDIN_FILENO)) {
        ct_fail(&error, CT_INVALID, "there is no terminal on which to ask");
        ct_hint(&error, "add --yes to go ahead");
    }
    plan_stream = cmd_flag(arguments, "json") || !isatty(STDOUT_FILENO) ? stderr : stdout;
    if (error.status || ct_drill_run(&request, &result, &error))
        return cmd_fail(&error);
    if (cmd_flag(arguments, "json"))
        cmd_print_json(result);
    else
        print_result(result);
    return (int)ct_setting_integer(result, "exit", 0);
}

const cmd_command cmd_drill = {
    .name = "drill",
    .summary = "Rehearse a rotation on a throwaway at each provider",
    .description =
        "Shows the plan and asks. Then, at each configured provider, it makes a throwaway "
        "principal, opens a session as a thief would, rotates the credential into a temporary "
        "file, proves it dead and removes all that it made. It touches no real credential, store "
        "or role. Exits 3 with the grant to add if the administrator may not make a principal.",
    .examples = (const char *const[]){"credturn drill", "credturn drill --hooks",
                                      "credturn drill --yes --json", NULL},
    .options = (const cmd_option[]){CMD_CHANGE_OPTIONS,
                                    {.name = "hooks",
                                     .help = "Also run each store's reload and check hooks"},
                                    {0}},
    .run = run,
};
