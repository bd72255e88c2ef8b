/* Needles are filed by their last bytes, since keys of one vendor share their first ones. Those
 * with one ending form a radix tree that is read backwards, so their number slows no search. */
#include "core/util/util.h"

#include <string.h>

/* A needle, or a place where needles part. It stands for the `size` bytes before `end`. */
typedef struct node {
    const char *end;
    size_t size;
    void *longer, *sibling;            /* its first child, and its parent's next one */
    struct node *needles, *next_equal; /* the needles that are just these bytes */
    void *owner;
    char bytes[];
} node;

static size_t ending_size(size_t size)
{
    return size < CT_NEEDLE_MINIMUM ? size : CT_NEEDLE_MINIMUM;
}

enum { HASH_BITS = 19 };

static size_t hash_of_ending(const char *end)
{
    uint64_t word;
    _Static_assert(sizeof word == CT_NEEDLE_MINIMUM, "an ending is one word");
    memcpy(&word, end - sizeof word, sizeof word);
    return (size_t)((word ^ word >> 32) * 0x9e3779b97f4a7c15U >> (64 - HASH_BITS));
}

static void note_ending(ct_needles *needles, const char *end)
{
    size_t hash = hash_of_ending(end);
    needles->endings[hash / 8] |= (uint8_t)(1U << hash % 8);
}

static bool may_end_at(const ct_needles *needles, const char *end)
{
    size_t hash = hash_of_ending(end);
    return needles->endings[hash / 8] >> hash % 8 & 1;
}

static char before(const char *end, size_t distance)
{
    return *(end - distance - 1);
}

/* Returns how many last bytes the node and a text have in common, which is at least `known`. */
static size_t shared(const node *at, const char *end, size_t size, size_t known)
{
    while (known < at->size && known < size && before(at->end, known) == before(end, known))
        known++;
    return known;
}

/* Whether a text ends in the node's bytes, of which the last `known` are there. */
static bool ends_in(const node *at, const char *end, size_t size, size_t known)
{
    return at->size <= size && memcmp(at->end - at->size, end - at->size, at->size - known) == 0;
}

/* Returns the slot of the child that goes on as the text does, or else the empty one after the
 * last. */
static void **branch(node *at, const char *end)
{
    void **slot = &at->longer;
    for (node *child; (child = *slot); slot = &child->sibling)
        if (before(child->end, at->size) == before(end, at->size))
            break;
    return slot;
}

static node *split(ct_needles *needles, node *at, size_t size)
{
    node *parent = ct_alloc(1, sizeof *parent);
    *parent = (node){.end = at->end, .size = size, .longer = at, .sibling = at->sibling};
    at->sibling = NULL;
    ct_list_add(&needles->all, parent);
    return parent;
}

void ct_needles_add(ct_needles *needles, const char *bytes, size_t size, void *owner)
{
    if (!size)
        return;
    node *added = ct_alloc(1, sizeof *added + size);
    *added = (node){.end = added->bytes + size, .size = size, .owner = owner};
    memcpy(added->bytes, bytes, size);
    ct_list_add(&needles->all, added);

    size_t known = ending_size(size);
    if (!needles->endings)
        needles->endings = ct_alloc(1 << HASH_BITS >> 3, 1);
    if (known == CT_NEEDLE_MINIMUM)
        note_ending(needles, added->end);
    void **slot = ct_map_slot(&needles->by_ending, added->end - known, known);
    for (; *slot; slot = branch(*slot, added->end)) {
        known = shared(*slot, added->end, size, known);
        if (known < ((node *)*slot)->size)
            *slot = split(needles, *slot, known);
        if (known == size)
            break;
    }
    if (!*slot)
        *slot = added;
    node *place = *slot;
    added->next_equal = place->needles;
    place->needles = added;
}

void ct_needles_search(const ct_needles *needles, const char *text, size_t size, ct_needle_hit *hit,
                       void *context)
{
    size_t ending = ending_size(size);
    if (!needles->all.count || !size)
        return;
    for (size_t end = ending; end <= size; end++) {
        if (ending == CT_NEEDLE_MINIMUM && !may_end_at(needles, text + end))
            continue;
        node *at = ct_map_get(&needles->by_ending, text + end - ending, ending);
        for (size_t known = ending; at && ends_in(at, text + end, end, known);) {
            for (const node *each = at->needles; each; each = each->next_equal)
                hit(context, each->owner, end - each->size, each->size);
            known = at->size;
            at = known < end ? *branch(at, text + end) : NULL;
        }
    }
}

void ct_needles_drop(ct_needles *needles)
{
    CT_EACH (node, each, &needles->all)
        ct_free(each);
    ct_list_drop(&needles->all);
    ct_map_drop(&needles->by_ending);
    ct_free(needles->endings);
    needles->endings = NULL;
}
