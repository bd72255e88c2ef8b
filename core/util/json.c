#include "core/util/util.h"

#include <string.h>

json_t *ct_json_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *string = json_string(text);
    if (string)
        return string;
    CT_SCOPED_TEXT mended = {0};
    for (size_t at = 0, size = strlen(text); at < size;) {
        uint32_t code;
        size_t length = ct_utf8_decode(text + at, size - at, &code);
        if (length)
            ct_text_add(&mended, text + at, length);
        else
            ct_text_puts(&mended, "\xef\xbf\xbd");
        at += length ? length : 1;
    }
    return json_string(ct_text_string(&mended));
}

const char *ct_json_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static int add_piece(const char *bytes, size_t size, void *text)
{
    ct_text_add(text, bytes, size);
    return 0;
}

void ct_text_add_json(ct_text *text, const json_t *value)
{
    json_dump_callback(value, add_piece, text, JSON_COMPACT | JSON_ENCODE_ANY);
}

void ct_text_join(ct_text *text, const json_t *strings, const char *separator)
{
    for (size_t i = 0; i < json_array_size(strings); i++) {
        const char *string = json_string_value(json_array_get(strings, i));
        ct_text_puts(text, i ? separator : "");
        ct_text_puts(text, string ? string : "");
    }
}

bool ct_json_has(const json_t *strings, const char *text)
{
    for (size_t i = 0; i < json_array_size(strings); i++) {
        const char *string = json_string_value(json_array_get(strings, i));
        if (string && strcmp(string, text) == 0)
            return true;
    }
    return false;
}

void ct_json_add_once(json_t *strings, const char *text)
{
    json_auto_t *string = ct_json_text(text);
    if (json_is_string(string) && !ct_json_has(strings, json_string_value(string)))
        json_array_append(strings, string);
}

int64_t ct_setting_integer(const json_t *settings, const char *name, int64_t fallback)
{
    const json_t *value = json_object_get(settings, name);
    return json_is_integer(value) ? json_integer_value(value) : fallback;
}
