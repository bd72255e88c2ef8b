/* Reads and patches named objects in one namespace.
 * Errors never quote a reply: the server's own may hold the whole Secret. */
#ifndef PROVIDERS_KUBERNETES_CLIENT_H
#define PROVIDERS_KUBERNETES_CLIENT_H

#include "access.h"

typedef struct {
    json_t *settings;   /* the store's */
    kube_access access; /* loaded on first use, and again when it expires or is refused */
} kube_client;

typedef struct {
    const char *api;  /* "api/v1" or "apis/apps/v1" */
    const char *kind; /* singular, lower case */
    const char *name;
} kube_object;

/* Whether Kubernetes could name an object so. Such a name is safe in a URL. */
bool kube_is_name(const char *name);

/* Reads an object. The caller owns `*found`. */
ct_status kube_get(kube_client *client, kube_object object, json_t **found, ct_error *error);
/* A JSON merge patch. CT_CONFLICT if it names a resourceVersion that is no longer current. */
ct_status kube_patch(kube_client *client, kube_object object, const json_t *patch, ct_error *error);
/* Asks, by a dry run, whether a patch would be allowed. */
ct_status kube_may_patch(kube_client *client, kube_object object, ct_error *error);

/* The member at a path such as "spec.template", or NULL. */
json_t *kube_field(const json_t *object, const char *path);

#endif
