/* Needles are filed by their last bytes, since keys of one vendor share their first ones. */
#include "core/util/util.h"

#include <string.h>

typedef struct needle {
    struct needle *same_ending;
    void *owner;
    size_t size;
    char bytes[];
} needle;

static size_t ending_size(size_t size)
{
    return size < CT_NEEDLE_MINIMUM ? size : CT_NEEDLE_MINIMUM;
}

void ct_needles_add(ct_needles *needles, const char *bytes, size_t size, void *owner)
{
    if (!size)
        return;
    needle *added = ct_alloc(1, sizeof *added + size);
    added->owner = owner;
    added->size = size;
    memcpy(added->bytes, bytes, size);
    size_t ending = ending_size(size);
    void **slot = ct_map_slot(&needles->by_ending, bytes + size - ending, ending);
    added->same_ending = *slot;
    *slot = added;
    ct_list_add(&needles->all, added);
}

void ct_needles_search(const ct_needles *needles, const char *text, size_t size, ct_needle_hit *hit,
                       void *context)
{
    size_t ending = ending_size(size);
    if (!needles->all.count || !size)
        return;
    for (size_t end = ending; end <= size; end++) {
        const needle *each = ct_map_get(&needles->by_ending, text + end - ending, ending);
        for (; each; each = each->same_ending)
            if (each->size <= end && memcmp(each->bytes, text + end - each->size, each->size) == 0)
                hit(context, each->owner, end - each->size, each->size);
    }
}

void ct_needles_drop(ct_needles *needles)
{
    CT_EACH (needle, each, &needles->all)
        ct_free(each);
    ct_list_drop(&needles->all);
    ct_map_drop(&needles->by_ending);
}
