/* Randomness and digests, from OpenSSL. */
#include "core/util/util.h"

#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static _Noreturn void give_up(const char *what)
{
    (void)fprintf(stderr, "credturn: OpenSSL cannot %s\n", what);
    _exit(1);
}

void ct_random(void *bytes, size_t size)
{
    if (RAND_bytes_ex(NULL, bytes, size, 0) != 1)
        give_up("supply random bytes");
}

void ct_random_text(char *text, size_t length, const char *alphabet)
{
    size_t choices = strlen(alphabet);
    size_t unbiased = 256 - 256 % choices;
    unsigned char pool[64];
    for (size_t done = 0; done < length;) {
        ct_random(pool, sizeof pool);
        for (size_t i = 0; i < sizeof pool && done < length; i++)
            if (pool[i] < unbiased)
                text[done++] = alphabet[pool[i] % choices];
    }
    explicit_bzero(pool, sizeof pool);
}

void ct_random_tag(char *tag, size_t size)
{
    ct_random_text(tag, size - 1, "abcdefghijklmnopqrstuvwxyz0123456789");
    tag[size - 1] = '\0';
}

ct_digest ct_sha256(const void *bytes, size_t size)
{
    unsigned char raw[32];
    if (EVP_Digest(bytes, size, raw, NULL, EVP_sha256(), NULL) != 1)
        give_up("compute SHA-256");
    CT_SCOPED_TEXT hex = {0};
    ct_text_add_hex(&hex, raw, sizeof raw);
    ct_digest digest;
    memcpy(digest.hex, hex.data, sizeof digest.hex);
    return digest;
}
