/* Drills as text, which `resume` shows too. */
#ifndef CMD_DRILL_H
#define CMD_DRILL_H

#include "cmd/cmd.h"

/* Prints each entry of the result's `drills`, which may be missing. */
void cmd_print_drills(FILE *to, const json_t *result);

#endif
