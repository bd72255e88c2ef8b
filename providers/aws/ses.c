#include "ses.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <string.h>

enum { DIGEST_SIZE = 32 };

/* Journals keep a position in this list, so a new region goes at its end. */
static const char *const regions[] = {
    "us-east-1",      "us-east-2",      "us-west-1",      "us-west-2",      "af-south-1",
    "ap-east-1",      "ap-east-2",      "ap-northeast-1", "ap-northeast-2", "ap-northeast-3",
    "ap-south-1",     "ap-south-2",     "ap-southeast-1", "ap-southeast-2", "ap-southeast-3",
    "ap-southeast-4", "ap-southeast-5", "ap-southeast-6", "ap-southeast-7", "ca-central-1",
    "ca-west-1",      "eu-central-1",   "eu-central-2",   "eu-north-1",     "eu-south-1",
    "eu-south-2",     "eu-west-1",      "eu-west-2",      "eu-west-3",      "il-central-1",
    "me-central-1",   "me-south-1",     "mx-central-1",   "sa-east-1",      "us-gov-east-1",
    "us-gov-west-1",
};

/* Replaces `key` with its signature of `message`. */
static bool sign(ct_text *key, const char *message)
{
    CT_SCOPED unsigned char *digest = ct_alloc(DIGEST_SIZE, 1);
    bool made = HMAC(EVP_sha256(), key->data, (int)key->size, (const unsigned char *)message,
                     strlen(message), digest, NULL) != NULL;
    ct_text_drop(key);
    ct_text_add(key, digest, DIGEST_SIZE);
    return made;
}

ct_secret *aws_ses_password(const ct_secret *secret, unsigned form)
{
    if (form > CT_COUNT(regions))
        return NULL;
    const char *chain[] = {"11111111", form ? regions[form - 1] : "", "ses", "aws4_request",
                           "SendRawEmail"};
    CT_SCOPED_TEXT key = {0};
    ct_text_puts(&key, form ? "AWS4" : "");
    ct_text_add(&key, ct_secret_expose(secret), ct_secret_size(secret));
    for (size_t at = form ? 0 : CT_COUNT(chain) - 1; at < CT_COUNT(chain); at++)
        if (!sign(&key, chain[at]))
            return NULL;
    CT_SCOPED_TEXT versioned = {0};
    CT_SCOPED_TEXT password = {0};
    ct_text_putc(&versioned, form ? '\4' : '\2');
    ct_text_add(&versioned, key.data, key.size);
    ct_text_add_base64(&password, versioned.data, versioned.size);
    return ct_secret_new(password.data, password.size);
}
