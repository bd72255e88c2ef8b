/* jansson checks the text and decodes its strings, but does not say where they stand. The walk
 * here therefore only ever sees valid JSON. */
#include "members.h"

#include <stdlib.h>
#include <string.h>

enum { DEPTH_LIMIT = 32, NAME_LIMIT = 1024 };

typedef struct {
    const char *text;
    size_t at;
    ct_variables *variables;
    ct_text members; /* an array of aws_member */
} walk;

static char peek(walk *self)
{
    self->at += strspn(self->text + self->at, " \t\r\n,:");
    return self->text[self->at];
}

static json_t *read_string(walk *self)
{
    size_t start = self->at++;
    while (self->text[self->at] != '"')
        self->at += self->text[self->at] == '\\' ? 2 : 1;
    self->at++;
    return json_loadb(self->text + start, self->at - start, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

static void add(walk *self, const char *name, const char *value, size_t size, aws_member member)
{
    ct_variables_add(self->variables, name, value, size);
    ct_text_add(&self->members, &member, sizeof member);
}

static void read_scalar(walk *self, const char *name)
{
    size_t start = self->at;
    if (self->text[start] == '"') {
        json_auto_t *string = read_string(self);
        add(self, name, json_string_value(string), json_string_length(string),
            (aws_member){start + 1, self->at - 1, true});
        return;
    }
    self->at += strcspn(self->text + start, " \t\r\n,]}");
    if (!strchr("tfn", self->text[start]))
        add(self, name, self->text + start, self->at - start, (aws_member){start, self->at, false});
}

static bool read_value(walk *self, const char *name, int depth)
{
    char opening = peek(self);
    if (opening != '{' && opening != '[') {
        read_scalar(self, name);
        return true;
    }
    if (depth == DEPTH_LIMIT)
        return false;
    self->at++;
    for (size_t index = 0; !strchr("}]", peek(self)); index++) {
        json_auto_t *key = opening == '{' ? read_string(self) : json_sprintf("%zu", index);
        CT_SCOPED char *inner =
            ct_format("%.*s%s%s", NAME_LIMIT, name, depth ? "." : "", json_string_value(key));
        if (!read_value(self, inner, depth + 1))
            return false;
    }
    self->at++;
    return true;
}

aws_member *aws_members_read(const char *text, size_t size, ct_variables *variables)
{
    json_auto_t *document = json_loadb(text, size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    if (!json_is_object(document) || memchr(text, '\0', size))
        return NULL;
    CT_SCOPED char *terminated = ct_strndup(text, size);
    CT_SCOPED_VARIABLES read = ct_variables_new();
    walk self = {terminated, 0, read, {0}};
    if (!read_value(&self, "", 0)) {
        ct_text_drop(&self.members);
        return NULL;
    }
    for (size_t at = 0; at < ct_variables_count(read); at++) {
        const ct_variable *each = ct_variables_at(read, at);
        ct_variables_add(variables, each->name, ct_secret_expose(each->value),
                         ct_secret_size(each->value));
    }
    return (aws_member *)(void *)ct_text_take(&self.members);
}

/* How many bytes of text spell the next character, and how many it takes once decoded. */
static size_t spelt_size(const char *text, size_t *decoded)
{
    *decoded = 1;
    if (*text != '\\')
        return 1;
    if (text[1] != 'u')
        return 2;
    char digits[5] = {0};
    memcpy(digits, text + 2, 4);
    unsigned long unit = strtoul(digits, NULL, 16);
    bool starts_pair = unit >= 0xd800 && unit < 0xdc00;
    *decoded = starts_pair ? 4 : unit < 0x80 ? 1 : unit < 0x800 ? 2 : 3;
    return starts_pair ? 12 : 6;
}

/* The position in the text that lies `count` decoded bytes after `at`. */
static size_t advance(const char *text, const aws_member *member, size_t at, size_t count)
{
    for (size_t passed = 0, decoded; passed < count && at < member->end; passed += decoded)
        at += spelt_size(text + at, &decoded);
    return at;
}

static aws_member locate(const char *text, const aws_member *members, const ct_edit *edit)
{
    const aws_member *member = &members[edit->variable->index];
    size_t start = advance(text, member, member->start, edit->offset);
    return (aws_member){start, advance(text, member, start, edit->size), member->is_string};
}

ct_secret *aws_members_spelling(const char *text, const aws_member *members, const ct_edit *edit)
{
    aws_member span = locate(text, members, edit);
    return ct_secret_new(text + span.start, span.end - span.start);
}

static void add_escaped(ct_text *edited, const ct_secret *value)
{
    const char *bytes = ct_secret_expose(value);
    for (size_t at = 0; at < ct_secret_size(value); at++) {
        if (bytes[at] == '"' || bytes[at] == '\\')
            ct_text_printf(edited, "\\%c", bytes[at]);
        else if ((unsigned char)bytes[at] < ' ')
            ct_text_printf(edited, "\\u%04x", (unsigned)bytes[at]);
        else
            ct_text_putc(edited, bytes[at]);
    }
}

void aws_members_edit(const char *text, size_t size, const aws_member *members,
                      const ct_edit *edits, size_t count, ct_text *edited)
{
    size_t copied = 0;
    for (const ct_edit *edit = edits; edit < edits + count; edit++) {
        aws_member span = locate(text, members, edit);
        if (span.start > copied)
            ct_text_add(edited, text + copied, span.start - copied);
        if (edit->verbatim)
            ct_text_add(edited, ct_secret_expose(edit->verbatim), ct_secret_size(edit->verbatim));
        else
            add_escaped(edited, edit->replacement);
        copied = span.end;
    }
    ct_text_add(edited, text + copied, size - copied);
}
