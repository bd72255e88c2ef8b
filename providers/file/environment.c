/* The variables that an INI file gives a service: systemd's Environment=A=1 "B=2", and
 * Supervisor's environment=A="1",B="2". */
#include "formats.h"
#include "scan.h"
#include "words.h"

#define KEY_SIZE (sizeof "environment" - 1)

/* Returns where the name ends in the word NAME=value at `at`, or 0. */
static size_t name_end(const document *doc, size_t at)
{
    size_t from = at + scan_is(doc->text[at], "\"'"), to = scan_over(doc, from, SCAN_WORD);
    return to > from && doc->text[to] == '=' ? to : 0;
}

/* Returns where a setting ends. A setting goes on after a backslash in a unit, and on an indented
 * line for Supervisor. */
static size_t setting_end(const document *doc, size_t end, word_syntax syntax)
{
    while (end < doc->size) {
        size_t next = end + (scan_has(doc, end, "\r\n") ? 2 : 1);
        if (syntax == WORD_UNIT ? doc->text[end - 1] != '\\' : scan_blanks(doc, next) == next)
            break;
        end = scan_line_end(doc, next);
    }
    return end;
}

static size_t next_word(const document *doc, size_t at)
{
    return scan_over(doc, at, " \t\r\n,\\");
}

bool file_read_environment(document *doc, const char *section, int section_size, size_t at,
                           size_t *end)
{
    if (!scan_has(doc, at, "Environment") && !scan_has(doc, at, "environment"))
        return false;
    word_syntax syntax = doc->text[at] == 'E' ? WORD_UNIT : WORD_SUPERVISOR;
    size_t sign = scan_blanks(doc, at + KEY_SIZE);
    if (doc->text[sign] != '=')
        return false;
    at = next_word(doc, sign + 1);
    size_t to = name_end(doc, at) ? setting_end(doc, *end, syntax) : 0;
    if (at >= to)
        return false;
    for (size_t stop; at < to && !doc->fault; at = next_word(doc, stop)) {
        size_t equals = name_end(doc, at);
        stop = equals ? word_end(doc, at, to, syntax) : 0;
        if (!stop) {
            doc_spend(doc, to - at); /* the search for a closing quote */
            stop = scan_line_end(doc, at);
            doc_unread(doc, at, stop);
            continue;
        }
        /* A unit is one service, and Supervisor has a section for each. */
        bool quoted = scan_is(doc->text[at], "\"'"), unit = syntax == WORD_UNIT;
        CT_SCOPED char *name =
            ct_format("%.*s%s%.*s", unit ? 0 : section_size, section, unit ? "" : ".",
                      (int)(equals - at - quoted), doc->text + at + quoted);
        word_read(doc, equals + 1, stop, (char)(quoted ? doc->text[at] : '\0'), syntax);
        doc_finish(doc, name);
    }
    *end = to;
    return true;
}
