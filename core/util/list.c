#include "core/util/util.h"

void ct_list_add(ct_list *list, void *item)
{
    if (list->count == list->capacity) {
        list->capacity = list->capacity ? list->capacity * 2 : 3;
        list->items = ct_resize(list->items, list->capacity, sizeof *list->items);
    }
    list->items[list->count++] = item;
}

void ct_list_drop(ct_list *list)
{
    ct_free(list->items);
    *list = (ct_list){0};
}
