/* Settings inside a value: Password=x in a connection string, ?token=x in a URL, "apiKey": "x" in
 * JSON, password: x in YAML, --password x on a command line, and Bearer x in a header. */
#include "core/classify/heuristics.h"
#include "core/util/span.h"

/* Each look is bounded, so that a value full of settings takes linear time. */
enum { GAP_LIMIT = 4, VALUE_LIMIT = 256 };

/* Flags that always take their value as the next word, as --password-stdin does not. */
static const char FLAGS[] = "--password --passwd --requirepass --masterauth --token --access-token "
                            "--auth-token --api-key --secret-key --client-secret";

static bool among(ct_span word, const char *words)
{
    return ct_word_among(word.data, word.size, words);
}

static ct_span start_of(ct_span text, size_t limit)
{
    return (ct_span){text.data, text.size < limit ? text.size : limit};
}

static ct_span skip(ct_span text, const char *set)
{
    return span_after(text, span_count(start_of(text, GAP_LIMIT), set));
}

/* Returns the value up to one of `stops`, without base64's padding. */
static ct_span value_at(ct_span text, const char *stops)
{
    size_t size = 0;
    while (size < text.size && size < VALUE_LIMIT && !byte_among(text.data[size], stops))
        size++;
    while (size > 1 && text.data[size - 1] == '=')
        size--;
    return (ct_span){text.data, size};
}

static bool is_basic_login(ct_span encoded)
{
    CT_SCOPED_TEXT login = {0};
    if (!ct_text_decode_base64(&login, encoded.data, encoded.size / 4 * 4))
        return false;
    for (size_t i = 0; i < login.size; i++) {
        if (login.data[i] < ' ' || login.data[i] > '~')
            return false;
    }
    return span_find_byte(span_of_text(&login), ':');
}

static bool is_http_credential(ct_span scheme, ct_span value)
{
    if (span_is(scheme, "Basic"))
        return is_basic_login(value);
    return ct_value_has_issued_run(value.data, value.size) &&
           !ct_value_is_made_up(value.data, value.size);
}

/* Whether `rest` is a colon and the line's last word. Any other colon may be a sentence's. */
static bool is_yaml_value(ct_span rest)
{
    if (!span_take(&rest, ": "))
        return false;
    size_t size = span_count_until(start_of(rest, VALUE_LIMIT), " \r\n");
    return size > 2 && (size == rest.size || byte_among(rest.data[size], "\r\n"));
}

/* Moves `rest` past what stands between a name and its value. False if it is no setting. */
static bool take_separator(ct_span name, bool header, ct_span *rest)
{
    bool quoted = span_take(rest, "\"") || span_take(rest, "'") || span_take(rest, "\\\"");
    ct_span sign = skip(*rest, " ");
    if (span_starts(sign, "=") ||
        (span_starts(sign, ":") && (quoted || header || is_yaml_value(*rest))))
        *rest = span_after(sign, 1);
    else if (sign.data == rest->data || span_starts(sign, "-") || !among(name, FLAGS))
        return false;
    *rest = skip(*rest, quoted ? " \"'\\" : " \"'");
    return true;
}

static ct_name_sense sense_of_setting(ct_span name)
{
    if (among(name, "pwd --masterauth"))
        return CT_NAME_PASSWORD;
    return among(name, "sig signature auth") ? CT_NAME_ISSUED : ct_name_read(name.data, name.size);
}

bool ct_setting_is_secret(const char *name_data, size_t name_size, const char *rest_data,
                          size_t size)
{
    ct_span name = {name_data, name_size}, rest = {rest_data, size};
    if (!byte_among(span_at(rest, 0), "=: \"'\\"))
        return false;
    if ((span_is(name, "Bearer") || span_is(name, "Basic")) && span_take(&rest, " "))
        return is_http_credential(name, value_at(rest, "\"', \r\n$="));
    bool header = among(name, "authorization x-api-key");
    bool may_be_empty = span_starts(rest, "= ");
    if (!take_separator(name, header, &rest))
        return false;
    ct_name_sense sense = sense_of_setting(name);
    if (sense < CT_NAME_ISSUED)
        return false;
    if (header)
        span_take(&rest, "Bearer ");
    ct_span value = value_at(rest, header ? "\"',\r\n" : "\"';&, \r\n");
    /* In "token= limit=5", the equals sign belongs to the next setting. */
    if (may_be_empty && value.size)
        value.size = 1 + span_count_until(span_after(value, 1), "=");
    const char *fallback = ct_value_default(value.data, value.size, &value.size);
    value.data = fallback ? fallback : value.data;
    if (ct_value_is_blank(value.data, value.size) || span_starts(value, "$") ||
        span_starts(value, "********") || ct_value_is_path(value.data, value.size) ||
        among(value, "true false yes no {{"))
        return false;
    if (span_is(name, "PWD") && span_starts(value, "/"))
        return false;
    if (sense == CT_NAME_PASSWORD)
        return true;
    return !ct_value_is_made_up(value.data, value.size) &&
           (ct_value_has_issued_run(value.data, value.size) ||
            (!among(name, "key") && value.size >= 12));
}
