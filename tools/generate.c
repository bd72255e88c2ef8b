/* Usage: generate TEMPLATE. Prints it with each @MARK@ replaced. */
#include "tools/generate.h"

#include <string.h>

static void release(ct_text *out)
{
    ct_text_puts(out, CT_RELEASE);
}

static const struct {
    const char *mark;
    gen_part *add;
} parts[] = {
    {"@VERSION@", release},
    {"@COMMANDS@\n", gen_man_commands},
    {"@OPTIONS@\n", gen_man_options},
    {"@EXITS@\n", gen_man_exits},
    {"@TOP_KEYS@\n", gen_man_top_keys},
    {"@SECRET_KEYS@\n", gen_man_secret_keys},
    {"@PROVIDERS@\n", gen_man_providers},
    {"@STORES@\n", gen_man_stores},
    {"@RULES@\n", gen_man_rules},
    {"@NOTIFY_KEYS@\n", gen_man_notify_keys},
    {"@BASH@\n", gen_bash},
    {"@ZSH@\n", gen_zsh},
    {"@FISH@\n", gen_fish},
    {"@SCHEMA@\n", gen_schema},
    {"@TABLES@\n", gen_tables},
};

/* Adds what stands at the start of `text`, and returns how much of it that used. */
static size_t expand(ct_text *out, const char *text)
{
    for (size_t i = 0; i < CT_COUNT(parts); i++) {
        size_t size = strlen(parts[i].mark);
        if (strncmp(text, parts[i].mark, size) == 0) {
            parts[i].add(out);
            return size;
        }
    }
    ct_text_putc(out, *text);
    return 1;
}

int main(int count, char **words)
{
    ct_runtime_init();
    CT_SCOPED_TEXT template = {0};
    CT_SCOPED_TEXT out = {0};
    ct_error error = {0};
    if (count != 2)
        ct_fail(&error, CT_INVALID, "usage: generate TEMPLATE");
    if (error.status || ct_file_read(words[1], 1 << 20, &template, &error))
        return cmd_fail(&error);
    for (const char *at = ct_text_string(&template); *at;)
        at += expand(&out, at);
    cmd_put(stdout, CMD_PLAIN, ct_text_string(&out), out.size);
    return cmd_output_finish(CMD_EXIT_OK);
}
