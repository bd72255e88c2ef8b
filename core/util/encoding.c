/* Hex, base64, percent-encoding, UTF-8, and text that is safe on a terminal. */
#include "core/util/util.h"

#include <ctype.h>
#include <curl/curl.h>
#include <limits.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <string.h>

void ct_text_add_hex(ct_text *text, const void *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    const unsigned char *from = bytes;
    ct_text_add(text, "", 0);
    for (size_t i = 0; i < size; i++) {
        ct_text_putc(text, digits[from[i] >> 4]);
        ct_text_putc(text, digits[from[i] & 15]);
    }
}

void ct_text_add_base64(ct_text *text, const void *bytes, size_t size)
{
    if (size > INT_MAX / 2)
        ct_out_of_memory();
    CT_SCOPED unsigned char *encoded = ct_alloc(size / 3 + 2, 4);
    int length = EVP_EncodeBlock(encoded, bytes, (int)size);
    ct_text_add(text, encoded, (size_t)length);
}

bool ct_text_decode_base64(ct_text *text, const char *encoded, size_t size)
{
    if (size % 4 || size > INT_MAX)
        return false;
    size_t padding = 0;
    while (padding < 2 && padding < size && encoded[size - 1 - padding] == '=')
        padding++;
    for (size_t i = 0; i < size - padding; i++)
        if (!isalnum((unsigned char)encoded[i]) && encoded[i] != '+' && encoded[i] != '/')
            return false;
    CT_SCOPED unsigned char *decoded = ct_alloc(size / 4 + 1, 3);
    int length = size ? EVP_DecodeBlock(decoded, (const unsigned char *)encoded, (int)size) : 0;
    if (length < 0)
        return false;
    ct_text_add(text, decoded, (size_t)length - padding);
    return true;
}

void ct_text_add_percent(ct_text *text, const void *bytes, size_t size)
{
    enum { PIECE = 1 << 20 }; /* libcurl limits the length */
    ct_curl_start();
    ct_text_add(text, "", 0);
    for (size_t at = 0; at < size; at += PIECE) {
        int length = size - at < PIECE ? (int)(size - at) : PIECE;
        CT_SCOPED char *escaped = curl_easy_escape(NULL, (const char *)bytes + at, length);
        ct_text_puts(text, escaped);
    }
}

bool ct_text_decode_percent(ct_text *text, const char *encoded, size_t size)
{
    CT_SCOPED_TEXT decoded = {0};
    for (size_t i = 0; i < size; i++) {
        if (encoded[i] != '%') {
            ct_text_putc(&decoded, encoded[i]);
            continue;
        }
        if (size - i < 3)
            return false;
        int high = OPENSSL_hexchar2int((unsigned char)encoded[++i]);
        int low = OPENSSL_hexchar2int((unsigned char)encoded[++i]);
        if (high < 0 || low < 0)
            return false;
        ct_text_putc(&decoded, (char)(high * 16 + low));
    }
    ct_text_add(text, decoded.data, decoded.size);
    return true;
}

size_t ct_utf8_decode(const char *bytes, size_t size, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *from = (const unsigned char *)bytes;
    if (!size)
        return 0;
    if (from[0] < 0x80) {
        *code_point = from[0];
        return 1;
    }
    size_t length = from[0] >= 0xf0 ? 4 : from[0] >= 0xe0 ? 3 : 2;
    if (from[0] < 0xc0 || from[0] > 0xf4 || size < length)
        return 0;
    uint32_t value = from[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((from[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (from[i] & 0x3fU);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return length;
}

/* Whether it is a C1 control, or a mark that breaks a line or turns its direction. */
static bool is_invisible(uint32_t code)
{
    return (code >= 0x80 && code < 0xa0) || code == 0x61c || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

void ct_text_add_printable(ct_text *text, const void *bytes, size_t size)
{
    const char *from = bytes;
    ct_text_add(text, "", 0);
    for (size_t at = 0; at < size;) {
        uint32_t code = 0;
        size_t length = ct_utf8_decode(from + at, size - at, &code);
        if (!length || code < 0x20 || code == 0x7f)
            ct_text_printf(text, "\\x%02x", (unsigned char)from[at]);
        else if (is_invisible(code))
            ct_text_printf(text, "\\u%04x", code);
        else
            ct_text_add(text, from + at, length);
        at += length ? length : 1;
    }
}
