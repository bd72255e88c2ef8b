#include "changes.h"

#include "scan.h"

#include <stdlib.h>
#include <string.h>

static const char SPREAD[] = "it is put together from several places in the file";
static const char SHARED[] = "another value is made from the same text, and would change too";
static const char CLASH[] = "two different changes fall on the same text in the file";

static const char *fixed_reason(doc_spelling spelling)
{
    switch (spelling) {
    case FIXED_NOT_TEXT:
        return "it is not written as a string; put it in quotes";
    case FIXED_LOOKUP_KEY:
        return "clients look a .pgpass line up by this field, so only the password can change";
    case FIXED_NO_SOURCE:
        return "credturn cannot tell which bytes of the file hold it";
    default:
        return NULL;
    }
}

static void spell_byte(ct_text *out, char byte, doc_spelling spelling)
{
    static const char controls[] = "\n\r\t", letters[] = "nrt";
    if (spelling == SPELL_BACKSLASH && (unsigned char)byte < ' ') {
        const char *known = byte ? strchr(controls, byte) : NULL;
        if (known)
            ct_text_printf(out, "\\%c", letters[known - controls]);
        else
            ct_text_printf(out, "\\u%04x", (unsigned)byte);
        return;
    }
    if ((spelling == SPELL_BACKSLASH && (byte == '"' || byte == '\\')) ||
        (spelling == SPELL_PGPASS && (byte == ':' || byte == '\\')))
        ct_text_putc(out, '\\');
    if ((spelling == SPELL_QUOTE_TWICE && byte == '\'') ||
        (spelling == SPELL_PERCENT_TWICE && byte == '%'))
        ct_text_putc(out, byte);
    ct_text_putc(out, byte);
}

static ct_text spell(const ct_edit *edit, doc_spelling spelling)
{
    const ct_secret *secret = edit->verbatim ? edit->verbatim : edit->replacement;
    ct_text out = {0};
    for (size_t i = 0; i < ct_secret_size(secret); i++)
        spell_byte(&out, ct_secret_expose(secret)[i], edit->verbatim ? SPELL_PLAIN : spelling);
    return out;
}

static uint32_t piece_at(const document *doc, const doc_value *value, size_t offset)
{
    uint32_t low = value->first_piece, high = value->end_piece - 1;
    while (low < high) {
        uint32_t middle = high - (high - low) / 2;
        if (doc->pieces[middle].at <= offset)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* Takes the quotation marks at the ends out of a target that has none to cross, as in {"key":"old"}
 * read as a shell's word. The readings that keep those marks then change the same bytes. */
static void leave_outer_marks(const document *doc, const char *old, size_t size,
                              file_target *target)
{
    size_t from = scan_over(doc, target->from, "\"'"), to = target->to;
    while (to > from && scan_is(doc->text[to - 1], "\"'"))
        to--;
    if (from + size == to && memcmp(doc->text + from, old, size) == 0) {
        target->from = (uint32_t)from;
        target->to = (uint32_t)to;
    }
}

/* Fills in the target's range, or says why there is none. */
static const char *locate(const document *doc, const ct_edit *edit, file_target *target)
{
    size_t end = edit->offset + edit->size;
    if (edit->size == 0 || edit->variable->index >= doc->value_count ||
        end > ct_secret_size(doc->values[edit->variable->index].variable->value))
        return "there is no text to replace";
    const doc_value *value = &doc->values[edit->variable->index];
    target->first_piece = piece_at(doc, value, edit->offset);
    target->last_piece = piece_at(doc, value, end - 1);
    const doc_piece *first = &doc->pieces[target->first_piece];
    const doc_piece *last = &doc->pieces[target->last_piece];
    if (fixed_reason(first->spelling))
        return fixed_reason(first->spelling);
    for (const doc_piece *piece = first; piece < last; piece++)
        if (piece->source + piece->source_size != piece[1].source)
            return SPREAD;
    uint32_t before = (uint32_t)edit->offset - first->at;
    uint32_t after = last->at + last->size - (uint32_t)end;
    if ((first->escape && before) || (last->escape && after))
        return "it starts or ends inside an escape";
    target->from = first->source + before;
    target->to = last->source + last->source_size - after;
    leave_outer_marks(doc, ct_secret_expose(value->variable->value) + edit->offset, edit->size,
                      target);
    return NULL;
}

static int compare(uint32_t a, uint32_t b)
{
    return (a > b) - (a < b);
}

static int by_range(const void *left, const void *right)
{
    const file_target *a = *(file_target *const *)left, *b = *(file_target *const *)right;
    return a->from != b->from ? compare(a->from, b->from) : compare(a->to, b->to);
}

static int by_intent(const void *left, const void *right)
{
    const file_intent *a = left, *b = right;
    return a->change != b->change ? compare(a->change, b->change) : compare(a->piece, b->piece);
}

/* Whether two changes are the same one. A rollback can find the new secret in more readings than
 * held the old one, and has a spelling only for those that did. That spelling is what stood there,
 * so it decides. */
static bool agree(const file_change *a, const file_change *b)
{
    if (a->from != b->from || a->to != b->to)
        return false;
    return a->verbatim != b->verbatim || ct_secret_equal(a->replacement, b->replacement) ||
           (a->spelled.size == b->spelled.size &&
            memcmp(ct_text_string(&a->spelled), ct_text_string(&b->spelled), a->spelled.size) == 0);
}

static void join(file_change *last, file_change *next)
{
    if (!agree(last, next)) {
        last->refusal = CLASH;
        last->to = next->to > last->to ? next->to : last->to;
    } else if (next->verbatim && !last->verbatim) {
        next->refusal = last->refusal;
        ct_text_drop(&last->spelled);
        *last = *next;
        return;
    }
    ct_text_drop(&next->spelled);
}

/* Adds a change. Targets come in order, and one that overlaps the last change joins it, so changes
 * never overlap. */
static void add_change(file_changes *set, const document *doc, const ct_edit *edit,
                       file_target *target)
{
    file_change change = {target->from, target->to,
                          spell(edit, doc->pieces[target->first_piece].spelling), edit->replacement,
                          .verbatim = edit->verbatim != NULL};
    if (set->change_count > 0 && target->from < set->changes[set->change_count - 1].to)
        join(&set->changes[set->change_count - 1], &change);
    else
        set->changes[set->change_count++] = change;
    set->restores |= change.verbatim;
    target->change = (uint32_t)set->change_count - 1;
}

static void add_intents(file_changes *set, const document *doc, const file_target *target)
{
    for (uint32_t i = target->first_piece; i <= target->last_piece; i++) {
        for (uint32_t piece = i; piece != DOC_NONE; piece = doc->pieces[piece].origin) {
            if (set->intent_count == set->intent_capacity) {
                set->intent_capacity = set->intent_capacity * 2 + 16;
                set->intents = ct_resize(set->intents, set->intent_capacity, sizeof *set->intents);
            }
            set->intents[set->intent_count++] = (file_intent){target->change, piece};
        }
    }
}

size_t file_changes_in(const file_changes *set, const doc_piece *piece, size_t *first)
{
    size_t low = 0, high = set->change_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->changes[middle].to <= piece->source)
            low = middle + 1;
        else
            high = middle;
    }
    *first = low;
    while (low < set->change_count && set->changes[low].from < piece->source + piece->source_size)
        low++;
    return low;
}

bool file_change_is_meant(const file_changes *set, size_t change, uint32_t first, uint32_t end)
{
    file_intent wanted = {(uint32_t)change, first};
    size_t low = 0, high = set->intent_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (by_intent(&set->intents[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < set->intent_count && set->intents[low].change == change &&
           set->intents[low].piece < end;
}

/* Refuses each change that would alter this value unasked. A change may show where it is meant to,
 * and in the other readings of such an entry. */
static void refuse_side_effects(file_changes *set, const document *doc, const doc_value *value)
{
    uint32_t entry_first = doc->values[value->first_of_entry].first_piece;
    uint32_t entry_end = doc->values[value->end_of_entry - 1].end_piece;
    for (uint32_t piece = value->first_piece; piece < value->end_piece; piece++) {
        size_t change, end = file_changes_in(set, &doc->pieces[piece], &change);
        for (; change < end; change++) {
            if (set->changes[change].refusal || file_change_is_meant(set, change, piece, piece + 1))
                continue;
            if (file_change_is_meant(set, change, value->first_piece, value->end_piece) ||
                !file_change_is_meant(set, change, entry_first, entry_end))
                set->changes[change].refusal = SHARED;
        }
    }
}

void file_changes_find(file_changes *set, const document *doc, const ct_edit *edits, size_t count)
{
    *set = (file_changes){.targets = ct_alloc(count + 1, sizeof *set->targets),
                          .changes = ct_alloc(count + 1, sizeof *set->changes)};
    CT_SCOPED file_target **placed = ct_alloc(count + 1, sizeof(file_target *));
    size_t placed_count = 0;
    for (size_t i = 0; i < count; i++) {
        set->targets[i].change = DOC_NONE;
        set->targets[i].refusal = locate(doc, &edits[i], &set->targets[i]);
        if (!set->targets[i].refusal)
            placed[placed_count++] = &set->targets[i];
    }
    if (placed_count == 0)
        return;
    qsort(placed, placed_count, sizeof(file_target *), by_range);
    for (size_t i = 0; i < placed_count; i++) {
        add_change(set, doc, &edits[placed[i] - set->targets], placed[i]);
        add_intents(set, doc, placed[i]);
    }
    qsort(set->intents, set->intent_count, sizeof *set->intents, by_intent);
    for (uint32_t i = 0; i < doc->value_count; i++)
        refuse_side_effects(set, doc, &doc->values[i]);
    for (size_t i = 0; i < placed_count; i++)
        placed[i]->refusal = set->changes[placed[i]->change].refusal;
}

void file_changes_drop(file_changes *set)
{
    for (size_t i = 0; i < set->change_count; i++)
        ct_text_drop(&set->changes[i].spelled);
    ct_free(set->targets);
    ct_free(set->changes);
    ct_free(set->intents);
    *set = (file_changes){0};
}
