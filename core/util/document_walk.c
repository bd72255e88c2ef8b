/* Finds where each value of a JSON text stands, which jansson cannot say. */
#include <credturn/document.h>

#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define NO_BREAK_SPACE "\xC2\xA0"

enum { DEPTH_LIMIT = 64 };

static bool starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool read_hex(const char *text, size_t digits, uint32_t *number)
{
    *number = 0;
    for (size_t i = 0; i < digits; i++) {
        char digit = text[i];
        if (!digit || !strchr(DIGITS "abcdefABCDEF", digit))
            return false;
        *number = *number * 16 + (uint32_t)(digit <= '9' ? digit - '0' : (digit | 32) - 'a' + 10);
    }
    return true;
}

static size_t encode_utf8(uint32_t code, char *bytes)
{
    static const uint32_t lead[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3F));
    bytes[0] = (char)(lead[size] | code);
    return size;
}

size_t ct_document_unescape(const char *text, char bytes[4], size_t *size)
{
    static const char letters[] = "\"\\/bfnrte", meanings[] = "\"\\/\b\f\n\r\t\x1B";
    char letter = text[1];
    const char *known = letter ? strchr(letters, letter) : NULL;
    size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    size_t length = 2 + digits;
    uint32_t code, low;
    if (known)
        code = (uint32_t)meanings[known - letters];
    else if (!digits || !read_hex(text + 2, digits, &code) || code > 0x10FFFF)
        return 0;
    if (code >> 10 == 0xD800 >> 10 && starts(text + length, "\\u") &&
        read_hex(text + length + 2, 4, &low) && low >> 10 == 0xDC00 >> 10) {
        code = 0x10000 + ((code & 0x3FF) << 10) + (low & 0x3FF);
        length += 6;
    }
    *size = encode_utf8(code, bytes);
    return length;
}

/* Failure is sticky: once `fault` is set, the walk stands still and visits nothing. */
typedef struct {
    const char *text;
    size_t at;
    ct_document_visit *visit;
    void *context;
    ct_text name, string;
    const char *fault;
} walker;

static void walk_value(walker *w, unsigned depth);

static void fail(walker *w, const char *fault)
{
    if (!w->fault)
        w->fault = fault;
}

static void report(walker *w, ct_document_part part)
{
    part.name = &w->name;
    if (!w->fault)
        w->fault = w->visit(w->context, &part);
}

static size_t comment_size(const char *text)
{
    if (starts(text, "//"))
        return strcspn(text, "\r\n");
    const char *close = starts(text, "/*") ? strstr(text + 2, "*/") : NULL;
    return close ? (size_t)(close - text) + 2 : 0;
}

/* Skips space and comments, and gives the byte that follows. */
static char peek(walker *w)
{
    while (!w->fault) {
        w->at += strspn(w->text + w->at, " \t\v\f\r\n");
        size_t size = comment_size(w->text + w->at);
        if (size)
            report(w, (ct_document_part){CT_PART_COMMENT, .from = w->at, .to = w->at + size});
        else if (starts(w->text + w->at, NO_BREAK_SPACE))
            size = 2;
        else
            return w->text[w->at];
        w->at += size;
    }
    return '\0';
}

static bool take(walker *w, char byte)
{
    bool found = peek(w) == byte;
    w->at += found;
    return found;
}

static void cut(ct_text *text, size_t size)
{
    text->size = size;
    ct_text_puts(text, "");
}

/* Decodes a string, from after the opening quote to after the closing one. */
static void read_string(walker *w)
{
    cut(&w->string, 0);
    while (!w->fault) {
        size_t size = strcspn(w->text + w->at, "\"\\\r\n");
        ct_text_add(&w->string, w->text + w->at, size);
        w->at += size;
        if (w->text[w->at] == '"') {
            w->at++;
            return;
        }
        char bytes[4];
        bool escape = w->text[w->at] == '\\';
        size_t length = escape ? ct_document_unescape(w->text + w->at, bytes, &size) : 0;
        if (length)
            ct_text_add(&w->string, bytes, size);
        else
            fail(w, escape ? "a backslash starts no known escape" : "a string is not closed");
        w->at += length;
    }
}

static void read_key(walker *w)
{
    if (!take(w, '"'))
        fail(w, "expected a name in double quotes");
    read_string(w);
    ct_text_puts(&w->name, ct_text_string(&w->string));
    if (!take(w, ':'))
        fail(w, "expected a colon");
}

static void walk_members(walker *w, char close, unsigned depth)
{
    size_t from = w->at - 1, name_size = w->name.size;
    for (size_t index = 0; !w->fault && !take(w, close); index++) {
        if (depth > 0)
            ct_text_putc(&w->name, '.');
        if (close == '}')
            read_key(w);
        else
            ct_text_printf(&w->name, "%zu", index);
        walk_value(w, depth + 1);
        cut(&w->name, name_size);
        if (!take(w, ',') && peek(w) != close)
            fail(w, "expected a comma or a closing bracket");
    }
    report(w, (ct_document_part){CT_PART_GROUP, depth, .from = from, .to = w->at});
}

static void walk_word(walker *w, unsigned depth)
{
    const char *word = w->text + w->at;
    size_t size = strspn(word, LETTERS DIGITS "_+-.");
    bool null = size == 4 && starts(word, "null");
    bool boolean = (size == 4 && starts(word, "true")) || (size == 5 && starts(word, "false"));
    bool number = strspn(word, DIGITS "-") > 0 && strspn(word, DIGITS "+-.eE") == size;
    if (!null && !boolean && !number)
        fail(w, "expected a value");
    report(w, (ct_document_part){null ? CT_PART_NULL : CT_PART_WORD, depth, .from = w->at,
                                 .to = w->at + size});
    if (!w->fault)
        w->at += size;
}

static void walk_value(walker *w, unsigned depth)
{
    if (depth > DEPTH_LIMIT) {
        fail(w, "it is nested more than 64 deep");
    } else if (take(w, '{')) {
        walk_members(w, '}', depth);
    } else if (take(w, '[')) {
        walk_members(w, ']', depth);
    } else if (take(w, '"')) {
        size_t from = w->at;
        read_string(w);
        report(w, (ct_document_part){CT_PART_STRING, depth, .from = from, .to = w->at - 1,
                                     .string = &w->string});
    } else {
        walk_word(w, depth);
    }
}

const char *ct_document_walk(const char *text, size_t *at, ct_document_visit *visit, void *context)
{
    walker w = {text, *at, visit, .context = context};
    if (peek(&w) != '\0')
        walk_value(&w, 0);
    if (peek(&w) != '\0')
        fail(&w, "text follows the end");
    ct_text_drop(&w.name);
    ct_text_drop(&w.string);
    *at = w.at;
    return w.fault;
}
