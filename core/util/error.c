#include "core/util/util.h"

#include <stdio.h>
#include <string.h>

/* Copies scrubbed text into a field, cut to fit. Text is scrubbed before it is cut, so that no
 * beginning of a secret is left. */
static void keep(char *field, size_t capacity, const char *text)
{
    size_t size = strlen(text);
    if (size < capacity) {
        memcpy(field, text, size + 1);
        return;
    }
    size = capacity - sizeof "...";
    while (size && ((unsigned char)text[size] & 0xc0) == 0x80)
        size--;
    (void)snprintf(field, capacity, "%.*s...", (int)size, text);
}

ct_status ct_fail(ct_error *error, ct_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CT_SCOPED char *message = ct_vformat_scrubbed(format, arguments);
    va_end(arguments);
    *error = (ct_error){.status = status};
    keep(error->message, sizeof error->message, message);
    return status;
}

ct_status ct_hint(ct_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CT_SCOPED char *hint = ct_vformat_scrubbed(format, arguments);
    va_end(arguments);
    keep(error->hint, sizeof error->hint, hint);
    return error->status;
}

ct_status ct_wrap(ct_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CT_SCOPED char *context = ct_vformat_scrubbed(format, arguments);
    va_end(arguments);
    CT_SCOPED char *message = ct_format("%s: %s", context, error->message);
    keep(error->message, sizeof error->message, message);
    return error->status;
}

static void (*debug_print)(const char *line);

void ct_debug_to(void (*print)(const char *line))
{
    debug_print = print;
}

void ct_debug(const char *format, ...)
{
    if (!debug_print)
        return;
    va_list arguments;
    va_start(arguments, format);
    CT_SCOPED char *line = ct_vformat_scrubbed(format, arguments);
    va_end(arguments);
    debug_print(line);
}
