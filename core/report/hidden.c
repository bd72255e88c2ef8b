#include "core/report/hidden.h"

#include "core/classify/classify.h"

#include <ctype.h>
#include <strings.h>

#define BULLET "\xe2\x80\xa2"
#define ELLIPSIS "\xe2\x80\xa6"

void ct_hidden_drop(struct ct_hidden **slot)
{
    if (!*slot)
        return;
    CT_EACH (ct_hidden_value, hidden, &(*slot)->values) {
        ct_free(hidden->name);
        ct_free(hidden->alias);
        ct_secret_drop(&hidden->shown);
        ct_free(hidden);
    }
    ct_list_drop(&(*slot)->values);
    ct_free(*slot);
    *slot = NULL;
}

/* Returns the length of [MASKED], <redacted>, (sensitive value) or [REDACTED:9f2c]; or 0. */
static size_t bracketed_mask(ct_span text)
{
    static const char *const words[] = {"redacted",  "masked", "hidden",   "filtered", "secret",
                                        "sensitive", "secure", "scrubbed", "removed"};
    for (size_t i = 0; i < CT_COUNT(words); i++) {
        size_t size = strlen(words[i]);
        if (text.size < size + 2 || strncasecmp(text.data + 1, words[i], size) != 0)
            continue;
        ct_span near = {text.data, text.size < 48 ? text.size : 48};
        size_t end = span_count_until(near, "]>)");
        return end < near.size ? end + 1 : 0;
    }
    return 0;
}

static size_t repeats(ct_span text, const char *piece, size_t least)
{
    ct_span rest = text;
    size_t count = 0;
    while (span_take(&rest, piece))
        count++;
    return count >= least ? text.size - rest.size : 0;
}

/* Returns the length of the mask at value[at], or 0. */
static size_t mask_at(ct_span value, size_t at)
{
    ct_span text = span_after(value, at);
    switch (text.data[0]) {
    case '*':
        return repeats(text, "*", 3);
    case '.':
        return repeats(text, ".", 3);
    case '\xe2':
        return repeats(text, BULLET, 3) + repeats(text, ELLIPSIS, 1);
    case '[':
    case '<':
    case '(':
        return bracketed_mask(text);
    case 'R':
        return repeats(text, "REDACTED", 1);
    case 'x': /* as Go prints a URL */
        return at && value.data[at - 1] == ':' && span_starts(text, "xxxxx@") ? 5 : 0;
    default:
        return 0;
    }
}

/* Takes the visible bytes at *at, and the mask after them. False if no mask follows. */
static bool next_visible(ct_span value, size_t *at, ct_span *visible)
{
    size_t start = *at, mask = 0;
    while (*at < value.size && !(mask = mask_at(value, *at)))
        ++*at;
    *visible = (ct_span){value.data + start, *at - start};
    *at += mask;
    return mask > 0;
}

bool ct_is_masked(ct_span value)
{
    bool sentence = span_find_byte(value, ' ') != NULL;
    size_t at = 0;
    for (ct_span visible; next_visible(value, &at, &visible);) {
        /* In a sentence, dots are punctuation. */
        if (!sentence || !byte_among(*span_end(visible), ".\xe2"))
            return true;
    }
    return false;
}

ct_span ct_before_mask(ct_span value)
{
    ct_span visible;
    size_t at = 0;
    next_visible(value, &at, &visible);
    return visible;
}

size_t ct_hidden_visible(const ct_hidden_value *hidden)
{
    size_t at = 0, total = 0;
    for (bool more = true; more;) {
        ct_span visible;
        more = next_visible(span_of_secret(hidden->shown), &at, &visible);
        total += visible.size;
    }
    return total;
}

static bool fits_pattern(ct_span pattern, bool open_end, ct_span candidate)
{
    size_t at = 0;
    ct_span visible;
    bool more = next_visible(pattern, &at, &visible);
    if (!span_has_prefix(candidate, visible))
        return false;
    candidate = span_after(candidate, visible.size);
    while (more) {
        more = next_visible(pattern, &at, &visible);
        if (!more && !open_end && candidate.size >= visible.size)
            candidate = span_after(candidate, candidate.size - visible.size);
        const char *found = memmem(candidate.data, candidate.size, visible.data, visible.size);
        if (!found)
            return false;
        candidate = span_between(found + visible.size, span_end(candidate));
    }
    return open_end || candidate.size == 0;
}

/* Whether a code page or a console's wrapping may have changed this byte. */
static bool is_blurred(char byte)
{
    return byte == '?' || byte == '\n' || byte == '\r' || (unsigned char)byte >= 0x80;
}

/* Moves `shown` past `candidate`, overlooking blurred bytes. False if they differ. */
static bool take_blurred(ct_span *shown, ct_span candidate)
{
    for (size_t i = 0; i < candidate.size; i++) {
        if (is_blurred(candidate.data[i]))
            continue;
        while (shown->size && is_blurred(shown->data[0]))
            *shown = span_after(*shown, 1);
        if (!shown->size || shown->data[0] != candidate.data[i])
            return false;
        *shown = span_after(*shown, 1);
    }
    while (shown->size && shown->data[0] != '\n' && is_blurred(shown->data[0]))
        *shown = span_after(*shown, 1);
    return true;
}

/* Whether `candidate` is a reading of `shown`. A reading may leave off quotes, trailing spaces, a
 * comment, and the lines that follow. */
static bool is_reading(ct_span shown, ct_span candidate)
{
    if (span_equal(shown, candidate))
        return true;
    char quote = span_at(shown, 0);
    bool quoted = byte_among(quote, "\"'") && span_at(candidate, 0) != quote;
    shown = span_after(shown, quoted);
    if (!candidate.size || !take_blurred(&shown, candidate) ||
        (quoted && span_at(shown, 0) != quote))
        return false;
    shown = span_after(shown, quoted);
    size_t spaces = span_count(shown, " \t");
    return spaces == shown.size || shown.data[spaces] == '\n' ||
           (spaces && shown.data[spaces] == '#');
}

bool ct_hidden_agrees(const ct_hidden_value *hidden, ct_span candidate)
{
    ct_span shown = span_of_secret(hidden->shown);
    switch (hidden->how) {
    case CT_HIDDEN_ABSENT:
        return true;
    case CT_HIDDEN_LOSSY:
    case CT_HIDDEN_DOUBTFUL:
        return is_reading(shown, candidate);
    default:
        return fits_pattern(shown, hidden->how == CT_HIDDEN_CUT, candidate);
    }
}

bool ct_hidden_is_secret(const ct_hidden_value *hidden)
{
    /* Shaped like a key's body, but not so random that it counts as a secret by itself. */
    static const char filler[] = "Zhiddenfromview";
    if (hidden->neighbour)
        return false;
    if (hidden->secret || (hidden->flags & CT_VARIABLE_UNNAMED) || ct_name_is_secret(hidden->name))
        return true;
    CT_SCOPED_TEXT filled = {0};
    size_t at = 0;
    for (bool more = true; more;) {
        ct_span visible;
        more = next_visible(span_of_secret(hidden->shown), &at, &visible);
        text_add_span(&filled, visible);
        ct_text_puts(&filled, more || hidden->how == CT_HIDDEN_CUT ? filler : "");
    }
    /* A URL may be cut before the @ that would show it to have a password. */
    if (hidden->how == CT_HIDDEN_CUT)
        ct_text_puts(&filled, span_find(span_of_text(&filled), "://") ? "@host" : "");
    return ct_classify(hidden->name, filled.data, filled.size).class == CT_CLASS_SECRET;
}
