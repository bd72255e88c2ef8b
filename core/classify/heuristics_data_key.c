/* Keys that stored data depends on. Whoever simply changes one loses that data. */
#include "core/classify/heuristics.h"
#include "core/util/span.h"

#include <ctype.h>

#define KEY "encryption key"
#define FIRST "re-encrypt first, or the data stored under it is lost: "

static const ct_classification LARAVEL = {
    CT_CLASS_SECRET, KEY,
    FIRST "in Laravel, put the old key in APP_PREVIOUS_KEYS, run `php artisan key:generate`, save "
          "each encrypted value again, and then remove the old key"};
static const ct_classification FERNET = {
    CT_CLASS_SECRET, "Fernet key",
    FIRST "list a new key before the old one, pass each value through MultiFernet.rotate (in "
          "Airflow, run `airflow rotate-fernet-key`), and then remove the old key"};
static const ct_classification SALT = {
    CT_CLASS_SECRET, "salt",
    "re-encrypt first, or what was encrypted or hashed with it is lost: use the application's own "
    "migration, issue hashed keys and passwords anew, and only then change it"};
static const ct_classification OTHER = {
    CT_CLASS_SECRET, KEY,
    FIRST "use the application's own key rotation, or decrypt with the old key and encrypt with "
          "a new one, and only then remove the old key"};

static const struct {
    const char *name, *advice;
} FRAMEWORKS[] = {
    {"RAILS_MASTER_KEY",
     FIRST "copy out `bin/rails credentials:show`, make a new key and file with `bin/rails "
           "credentials:edit`, and rotate the secrets in it, which the old key could read"},
    {"BETTER_AUTH_SECRET", FIRST "list a new secret before the old one in BETTER_AUTH_SECRETS, and "
                                 "remove the old one once nothing is stored under it"},
    {"WEBUI_SECRET_KEY", FIRST "it encrypts OAuth tokens, so have users connect again after it "
                               "changes, or move the tokens to the new key"},
};

static bool has_word(const char *name, const char *words)
{
    ct_span rest = span_of(name);
    for (ct_span word; span_next_word(&rest, "_.- ", &word);)
        if (ct_word_among(word.data, word.size, words))
            return true;
    return false;
}

/* Whether the value is 32 bytes in URL-safe base64, with a sign that plain base64 lacks. */
static bool has_fernet_shape(ct_span value)
{
    for (size_t i = 0; i < 43; i++)
        if (!isalnum((unsigned char)span_at(value, i)) && !byte_among(span_at(value, i), "-_"))
            return false;
    return value.size == 44 && span_ends(value, "=") && span_count_until(value, "-_") < value.size;
}

ct_classification ct_data_key(const char *name, const char *value, size_t size)
{
    ct_span text = {value, size};
    bool key = strcasestr(name, "key") || strcasestr(name, "secret");
    /* CRYPTO_API_KEY is issued, like any other of a service. */
    if (has_word(name, "api apikey token url uri"))
        return (ct_classification){CT_CLASS_PLAIN, NULL, NULL};
    for (size_t i = 0; i < CT_COUNT(FRAMEWORKS); i++)
        if (strcmp(name, FRAMEWORKS[i].name) == 0)
            return (ct_classification){CT_CLASS_SECRET, KEY, FRAMEWORKS[i].advice};
    if (strcmp(name, "APP_KEY") == 0 || (key && span_starts(text, "base64:")))
        return LARAVEL;
    if (strcasestr(name, "fernet") || has_fernet_shape(text))
        return FERNET;
    if (has_word(name, "salt pepper"))
        return SALT;
    if ((strcasestr(name, "encrypt") && !strcasestr(name, "letsencrypt")) ||
        has_word(name, "aes aes128 aes256 aeskey masterkey") || strcmp(name, "SIG_KEY") == 0 ||
        (strcasestr(name, "key") && has_word(name, "master crypto cipher enc")))
        return OTHER;
    return (ct_classification){CT_CLASS_PLAIN, NULL, NULL};
}
