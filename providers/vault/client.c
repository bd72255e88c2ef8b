#include "client.h"

#include <string.h>

static ct_status resolve_token(const json_t *settings, ct_secret **token, ct_error *error)
{
    json_t *usual = json_pack("{ss}", "env", "VAULT_TOKEN");
    const json_t *given = json_object_get(settings, "token");
    ct_status status = ct_secret_resolve(given ? given : usual, token, error);
    json_decref(usual);
    return status == CT_OK ? CT_OK : ct_wrap(error, "cannot get the Vault token");
}

static char *url_of(const json_t *settings, const char *path)
{
    ct_text url = {0};
    ct_text_printf(&url, "%s/v1", ct_json_string(settings, "address"));
    while (*path) {
        size_t size = strcspn(path, "/");
        ct_text_putc(&url, '/');
        ct_text_add_percent(&url, path, size);
        path += size + (path[size] == '/');
    }
    return ct_text_take(&url);
}

static ct_status send_once(const json_t *settings, const ct_secret *token, vault_call call,
                           ct_http_reply *reply, ct_error *error)
{
    const char *namespace = ct_json_string(settings, "namespace");
    CT_SCOPED char *scope = namespace ? ct_format("X-Vault-Namespace: %s", namespace) : NULL;
    CT_SCOPED char *url = url_of(settings, call.path);
    /* A Vault proxy may be set to refuse requests without X-Vault-Request. */
    const char *headers[] = {"X-Vault-Request: true", "Content-Type: application/json", scope,
                             NULL};
    ct_http_request request = {
        .method = call.body ? "POST" : "GET",
        .url = url,
        .headers = headers,
        .secret_header = "X-Vault-Token: ",
        .secret = token,
        .body = call.body ? call.body->data : NULL,
        .body_size = call.body ? call.body->size : 0,
        .tls.ca_file = ct_json_string(settings, "ca_file"),
        .changes = call.changes,
    };
    return kit_send(ct_json_string(settings, "address"), NULL, &request, reply, error);
}

ct_status vault_send(const json_t *settings, ct_secret **token, vault_call call,
                     ct_http_reply *reply, ct_error *error)
{
    if (!*token && resolve_token(settings, token, error) != CT_OK)
        return error->status;
    ct_status status = send_once(settings, *token, call, reply, error);
    CT_SCOPED_SECRET current = NULL;
    if (status != CT_OK || reply->status != 403 ||
        resolve_token(settings, &current, &(ct_error){0}) != CT_OK ||
        ct_secret_equal(current, *token))
        return status;
    ct_secret_drop(token);
    *token = ct_secret_copy(current);
    ct_http_reply_drop(reply);
    *reply = (ct_http_reply){0};
    return send_once(settings, *token, call, reply, error);
}

ct_status vault_refusal(const ct_http_reply *reply, bool changes, ct_error *error)
{
    long code = reply->status;
    if (code == 403) {
        ct_fail(error, CT_FAILED, "Vault denied permission (HTTP 403)");
        return ct_hint(error, "check `mount`, and that the token is valid and has `read` and "
                              "`update` on the secret");
    }
    if (code >= 300 && code < 400) {
        ct_fail(error, CT_FAILED, "Vault redirected the request (HTTP %ld)", code);
        return ct_hint(error, "set `address` to the active node or its load balancer");
    }
    /* 412 comes from a replica that has not caught up yet. */
    ct_status status = code == 412 ? CT_TRANSIENT : kit_http_status(reply, changes);
    ct_fail(error, status, "Vault answered HTTP %ld%s", code,
            code == 503 ? ": it may be sealed" : "");
    kit_retry_after(reply, error);
    return ct_hint(error, "look at `vault status` and the server's log");
}

json_t *vault_parse(const ct_http_reply *reply)
{
    return json_loadb(ct_text_string(&reply->body), reply->body.size,
                      JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
}
