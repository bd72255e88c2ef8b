#include "core/util/sigv4.h"

#include "core/util/util.h"

#include <ctype.h>
#include <curl/curl.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
#define CONTENT_DIGEST "x-amz-content-sha256"

static void make_lower_case(char *text)
{
    for (; *text; text++)
        *text = (char)tolower((unsigned char)*text);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void sort(ct_list *texts)
{
    if (texts->count)
        qsort(texts->items, texts->count, sizeof *texts->items, by_text);
}

/* Whether a proxy may change this header on the way, so that it is left unsigned. */
static bool is_unsigned(const char *name)
{
    static const char *const names[] = {
        "connection",
        "expect",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
        "user-agent",
        "x-amzn-trace-id",
    };
    for (size_t at = 0; at < CT_COUNT(names); at++)
        if (strcmp(name, names[at]) == 0)
            return true;
    return false;
}

/* Adds a line to `headers`, which leads from a lower-case name to all its values. A line with no
 * value is skipped, since libcurl does not send it. */
static void note_header(json_t *headers, const char *line)
{
    CT_SCOPED char *name = ct_strdup(line);
    char *rest = strchr(name, ':');
    if (!rest)
        return;
    *rest++ = '\0';
    make_lower_case(name);
    if (is_unsigned(name) || !rest[strspn(rest, " \t")])
        return;
    const char *earlier = ct_json_string(headers, name);
    CT_SCOPED_TEXT value = {0};
    if (earlier)
        ct_text_printf(&value, "%s,", earlier);
    const char *gap = "";
    for (const char *word; (word = strsep(&rest, " \t"));)
        if (*word) {
            ct_text_printf(&value, "%s%s", gap, word);
            gap = " ";
        }
    json_object_set_new_nocheck(headers, name, json_string_nocheck(value.data));
}

/* Adds a header unless the caller gave it, and returns the value that is sent. */
static const char *supply(json_t *lines, json_t *headers, const char *name, const char *value)
{
    if (!json_object_get(headers, name)) {
        CT_SCOPED char *line = ct_format("%s: %s", name, value);
        json_array_append_new(lines, json_string_nocheck(line));
        note_header(headers, line);
    }
    return ct_json_string(headers, name);
}

/* Returns one part of a URL, or NULL. The caller frees it. */
static char *url_part(const char *url, CURLUPart which, unsigned flags)
{
    CURLU *parts = curl_url();
    char *part = NULL;
    curl_url_set(parts, CURLUPART_URL, url, CURLU_PATH_AS_IS);
    curl_url_get(parts, which, &part, flags);
    curl_url_cleanup(parts);
    return part;
}

static char *host_and_port(const char *url)
{
    CT_SCOPED char *host = url_part(url, CURLUPART_HOST, 0);
    CT_SCOPED char *port = url_part(url, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
    char *both = ct_format("%s%s%s", host, port ? ":" : "", port ? port : "");
    make_lower_case(both);
    return both;
}

/* Adds a path without its empty and dot segments, and encoded a second time. */
static void add_normal_path(ct_text *text, char *path)
{
    bool is_folder = *path && path[strlen(path) - 1] == '/';
    CT_SCOPED_LIST segments = {0};
    for (char *segment; (segment = strsep(&path, "/"));)
        if (strcmp(segment, "..") == 0)
            segments.count -= segments.count > 0;
        else if (*segment && strcmp(segment, ".") != 0)
            ct_list_add(&segments, segment);
    CT_EACH (char, segment, &segments) {
        ct_text_putc(text, '/');
        ct_text_add_percent(text, segment, strlen(segment));
    }
    if (is_folder || !segments.count)
        ct_text_putc(text, '/');
}

/* Adds a name or value of a query in the one encoding that AWS signs. */
static void add_encoded_anew(ct_text *text, char *given)
{
    for (char *plus = given; (plus = strchr(plus, '+'));)
        *plus = ' ';
    CT_SCOPED_TEXT plain = {0};
    if (!ct_text_decode_percent(&plain, given, strlen(given)))
        ct_text_puts(&plain, given);
    ct_text_add_percent(text, plain.data, plain.size);
}

/* Adds a query sorted by name, then value. Until then a space joins them, as it sorts first. */
static void add_sorted_query(ct_text *text, char *query)
{
    CT_SCOPED_LIST pairs = {0};
    for (char *value; (value = strsep(&query, "&"));) {
        if (!*value)
            continue;
        ct_text pair = {0};
        add_encoded_anew(&pair, strsep(&value, "="));
        ct_text_putc(&pair, ' ');
        if (value)
            add_encoded_anew(&pair, value);
        ct_list_add(&pairs, ct_text_take(&pair));
    }
    sort(&pairs);
    for (size_t at = 0; at < pairs.count; at++) {
        CT_SCOPED char *pair = pairs.items[at];
        pair[strcspn(pair, " ")] = '=';
        ct_text_printf(text, "%s%s", at ? "&" : "", pair);
    }
}

/* Adds a line for each header to `text`, and the list of their names to `names`. */
static void add_sorted_headers(ct_text *text, ct_text *names, json_t *headers)
{
    CT_SCOPED_LIST sorted = {0};
    const char *key;
    json_t *value;
    json_object_foreach (headers, key, value)
        ct_list_add(&sorted, (char *)key);
    sort(&sorted);
    CT_EACH (const char, name, &sorted) {
        ct_text_printf(text, "%s:%s\n", name, ct_json_string(headers, name));
        ct_text_printf(names, "%s%s", names->size ? ";" : "", name);
    }
}

/* Returns the digest of what AWS calls the canonical request. `names` gains the signed headers. */
static ct_digest digest_request(const ct_http_request *request, bool is_s3, json_t *headers,
                                const char *body_digest, ct_text *names)
{
    CT_SCOPED char *path = url_part(request->url, CURLUPART_PATH, 0);
    CT_SCOPED char *query = url_part(request->url, CURLUPART_QUERY, 0);
    CT_SCOPED_TEXT text = {0};
    ct_text_printf(&text, "%s\n", request->method ? request->method : "GET");
    if (is_s3)
        ct_text_puts(&text, path);
    else
        add_normal_path(&text, path);
    ct_text_putc(&text, '\n');
    add_sorted_query(&text, query);
    ct_text_putc(&text, '\n');
    add_sorted_headers(&text, names, headers);
    ct_text_printf(&text, "\n%s\n%s", ct_text_string(names), body_digest);
    return ct_sha256(text.data, text.size);
}

/* Replaces `key` with the HMAC of `text` under it. */
static bool chain(ct_text *key, const char *text)
{
    enum { SIZE = 32 };
    CT_SCOPED unsigned char *next = ct_alloc(SIZE, 1);
    bool made = HMAC(EVP_sha256(), key->data, (int)key->size, (const unsigned char *)text,
                     strlen(text), next, NULL);
    ct_text_drop(key);
    ct_text_add(key, next, SIZE);
    return made;
}

/* Adds the signature of `text`, under a key that is derived through each part of the scope. */
static bool add_signature(ct_text *to, const ct_secret *secret, const char *scope, const char *text)
{
    CT_SCOPED_TEXT key = {0};
    ct_text_puts(&key, "AWS4");
    ct_text_add(&key, ct_secret_expose(secret), ct_secret_size(secret));
    CT_SCOPED char *parts = ct_strdup(scope);
    for (char *rest = parts; rest;)
        if (!chain(&key, strsep(&rest, "/")))
            return false;
    if (!chain(&key, text))
        return false;
    ct_text_add_hex(to, key.data, key.size);
    return true;
}

ct_status ct_sigv4_sign(const ct_http_request *request, json_t *lines, ct_error *error)
{
    char region[65], service[65], more;
    if (sscanf(request->sigv4.scope, "aws:amz:%64[^:/]:%64[^:/]%c", region, service, &more) != 2 ||
        !request->sigv4.key_id || !request->sigv4.key)
        return ct_fail(error, CT_INVALID,
                       "signing needs a key, its id, and a scope like aws:amz:us-east-1:sts");
    json_auto_t *headers = json_object();
    for (size_t at = 0; at < json_array_size(lines); at++)
        note_header(headers, json_string_value(json_array_get(lines, at)));

    char now[sizeof "20260131T093000Z"] = "";
    (void)strftime(now, sizeof now, "%Y%m%dT%H%M%SZ",
                   gmtime_r(&(time_t){(time_t)ct_now()}, &(struct tm){0}));
    const char *moment = supply(lines, headers, "x-amz-date", now);
    CT_SCOPED char *host = host_and_port(request->url);
    supply(lines, headers, "host", host);
    bool is_s3 = strcmp(service, "s3") == 0;
    ct_digest body = ct_sha256(request->body, request->body ? request->body_size : 0);
    const char *stated = is_s3 ? supply(lines, headers, CONTENT_DIGEST, body.hex)
                               : ct_json_string(headers, CONTENT_DIGEST);

    CT_SCOPED_TEXT names = {0};
    ct_digest whole = digest_request(request, is_s3, headers, stated ? stated : body.hex, &names);
    CT_SCOPED char *scope = ct_format("%.8s/%s/%s/aws4_request", moment, region, service);
    CT_SCOPED char *text = ct_format(ALGORITHM "\n%s\n%s\n%s", moment, scope, whole.hex);
    CT_SCOPED_TEXT line = {0};
    ct_text_printf(&line,
                   "Authorization: " ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=",
                   request->sigv4.key_id, scope, ct_text_string(&names));
    if (!add_signature(&line, request->sigv4.key, scope, text))
        return ct_fail(error, CT_FAILED, "OpenSSL cannot compute HMAC-SHA256 with this key");
    json_array_append_new(lines, json_string_nocheck(line.data));
    return CT_OK;
}
