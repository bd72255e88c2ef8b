#include "core/discover/literals.h"
#include "core/classify/heuristics.h"
#include "core/report/reader.h"
#include "core/report/search.h"

#include <ctype.h>

enum { WORD_LIMIT = 256, GAP_LIMIT = 16 };

#define ENDS " \t\r\n\"'`"
#define SIGNS ",;:=<>()[]{}@&|"

typedef struct {
    ct_secret *text;
    const char *name; /* of the variable that it stands in */
    ct_credential *exposed;
    bool is_hit;
} literal;

static bool has_kind(ct_span word, int (*is_kind)(int))
{
    for (size_t i = 0; i < word.size; i++)
        if (is_kind((unsigned char)word.data[i]))
            return true;
    return false;
}

/* Whether it is unlike the names of hosts, paths, classes and settings. */
static bool looks_like_password(ct_span word)
{
    if (span_count_until(word, "./=:") < word.size)
        return ct_value_is_random(word.data, word.size) && !span_find_byte(word, '.');
    if (has_kind(word, isupper) && has_kind(word, islower))
        return has_kind(word, isdigit) || span_count_until(word, "!#$%^*+~?") < word.size;
    return has_kind(word, isalpha) && span_count_until(word, "_-") == word.size;
}

/* Whether it stands for a value that is kept elsewhere, as os.environ[ or process.env.NAME does. */
static bool is_code(ct_span word, ct_span after)
{
    return byte_among(span_at(after, 0), "([") || span_count_until(word, "([{") < word.size ||
           byte_among(word.data[0], "$%-") || ct_is_typical_name(word) ||
           (span_find_byte(word, '.') && !has_kind(word, isdigit));
}

static void add_word(ct_literals *literals, ct_span word, const char *name)
{
    if (word.size > WORD_LIMIT || ct_value_is_common(word.data, word.size) ||
        ct_value_is_blank(word.data, word.size) || ct_value_is_path(word.data, word.size))
        return;
    void **slot = ct_map_slot(&literals->by_text, word.data, word.size);
    if (*slot)
        return;
    literal *added = *slot = ct_alloc(1, sizeof *added);
    *added = (literal){.text = ct_secret_new(word.data, word.size), .name = name};
    ct_list_add(&literals->all, added);
    ct_wanted_add(&literals->wanted, word, added);
}

static bool is_secrets_name(ct_span word)
{
    return word.size <= WORD_LIMIT && ct_name_read(word.data, word.size) >= CT_NAME_ISSUED;
}

/* Adds what the text sets a secret's name to: what is in quotes, or else one word. */
static void add_named(ct_literals *literals, ct_span rest, const char *name)
{
    for (ct_span word; span_next_word(&rest, ENDS SIGNS, &word);) {
        ct_span gap = {rest.data, span_count(rest, " \t\"']=:>,")};
        if (gap.size > GAP_LIMIT || span_count_until(gap, "=:>,") == gap.size ||
            !is_secrets_name(word))
            continue;
        ct_span value = span_after(rest, gap.size);
        char last = gap.data[gap.size - 1];
        ct_span room = {value.data, value.size > WORD_LIMIT ? WORD_LIMIT + 1 : value.size};
        size_t size = span_count_until(room, last == '"'    ? "\"\n"
                                             : last == '\'' ? "'\n"
                                                            : ENDS ",;<&");
        if (size && !is_code((ct_span){value.data, size}, span_after(value, size)))
            add_word(literals, (ct_span){value.data, size}, name);
    }
}

static void add_shaped(ct_literals *literals, ct_span rest, const char *name)
{
    for (ct_span word; span_next_word(&rest, ENDS SIGNS, &word);)
        if (looks_like_password(word) && !is_code(word, rest))
            add_word(literals, word, name);
}

/* `unread` says that no reader knew where the values of this text start and end. */
static void add_text(ct_literals *literals, ct_span text, const char *name, bool unread)
{
    if (span_count_until(text, ENDS) == text.size)
        return;
    add_named(literals, text, name);
    if (unread || span_count_until(span_trim(text), "\"'\n") < span_trim(text).size)
        add_shaped(literals, text, name);
}

static bool is_text(ct_span bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (!isprint((unsigned char)bytes.data[i]) && !isspace((unsigned char)bytes.data[i]))
            return false;
    return true;
}

static void add_variable(ct_literals *literals, const ct_variable *variable, bool is_whole_store)
{
    ct_span value = span_of_secret(variable->value);
    CT_SCOPED_TEXT decoded = {0};
    add_text(literals, value, variable->name, is_whole_store);
    /* Code that was taken for settings leaves its quotes in the value. */
    if (byte_among(span_at(value, 0), "\"'") && ct_name_is_secret(variable->name)) {
        CT_SCOPED_TEXT setting = {0};
        ct_text_puts(&setting, "password=");
        text_add_span(&setting, value);
        add_named(literals, span_of_text(&setting), variable->name);
    }
    if (!ct_text_decode_base64(&decoded, value.data, value.size) ||
        !is_text(span_of_text(&decoded)))
        return;
    ct_span inner = span_trim(span_of_text(&decoded));
    add_text(literals, inner, variable->name, true);
    inner.data = ct_value_core(inner.data, &inner.size);
    if (inner.size && (ct_name_is_secret(variable->name) || looks_like_password(inner)))
        add_word(literals, inner, variable->name);
}

/* A file in no known format is one variable, which is named after it. */
static bool is_whole_store(const ct_survey *survey, const ct_variable *variable)
{
    return variable->index + 1 == ct_variables_count(survey->variables) &&
           strcmp(ct_variables_at(survey->variables, 0)->name, variable->name) == 0 &&
           !ct_is_typical_name(span_of(variable->name));
}

void ct_literals_gather(ct_literals *literals, const ct_list *stores)
{
    CT_EACH (const ct_survey, survey, stores) {
        for (size_t i = 0; i < ct_variables_count(survey->variables); i++) {
            const ct_variable *variable = ct_variables_at(survey->variables, i);
            if (!(variable->flags & CT_VARIABLE_OTHER_READING))
                add_variable(literals, variable, is_whole_store(survey, variable));
        }
        for (size_t i = 0; i < ct_variables_count(survey->remarks); i++) {
            const ct_variable *remark = ct_variables_at(survey->remarks, i);
            if (remark->flags == CT_VARIABLE_UNNAMED)
                add_text(literals, span_of_secret(remark->value), remark->name, true);
        }
    }
}

static void on_hit(void *hits, void *owner, size_t offset, size_t size)
{
    (void)offset, (void)size;
    literal *hit = owner;
    if (!hit->is_hit)
        ct_list_add(hits, hit);
    hit->is_hit = true;
}

static void on_known(void *known, void *owner, size_t offset, size_t size)
{
    (void)owner, (void)offset, (void)size;
    *(bool *)known = true;
}

static bool contains(ct_span whole, ct_span part)
{
    return memmem(whole.data, whole.size, part.data, part.size) != NULL;
}

/* Whether the word is a part or a spelling of a credential that is already found. */
static bool is_accounted_for(const ct_discovery *found, const ct_needles *secrets, ct_span word)
{
    bool known = false;
    ct_wanted_search(secrets, word, on_known, &known);
    CT_EACH (const ct_credential, each, &found->credentials)
        known = known || contains(span_of(each->login.id), word) ||
                (each->login.secret && contains(span_of_secret(each->login.secret), word));
    return known;
}

static ct_credential *add_credential(ct_discovery *found, const literal *word)
{
    ct_credential *added = ct_alloc(1, sizeof *added);
    *added = (ct_credential){
        .login.secret = ct_secret_copy(word->text),
        .variables = json_pack("[o]", ct_json_text(word->name)),
        .facts = json_array(),
        .class = {CT_CLASS_SECRET, "secret in a store's text",
                  "credturn cannot tell whose it is: change it where it was issued, and in that "
                  "text"}};
    ct_secret_guard(added->login.secret);
    ct_list_add(&found->credentials, added);
    return added;
}

ct_list ct_literals_expose(ct_literals *literals, const ct_text *text, ct_discovery *found)
{
    CT_SCOPED_LIST hits = {0};
    ct_list shown = {0};
    ct_needles secrets = {0};
    ct_wanted_search(&literals->wanted, span_of_text(text), on_hit, &hits);
    CT_EACH (ct_credential, each, &found->credentials)
        if (hits.count && each->login.secret)
            ct_wanted_add(&secrets, span_of_secret(each->login.secret), each);
    CT_EACH (literal, hit, &hits) {
        hit->is_hit = false;
        if (!hit->exposed && !is_accounted_for(found, &secrets, span_of_secret(hit->text)))
            hit->exposed = add_credential(found, hit);
        if (hit->exposed)
            ct_list_add(&shown, hit->exposed);
    }
    ct_needles_drop(&secrets);
    return shown;
}

void ct_literals_drop(ct_literals *literals)
{
    CT_EACH (literal, each, &literals->all) {
        ct_secret_drop(&each->text);
        ct_free(each);
    }
    ct_list_drop(&literals->all);
    ct_map_drop(&literals->by_text);
    ct_needles_drop(&literals->wanted);
}
