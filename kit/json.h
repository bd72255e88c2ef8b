/* Reads JSON objects and lists of strings. NULL counts as an empty one. */
#ifndef KIT_JSON_H
#define KIT_JSON_H

#include "span.h"

/* Each gives a member of `object`; or "", 0 or false if it has none of that type. */
static inline const char *kit_text(const json_t *object, const char *name)
{
    const char *text = ct_json_string(object, name);
    return text ? text : "";
}

static inline int64_t kit_integer(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static inline bool kit_flag(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

static inline bool kit_list_has(const json_t *strings, const char *text)
{
    for (size_t at = 0; at < json_array_size(strings); at++)
        if (kit_same(json_string_value(json_array_get(strings, at)), text))
            return true;
    return false;
}

static inline void kit_list_add_once(json_t *strings, const char *text)
{
    if (text && !kit_list_has(strings, text))
        json_array_append_new(strings, ct_json_text(text));
}

#endif
