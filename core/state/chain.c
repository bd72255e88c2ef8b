#include "chain.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>

#define OPENING "{\"seq\":"
#define HASH_MEMBER ",\"hash\":\""
enum { DIGITS = 64, ENDING_SIZE = sizeof HASH_MEMBER - 1 + DIGITS + 2 };

ct_link ct_link_first(void)
{
    ct_link link = {0};
    memset(link.hash.hex, '0', DIGITS);
    return link;
}

bool ct_link_equal(const ct_link *a, const ct_link *b)
{
    return a->seq == b->seq && !strcmp(a->hash.hex, b->hash.hex);
}

static ct_link next_link(const ct_link *link, const char *body, size_t size)
{
    unsigned char hash[32];
    EVP_MD_CTX *sha = EVP_MD_CTX_new();
    ct_crypto_must(sha && EVP_DigestInit_ex(sha, EVP_sha256(), NULL) &&
                   EVP_DigestUpdate(sha, link->hash.hex, DIGITS) &&
                   EVP_DigestUpdate(sha, body, size) && EVP_DigestFinal_ex(sha, hash, NULL));
    EVP_MD_CTX_free(sha);
    ct_link next = {.seq = link->seq + 1};
    ct_hex_encode(next.hash.hex, hash, sizeof hash);
    return next;
}

void ct_chain_extend(ct_link *link, const char *members, ct_text *line)
{
    size_t start = line->size;
    ct_text_printf(line, OPENING "%" PRId64 ",", link->seq + 1);
    ct_text_puts(line, members);
    *link = next_link(link, line->data + start, line->size - start);
    ct_text_printf(line, HASH_MEMBER "%s\"}", link->hash.hex);
}

const char *ct_chain_follow(ct_link *link, const char *line, size_t size)
{
    char opening[40];
    size_t opening_size =
        (size_t)snprintf(opening, sizeof opening, OPENING "%" PRId64 ",", link->seq + 1);
    if (size < opening_size + ENDING_SIZE || memcmp(line, OPENING, strlen(OPENING)) != 0)
        return "is not in the form of a record";
    if (memcmp(line, opening, opening_size) != 0)
        return "is missing or out of order";
    ct_link next = next_link(link, line, size - ENDING_SIZE);
    char ending[ENDING_SIZE + 1];
    (void)snprintf(ending, sizeof ending, HASH_MEMBER "%s\"}", next.hash.hex);
    if (memcmp(line + size - ENDING_SIZE, ending, ENDING_SIZE) != 0)
        return "does not match its hash";
    *link = next;
    return NULL;
}

static char *signed_message(const ct_checkpoint *checkpoint)
{
    return ct_format("credturn checkpoint 1\n%" PRId64 "\n%s\n%s\n%s\n", checkpoint->link.seq,
                     checkpoint->link.hash.hex, checkpoint->time.text, checkpoint->key_id.hex);
}

ct_checkpoint ct_checkpoint_sign(const ct_keys *keys, const ct_link *link)
{
    ct_checkpoint checkpoint = {.link = *link,
                                .time = ct_time_format(ct_now()),
                                .key_id = ct_public_key_id(&keys->public_key)};
    CT_SCOPED char *message = signed_message(&checkpoint);
    ct_keys_sign(keys, message, checkpoint.signature);
    return checkpoint;
}

bool ct_checkpoint_is_signed_by(const ct_checkpoint *checkpoint, const ct_public_key *key)
{
    CT_SCOPED char *message = signed_message(checkpoint);
    return ct_public_key_verify(key, message, checkpoint->signature);
}

char *ct_checkpoint_line(const ct_checkpoint *checkpoint)
{
    char signature[2 * CT_SIGNATURE_SIZE + 1];
    ct_hex_encode(signature, checkpoint->signature, CT_SIGNATURE_SIZE);
    return ct_format("{\"checkpoint\":1,\"seq\":%" PRId64 ",\"hash\":\"%s\",\"time\":\"%s\","
                     "\"key\":\"%s\",\"signature\":\"%s\"}",
                     checkpoint->link.seq, checkpoint->link.hash.hex, checkpoint->time.text,
                     checkpoint->key_id.hex, signature);
}

/* Copies a member that is exactly `size` of the allowed characters. */
static bool take(const json_t *object, const char *name, const char *allowed, size_t size, char *to)
{
    const char *text = ct_json_string(object, name);
    if (!text || strlen(text) != size || strspn(text, allowed) != size)
        return false;
    memcpy(to, text, size + 1);
    return true;
}

bool ct_checkpoint_parse(const char *text, size_t size, ct_checkpoint *checkpoint)
{
    static const char hex[] = "0123456789abcdef";
    json_auto_t *document = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
    const json_t *inner = json_object_get(document, "checkpoint");
    const json_t *object = json_is_object(inner) ? inner : document;
    char signature[2 * CT_SIGNATURE_SIZE + 1];
    *checkpoint = (ct_checkpoint){.link.seq = json_integer_value(json_object_get(object, "seq"))};
    return json_integer_value(json_object_get(object, "checkpoint")) == 1 &&
           json_is_integer(json_object_get(object, "seq")) && checkpoint->link.seq >= 0 &&
           take(object, "hash", hex, DIGITS, checkpoint->link.hash.hex) &&
           take(object, "time", "0123456789-:TZ", 20, checkpoint->time.text) &&
           take(object, "key", hex, 16, checkpoint->key_id.hex) &&
           take(object, "signature", hex, sizeof signature - 1, signature) &&
           OPENSSL_hexstr2buf_ex(checkpoint->signature, CT_SIGNATURE_SIZE, NULL, signature, '\0');
}
