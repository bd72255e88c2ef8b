#include "cmd/history.h"

#include <errno.h>
#include <string.h>

static ct_status parse_moment(const cmd_arguments *arguments, const char *option,
                              int64_t into_bare_date, int64_t *moment, ct_error *error)
{
    const char *text = cmd_value(arguments, option);
    int64_t ago_ms;
    if (!text)
        return CT_OK;
    if (ct_time_parse(text, moment)) {
        *moment += strlen(text) == strlen("2026-01-31") ? into_bare_date : 0;
    } else if (ct_duration_parse(text, &ago_ms) && ago_ms / 1000 <= ct_now()) {
        *moment = ct_now() - ago_ms / 1000;
    } else {
        ct_fail(error, CT_INVALID, "--%s is not a date", option);
        return ct_hint(error, "write it as 2026-01-31, 2026-01-31T09:30:00Z or 30d");
    }
    return CT_OK;
}

ct_status cmd_period(const cmd_arguments *arguments, int64_t *since, int64_t *until,
                     ct_error *error)
{
    *since = INT64_MIN;
    *until = INT64_MAX;
    if (parse_moment(arguments, "since", 0, since, error) ||
        parse_moment(arguments, "until", 86399, until, error))
        return error->status;
    if (*since <= *until)
        return CT_OK;
    ct_fail(error, CT_INVALID, "--since is later than --until");
    return ct_hint(error, "for example: --since 2026-01-01 --until 2026-03-31");
}

ct_status cmd_no_state(const ct_state *state, ct_error *error)
{
    ct_fail(error, CT_INVALID, "there is no state in %s", ct_state_where(state));
    return ct_hint(error, "the first rotation makes one; if there has been one, name its state "
                          "with --state or --config");
}

ct_status cmd_history(const cmd_arguments *arguments, bool needed, ct_state **state,
                      ct_error *error)
{
    CT_SCOPED_CONFIG config = NULL;
    if (cmd_config(arguments, &config, error) || ct_state_open(config, CT_STATE_READ, state, error))
        return error->status;
    return needed && ct_state_is_new(*state) ? cmd_no_state(*state, error) : CT_OK;
}

static ct_status cannot_write(ct_error *error)
{
    return ct_fail(error, CT_FAILED, "cannot write the output: %s", strerror(errno));
}

ct_status cmd_write(const char *bytes, size_t size, ct_error *error)
{
    return fwrite(bytes, 1, size, stdout) == size ? CT_OK : cannot_write(error);
}

ct_status cmd_flush(ct_error *error)
{
    return fflush(stdout) == 0 && !ferror(stdout) ? CT_OK : cannot_write(error);
}
