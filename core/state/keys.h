/* The keys that one master key yields, and all that is done with them. Thread-safe. */
#ifndef CORE_STATE_KEYS_H
#define CORE_STATE_KEYS_H

#include "core/util/util.h"

enum { CT_MASTER_KEY_MINIMUM = 32, CT_KEY_SIZE = 32, CT_SIGNATURE_SIZE = 64 };

typedef struct {
    unsigned char bytes[CT_KEY_SIZE];
} ct_public_key;

typedef struct {
    unsigned char fingerprint[CT_KEY_SIZE], sealing[CT_KEY_SIZE], signing[CT_KEY_SIZE],
        head[CT_KEY_SIZE];
    ct_public_key public_key;
} ct_keys;

void ct_keys_derive(ct_keys *keys, const ct_secret *master);
/* HMAC-SHA-256 under one of the keys. */
ct_digest ct_keys_mac(const unsigned char *key, const void *bytes, size_t size);

/* AES-256-GCM, as base64 that opens only with the same `id`. Unsealing gives NULL for anything
 * else. Caller frees. */
char *ct_keys_seal(const ct_keys *keys, const char *id, const json_t *body);
json_t *ct_keys_unseal(const ct_keys *keys, const char *id, const char *sealed);

/* Ed25519. */
void ct_keys_sign(const ct_keys *keys, const char *message, unsigned char *signature);
bool ct_public_key_verify(const ct_public_key *key, const char *message,
                          const unsigned char *signature);
char *ct_public_key_pem(const ct_public_key *key); /* caller frees */
bool ct_public_key_parse(const char *pem, size_t size, ct_public_key *key);
ct_digest ct_public_key_id(const ct_public_key *key); /* 16 digits, for people to compare */

/* For an OpenSSL call that can fail only for want of memory. */
static inline void ct_crypto_must(bool succeeded)
{
    if (!succeeded)
        ct_out_of_memory();
}
/* Writes 2 * size digits and a NUL. */
void ct_hex_encode(char *hex, const unsigned char *bytes, size_t size);

#endif
