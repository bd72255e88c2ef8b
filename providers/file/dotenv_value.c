/* What a dotenv value means. The programs that read these files disagree about #, $ and \, and
 * the leaked secret may be any one's reading, so each distinct reading is listed. */
#include "dotenv.h"

#include "scan.h"
#include "words.h"

#include <string.h>

enum { NESTING_LIMIT = 8 };

typedef enum { BARE_NEVER, BARE_IF_DEFINED, BARE_ALWAYS } bare_rule;

typedef struct {
    const char *double_escapes, *single_escapes; /* what a backslash escapes in those quotes */
    bare_rule bare;                              /* when $NAME is a reference */
    bool any_braces;       /* ${...} is a reference whatever it holds, even in single quotes */
    bool shell_dollars;    /* $$ is one $, and an empty variable takes its :- default */
    bool unquoted_escapes; /* a backslash escapes anything outside quotes */
    bool cuts_at_hash, keeps_comment;
} dialect;

/* All of them expand a plain ${NAME}. Docker, Node and systemd do not, but there it is hardly a
 * working password, and listing it as one would invent a credential for each reference. */
static const dialect dialects[DOC_READINGS] = {
    /* python-dotenv, and $NAME where the file defines it */
    {"\\'\"abfnrtv", "\\'", BARE_IF_DEFINED, .any_braces = true},
    /* as written: docker --env-file */
    {"", "", BARE_NEVER, .keeps_comment = true},
    /* Node's dotenv */
    {"nr", "", BARE_NEVER, .cuts_at_hash = true},
    /* Docker Compose */
    {"\\\"$nrt", "'", BARE_ALWAYS, .shell_dollars = true},
    /* systemd, and a shell */
    {"\\\"$`", "", BARE_NEVER, .unquoted_escapes = true},
};

typedef struct {
    dotenv_span span;
    uint32_t first_value; /* references see only what comes before */
} entry;

typedef struct {
    document *doc;
    const entry *entry;
    size_t dialect_index;
    const dialect *dialect;
    doc_spelling spelling;
    bool unclosed; /* a ${ had no }; searching again for each later one would be quadratic */
} reader;

static void read_range(reader *r, size_t at, size_t to, unsigned depth);

static uint32_t look_up(const reader *r, size_t from, size_t to)
{
    const document *doc = r->doc;
    CT_SCOPED char *name = ct_strndup(doc->text + from, to - from);
    const ct_variable *found = ct_variables_find(doc->variables, name);
    while (found && found->index >= r->entry->first_value)
        found = ct_variables_earlier(doc->variables, found);
    return found ? doc->values[found->index].readings[r->dialect_index] : DOC_NONE;
}

static size_t identifier_end(const document *doc, size_t at)
{
    return scan_is(doc->text[at], SCAN_DIGITS) ? at : scan_over(doc, at, SCAN_WORD);
}

static size_t closing_brace(reader *r, size_t at, size_t to)
{
    for (size_t open = 1; at < to && !r->unclosed; at++) {
        if (scan_has(r->doc, at, "${"))
            open++;
        else if (r->doc->text[at] == '}' && --open == 0)
            return at;
    }
    r->unclosed = true;
    return 0;
}

/* Reads ${NAME}. The readers of a reference return the offset after it, or 0 if the $ is only a
 * character. */
static size_t read_braces(reader *r, size_t at, size_t to, unsigned depth)
{
    document *doc = r->doc;
    size_t name = at + 2, name_end = scan_over(doc, name, SCAN_WORD ".");
    size_t sign = name_end + (doc->text[name_end] == ':');
    bool plain = doc->text[name_end] == '}', has_default = doc->text[sign] == '-';
    if (name_end == name || !(plain || has_default || doc->text[sign] == '?'))
        return 0;
    uint32_t value = look_up(r, name, name_end);
    bool usual = value != DOC_NONE || scan_over(doc, name, SCAN_UPPER SCAN_DIGITS "_") == name_end;
    if (!r->dialect->any_braces &&
        (r->entry->span.quote == '\'' || !(usual || r->dialect->shell_dollars)))
        return 0;
    size_t close = closing_brace(r, name_end, to);
    if (!close)
        return 0;
    if (value != DOC_NONE && r->dialect->shell_dollars && sign > name_end &&
        ct_secret_size(doc->values[value].variable->value) == 0)
        value = DOC_NONE;
    if (value != DOC_NONE)
        doc_refer(doc, value);
    else if (has_default)
        read_range(r, sign + 1, close, depth + 1);
    return close + 1;
}

static size_t read_dollar(reader *r, size_t at, size_t to, unsigned depth)
{
    document *doc = r->doc;
    if (at + 1 >= to || depth > NESTING_LIMIT)
        return 0;
    if (doc->text[at + 1] == '{')
        return read_braces(r, at, to, depth);
    if (r->entry->span.quote == '\'' || r->dialect->bare == BARE_NEVER)
        return 0;
    if (doc->text[at + 1] == '$' && r->dialect->shell_dollars) {
        doc_escape(doc, at, at + 2, "$", 1, r->spelling);
        return at + 2;
    }
    size_t end = identifier_end(doc, at + 1);
    uint32_t value = end > at + 1 ? look_up(r, at + 1, end) : DOC_NONE;
    if (value != DOC_NONE)
        doc_refer(doc, value);
    return value != DOC_NONE || (end > at + 1 && r->dialect->bare == BARE_ALWAYS) ? end : 0;
}

static size_t read_backslash(const reader *r, size_t at, size_t to)
{
    static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
    char quote = r->entry->span.quote, byte = r->doc->text[at + 1];
    bool escapes = quote == '"'    ? scan_is(byte, r->dialect->double_escapes)
                   : quote == '\'' ? scan_is(byte, r->dialect->single_escapes)
                                   : !quote && r->dialect->unquoted_escapes;
    if (at + 1 >= to || !escapes)
        return 0;
    if (quote && scan_is(byte, letters))
        byte = meanings[strchr(letters, byte) - letters];
    doc_escape(r->doc, at, at + 2, &byte, 1, r->spelling);
    return at + 2;
}

/* Reads a carriage return. Inside quotes, a line end reads as \n however the file spells it. */
static size_t read_return(const reader *r, size_t at)
{
    size_t end = at + 1 + (r->doc->text[at + 1] == '\n');
    doc_escape(r->doc, at, end, "\n", 1, r->spelling);
    return end;
}

static bool is_special(char byte)
{
    return byte == '$' || byte == '\\' || byte == '\r';
}

static void read_range(reader *r, size_t at, size_t to, unsigned depth)
{
    while (at < to && doc_spend(r->doc, sizeof(doc_piece))) {
        char byte = r->doc->text[at];
        size_t next = byte == '$'    ? read_dollar(r, at, to, depth)
                      : byte == '\\' ? read_backslash(r, at, to)
                      : byte == '\r' ? read_return(r, at)
                                     : 0;
        if (!next) {
            for (next = at + 1; next < to && !is_special(r->doc->text[next]);)
                next++;
            doc_copy(r->doc, at, next, r->spelling);
        }
        at = next;
    }
}

/* Whether a dialect reads the value as a shell's word. One that starts with a quote and is not
 * simply in quotes means little to any other program, so there that is the likeliest reading. */
static bool reads_word(const document *doc, const entry *e, size_t index)
{
    return e->span.word_to && (dialects[index].unquoted_escapes ||
                               (index == 0 && scan_is(doc->text[e->span.from], "\"'")));
}

static void build(document *doc, const void *context, size_t index)
{
    const entry *e = context;
    if (reads_word(doc, e, index)) {
        word_read(doc, e->span.from, e->span.word_to, '\0', WORD_SHELL);
        return;
    }
    reader r = {doc, e, index, &dialects[index],
                .spelling = e->span.quote == '"' ? SPELL_BACKSLASH : SPELL_PLAIN};
    size_t from = e->span.from, to = r.dialect->keeps_comment ? e->span.long_to : e->span.to;
    const char *hash = memchr(doc->text + from, '#', to - from);
    if (hash && !e->span.quote && r.dialect->cuts_at_hash)
        to = scan_trim(doc, from, (size_t)(hash - doc->text));
    read_range(&r, from, to, 0);
}

/* Makes remarks of what no value shows: the default in ${NAME:-secret} where NAME is defined, and
 * the name where it is not. */
static void remark_on_references(document *doc, const entry *e)
{
    reader r = {doc, e, 0, &dialects[0], .spelling = SPELL_PLAIN};
    for (size_t at = e->span.from; at < e->span.to; at++) {
        if (!scan_has(doc, at, "${"))
            continue;
        size_t name_end = scan_over(doc, at + 2, SCAN_WORD ".");
        size_t sign = name_end + (doc->text[name_end] == ':');
        bool defined = look_up(&r, at + 2, name_end) != DOC_NONE;
        if (!defined)
            doc_unread(doc, at + 2, name_end);
        if (doc->text[sign] != '-' || !defined)
            continue;
        at = closing_brace(&r, sign, e->span.to);
        if (!at)
            return;
        doc_remark(doc, "an unused default", sign + 1, at);
    }
}

void dotenv_add_entry(document *doc, const char *name, dotenv_span span)
{
    entry e = {span, doc->value_count};
    if (!span.word_to && scan_until(doc, span.from, "$\\#\"'`\r\n") >= span.long_to) {
        build(doc, &e, 0);
        doc_finish(doc, name);
        return;
    }
    doc_finish_readings(doc, name, DOC_READINGS, build, &e);
    remark_on_references(doc, &e);
}
