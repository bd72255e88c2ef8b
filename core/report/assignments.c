/* Lines of NAME=value come in dialects that give quotes, # and $ different meanings. This file
 * picks the dialect from what the lines, taken together, look like. */
#include "core/report/reader.h"

typedef struct {
    size_t assignments, upper, spaced_upper, other_lines;
    size_t quoted, exported, exported_as_dash, declared, spaced, padded;
    size_t commented, referring; /* a comment after the first assignment; ${NAME} */
    size_t of_a_process, of_a_shell, quoted_by_a_shell, left_unquoted, by_hand;
    size_t crowded, processes; /* assignments with others on their line; lines of `ps e` */
    bool systemd, run_together;
} census;

static bool is_quoted(ct_span value)
{
    value = span_trim(value);
    span_take(&value, "$");
    char quote = span_at(value, 0);
    if (!byte_among(quote, "\"'"))
        return false;
    /* With no second quote on the line, it may be the first of several lines. */
    const char *last = memrchr(value.data, quote, value.size);
    ct_span after = span_trim_start(span_between(last + 1, span_end(value)));
    return last == value.data || !after.size || after.data[0] == '#';
}

/* Whether the quoting is one that only a shell writes, as for zsh's `export` and `systemctl
 * show-environment`. */
static bool is_quoted_by_a_shell(ct_span value)
{
    return value.size > 3 && span_ends(value, "'") &&
           (span_starts(value, "$'") || (span_starts(value, "'") && span_find(value, "'\\''")));
}

static bool lacks_a_shells_quotes(ct_span value)
{
    return !span_starts(value, "'") && !span_starts(value, "$'") &&
           span_count_until(value, " \"'\\$") < value.size;
}

/* Whether the value has a comment or a dollar sign to expand. No shell prints either. */
static bool is_written_by_hand(ct_span value)
{
    if (span_starts(value, "'") || span_starts(value, "$'"))
        return false;
    size_t at = 0;
    bool inside = false;
    for (; at < value.size && value.data[at] != '$'; at += value.data[at] == '\\' ? 2 : 1) {
        inside ^= value.data[at] == '"';
        if (!inside && span_starts(span_after(value, at), " #"))
            return true;
    }
    return at < value.size;
}

static bool is_name_capital(char byte)
{
    return (byte >= 'A' && byte <= 'Z') || byte == '_';
}

/* Whether the value seems to hold further entries. A terminal drops the NULs of /proc/PID/environ,
 * and a printed string escapes its line ends. */
static bool runs_together(ct_span value)
{
    size_t names = 0;
    for (ct_span before; names < 2 && span_split(&value, '=', &before) && value.size;) {
        size_t size = 0;
        while (size < before.size && is_name_capital(before.data[before.size - size - 1]))
            size++;
        /* Settings inside one value have something between them: UID=a;PWD=b. */
        names += size >= 3 && size < before.size &&
                 !byte_among(before.data[before.size - size - 1], ";&?, -.");
    }
    return names == 2;
}

static void count_assignment(census *seen, const ct_assignment *line)
{
    ct_span name = line->name, value = line->value;
    bool quoted = is_quoted(value), exported = span_starts(line->keyword, "export");
    seen->upper += !line->spaced && ct_is_upper_name(name);
    seen->spaced_upper += line->spaced && ct_is_upper_name(name);
    seen->quoted += quoted;
    seen->padded += span_trim_end(value).size < value.size;
    seen->spaced += line->spaced;
    seen->exported += exported;
    seen->exported_as_dash += exported && (!line->has_value || span_starts(value, "'"));
    seen->declared += line->keyword.size && span_find(line->keyword, " -");
    seen->commented += !quoted && span_find(value, " # ");
    seen->referring += !span_starts(value, "'") && span_find(value, "${");
    seen->of_a_shell += span_is(name, "OPTIND") || span_is(name, "IFS") || span_is(name, "PS4") ||
                        span_is(name, "BASH_ALIASES") || span_is(name, "BASH_ARGC");
    seen->of_a_process += span_is(name, "SHLVL") || span_is(name, "_") || span_is(name, "PWD") ||
                          (span_is(name, "PATH") && span_starts(value, "/")) ||
                          span_is(name, "SystemRoot");
    seen->systemd |= span_is(name, "Environment") && span_find_byte(value, '=');
    seen->quoted_by_a_shell += is_quoted_by_a_shell(value);
    seen->left_unquoted += !seen->left_unquoted && lacks_a_shells_quotes(value);
    seen->by_hand += line->spaced || (exported && is_written_by_hand(value));
    seen->crowded += !quoted && ct_has_several_entries(span_between(name.data, span_end(value)));
    seen->run_together = seen->assignments++ == 0 && !quoted && runs_together(value);
}

static bool is_from_a_shell(const census *seen)
{
    if (seen->declared || seen->of_a_shell >= 2 ||
        (seen->of_a_process && seen->quoted_by_a_shell && !seen->left_unquoted))
        return true;
    return seen->exported * 2 > seen->assignments && !seen->referring &&
           (seen->exported == seen->exported_as_dash || (seen->of_a_process && !seen->by_hand));
}

static census take_census(ct_span text)
{
    census seen = {0};
    ct_assignment assignment;
    for (ct_span line; span_next_line(&text, &line);) {
        line = span_trim_start(line);
        if (ct_assignment_parse(line, &assignment))
            count_assignment(&seen, &assignment);
        else if (span_starts(line, "#"))
            seen.commented += seen.assignments && !span_starts(line, "##[");
        else if (ct_is_process_line(line))
            seen.processes++;
        else
            seen.other_lines += line.size > 0;
    }
    return seen;
}

static const char *pick_dialect(const census *seen)
{
    if (is_from_a_shell(seen))
        return "shell";
    if ((seen->systemd && !seen->upper) ||
        (seen->crowded + seen->processes) * 2 > seen->assignments + seen->processes)
        return "systemctl";
    size_t written = seen->quoted + seen->exported + seen->spaced;
    /* A process's own variables show that no person wrote the text, whatever a few values hold. */
    if (seen->of_a_process)
        return written * 2 > seen->assignments ? "dotenv" : "env";
    return written || seen->commented || seen->referring ? "dotenv" : "env";
}

static bool is_convincing(const census *seen)
{
    if (seen->upper >= 3 || seen->systemd || seen->declared ||
        (seen->processes && seen->processes >= seen->other_lines))
        return true;
    if (seen->upper)
        return seen->upper * 2 >= seen->other_lines;
    /* name = value is more likely an INI file or source code. */
    return !seen->other_lines && seen->spaced == seen->spaced_upper;
}

void ct_read_assignments(ct_report_reader *reader)
{
    static const struct {
        const char *format;
        void (*read)(ct_report_reader *reader);
    } dialects[] = {{"env", ct_read_env},
                    {"dotenv", ct_read_dotenv},
                    {"shell", ct_read_shell},
                    {"systemctl", ct_read_systemctl}};
    census seen = take_census(span_of_text(reader->text));
    const char *format = reader->forced ? reader->forced : pick_dialect(&seen);
    if (seen.run_together && strcmp(format, "env") == 0)
        ct_reader_incomplete(reader, "its variables run together on one line; give them as `env` "
                                     "prints them, or give /proc/PID/environ itself");
    for (size_t i = 0; seen.assignments + seen.processes && i < CT_COUNT(dialects); i++) {
        if (strcmp(format, dialects[i].format) != 0)
            continue;
        ct_reader_found(reader, dialects[i].format, is_convincing(&seen));
        reader->ends_lines =
            strcmp(format, "env") == 0 ? seen.of_a_process > 0 : strcmp(format, "dotenv") != 0;
        reader->padded = seen.padded * 2 > seen.assignments;
        dialects[i].read(reader);
    }
}
