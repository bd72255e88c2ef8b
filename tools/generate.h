/* A build-time program that turns the command and key tables into the files that describe them.
 * It is linked with the same tables as credturn, and is not installed. */
#ifndef TOOLS_GENERATE_H
#define TOOLS_GENERATE_H

#include "cmd/program.h"
#include "core/config/keys.h"

/* Each adds the text that stands for one @MARK@ line of a template. */
typedef void gen_part(ct_text *out);
gen_part gen_man_commands, gen_man_options, gen_man_exits;
gen_part gen_man_top_keys, gen_man_secret_keys, gen_man_providers, gen_man_stores, gen_man_rules,
    gen_man_notify_keys;
gen_part gen_bash, gen_zsh, gen_fish, gen_schema, gen_tables;

const char *gen_type_name(ct_setting_type type);

#endif
