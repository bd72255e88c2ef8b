/* The command line. No error here repeats a value, since someone may have typed a secret. */
#include "cmd/program.h"
#include "core/config/nearest.h"
#include "core/site/site.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { JOBS_LIMIT = 1024 };

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1];
}

static bool is_separator(const char *word)
{
    return strcmp(word, "--") == 0;
}

static const cmd_option *find_in(const cmd_option *options, const char *word)
{
    for (const cmd_option *option = options; option && option->name; option++) {
        size_t size = strlen(option->name);
        if (word[1] != '-' && word[1] == cmd_short_option(option->name) && !word[2])
            return option;
        if (word[1] == '-' && strncmp(word + 2, option->name, size) == 0 &&
            (!word[2 + size] || word[2 + size] == '='))
            return option;
    }
    return NULL;
}

static const cmd_option *find_option(const cmd_command *command, const char *word)
{
    const cmd_option *own = command ? find_in(command->options, word) : NULL;
    return own ? own : find_in(cmd_common_options, word);
}

static const cmd_command *command_with_option(const char *word)
{
    for (const cmd_command *const *command = cmd_commands; *command; command++) {
        if (find_in((*command)->options, word))
            return *command;
    }
    return NULL;
}

static ct_status point_to_help(const cmd_command *command, ct_error *error)
{
    return ct_hint(error, "see \"credturn %s%s--help\"", command ? command->name : "",
                   command ? " " : "");
}

static ct_status refuse_option(const cmd_command *command, const char *word, ct_error *error)
{
    CT_SCOPED char *typed = ct_strndup(word, strcspn(word, "="));
    const cmd_command *owner = command ? command_with_option(word) : NULL;
    if (owner) {
        ct_fail(error, CT_INVALID, "\"%s\" has no option %s", command->name, typed);
        return ct_hint(error, "it belongs to \"credturn %s\"; see \"credturn %s --help\"",
                       owner->name, command->name);
    }
    ct_nearest nearest = {.typed = typed + strspn(typed, "-")};
    const cmd_option *const tables[] = {command ? command->options : NULL, cmd_common_options};
    for (size_t i = 0; i < CT_COUNT(tables); i++) {
        for (const cmd_option *option = tables[i]; option && option->name; option++)
            ct_nearest_offer(&nearest, option->name);
    }
    /* After one dash, letters may be a value joined to its option, as in -pPASSWORD. */
    if (ct_is_quotable(nearest.typed) && (word[1] == '-' || !word[2] || nearest.name))
        ct_fail(error, CT_INVALID, "unknown option %s", typed);
    else
        ct_fail(error, CT_INVALID, "an option is unknown; it is not shown, in case it is a secret");
    if (nearest.name)
        return ct_hint(error, "did you mean --%s?", nearest.name);
    return point_to_help(command, error);
}

static ct_status check_value(const cmd_option *option, const char *value, ct_error *error)
{
    if (!value || !*value)
        return ct_fail(error, CT_INVALID, "--%s needs a value: --%s %s", option->name, option->name,
                       option->value);
    if (option->choices && !ct_is_choice(value, option->choices)) {
        CT_SCOPED char *words = ct_choices_in_words(option->choices);
        return ct_fail(error, CT_INVALID, "--%s must be %s", option->name, words);
    }
    if (strcmp(option->name, "jobs") == 0) {
        long jobs = value[strspn(value, "0123456789")] ? 0 : strtol(value, NULL, 10);
        if (jobs < 1 || jobs > JOBS_LIMIT)
            return ct_fail(error, CT_INVALID, "--jobs must be a number from 1 to %d", JOBS_LIMIT);
    }
    return CT_OK;
}

/* The value of the option at `*at`, which moves on if that is the next word. */
static const char *take_value(const cmd_option *option, char *const **at)
{
    const char *equals = strchr(**at, '=');
    if (equals)
        return equals + 1;
    const char *next = (*at)[1];
    if (!option || !option->value || !next || strncmp(next, "--", 2) == 0)
        return NULL;
    return *++*at;
}

static ct_status add_option(cmd_arguments *arguments, char *const **at, ct_error *error)
{
    const cmd_option *option = find_option(arguments->command, **at);
    if (!option)
        return refuse_option(arguments->command, **at, error);
    const char *value = take_value(option, at);
    if (value && !option->value)
        return ct_fail(error, CT_INVALID, "--%s takes no value", option->name);
    if (option->value && check_value(option, value, error))
        return CT_INVALID;
    json_t *values = json_object_get(arguments->options, option->name);
    if (!values) {
        values = json_array();
        json_object_set_new(arguments->options, option->name, values);
    }
    if (json_array_size(values) && !option->repeats)
        return ct_fail(error, CT_INVALID, "--%s is given twice", option->name);
    /* A path need not be UTF-8. */
    if (value)
        json_array_append_new(values, json_string_nocheck(value));
    return CT_OK;
}

/* Finds the first two words that are no option and no option's value. */
static ct_status find_names(char *const *words, const char *names[2], ct_error *error)
{
    for (char *const *at = words; *at && !is_separator(*at) && !names[1]; at++) {
        if (!is_option(*at)) {
            names[names[0] != NULL] = *at;
            continue;
        }
        const cmd_option *option = find_option(names[0] ? cmd_find(names[0], NULL) : NULL, *at);
        if (!option)
            option = find_option(command_with_option(*at), *at);
        /* The word after an unknown option may be its value, and so no command. */
        if (!option)
            return names[0] ? CT_OK : refuse_option(NULL, *at, error);
        take_value(option, &at);
    }
    return CT_OK;
}

/* NAME=value, a URL, or a long run of capitals and digits, among other letters or not. */
static bool may_be_secret(const char *word)
{
    size_t run = 0;
    bool capital = false;
    bool digit = false;
    for (const unsigned char *at = (const unsigned char *)word; *at; at++) {
        run = isalnum(*at) ? run + 1 : 0;
        capital = run && (capital || isupper(*at));
        digit = run && (digit || isdigit(*at));
        if (run >= 12 && capital && digit)
            return true;
    }
    return strchr(word, '=') || strstr(word, "://") || strncmp(word, "sk-", 3) == 0;
}

/* The error for a missing file would repeat its name. */
static ct_status check_file_name(const char *word, const char *what, ct_error *error)
{
    if (!word || !may_be_secret(word) || access(word, F_OK) == 0 || errno == EACCES)
        return CT_OK;
    ct_fail(error, CT_INVALID,
            "no such file as the %s given; its name is not shown, since it "
            "looks like a secret",
            what);
    return ct_hint(error, "give a file's path, and keep secrets off the command line");
}

static ct_status add_operand(cmd_arguments *arguments, const char *word, bool after_separator,
                             ct_error *error)
{
    const cmd_command *command = arguments->command;
    if (!command)
        return cmd_refuse_unknown(word, NULL, error);
    if (!command->operands) {
        if (cmd_has_second_word(command->name))
            return cmd_refuse_unknown(command->name, word, error);
        ct_fail(error, CT_INVALID, "\"%s\" takes no argument besides options", command->name);
        return point_to_help(command, error);
    }
    if (!after_separator && strstr(command->operands, "REPORT") &&
        check_file_name(word, "report", error))
        return CT_INVALID;
    json_array_append_new(arguments->operands, json_string_nocheck(word));
    return CT_OK;
}

ct_status cmd_parse(char *const *words, cmd_arguments *arguments, ct_error *error)
{
    *arguments = (cmd_arguments){.options = json_object(), .operands = json_array()};
    const char *names[2] = {NULL, NULL};
    if (find_names(words, names, error))
        return CT_INVALID;
    if (names[0]) {
        arguments->command = cmd_find(names[0], names[1]);
        if (!arguments->command)
            return cmd_refuse_unknown(names[0], names[1], error);
        if (!strchr(arguments->command->name, ' '))
            names[1] = NULL;
    }
    bool after_separator = false;
    for (char *const *at = words; *at; at++) {
        ct_status status = CT_OK;
        if (!after_separator && is_separator(*at))
            after_separator = true;
        else if (!after_separator && is_option(*at))
            status = add_option(arguments, &at, error);
        else if (*at != names[0] && *at != names[1])
            status = add_operand(arguments, *at, after_separator, error);
        if (status)
            return status;
    }
    return CT_OK;
}

void cmd_arguments_drop(cmd_arguments *arguments)
{
    json_decref(arguments->options);
    json_decref(arguments->operands);
    *arguments = (cmd_arguments){0};
}

bool cmd_wants_json(char *const *words)
{
    for (; *words && !is_separator(*words); words++) {
        if (strcmp(*words, "--json") == 0)
            return true;
    }
    return false;
}

bool cmd_flag(const cmd_arguments *arguments, const char *name)
{
    return cmd_values(arguments, name) != NULL;
}

const char *cmd_value(const cmd_arguments *arguments, const char *name)
{
    const json_t *values = cmd_values(arguments, name);
    return json_string_value(json_array_get(values, json_array_size(values) - 1));
}

const json_t *cmd_values(const cmd_arguments *arguments, const char *name)
{
    return json_object_get(arguments->options, name);
}

const json_t *cmd_operands(const cmd_arguments *arguments)
{
    return arguments->operands;
}

static ct_status load_config(const cmd_arguments *arguments, bool no_file, ct_config **config,
                             ct_error *error)
{
    ct_config_options options = {
        .path = cmd_value(arguments, "config"),
        .state = cmd_value(arguments, "state"),
        .store_paths = cmd_values(arguments, "store"),
        .reload = cmd_value(arguments, "reload"),
        .check = cmd_value(arguments, "check"),
        .no_file = no_file,
    };
    if (!no_file && check_file_name(options.path, "configuration", error))
        return CT_INVALID;
    for (size_t i = 0; i < json_array_size(options.store_paths); i++) {
        const char *path = json_string_value(json_array_get(options.store_paths, i));
        if (check_file_name(path, "store", error))
            return CT_INVALID;
    }
    if (ct_config_load(&options, config, error))
        return error->status;
    return ct_site_check(*config, error);
}

ct_status cmd_config(const cmd_arguments *arguments, ct_config **config, ct_error *error)
{
    return load_config(arguments, false, config, error);
}

ct_status cmd_config_without_file(const cmd_arguments *arguments, ct_config **config,
                                  ct_error *error)
{
    return load_config(arguments, true, config, error);
}
