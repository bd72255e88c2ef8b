/* The controllers and deployment tools that write a Secret, known by the signs they leave on it. */
#ifndef PROVIDERS_KUBERNETES_OWNER_H
#define PROVIDERS_KUBERNETES_OWNER_H

#include "client.h"

#include <credturn/store.h>

/* Leaves `owner` as it is if the Secret has none. */
void kube_owner_of(const json_t *secret, ct_owner *owner);
/* Makes the Secret's owner read its source now, if it can be made to. */
ct_status kube_owner_hurry(kube_client *client, kube_object object, const json_t *secret,
                           ct_error *error);

#endif
