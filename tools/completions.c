/* The data of the three shells' completions. Their logic is in the templates. */
#include "tools/generate.h"

#include <string.h>

typedef enum { TAKES_NOTHING, TAKES_TEXT, TAKES_CHOICE, TAKES_FILE, TAKES_FOLDER } takes;

static takes what_it_takes(const cmd_option *option)
{
    if (!option->value)
        return TAKES_NOTHING;
    if (option->choices)
        return TAKES_CHOICE;
    if (strcmp(option->value, "DIR") == 0)
        return TAKES_FOLDER;
    return strstr(option->value, "FILE") || strstr(option->value, "PATH") ? TAKES_FILE : TAKES_TEXT;
}

static bool takes_files(const cmd_command *command)
{
    return command->operands &&
           (strstr(command->operands, "REPORT") || strstr(command->operands, "FILE"));
}

static void add_words(ct_text *out, const char *choices)
{
    for (; *choices; choices++)
        ct_text_putc(out, (char)(*choices == '|' ? ' ' : *choices));
}

/* Adds text for inside single quotes, with a backslash before each of `special`. */
static void add_quoted(ct_text *out, const char *text, const char *special)
{
    for (; *text; text++) {
        if (strchr(special, *text))
            ct_text_putc(out, '\\');
        if (*text == '\'')
            ct_text_puts(out, "'\\''");
        else
            ct_text_putc(out, *text);
    }
}

/* Visits each word of the commands' names once. `after` is the word before it, or "". */
typedef void word_visit(ct_text *out, const char *after, const char *word, const char *summary);
static void each_word(ct_text *out, word_visit *visit)
{
    for (const cmd_command *const *each = cmd_commands; *each; each++) {
        const char *name = (*each)->name;
        const char *space = strchr(name, ' ');
        CT_SCOPED char *first = ct_strndup(name, strcspn(name, " "));
        bool is_new = each == cmd_commands ||
                      !(cmd_is_under(each[-1], first) || strcmp(each[-1]->name, first) == 0);
        if (is_new)
            visit(out, "", first, (*each)->summary);
        if (space)
            visit(out, first, space + 1, (*each)->summary);
    }
}

static void bash_word(ct_text *out, const char *after, const char *word, const char *summary)
{
    (void)summary;
    ct_text_printf(out, "    next[/%s]+=' %s'\n", after, word);
}

static void bash_options(ct_text *out, const char *command, const cmd_option *options)
{
    static const char *const kinds[] = {
        [TAKES_TEXT] = "<text>", [TAKES_FILE] = "<file>", [TAKES_FOLDER] = "<folder>"};
    for (const cmd_option *option = options; option && option->name; option++) {
        ct_text_printf(out, "    options['/%s']+=' --%s'\n", command, option->name);
        if (!option->value)
            continue;
        ct_text_printf(out, "    values['/%s --%s']='", command, option->name);
        add_words(out, option->choices ? option->choices : kinds[what_it_takes(option)]);
        ct_text_puts(out, "'\n");
    }
}

void gen_bash(ct_text *out)
{
    each_word(out, bash_word);
    bash_options(out, "", cmd_common_options);
    for (const cmd_command *const *each = cmd_commands; *each; each++) {
        bash_options(out, (*each)->name, (*each)->options);
        if (takes_files(*each))
            ct_text_printf(out, "    files['/%s']=yes\n", (*each)->name);
    }
}

static void zsh_word(ct_text *out, const char *after, const char *word, const char *summary)
{
    ct_text_printf(out, "    [[ $1 != '%s' ]] || next+=('%s:", after, word);
    add_quoted(out, summary, "");
    ct_text_puts(out, "')\n");
}

static void zsh_options(ct_text *out, const cmd_option *options)
{
    static const char *const actions[] = {
        [TAKES_TEXT] = " ", [TAKES_FILE] = "_files", [TAKES_FOLDER] = "_files -/"};
    for (const cmd_option *option = options; option && option->name; option++) {
        ct_text_printf(out, "        '%s--%s%s[", option->repeats ? "*" : "", option->name,
                       option->value ? "=" : "");
        add_quoted(out, option->help, "[]\\");
        ct_text_putc(out, ']');
        if (option->choices) {
            ct_text_printf(out, ":%s:(", option->value);
            add_words(out, option->choices);
            ct_text_putc(out, ')');
        } else if (option->value) {
            ct_text_printf(out, ":%s:%s", option->value, actions[what_it_takes(option)]);
        }
        ct_text_puts(out, "'\n");
    }
}

void gen_zsh(ct_text *out)
{
    each_word(out, zsh_word);
    ct_text_puts(out, "    options=(\n");
    zsh_options(out, cmd_common_options);
    ct_text_puts(out, "    )\n");
    for (const cmd_command *const *each = cmd_commands; *each; each++) {
        ct_text_printf(out, "    [[ $1 != '%s' ]] || files=%s options+=(\n", (*each)->name,
                       takes_files(*each) ? "yes" : "");
        zsh_options(out, (*each)->options);
        ct_text_puts(out, "    )\n");
    }
}

static void fish_word(ct_text *out, const char *after, const char *word, const char *summary)
{
    ct_text_printf(out, "set -a __credturn_commands '%s%s%s'\n", after, *after ? " " : "", word);
    ct_text_printf(out, "complete -c credturn -n '__credturn_is \"%s\"' -a %s -d '", after, word);
    add_quoted(out, summary, "\\");
    ct_text_puts(out, "'\n");
}

static void fish_options(ct_text *out, const char *condition, const cmd_option *options)
{
    static const char *const how[] = {[TAKES_NOTHING] = "",
                                      [TAKES_TEXT] = " -x",
                                      [TAKES_CHOICE] = " -x",
                                      [TAKES_FILE] = " -r -F",
                                      [TAKES_FOLDER] = " -x -a '(__fish_complete_directories)'"};
    for (const cmd_option *option = options; option && option->name; option++) {
        ct_text_printf(out, "complete -c credturn%s -l %s%s", condition, option->name,
                       how[what_it_takes(option)]);
        if (option->choices) {
            ct_text_puts(out, " -a '");
            add_words(out, option->choices);
            ct_text_putc(out, '\'');
        }
        ct_text_puts(out, " -d '");
        add_quoted(out, option->help, "\\");
        ct_text_puts(out, "'\n");
    }
}

void gen_fish(ct_text *out)
{
    each_word(out, fish_word);
    fish_options(out, "", cmd_common_options);
    for (const cmd_command *const *each = cmd_commands; *each; each++) {
        CT_SCOPED char *condition = ct_format(" -n '__credturn_is \"%s\"'", (*each)->name);
        fish_options(out, condition, (*each)->options);
        if (takes_files(*each))
            ct_text_printf(out, "complete -c credturn%s -F\n", condition);
    }
}
