#!/bin/bash
# credturn's steps under `keep`, scripted with psql. It keeps no state and no trail.
# Usage: roles.sh ROLES_AT_ONCE PARALLEL, beside a file `logins` of VARIABLE ROLE PASSWORD lines.
set -euo pipefail

admin() {
    "$PSQL" -XqAt -v ON_ERROR_STOP=1 -c "$1" >/dev/null
}

log_in() {
    PGUSER=$1 PGPASSWORD=$2 "$PSQL" -XqAt -c 'SELECT current_user'
}

issue() {
    local words=("$@") fresh=() sql='' at role
    for ((at = 0; at < $#; at += 3)); do
        role=${words[at + 1]}
        log_in "$role" "${words[at + 2]}" >/dev/null
        fresh[at]=$SRANDOM$SRANDOM$SRANDOM$SRANDOM
        sql+="CREATE ROLE ${role}_new LOGIN PASSWORD '${fresh[at]}' IN ROLE $role;"
        sql+="ALTER ROLE ${role}_new SET role = $role;"
    done
    admin "$sql"
    for ((at = 0; at < $#; at += 3)); do
        role=${words[at + 1]}
        [ "$(log_in "${role}_new" "${fresh[at]}")" = "$role" ]
        echo "${words[at]}=postgresql://${role}_new:${fresh[at]}@$PGHOST:$PGPORT/$PGDATABASE"
    done
}

revoke() {
    local words=("$@") lock='' names='' at
    for ((at = 0; at < $#; at += 3)); do
        lock+="ALTER ROLE ${words[at + 1]} NOLOGIN PASSWORD NULL;"
        names+=",'${words[at + 1]}'"
    done
    admin "$lock COMMIT;
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename IN (${names#,});
        $lock" 2>/dev/null
    for ((at = 0; at < $#; at += 3)); do
        [[ "$(log_in "${words[at + 1]}" "${words[at + 2]}" 2>&1)" = *'authentication failed'* ]]
    done
}

export -f admin log_in issue revoke
export SHELLOPTS
xargs -a logins -n $(($1 * 3)) -P "$2" bash -c 'issue "$@"' - >>app.env.new
sync app.env.new
mv app.env.new app.env
xargs -a logins -n $(($1 * 3)) -P "$2" bash -c 'revoke "$@"' -
admin 'SELECT 1'
