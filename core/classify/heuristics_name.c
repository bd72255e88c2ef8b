/* What a variable's name says about its value. Names are read as words, never as substrings,
 * which is what keeps TOKENIZERS_PARALLELISM and MAX_TOKENS plain. */
#include "core/classify/heuristics.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const char *text;
    size_t size;
} name_word;

static const char LOCATIONS[] = "file path dir directory folder location command cmd helper arn";
static const char IDENTIFIERS[] =
    "id ids uuid guid sid sha sha1 sha256 sha512 md5 hash digest checksum commit revision rev ref "
    "version fingerprint thumbprint etag tag nonce host hostname name bucket model branch "
    "traceparent cert certificate pubkey address";
static const char SETTINGS[] =
    "limit limits type length len size count min max ttl timeout expiry expires expire expiration "
    "lifetime seconds minutes hours days age interval url uri endpoint header prefix suffix "
    "enabled enable disabled required mode method algorithm alg format provider backend manager "
    "store region user username email port policy scope scopes issuer audience field alias "
    "rounds budget usage source namespace encoding rotation";
static const char PUBLIC_KEYS[] = "public pub publishable anon site";
static const char OTHER_KEYS[] = "sort partition cache routing foreign idempotency object project "
                                 "primary range group row lookup hot meta";
static const char OWN_KEYS[] = "secret signing sig encryption master app session cookie jwt hmac "
                               "fernet aes encrypt private crypto cipher";
static const char ISSUERS[] = "api client access aws s3 oauth consumer langfuse stripe";
static const char SERVERS[] =
    "database db postgres postgresql pg pgvector direct mysql mariadb "
    "mongo mongodb redis valkey amqp rabbitmq broker smtp jdbc datasource";
static const char PASSWORDS[] = "passphrase passcode passwords psk mnemonic";
/* These have other meanings in the middle of a name: FIRST_PASS_MODEL. */
static const char FINAL_PASSWORDS[] = "pass pw sshpass dbpass dbpw dbpwd pgpass smtppass adminpass "
                                      "rootpass rootpw bindpw requirepass storepass keypass";
/* Which of several copies a variable is: DB_PASS_PROD. */
static const char VARIANTS[] =
    "prod production staging stage dev test live old new ro rw admin root";

bool ct_word_among(const char *word, size_t size, const char *words)
{
    if (size == 0 || word[0] == '\0')
        return false;
    int first = tolower((unsigned char)word[0]);
    for (const char *at = words; (at = strchr(at, first)); at++) {
        if ((at == words || at[-1] == ' ') && strcspn(at, " ") == size &&
            strncasecmp(at, word, size) == 0)
            return true;
    }
    return false;
}

static bool among(name_word word, const char *words)
{
    return ct_word_among(word.text, word.size, words);
}

static bool ends_with(name_word word, const char *ending)
{
    size_t size = strlen(ending);
    return word.size >= size && strncasecmp(word.text + word.size - size, ending, size) == 0;
}

/* Words end at punctuation and where camelCase rises. A number at the end is left off. */
static bool next_word(const char **at, const char *end, name_word *word)
{
    while (*at < end && !isalpha((unsigned char)**at))
        ++*at;
    const char *start = *at;
    while (*at < end && isalnum((unsigned char)**at) &&
           !(*at > start && isupper((unsigned char)**at) && islower((unsigned char)(*at)[-1])))
        ++*at;
    *word = (name_word){start, (size_t)(*at - start)};
    while (word->size > 3 && isdigit((unsigned char)start[word->size - 1]))
        word->size--;
    return word->size > 0;
}

static ct_name_sense sense_of_key(name_word before)
{
    if (among(before, PUBLIC_KEYS) || among(before, "gpg"))
        return CT_NAME_PUBLIC;
    if (among(before, OTHER_KEYS))
        return CT_NAME_INNOCENT;
    return among(before, OWN_KEYS) ? CT_NAME_OWN_KEY : CT_NAME_ISSUED;
}

static bool is_final(name_word word, const char *end)
{
    for (const char *at = word.text + word.size; next_word(&at, end, &word);) {
        if (!among(word, VARIANTS))
            return false;
    }
    return true;
}

static ct_name_sense sense_of_word(name_word word, name_word before, const char *end)
{
    if (ends_with(word, "password") || ends_with(word, "passwd") || among(word, PASSWORDS) ||
        (among(word, FINAL_PASSWORDS) && is_final(word, end)) ||
        (before.size && among(word, "pwd")) ||
        (among(word, "phrase") && among(before, "pass seed")))
        return CT_NAME_PASSWORD;
    if (among(word, "key") || (among(word, "keys") && among(before, "api secret access")))
        return sense_of_key(before);
    if (ends_with(word, "secret") ||
        among(word,
              "secrets salt pepper secretkey privatekey masterkey appkey signingkey encryptionkey"))
        return CT_NAME_OWN_KEY;
    if (ends_with(word, "token") || ends_with(word, "apikey") || ends_with(word, "accesskey") ||
        among(word,
              "credential credentials creds authorization bearer authkey accountkey licensekey") ||
        (among(word, "tokens") && among(before, "api auth access bearer")) ||
        (before.size && among(word, "pat auth cookie") && is_final(word, end)))
        return CT_NAME_ISSUED;
    return CT_NAME_INNOCENT;
}

typedef struct {
    ct_name_sense strongest;
    name_word last, before_last;
    bool issuer, server, address;
} name_reading;

static name_reading read_words(const char *name, size_t size)
{
    name_reading reading = {0};
    const char *at = name, *end = name + size;
    for (name_word word; next_word(&at, end, &word);) {
        ct_name_sense sense = sense_of_word(word, reading.last, end);
        if (sense > reading.strongest)
            reading.strongest = sense;
        reading.issuer |= among(word, ISSUERS);
        reading.server |= among(word, SERVERS);
        reading.address |= among(word, "dsn webhook connstr connectionstring conninfo") ||
                           (reading.server && among(word, "url uri")) ||
                           (among(word, "string") && among(reading.last, "connection conn"));
        reading.before_last = reading.last;
        reading.last = word;
    }
    return reading;
}

ct_name_sense ct_name_read(const char *name, size_t size)
{
    name_reading reading = read_words(name, size);
    bool secret = reading.strongest >= CT_NAME_ISSUED;
    if (among(reading.last, LOCATIONS))
        return secret || reading.address ? CT_NAME_LOCATION : CT_NAME_PUBLIC;
    if (secret && among(reading.last, "id") && among(reading.before_last, "key"))
        return reading.issuer ? CT_NAME_KEY_ID : CT_NAME_PUBLIC;
    /* Vault's AppRole calls its password a secret id, and Telegram its key an API hash. */
    if ((among(reading.last, "id") && among(reading.before_last, "secret")) ||
        (among(reading.last, "hash") && among(reading.before_last, "api")))
        return CT_NAME_ISSUED;
    if (secret && among(reading.last, "hash") && reading.strongest == CT_NAME_PASSWORD)
        return CT_NAME_OWN_KEY;
    if (among(reading.last, IDENTIFIERS))
        return CT_NAME_PUBLIC;
    if (!secret || among(reading.last, SETTINGS)) {
        if (reading.address)
            return CT_NAME_ADDRESS;
        return secret ? CT_NAME_INNOCENT : reading.strongest;
    }
    if (reading.strongest == CT_NAME_OWN_KEY && reading.issuer)
        return CT_NAME_ISSUED;
    return reading.strongest;
}
