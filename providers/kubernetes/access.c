#include "access.h"

#include <string.h>

void kube_access_drop(kube_access *access)
{
    ct_free(access->server);
    ct_free(access->ca_pem);
    ct_free(access->certificate_pem);
    ct_secret_drop(&access->token);
    ct_secret_drop(&access->key_pem);
    *access = (kube_access){0};
}

static void set_secret(ct_secret **slot, const char *bytes, size_t size)
{
    ct_secret_drop(slot);
    *slot = ct_secret_new(bytes, size);
    ct_secret_guard(*slot);
}

void kube_access_set_token(kube_access *access, const char *token)
{
    token += strspn(token, " \t\r\n");
    set_secret(&access->token, token, strcspn(token, " \t\r\n"));
}

void kube_access_set_key(kube_access *access, const char *pem)
{
    set_secret(&access->key_pem, pem, strlen(pem));
}

ct_status kube_access_read_token(kube_access *access, const char *path, ct_error *error)
{
    CT_SCOPED_TEXT token = {0};
    if (ct_file_read(path, KUBE_FILE_LIMIT, &token, error) != CT_OK)
        return error->status;
    kube_access_set_token(access, ct_text_string(&token));
    return CT_OK;
}
