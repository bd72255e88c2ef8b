#include "yaml_scalar.h"

#include "scan.h"

#include <string.h>

#define SPACE " \t\r\n"

static bool is_block(const file_scalar *scalar)
{
    return scalar->style == YAML_LITERAL_SCALAR_STYLE || scalar->style == YAML_FOLDED_SCALAR_STYLE;
}

void file_scalar_narrow(const document *doc, file_scalar *scalar)
{
    size_t at = scalar->from;
    while (at < scalar->to && scan_is(doc->text[at], "&!#")) {
        at = doc->text[at] == '#' ? scan_line_end(doc, at) : scan_until(doc, at, SPACE);
        at = scan_over(doc, at, SPACE);
    }
    if (is_block(scalar)) {
        at = scan_line_end(doc, at);
    } else if (scalar->style != YAML_PLAIN_SCALAR_STYLE && at + 1 < scalar->to) {
        at++;
        scalar->to--;
    }
    scalar->from = at < scalar->to ? at : scalar->to;
}

/* One step of the walk through source and value: how many bytes of each correspond. */
typedef struct {
    size_t source, value;
} step;

static step escape_step(const document *doc, size_t at, const char *value)
{
    char letter = doc->text[at + 1];
    if (scan_is(letter, "\r\n")) {
        size_t next = at + (scan_has(doc, at + 1, "\r\n") ? 3 : 2);
        return (step){scan_over(doc, next, " \t") - at, 0};
    }
    step s = {letter == 'x' ? 4 : letter == 'u' ? 6 : letter == 'U' ? 10 : 2, 1};
    while ((value[s.value] & 0xC0) == 0x80)
        s.value++;
    return s;
}

/* Measures a run of space, as written and as read. Space with a line end in it is folded, and loses
 * its indentation. */
static step space_step(const file_scalar *scalar, size_t at, const char *value)
{
    const char *text = scalar->parsed;
    size_t end = at, breaks = 0;
    for (; end < scalar->to && scan_is(text[end], SPACE); end++)
        breaks += text[end] == '\n' || (text[end] == '\r' && text[end + 1] != '\n');
    if (breaks == 0)
        return (step){end - at, end - at};
    return (step){end - at, is_block(scalar) ? strspn(value, SPACE) : breaks - (breaks > 1)};
}

static bool align(document *doc, const file_scalar *scalar, doc_spelling spelling, size_t reading)
{
    size_t at = scalar->from, done = 0;
    while (at < scalar->to && done < scalar->size) {
        const char *source = scalar->parsed + at, *value = scalar->value + done;
        step s = {1, 1};
        bool dollars = reading == YAML_AS_COMPOSE && source[0] == '$' && source[1] == '$';
        if (dollars)
            s = (step){2, 2};
        else if (*source == '\\' && spelling == SPELL_BACKSLASH)
            s = escape_step(doc, at, value);
        else if (*source == '\'' && spelling == SPELL_QUOTE_TWICE)
            s.source = 2;
        else if (scan_is(*source, SPACE))
            s = space_step(scalar, at, value);
        else if (*source != *value)
            return false;
        if (s.source > scalar->to - at || s.value > scalar->size - done)
            return false;
        if (dollars)
            doc_escape(doc, at, at + 2, "$", 1, spelling);
        else if (s.source == s.value && memcmp(source, value, s.value) == 0)
            doc_copy(doc, at, at + s.source, spelling);
        else
            doc_escape(doc, at, at + s.source, value, s.value, spelling);
        at += s.source;
        done += s.value;
    }
    return done == scalar->size;
}

void file_scalar_build(document *doc, const file_scalar *scalar, size_t reading)
{
    doc_spelling spelling = scalar->style == YAML_DOUBLE_QUOTED_SCALAR_STYLE   ? SPELL_BACKSLASH
                            : scalar->style == YAML_SINGLE_QUOTED_SCALAR_STYLE ? SPELL_QUOTE_TWICE
                                                                               : SPELL_PLAIN;
    if (align(doc, scalar, spelling, reading))
        return;
    /* Unicode line ends, say. The value is still listed, so that a secret in it is not missed. */
    doc_discard(doc);
    doc_escape(doc, 0, 0, scalar->value, scalar->size, FIXED_NO_SOURCE);
}
