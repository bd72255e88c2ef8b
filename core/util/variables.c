#include "core/util/util.h"

#include <credturn/store.h>
#include <string.h>

typedef struct entry {
    ct_variable variable; /* first, so that a pointer to one is a pointer to the other */
    const struct entry *earlier;
    char name[];
} entry;

struct ct_variables {
    ct_list entries;
    ct_map last_by_name;
};

ct_variables *ct_variables_new(void)
{
    return ct_alloc(1, sizeof(ct_variables));
}

ct_variable *ct_variables_add(ct_variables *list, const char *name, const void *value, size_t size)
{
    size_t length = strlen(name);
    entry *added = ct_alloc(1, sizeof *added + length + 1);
    memcpy(added->name, name, length + 1);
    added->variable = (ct_variable){
        .name = added->name, .value = ct_secret_new(value, size), .index = list->entries.count};
    void **last = ct_map_slot(&list->last_by_name, name, length);
    added->earlier = *last;
    *last = added;
    ct_list_add(&list->entries, added);
    return &added->variable;
}

size_t ct_variables_count(const ct_variables *list)
{
    return list ? list->entries.count : 0;
}

const ct_variable *ct_variables_at(const ct_variables *list, size_t index)
{
    return list->entries.items[index];
}

const ct_variable *ct_variables_find(const ct_variables *list, const char *name)
{
    return list ? ct_map_get(&list->last_by_name, name, strlen(name)) : NULL;
}

const ct_variable *ct_variables_earlier(const ct_variables *list, const ct_variable *from)
{
    const entry *same = list->entries.items[from->index];
    return same->earlier ? &same->earlier->variable : NULL;
}

void ct_variables_drop(ct_variables **slot)
{
    ct_variables *list = *slot;
    if (!list)
        return;
    CT_EACH (entry, each, &list->entries) {
        ct_secret_drop(&each->variable.value);
        ct_free(each);
    }
    ct_list_drop(&list->entries);
    ct_map_drop(&list->last_by_name);
    ct_free(list);
    *slot = NULL;
}

void ct_login_drop(ct_login *login)
{
    ct_free(login->id);
    ct_secret_drop(&login->secret);
    login->id = NULL;
}

ct_variables *ct_edits_apply(const ct_edit *edits, size_t count)
{
    ct_variables *edited = ct_variables_new();
    for (size_t i = 0; i < count;) {
        const ct_variable *variable = edits[i].variable;
        const char *old = ct_secret_expose(variable->value);
        CT_SCOPED_TEXT value = {0};
        size_t copied = 0;
        for (; i < count && edits[i].variable == variable; i++) {
            ct_text_add(&value, old + copied, edits[i].offset - copied);
            ct_text_add(&value, ct_secret_expose(edits[i].replacement),
                        ct_secret_size(edits[i].replacement));
            copied = edits[i].offset + edits[i].size;
        }
        ct_text_add(&value, old + copied, ct_secret_size(variable->value) - copied);
        ct_variables_add(edited, variable->name, value.data, value.size);
    }
    return edited;
}
