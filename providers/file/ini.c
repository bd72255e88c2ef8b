/* INI, which covers AWS credentials files, pg_service.conf and systemd units. It never fails on
 * syntax: what is no entry becomes a remark. The lines are read first, since a value may refer to
 * a later one. */
#include "formats.h"
#include "scan.h"

typedef struct {
    size_t from, to;
    size_t long_to; /* for programs that know no comment after a value */
    char quote;
} span;

typedef struct {
    const char *text;
    int size;
} word;

typedef struct {
    word section, key;
    span value;
    bool started;
    uint32_t built; /* its last value in the document, or DOC_NONE */
} entry;

typedef struct {
    document *doc;
    entry *entries;
    size_t count, capacity;
    json_t *index;        /* from an index_key to the last such entry */
    const entry *current; /* the one being built */
} parser;

enum { AS_WRITTEN, WITH_COMMENT, DECODED, INI_READINGS };

static word word_at(const document *doc, size_t from, size_t to)
{
    return (word){doc->text + from, (int)(scan_trim(doc, from, to) - from)};
}

/* Returns the key under which an entry is looked up. Python's configparser folds the case of keys,
 * but not of sections. */
static char *index_key(word section, word key)
{
    char *both = ct_format("%.*s\n%.*s", key.size, key.text, section.size, section.text);
    for (int i = 0; i < key.size; i++)
        if (scan_is(both[i], SCAN_UPPER))
            both[i] = (char)(both[i] - 'A' + 'a');
    return both;
}

static entry *look_up(const parser *p, word section, word key)
{
    if (!doc_spend(p->doc, (size_t)section.size))
        return NULL;
    CT_SCOPED char *both = index_key(section, key);
    const json_t *found = json_object_get(p->index, both);
    return found ? &p->entries[json_integer_value(found)] : NULL;
}

/* Returns the entry that configparser's %(key)s at `at` stands for, with the offset after it; or
 * NULL. */
static entry *referent(const parser *p, const entry *e, size_t at, size_t *next)
{
    const document *doc = p->doc;
    if (!scan_has(doc, at, "%("))
        return NULL;
    size_t close = scan_until(doc, at + 2, ")%\r\n");
    if (close + 2 > e->value.to || !scan_has(doc, close, ")s"))
        return NULL;
    *next = close + 2;
    word key = word_at(doc, at + 2, close);
    entry *own = look_up(p, e->section, key);
    return own ? own : look_up(p, (word){"DEFAULT", 7}, key);
}

/* Builds one reading of a value. Every reading expands a reference: one that took it for a password
 * would invent a credential. configparser, and so Alembic, reads %% as %. PHP and MySQL know \" and
 * \\ in quotes. */
static void build(document *doc, const void *context, size_t reading)
{
    const parser *p = context;
    span value = p->current->value;
    doc_spelling spelling = reading == DECODED && !value.quote ? SPELL_PERCENT_TWICE : SPELL_PLAIN;
    size_t to = reading == WITH_COMMENT ? value.long_to : value.to;
    for (size_t at = value.from, next = to; at < to && !doc->fault; at = next) {
        const entry *source = referent(p, p->current, at, &next);
        if (source && source->built != DOC_NONE) {
            doc_refer(doc, doc->values[source->built].readings[reading]);
            continue;
        }
        const char *here = doc->text + at;
        bool percents = at + 1 < to && here[0] == '%' && here[1] == '%';
        bool backslash = at + 1 < to && here[0] == '\\' && scan_is(here[1], "\\\"'");
        next = at + (percents || backslash ? 2 : 1);
        if (reading == DECODED && (value.quote ? backslash : percents))
            doc_escape(doc, at, next, here + 1, 1, spelling);
        else
            doc_copy(doc, at, next, spelling);
    }
}

/* Adds the entry to the document, after those that it refers to. In a cycle, text stays text. */
static void add_entry(parser *p, entry *e, unsigned depth)
{
    document *doc = p->doc;
    if (e->started || depth > DOC_DEPTH_LIMIT)
        return;
    e->started = true;
    for (size_t at = e->value.from, next; at < e->value.to && !doc->fault; at++) {
        entry *source = referent(p, e, at, &next);
        if (source)
            add_entry(p, source, depth + 1);
    }
    CT_SCOPED char *name = ct_format("%.*s%s%.*s", e->section.size, e->section.text,
                                     e->section.size ? "." : "", e->key.size, e->key.text);
    p->current = e;
    doc_finish_readings(doc, name, INI_READINGS, build, p);
    if (!doc->fault)
        e->built = doc->value_count - 1;
}

static span find_value(const document *doc, size_t at, size_t end, size_t *rest)
{
    char quote = doc->text[at];
    for (size_t close = at + 1; scan_is(quote, "\"'") && close < end; close++) {
        if (doc->text[close] != quote)
            continue;
        *rest = scan_blanks(doc, close + 1);
        if (*rest == end || (*rest > close + 1 && scan_is(doc->text[*rest], "#;")))
            return (span){at + 1, close, close, quote};
    }
    /* A first # or ; is part of the value: "password = #1" has no comment. */
    *rest = at < end ? scan_inline_comment(doc, at + 1, end, "#;") : end;
    size_t to = scan_trim(doc, at, *rest);
    bool doubtful = *rest + 1 < end && scan_blanks(doc, *rest + 1) == *rest + 1;
    return (span){at, to, doubtful ? scan_trim(doc, at, end) : to, '\0'};
}

static void parse_entry(parser *p, word section, size_t at, size_t end)
{
    document *doc = p->doc;
    size_t sign = scan_until(doc, at, "=:\r\n"), rest;
    /* A URL alone on a line has a colon too. */
    if (sign == at || sign == end || scan_has(doc, sign, "://")) {
        doc_unread(doc, at, end);
        return;
    }
    entry e = {section, word_at(doc, at, sign),
               find_value(doc, scan_blanks(doc, sign + 1), end, &rest), .built = DOC_NONE};
    if (!doc_spend(doc, sizeof e + (size_t)section.size))
        return;
    if (p->count == p->capacity) {
        p->capacity = p->capacity * 2 + 16;
        p->entries = ct_resize(p->entries, p->capacity, sizeof e);
    }
    CT_SCOPED char *both = index_key(section, e.key);
    json_object_set_new_nocheck(p->index, both, json_integer((json_int_t)p->count));
    p->entries[p->count++] = e;
    doc_remark(doc, "a comment", rest, end);
}

void file_parse_ini(document *doc)
{
    parser p = {.doc = doc, .index = json_object()};
    word section = {"", 0};
    size_t at = doc->start;
    while (at = scan_space(doc, at), at < doc->size && !doc->fault) {
        size_t end = scan_line_end(doc, at), close = scan_until(doc, at, "]\r\n");
        if (scan_is(doc->text[at], "#;")) {
            scan_comment(doc, at);
        } else if (doc->text[at] == '[' && close < end) {
            section = word_at(doc, scan_blanks(doc, at + 1), close);
            scan_comment(doc, scan_blanks(doc, close + 1));
        } else if (!file_read_environment(doc, section.text, section.size, at, &end)) {
            parse_entry(&p, section, at, end);
        }
        at = end;
    }
    for (size_t i = 0; i < p.count && !doc->fault; i++)
        add_entry(&p, &p.entries[i], 0);
    ct_free(p.entries);
    json_decref(p.index);
}
