#include "words.h"

#include "scan.h"

#include <string.h>

typedef struct {
    const document *doc;
    word_syntax syntax;
    size_t at, to;
    char quote; /* the open one, or NUL */
} cursor;

/* Steps over a quotation mark, if one is next. */
static bool pass_mark(cursor *c)
{
    char byte = c->doc->text[c->at];
    if (c->at == c->to || !(c->quote ? byte == c->quote : scan_is(byte, "\"'")))
        return false;
    c->quote = (char)(c->quote ? '\0' : byte);
    c->at++;
    return true;
}

static bool is_escape(const cursor *c)
{
    const char *here = c->doc->text + c->at;
    if (c->at + 1 == c->to)
        return false;
    if (here[0] == '%')
        return here[1] == '%' && c->syntax != WORD_SHELL;
    if (here[0] != '\\' || c->syntax == WORD_SUPERVISOR)
        return false;
    if (c->syntax == WORD_UNIT)
        return scan_is(here[1], "\\\"'snt");
    return !c->quote || (c->quote == '"' && scan_is(here[1], "\\\"$`"));
}

/* Steps over one character, however it is spelled. */
static char pass_character(cursor *c)
{
    static const char letters[] = "snt", meanings[] = " \n\t";
    bool escape = is_escape(c);
    c->at += escape ? 2 : 1;
    char byte = c->doc->text[c->at - 1];
    if (escape && c->syntax == WORD_UNIT && scan_is(byte, letters))
        byte = meanings[strchr(letters, byte) - letters];
    return byte;
}

static bool ends_word(const cursor *c)
{
    static const char *const separators[] = {
        [WORD_SHELL] = " \t;", [WORD_UNIT] = " \t\r\n", [WORD_SUPERVISOR] = " \t\r\n,"};
    const char *here = c->doc->text + c->at;
    return !c->quote && (scan_is(here[0], separators[c->syntax]) ||
                         (here[0] == '\\' && scan_is(here[1], "\r\n")));
}

size_t word_end(const document *doc, size_t at, size_t to, word_syntax syntax)
{
    cursor c = {doc, syntax, at, to, '\0'};
    while (c.at < to && !ends_word(&c))
        if (!pass_mark(&c))
            pass_character(&c);
    return c.quote ? 0 : c.at;
}

/* Returns the quote that the word's last byte closes, or NUL. */
static char last_quote(cursor c)
{
    char closed = '\0';
    while (c.at < c.to) {
        closed = c.quote;
        if (!pass_mark(&c)) {
            closed = '\0';
            pass_character(&c);
        }
    }
    return closed;
}

/* Steps over the marks that lead back to the `usual` quoting, if any do. */
static void return_to(cursor *c, char usual)
{
    cursor ahead = *c;
    while (ahead.quote != usual && pass_mark(&ahead))
        continue;
    if (ahead.quote == usual)
        *c = ahead;
}

/* Reads a word. Marks that leave the word's usual quoting count as part of the next character, and
 * those that return to it as part of the one before. So a replaced stretch takes its own marks with
 * it. */
void word_read(document *doc, size_t at, size_t to, char quote, word_syntax syntax)
{
    cursor c = {doc, syntax, at, to, quote};
    char last = last_quote(c);
    if (!quote && last && doc->text[at] == last)
        pass_mark(&c);
    char usual = c.quote;
    c.to -= usual && usual == last;
    while (!doc->fault) {
        size_t start = c.at;
        while (pass_mark(&c))
            continue;
        if (c.at >= c.to)
            return;
        char byte = pass_character(&c);
        return_to(&c, usual);
        if (c.at == start + 1)
            doc_copy(doc, start, c.at, SPELL_PLAIN);
        else
            doc_escape(doc, start, c.at, &byte, 1, SPELL_PLAIN);
    }
}
