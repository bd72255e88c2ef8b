# shellcheck shell=sh
# Sourced by the scripts beside it. tools() in tests/services/common.py names the same folder.
if [ -n "${CREDTURN_TOOLS:-}" ]; then
    tools=$CREDTURN_TOOLS
elif [ "$(id -u)" = 0 ]; then
    tools=/var/cache/credturn-tools
else
    tools=${XDG_CACHE_HOME:-$HOME/.cache}/credturn-tools
fi

# Whether environment $1 was installed to the end. The mark is there while an install runs, so one
# that is interrupted leaves it behind.
is_finished() {
    [ -d "$tools/$1/bin" ] && [ ! -e "$tools/$1.unfinished" ]
}

# Debian's programs that were unpacked, since the machine has none of its own.
for unpacked in "$tools"/debian-*; do
    ! is_finished "${unpacked##*/}" || PATH=$PATH:$unpacked/bin
done
