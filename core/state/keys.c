#include "keys.h"

#include <limits.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/kdf.h>
#include <openssl/pem.h>
#include <string.h>

enum { NONCE_SIZE = 12, TAG_SIZE = 16 };

void ct_hex_encode(char *hex, const unsigned char *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t at = 0; at < size; at++) {
        *hex++ = digits[bytes[at] >> 4];
        *hex++ = digits[bytes[at] & 15];
    }
    *hex = '\0';
}

static void derive(unsigned char *key, const ct_secret *master, const char *purpose)
{
    EVP_PKEY_CTX *hkdf = EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, NULL);
    size_t size = CT_KEY_SIZE;
    ct_crypto_must(hkdf && EVP_PKEY_derive_init(hkdf) > 0 &&
                   EVP_PKEY_CTX_set_hkdf_md(hkdf, EVP_sha256()) > 0 &&
                   EVP_PKEY_CTX_set1_hkdf_key(hkdf, (const unsigned char *)ct_secret_expose(master),
                                              (int)ct_secret_size(master)) > 0 &&
                   EVP_PKEY_CTX_add1_hkdf_info(hkdf, (const unsigned char *)purpose,
                                               (int)strlen(purpose)) > 0 &&
                   EVP_PKEY_derive(hkdf, key, &size) > 0);
    EVP_PKEY_CTX_free(hkdf);
}

static EVP_PKEY *signing_key(const ct_keys *keys)
{
    EVP_PKEY *key =
        EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, keys->signing, CT_KEY_SIZE);
    ct_crypto_must(key);
    return key;
}

static EVP_PKEY *verifying_key(const ct_public_key *public_key)
{
    EVP_PKEY *key =
        EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, public_key->bytes, CT_KEY_SIZE);
    ct_crypto_must(key);
    return key;
}

void ct_keys_derive(ct_keys *keys, const ct_secret *master)
{
    derive(keys->fingerprint, master, "credturn fingerprint 1");
    derive(keys->sealing, master, "credturn sealing 1");
    derive(keys->signing, master, "credturn signing 1");
    derive(keys->head, master, "credturn head 1");
    EVP_PKEY *key = signing_key(keys);
    size_t size = CT_KEY_SIZE;
    ct_crypto_must(EVP_PKEY_get_raw_public_key(key, keys->public_key.bytes, &size));
    EVP_PKEY_free(key);
}

ct_digest ct_keys_mac(const unsigned char *key, const void *bytes, size_t size)
{
    unsigned char mac[32];
    ct_crypto_must(HMAC(EVP_sha256(), key, CT_KEY_SIZE, bytes, size, mac, NULL));
    ct_digest digest;
    ct_hex_encode(digest.hex, mac, sizeof mac);
    return digest;
}

/* `box` is the nonce, `size` bytes that are turned in place, and the tag. */
static bool turn(const ct_keys *keys, const char *id, unsigned char *box, size_t size, bool seal)
{
    unsigned char *text = box + NONCE_SIZE, *tag = text + size;
    EVP_CIPHER_CTX *gcm = EVP_CIPHER_CTX_new();
    int length;
    ct_crypto_must(
        gcm && size < INT_MAX &&
        EVP_CipherInit_ex(gcm, EVP_aes_256_gcm(), NULL, keys->sealing, box, seal) &&
        EVP_CipherUpdate(gcm, NULL, &length, (const unsigned char *)id, (int)strlen(id)) &&
        EVP_CipherUpdate(gcm, text, &length, text, (int)size));
    bool done = (seal || EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_GCM_SET_TAG, TAG_SIZE, tag) > 0) &&
                EVP_CipherFinal_ex(gcm, tag, &length) > 0 &&
                (!seal || EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_GCM_GET_TAG, TAG_SIZE, tag) > 0);
    EVP_CIPHER_CTX_free(gcm);
    return done;
}

char *ct_keys_seal(const ct_keys *keys, const char *id, const json_t *body)
{
    unsigned char nonce[NONCE_SIZE], tag[TAG_SIZE] = {0};
    ct_random(nonce, sizeof nonce);
    CT_SCOPED_TEXT box = {0};
    ct_text_add(&box, nonce, sizeof nonce);
    ct_text_add_json(&box, body);
    size_t size = box.size - NONCE_SIZE;
    ct_text_add(&box, tag, sizeof tag);
    ct_crypto_must(turn(keys, id, (unsigned char *)box.data, size, true));
    ct_text sealed = {0};
    ct_text_add_base64(&sealed, box.data, box.size);
    return ct_text_take(&sealed);
}

json_t *ct_keys_unseal(const ct_keys *keys, const char *id, const char *sealed)
{
    CT_SCOPED_TEXT box = {0};
    if (!ct_text_decode_base64(&box, sealed, strlen(sealed)) || box.size < NONCE_SIZE + TAG_SIZE)
        return NULL;
    size_t size = box.size - NONCE_SIZE - TAG_SIZE;
    if (!turn(keys, id, (unsigned char *)box.data, size, false))
        return NULL;
    return json_loadb(box.data + NONCE_SIZE, size, JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);
}

void ct_keys_sign(const ct_keys *keys, const char *message, unsigned char *signature)
{
    EVP_PKEY *key = signing_key(keys);
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    size_t size = CT_SIGNATURE_SIZE;
    ct_crypto_must(signer && EVP_DigestSignInit(signer, NULL, NULL, NULL, key) > 0 &&
                   EVP_DigestSign(signer, signature, &size, (const unsigned char *)message,
                                  strlen(message)) > 0);
    EVP_MD_CTX_free(signer);
    EVP_PKEY_free(key);
}

bool ct_public_key_verify(const ct_public_key *public_key, const char *message,
                          const unsigned char *signature)
{
    EVP_PKEY *key = verifying_key(public_key);
    EVP_MD_CTX *verifier = EVP_MD_CTX_new();
    ct_crypto_must(verifier && EVP_DigestVerifyInit(verifier, NULL, NULL, NULL, key) > 0);
    bool valid = EVP_DigestVerify(verifier, signature, CT_SIGNATURE_SIZE,
                                  (const unsigned char *)message, strlen(message)) == 1;
    EVP_MD_CTX_free(verifier);
    EVP_PKEY_free(key);
    ERR_clear_error();
    return valid;
}

char *ct_public_key_pem(const ct_public_key *public_key)
{
    EVP_PKEY *key = verifying_key(public_key);
    BIO *memory = BIO_new(BIO_s_mem());
    ct_crypto_must(memory && PEM_write_bio_PUBKEY(memory, key));
    char *bytes;
    long size = BIO_get_mem_data(memory, &bytes);
    char *pem = ct_strndup(bytes, (size_t)size);
    BIO_free(memory);
    EVP_PKEY_free(key);
    return pem;
}

bool ct_public_key_parse(const char *pem, size_t size, ct_public_key *public_key)
{
    BIO *memory = BIO_new_mem_buf(pem, (int)size);
    /* The empty passphrase keeps OpenSSL from asking for one at the terminal. */
    char passphrase[] = "";
    EVP_PKEY *key = memory ? PEM_read_bio_PUBKEY(memory, NULL, NULL, passphrase) : NULL;
    size_t key_size = CT_KEY_SIZE;
    bool parsed = key && EVP_PKEY_id(key) == EVP_PKEY_ED25519 &&
                  EVP_PKEY_get_raw_public_key(key, public_key->bytes, &key_size);
    EVP_PKEY_free(key);
    BIO_free(memory);
    ERR_clear_error();
    return parsed;
}

ct_digest ct_public_key_id(const ct_public_key *key)
{
    ct_digest id = ct_sha256(key->bytes, sizeof key->bytes);
    id.hex[16] = '\0';
    return id;
}
