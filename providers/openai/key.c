#include "key.h"

#include <ctype.h>
#include <openssl/sha.h>
#include <string.h>

/* "OpenAI" in base64. Other vendors use "sk-" too, but only OpenAI's keys hold this. */
static const char marker[] = "T3BlbkFJ";
enum { MARKER_SIZE = sizeof marker - 1, SHORTEST_HALF = 4, SHORTEST_KEY = 19, LONGEST_KEY = 512 };
enum { OLD_HALF = 20 };

static const struct {
    const char *prefix;
    openai_kind kind;
} prefixes[] = {
    {"sk-proj-", OPENAI_PROJECT_KEY},    {"sk-svcacct-", OPENAI_PROJECT_KEY},
    {"sk-service-", OPENAI_PROJECT_KEY}, {"sk-admin-", OPENAI_ADMIN_KEY},
    {"sk-None-", OPENAI_LEGACY_KEY},     {"sk-", OPENAI_LEGACY_KEY},
};

/* A key is a prefix, a head, the marker and a tail. */
typedef struct {
    openai_kind kind;
    size_t head, tail;
    bool is_named; /* the prefix is "sk-", a service account's name and "-" */
} shape;

static bool is_key_byte(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9') || byte == '-' || byte == '_';
}

static bool is_filler(const char *head, size_t size)
{
    return memcmp(head, head + 1, size - 1) == 0;
}

/* Whether the marker at `middle` follows a hyphen and the head of a key of 2024, which has only
 * letters and digits. */
static bool follows_name(const char *bytes, const char *middle)
{
    size_t head = 0;
    while (middle - head > bytes && isalnum((unsigned char)*(middle - head - 1)))
        head++;
    const char *hyphen = middle - head - 1;
    return head == OLD_HALF && hyphen > bytes + strlen("sk-") && *hyphen == '-';
}

static shape shape_of(const char *bytes, size_t size)
{
    for (size_t i = 0; i < CT_COUNT(prefixes) && size <= LONGEST_KEY; i++) {
        size_t skip = strlen(prefixes[i].prefix);
        if (size < skip || memcmp(bytes, prefixes[i].prefix, skip) != 0)
            continue;
        const char *head = bytes + skip;
        const char *middle = memmem(head, size - skip, marker, MARKER_SIZE);
        if (!middle)
            break;
        shape found = {.kind = prefixes[i].kind, .head = (size_t)(middle - head)};
        found.tail = size - skip - found.head - MARKER_SIZE;
        bool is_bare = i == CT_COUNT(prefixes) - 1;
        /* An account may be called "admin" or "admin-bot", but admin keys were never this short. */
        bool is_old = found.tail == OLD_HALF && found.kind != OPENAI_LEGACY_KEY;
        if ((is_bare || is_old) && follows_name(bytes, middle)) {
            found = (shape){OPENAI_PROJECT_KEY, OLD_HALF, found.tail, is_bare};
            head = middle - OLD_HALF;
        }
        /* With only "sk-" to go by, a hyphen ends another vendor's prefix, as in "sk-ant-". */
        bool other_vendor = is_bare && memchr(head, '-', found.head);
        if (other_vendor || found.head < SHORTEST_HALF || found.tail < SHORTEST_HALF ||
            is_filler(head, found.head))
            break;
        return found;
    }
    return (shape){.kind = OPENAI_NO_KEY};
}

static void add_finding(const ct_variable *variable, const char *key, size_t size,
                        ct_findings *found)
{
    ct_finding *finding = ct_findings_add(found);
    finding->login.secret = ct_secret_new(key, size);
    if (!(variable->flags & CT_VARIABLE_UNNAMED))
        json_object_set_new(finding->facts, "variable", ct_json_text(variable->name));
    size_t offset = (size_t)(key - ct_secret_expose(variable->value));
    ct_finding_place(finding, (ct_place){variable, offset, size, CT_FIELD_SECRET, CT_PLAIN});
}

/* Looks for a key in one word. The key may follow other letters, as in "Bearer%20sk-proj-". Since a
 * name can be anything, the "sk-" of "task-sk-proj-" begins a key only if no later one does. */
static void search_word(const ct_variable *variable, const char *word, const char *end,
                        ct_findings *found)
{
    if (end - word > LONGEST_KEY)
        word = end - LONGEST_KEY;
    const char *key = NULL;
    const char *start = memmem(word, (size_t)(end - word), "sk-", 3);
    for (; start; start = memmem(start + 1, (size_t)(end - start - 1), "sk-", 3)) {
        shape seen = shape_of(start, (size_t)(end - start));
        bool is_doubtful = seen.is_named && start > word && isalpha((unsigned char)start[-1]);
        if (seen.kind == OPENAI_NO_KEY || (is_doubtful && key))
            continue;
        key = start;
        if (!is_doubtful)
            break;
    }
    if (key)
        add_finding(variable, key, (size_t)(end - key), found);
}

void openai_recognise(const ct_variables *seen, ct_findings *found)
{
    for (size_t i = 0; i < ct_variables_count(seen); i++) {
        const ct_variable *variable = ct_variables_at(seen, i);
        const char *rest = ct_secret_expose(variable->value);
        const char *limit = rest + ct_secret_size(variable->value);
        const char *word;
        while ((word = memmem(rest, (size_t)(limit - rest), marker, MARKER_SIZE))) {
            const char *end = word;
            while (word > rest && is_key_byte(word[-1]))
                word--;
            while (end < limit && is_key_byte(*end))
                end++;
            search_word(variable, word, end, found);
            rest = end;
        }
    }
}

bool openai_is_plain(const ct_secret *key)
{
    size_t size = ct_secret_size(key);
    for (size_t i = 0; i < size; i++)
        if (!is_key_byte(ct_secret_expose(key)[i]))
            return false;
    return size >= SHORTEST_KEY && size <= LONGEST_KEY;
}

openai_kind openai_kind_of(const ct_secret *key)
{
    return openai_is_plain(key) ? shape_of(ct_secret_expose(key), ct_secret_size(key)).kind
                                : OPENAI_NO_KEY;
}

bool openai_is_misshapen(const ct_secret *key)
{
    shape found = shape_of(ct_secret_expose(key), ct_secret_size(key));
    bool usual_head = found.head == OLD_HALF || found.head == 58 || found.head == 74;
    return usual_head && found.tail != found.head;
}

/* Compares a key with a redacted value. The form is undocumented. Both "sk-proj-****abcd" and
 * "sk-abc...def" have been seen. */
bool openai_fits(const char *redacted, const ct_secret *key)
{
    size_t shown = strcspn(redacted, "*.");
    const char *ending = redacted + shown + strspn(redacted + shown, "*.");
    size_t ending_size = strlen(ending);
    size_t size = ct_secret_size(key);
    const char *bytes = ct_secret_expose(key);
    return ending_size >= OPENAI_ENDING_SIZE && shown + ending_size <= size &&
           memcmp(redacted, bytes, shown) == 0 &&
           memcmp(ending, bytes + size - ending_size, ending_size) == 0;
}

json_t *openai_digest(const ct_secret *key)
{
    unsigned char digest[SHA256_DIGEST_LENGTH] = {0};
    if (!SHA256((const unsigned char *)ct_secret_expose(key), ct_secret_size(key), digest))
        return NULL;
    CT_SCOPED_TEXT hex = {0};
    ct_text_add_hex(&hex, digest, sizeof digest / 2);
    return json_string(hex.data);
}
