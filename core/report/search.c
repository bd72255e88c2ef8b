/* Programs differ in which characters they give a backslash or a percent sign, so those escapes are
 * undone in the text. The others have one form for a secret, and are applied to it. */
#include "core/report/search.h"

#include "core/report/reader.h"

#include <ctype.h>
#include <openssl/crypto.h>

/* A file, printed by Python, in a tool's JSON result, in a JSON log. */
enum { BACKSLASH_LAYERS = 4 };

typedef struct {
    const char *bytes, *written[5]; /* how each of `bytes` is written */
} spelling;

static const spelling SPELLINGS[] = {
    {"$", {"$$"}},        /* Compose, make */
    {"%", {"%%"}},        /* INI */
    {"$%", {"$$", "%%"}}, /* a unit */
    {"'", {"'\\''"}},     /* a shell */
    {"'", {"'\"'\"'"}},   /* Python's shlex */
    {"'", {"''"}},        /* YAML, SQL */
    {"\"", {"\"\""}},     /* CSV */
    {" ", {"+"}},         /* a form */
    {"&<>", {"&amp;", "&lt;", "&gt;"}},
    {"&<>\"", {"&amp;", "&lt;", "&gt;", "&quot;"}},
    {"&<>\"'", {"&amp;", "&lt;", "&gt;", "&quot;", "&apos;"}},
    {"&<>\"'", {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"}},
    {"&<>\"'", {"&amp;", "&lt;", "&gt;", "&quot;", "&#x27;"}},
};

static void add_spelt(ct_needles *wanted, ct_span secret, const spelling *way, void *owner)
{
    CT_SCOPED_TEXT spelt = {0};
    if (span_count_until(secret, way->bytes) == secret.size)
        return;
    for (size_t i = 0; i < secret.size; i++) {
        if (byte_among(secret.data[i], way->bytes))
            ct_text_puts(&spelt, way->written[strchr(way->bytes, secret.data[i]) - way->bytes]);
        else
            ct_text_putc(&spelt, secret.data[i]);
    }
    ct_needles_add(wanted, spelt.data, spelt.size, owner);
}

void ct_wanted_add(ct_needles *wanted, ct_span secret, void *owner)
{
    static const spelling doubled = {"%", {"%%"}}; /* a URL in an INI file, as Alembic's */
    CT_SCOPED_TEXT in_url = {0};
    CT_SCOPED_TEXT base64 = {0};
    ct_needles_add(wanted, secret.data, secret.size, owner);
    for (size_t i = 0; i < CT_COUNT(SPELLINGS); i++)
        add_spelt(wanted, secret, &SPELLINGS[i], owner);
    ct_text_add_percent(&in_url, secret.data, secret.size);
    add_spelt(wanted, span_of_text(&in_url), &doubled, owner);
    ct_text_add_base64(&base64, secret.data, secret.size);
    ct_needles_add(wanted, base64.data, base64.size, owner);
}

static void take_backslash(ct_span *rest, ct_text *plain)
{
    if (isalnum((unsigned char)span_at(*rest, 0))) {
        ct_escape_decode(rest, CT_ESCAPES_BYTES, plain);
    } else if (rest->size) {
        ct_text_putc(plain, rest->data[0]);
        *rest = span_after(*rest, 1);
    }
}

static void take_percent(ct_span *rest, ct_text *plain)
{
    int high = OPENSSL_hexchar2int((unsigned char)span_at(*rest, 0));
    int low = OPENSSL_hexchar2int((unsigned char)span_at(*rest, 1));
    bool escape = high >= 0 && low >= 0;
    ct_text_putc(plain, (char)(escape ? high * 16 + low : '%'));
    *rest = span_after(*rest, escape ? 2 : 0);
}

/* Sets `plain`, which `text` may point into, to the text with one layer of the escapes that start
 * with `sign` undone. False, with nothing set, if it has none. */
static bool undo_escapes(ct_span text, char sign, ct_text *plain)
{
    CT_SCOPED_TEXT undone = {0};
    size_t size = text.size;
    if (!span_find_byte(text, sign))
        return false;
    for (const char *at; (at = span_find_byte(text, sign));) {
        text_add_span(&undone, span_between(text.data, at));
        text = span_between(at + 1, span_end(text));
        (sign == '%' ? take_percent : take_backslash)(&text, &undone);
    }
    text_add_span(&undone, text);
    if (undone.size == size)
        return false;
    ct_text earlier = *plain;
    *plain = undone;
    undone = earlier;
    return true;
}

void ct_wanted_search(const ct_needles *wanted, ct_span text, ct_needle_hit *hit, void *context)
{
    CT_SCOPED_TEXT inner = {0};
    if (!wanted->all.count)
        return;
    for (int layer = 0;; layer++, text = span_of_text(&inner)) {
        ct_text decoded = {0};
        ct_needles_search(wanted, text.data, text.size, hit, context);
        if (undo_escapes(text, '%', &decoded))
            ct_needles_search(wanted, decoded.data, decoded.size, hit, context);
        ct_text_drop(&decoded);
        if (layer == BACKSLASH_LAYERS || !undo_escapes(text, '\\', &inner))
            return;
    }
}

static void put_stars(void *context, void *owner, size_t offset, size_t size)
{
    (void)owner;
    memset((char *)context + offset, '*', size);
}

static void blank(const ct_needles *wanted, ct_text *text)
{
    CT_SCOPED char *before = ct_strndup(ct_text_string(text), text->size);
    ct_needles_search(wanted, before, text->size, put_stars, text->data);
}

ct_text ct_wanted_blank(const ct_needles *wanted, ct_span text)
{
    ct_text rest = {0};
    text_add_span(&rest, text);
    blank(wanted, &rest);
    for (int layer = 0; layer < BACKSLASH_LAYERS && undo_escapes(span_of_text(&rest), '\\', &rest);
         layer++)
        blank(wanted, &rest);
    if (undo_escapes(span_of_text(&rest), '%', &rest))
        blank(wanted, &rest);
    return rest;
}
