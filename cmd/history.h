/* What the commands that read the audit trail share. */
#ifndef CMD_HISTORY_H
#define CMD_HISTORY_H

#include "cmd/cmd.h"
#include "core/state/trail.h"

#define CMD_SINCE_OPTION                                                                           \
    {                                                                                              \
        .name = "since", .value = "DATE",                                                          \
        .help = "From this date or time (UTC), or this long ago, such as 30d"                      \
    }
#define CMD_UNTIL_OPTION                                                                           \
    {                                                                                              \
        .name = "until", .value = "DATE", .help = "Up to this time, or to the end of this date"    \
    }

/* --since and --until in Unix seconds, both inclusive; INT64_MIN and INT64_MAX if not given. */
ct_status cmd_period(const cmd_arguments *arguments, int64_t *since, int64_t *until,
                     ct_error *error);

/* Opens the configured state to read. With `needed`, having none is an error. */
ct_status cmd_history(const cmd_arguments *arguments, bool needed, ct_state **state,
                      ct_error *error);
ct_status cmd_no_state(const ct_state *state, ct_error *error);

/* Writes to standard output. A reader that has gone, or a full disk, is an error. */
ct_status cmd_write(const char *bytes, size_t size, ct_error *error);
ct_status cmd_flush(ct_error *error);

#endif
