#!/bin/sh
# credturn's probe. It prints names and salted digests, never a value, and uses no network.
probe_nonce='{nonce}'
probe_salt='{salt}'
probe_harmless=' {harmless} '
probe_files='{files}'
probe_auditor='{auditor}'
probe_budget=8500
probe_words='' probe_count=0 probe_seen='' probe_plain='' probe_full=''
probe_newline='
'

probe_say() {
    probe_words="$probe_words $1"
    probe_count=$((probe_count + 1))
}

probe_entry() {
    probe_name=${1%%=*} probe_value=${1#*=}
    [ -n "$probe_name" ] && [ -n "$probe_value" ] && [ "$probe_name" != "$1" ] || return 0
    case $probe_seen in *"$probe_newline$1$probe_newline"*) return 0 ;; esac
    probe_seen="$probe_seen$probe_newline$1$probe_newline"
    case $probe_name in
    *[!A-Za-z0-9_]*) probe_name=$(printf %s "$probe_name" | tr -c 'A-Za-z0-9_' _) ;;
    esac
    probe_digest=$(printf %s "$probe_salt$probe_value" | sha256sum)
    probe_digest=${probe_digest%"${probe_digest#????????????}"}
    case $probe_harmless in *" $probe_digest "*)
        probe_plain="$probe_plain $probe_name"
        return 0
        ;;
    esac
    case $probe_value in
    *://*:*@* | *T3BlbkFJ* | *'PRIVATE KEY'* | AKIA* | sk[-_]* | ghp_* | xox* | *[Pp]assword=*)
        probe_digest="$probe_digest!"
        ;;
    esac
    if [ $((${#probe_words} + ${#probe_name})) -lt $probe_budget ]; then
        probe_say "$probe_name:$probe_digest"
    elif [ -z "$probe_full" ]; then
        probe_full=yes
        probe_say '~'
    fi
}

# $2 has one entry on each line.
probe_source() {
    probe_say "@$1"
    IFS=$probe_newline
    for probe_line in $2; do
        probe_entry "$probe_line"
    done
}

probe_lines() {
    tr '\n\000' '\001\n'
}

probe_environ() {
    { probe_lines <"/proc/$1/environ"; } 2>/dev/null
}

probe_parent() {
    { while IFS=':	 ' read -r probe_key probe_field; do
        [ "$probe_key" != PPid ] || echo "$probe_field"
    done <"/proc/$1/status"; } 2>/dev/null
}

probe_main() {
    set +eu -f
    command -v sha256sum >/dev/null && command -v tr >/dev/null || return 1
    probe_own=$(env -0 | probe_lines)
    [ -n "$probe_own" ] || env -0 >/dev/null || return 1
    probe_index=0 IFS=$probe_newline
    for probe_file in $probe_files; do
        if [ -s "$probe_file" ] && (: <"$probe_file") 2>/dev/null; then
            probe_say "+$probe_index"
        fi
        probe_index=$((probe_index + 1))
    done
    probe_source self "$probe_own"
    probe_pid=$PPID probe_from=parent
    while [ "${probe_pid:-0}" -gt 1 ]; do
        [ "$probe_pid" != "$probe_auditor" ] || probe_from=outer
        probe_source $probe_from "$(probe_environ "$probe_pid")"
        probe_pid=$(probe_parent "$probe_pid")
    done
    probe_source init "$(probe_environ 1)"
    IFS=' '
    for probe_name in $probe_plain; do
        [ $((${#probe_words} + ${#probe_name})) -ge $probe_budget ] || probe_say "$probe_name"
    done
    echo "credturn-begin-$probe_nonce$probe_words credturn-end-$probe_nonce $probe_count ."
}

probe_main </dev/null
