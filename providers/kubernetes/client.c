#include "client.h"

#include <string.h>

enum { NAME_LIMIT = 253, EXPIRY_MARGIN_SECONDS = 10 };

typedef struct {
    kube_object object;
    const json_t *patch; /* NULL for a GET */
    bool changes;        /* false makes a patch a dry run */
} kube_call;

bool kube_is_name(const char *name)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789.-");
    return size > 0 && size <= NAME_LIMIT && name[size] == '\0' && !strchr(".-", name[0]) &&
           !strchr(".-", name[size - 1]);
}

json_t *kube_field(const json_t *object, const char *path)
{
    size_t size = strcspn(path, ".");
    CT_SCOPED char *key = ct_strndup(path, size);
    json_t *member = json_object_get(object, key);
    return path[size] ? kube_field(member, path + size + 1) : member;
}

static ct_status send_once(const kube_client *client, const kube_call *call, ct_http_reply *reply,
                           ct_error *error)
{
    const kube_access *access = &client->access;
    const char *query = !call->patch    ? ""
                        : call->changes ? "?fieldManager=credturn"
                                        : "?dryRun=All";
    CT_SCOPED char *url = ct_format("%s/%s/namespaces/%s/%ss/%s%s", access->server,
                                    call->object.api, ct_json_string(client->settings, "namespace"),
                                    call->object.kind, call->object.name, query);
    CT_SCOPED_TEXT body = {0};
    if (call->patch)
        ct_text_add_json(&body, call->patch);
    const char *headers[] = {"Accept: application/json",
                             call->patch ? "Content-Type: application/merge-patch+json" : NULL,
                             NULL};
    ct_http_request request = {
        .method = call->patch ? "PATCH" : "GET",
        .url = url,
        .headers = headers,
        .secret_header = access->token ? "Authorization: Bearer " : NULL,
        .secret = access->token,
        .body = body.data,
        .body_size = body.size,
        .tls = {NULL, access->ca_pem, access->certificate_pem, access->key_pem},
        .changes = call->changes,
    };
    return kit_send(access->server, NULL, &request, reply, error);
}

/* Sends a call, after logging in if need be. Token files and exec plugins' tokens are short-lived,
 * so a kept login that is refused gets one fresh one. The refused request changed nothing. */
static ct_status send_logged_in(kube_client *client, const kube_call *call, ct_http_reply *reply,
                                ct_error *error)
{
    kube_access *access = &client->access;
    bool expired = access->expires_at && ct_now() + EXPIRY_MARGIN_SECONDS >= access->expires_at;
    if (access->server && !expired) {
        ct_status status = send_once(client, call, reply, error);
        if (status != CT_OK || reply->status != 401)
            return status;
        ct_http_reply_drop(reply);
        *reply = (ct_http_reply){0};
    }
    kube_access_drop(access);
    if (kube_access_load(client->settings, access, error) != CT_OK) {
        kube_access_drop(access);
        return error->status;
    }
    return send_once(client, call, reply, error);
}

static ct_status refusal(const kube_client *client, const kube_call *call,
                         const ct_http_reply *reply, ct_error *error)
{
    const char *namespace = ct_json_string(client->settings, "namespace");
    switch (reply->status) {
    case 401:
        ct_fail(error, CT_FAILED, "the API server does not accept the login (HTTP 401)");
        return ct_hint(error, "renew it; `kubectl auth whoami` shows whether it works");
    case 403:
        ct_fail(error, CT_FAILED, "permission denied (HTTP 403)");
        return ct_hint(error, "grant `get` and `patch` on %ss named %s in namespace %s",
                       call->object.kind, call->object.name, namespace);
    case 404:
        ct_fail(error, CT_FAILED, "there is none in namespace %s", namespace);
        return ct_hint(error, "check the name, the namespace and the context");
    case 409:
        return ct_fail(error, CT_CONFLICT, "someone else changed it meanwhile");
    default:
        break;
    }
    ct_fail(error, kit_http_status(reply, call->changes), "the API server answered HTTP %ld",
            reply->status);
    kit_retry_after(reply, error);
    return ct_hint(error, "its reply may quote secrets and is not shown: see the server's log "
                          "and the admission policies");
}

static ct_status perform(kube_client *client, kube_call call, ct_http_reply *reply, ct_error *error)
{
    ct_status status = send_logged_in(client, &call, reply, error);
    if (status == CT_OK && reply->status != 200)
        status = refusal(client, &call, reply, error);
    if (status == CT_OK)
        return CT_OK;
    return ct_wrap(error, "cannot %s %s/%s", call.patch ? "patch" : "get", call.object.kind,
                   call.object.name);
}

ct_status kube_get(kube_client *client, kube_object object, json_t **found, ct_error *error)
{
    CT_SCOPED_REPLY reply = {0};
    if (perform(client, (kube_call){object, NULL, false}, &reply, error) != CT_OK)
        return error->status;
    json_t *parsed = json_loadb(ct_text_string(&reply.body), reply.body.size, JSON_ALLOW_NUL, NULL);
    /* A patch with an empty version would be written unchecked. */
    if (json_string_length(kube_field(parsed, "metadata.resourceVersion")) == 0) {
        json_decref(parsed);
        ct_fail(error, CT_FAILED, "the reply for %s/%s is no Kubernetes object", object.kind,
                object.name);
        return ct_hint(error, "check that %s is the API server", client->access.server);
    }
    *found = parsed;
    return CT_OK;
}

ct_status kube_patch(kube_client *client, kube_object object, const json_t *patch, ct_error *error)
{
    CT_SCOPED_REPLY reply = {0};
    return perform(client, (kube_call){object, patch, true}, &reply, error);
}

ct_status kube_may_patch(kube_client *client, kube_object object, ct_error *error)
{
    CT_SCOPED_REPLY reply = {0};
    json_t *nothing = json_object();
    ct_status status = perform(client, (kube_call){object, nothing, false}, &reply, error);
    json_decref(nothing);
    return status;
}
