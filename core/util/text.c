#include "core/util/util.h"

#include <stdio.h>
#include <string.h>

static void reserve(ct_text *text, size_t more)
{
    if (more >= SIZE_MAX / 4 - text->size)
        ct_out_of_memory();
    size_t needed = text->size + more + 1;
    if (text->data && needed <= text->capacity)
        return;
    size_t doubled = text->capacity ? text->capacity * 2 : 56;
    text->capacity = needed > doubled ? needed : doubled;
    text->data = ct_resize(text->data, text->capacity, 1);
}

void ct_text_add(ct_text *text, const void *bytes, size_t size)
{
    reserve(text, size);
    if (size)
        memcpy(text->data + text->size, bytes, size);
    text->size += size;
    text->data[text->size] = '\0';
}

void ct_text_puts(ct_text *text, const char *string)
{
    ct_text_add(text, string, strlen(string));
}

void ct_text_putc(ct_text *text, char byte)
{
    reserve(text, 1);
    text->data[text->size++] = byte;
    text->data[text->size] = '\0';
}

void ct_text_vprintf(ct_text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0)
        ct_out_of_memory();
    reserve(text, (size_t)length);
    (void)vsnprintf(text->data + text->size, (size_t)length + 1, format, arguments);
    text->size += (size_t)length;
}

void ct_text_printf(ct_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ct_text_vprintf(text, format, arguments);
    va_end(arguments);
}

char *ct_format(const char *format, ...)
{
    ct_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    ct_text_vprintf(&text, format, arguments);
    va_end(arguments);
    return ct_text_take(&text);
}

const char *ct_text_string(const ct_text *text)
{
    return text->data ? text->data : "";
}

char *ct_text_take(ct_text *text)
{
    char *data = text->data ? text->data : ct_alloc(1, 1);
    *text = (ct_text){0};
    return data;
}

void ct_text_drop(ct_text *text)
{
    ct_free(text->data);
    *text = (ct_text){0};
}
