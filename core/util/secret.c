#include "core/util/util.h"

#include <openssl/crypto.h>
#include <string.h>

struct ct_secret {
    size_t size;
    char bytes[];
};

ct_secret *ct_secret_new(const void *bytes, size_t size)
{
    ct_secret *secret = ct_alloc(1, sizeof *secret + size + 1);
    secret->size = size;
    if (size)
        memcpy(secret->bytes, bytes, size);
    return secret;
}

ct_secret *ct_secret_copy(const ct_secret *secret)
{
    return secret ? ct_secret_new(secret->bytes, secret->size) : NULL;
}

ct_secret *ct_secret_random(size_t length)
{
    CT_SCOPED char *text = ct_alloc(length + 1, 1);
    ct_random_text(text, length, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789");
    return ct_secret_new(text, length);
}

size_t ct_secret_size(const ct_secret *secret)
{
    return secret->size;
}

const char *ct_secret_expose(const ct_secret *secret)
{
    return secret->bytes;
}

bool ct_secret_equal(const ct_secret *a, const ct_secret *b)
{
    return a && b && a->size == b->size && CRYPTO_memcmp(a->bytes, b->bytes, a->size) == 0;
}

void ct_secret_drop(ct_secret **slot)
{
    ct_free(*slot);
    *slot = NULL;
}
