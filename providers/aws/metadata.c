/* The credentials that AWS hands to a container or an instance. */
#include "chain.h"

#include <string.h>
#include <strings.h>

/* Off AWS nothing answers at the instance's address, so that wait is short. */
enum { INSTANCE_TIMEOUT_MS = 2000, TOKEN_FILE_LIMIT = 64 << 10 };

static ct_status fetch(ct_http_request request, ct_text *body, ct_error *error)
{
    CT_SCOPED_REPLY reply = {0};
    request.allow_link_local = true;
    if (ct_http_send(&request, &reply, error))
        return error->status;
    if (reply.status != 200)
        return ct_fail(error, kit_http_status(&reply, false), "HTTP %ld", reply.status);
    ct_text_puts(body, ct_text_string(&reply.body));
    return CT_OK;
}

static ct_status fetch_key(ct_http_request request, aws_key *key, ct_error *error)
{
    CT_SCOPED_TEXT body = {0};
    if (fetch(request, &body, error))
        return error->status;
    json_auto_t *answer = json_loads(ct_text_string(&body), 0, NULL);
    return aws_key_from_json(answer, key, error);
}

static ct_secret *first_line(const ct_text *content)
{
    const char *text = ct_text_string(content);
    ct_secret *line = ct_secret_new(text, strcspn(text, "\r\n"));
    ct_secret_guard(line);
    return line;
}

bool aws_container_is_configured(void)
{
    return ct_getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") ||
           ct_getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI");
}

ct_status aws_container_key(aws_key *key, ct_error *error)
{
    const char *relative = ct_getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    CT_SCOPED char *url = relative
                              ? ct_format("http://169.254.170.2/%s", relative + (*relative == '/'))
                              : ct_strdup(ct_getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI"));
    if (!url)
        return ct_fail(error, CT_FAILED, "this container has no role");

    const char *token_file = ct_getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    const char *token_text = ct_getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    CT_SCOPED_TEXT content = {0};
    if (token_file && ct_file_read(token_file, TOKEN_FILE_LIMIT, &content, error))
        return error->status;
    if (!token_file && token_text)
        ct_text_puts(&content, token_text);
    CT_SCOPED_SECRET token = content.size ? first_line(&content) : NULL;

    ct_http_request request = {.method = "GET",
                               .url = url,
                               .secret_header = token ? "Authorization: " : NULL,
                               .secret = token};
    return fetch_key(request, key, error) ? ct_wrap(error, "the container's role") : CT_OK;
}

bool aws_instance_is_enabled(void)
{
    const char *disabled = ct_getenv("AWS_EC2_METADATA_DISABLED");
    return !disabled || strcasecmp(disabled, "true") != 0;
}

static char *instance_url(const char *path, const char *role)
{
    const char *base = ct_getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    if (!base)
        base = "http://169.254.169.254";
    ct_text url = {0};
    ct_text_add(&url, base, strlen(base) - (base[strlen(base) - 1] == '/'));
    ct_text_printf(&url, "/latest/%s", path);
    ct_text_add_percent(&url, role, strcspn(role, "\r\n"));
    return ct_text_take(&url);
}

/* Fetches the instance's token. Version 2 of the protocol: a session token first. */
static ct_status instance_token(ct_secret **token, ct_error *error)
{
    static const char *const headers[] = {"X-aws-ec2-metadata-token-ttl-seconds: 60", NULL};
    CT_SCOPED char *url = instance_url("api/token", "");
    ct_http_request request = {.method = "PUT",
                               .url = url,
                               .headers = headers,
                               .body = "",
                               .timeout_ms = INSTANCE_TIMEOUT_MS};
    CT_SCOPED_TEXT body = {0};
    if (fetch(request, &body, error)) {
        error->status = CT_FAILED;
        return ct_wrap(error, "none are set, and no instance role answers");
    }
    *token = first_line(&body);
    return CT_OK;
}

ct_status aws_instance_key(aws_key *key, ct_error *error)
{
    static const char roles[] = "meta-data/iam/security-credentials/";
    if (!aws_instance_is_enabled())
        return ct_fail(error, CT_FAILED, "AWS_EC2_METADATA_DISABLED rules out the instance's role");
    CT_SCOPED_SECRET token = NULL;
    if (instance_token(&token, error))
        return error->status;

    CT_SCOPED char *list_url = instance_url(roles, "");
    ct_http_request request = {.method = "GET",
                               .url = list_url,
                               .secret_header = "X-aws-ec2-metadata-token: ",
                               .secret = token,
                               .timeout_ms = INSTANCE_TIMEOUT_MS};
    CT_SCOPED_TEXT role = {0};
    if (fetch(request, &role, error))
        return ct_wrap(error, "the instance's role");
    CT_SCOPED char *role_url = instance_url(roles, ct_text_string(&role));
    request.url = role_url;
    return fetch_key(request, key, error) ? ct_wrap(error, "the instance's role") : CT_OK;
}
