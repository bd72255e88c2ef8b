#include "owner.h"

#include <stdio.h>
#include <string.h>

#define DATA_HASH "reconcile.external-secrets.io/data-hash"

enum { SYNC_MS = 120000, SELF_HEAL_MS = 10000, GLANCE_MS = 3000 };

typedef struct {
    const char *title;
    const char *group, *kind; /* of an owner reference; a NULL kind stands for any in the group */
    const char *mark;         /* a label or an annotation */
    bool mark_names_it;
    ct_owner_kind behaviour;
    int64_t wait_ms;
    const char *source;
} writer;

/* A controller copies the marks of the tool that deployed its resource, so it comes first. */
static const writer WRITERS[] = {
    {"External Secrets", "external-secrets.io/", "ExternalSecret", DATA_HASH, false,
     CT_OWNER_REVERTS, SYNC_MS, "the secret that its ExternalSecret reads"},
    {"Sealed Secrets", "bitnami.com/", "SealedSecret", NULL, false, CT_OWNER_REVERTS_LATER,
     GLANCE_MS, "its SealedSecret"},
    {"CloudNativePG", "postgresql.cnpg.io/", NULL, "cnpg.io/cluster", true, CT_OWNER_KEEPS_USER, 0,
     NULL},
    {"Argo CD", NULL, NULL, "argocd.argoproj.io/tracking-id", true, CT_OWNER_MAY_REVERT,
     SELF_HEAL_MS, "its manifest in git"},
    {"Argo CD", NULL, NULL, "argocd.argoproj.io/instance", true, CT_OWNER_MAY_REVERT, SELF_HEAL_MS,
     "its manifest in git"},
    {"Flux", NULL, NULL, "kustomize.toolkit.fluxcd.io/name", true, CT_OWNER_REVERTS_LATER,
     GLANCE_MS, "its manifest in git"},
    {"Helm", NULL, NULL, "meta.helm.sh/release-name", true, CT_OWNER_REVERTS_LATER, GLANCE_MS,
     "the release's values"},
};

static const char *mark_on(const json_t *secret, const char *key)
{
    const char *value = ct_json_string(kube_field(secret, "metadata.annotations"), key);
    return value ? value : ct_json_string(kube_field(secret, "metadata.labels"), key);
}

/* Finds the Secret's reference to this writer's resource; with NULL, to any controller's. */
static const json_t *reference_to(const json_t *secret, const writer *wanted)
{
    size_t index;
    const json_t *each;
    json_array_foreach (kube_field(secret, "metadata.ownerReferences"), index, each) {
        const char *version = kit_text(each, "apiVersion");
        if (wanted ? wanted->group && strncmp(version, wanted->group, strlen(wanted->group)) == 0 &&
                         (!wanted->kind || kit_same(kit_text(each, "kind"), wanted->kind))
                   : kit_flag(each, "controller"))
            return each;
    }
    return NULL;
}

static void describe(ct_owner *owner, const writer *found, const char *name)
{
    *owner = (ct_owner){found->behaviour, .source = found->source, .wait_ms = found->wait_ms};
    /* Argo CD's mark goes on after the application's name. */
    (void)snprintf(owner->name, sizeof owner->name, *name ? "%s (%.*s)" : "%s", found->title,
                   (int)strcspn(name, ":"), name);
}

void kube_owner_of(const json_t *secret, ct_owner *owner)
{
    const json_t *controller = reference_to(secret, NULL);
    for (const writer *each = WRITERS; each < WRITERS + CT_COUNT(WRITERS); each++) {
        const json_t *reference = reference_to(secret, each);
        const char *mark = each->mark ? mark_on(secret, each->mark) : NULL;
        if (reference || (mark && (each->group || !controller))) {
            describe(owner, each,
                     reference             ? kit_text(reference, "name")
                     : each->mark_names_it ? mark
                                           : "");
            return;
        }
    }
    if (controller)
        describe(owner,
                 &(writer){kit_text(controller, "kind"), .behaviour = CT_OWNER_MAY_REVERT,
                           .wait_ms = SELF_HEAL_MS, .source = "whatever that controller reads"},
                 kit_text(controller, "name"));
}

static ct_status annotate(kube_client *client, kube_object object, const char *key, ct_error *error)
{
    CT_SCOPED char *value =
        ct_format("credturn-%jd-%jd", (intmax_t)ct_now(), (intmax_t)ct_clock_ms());
    json_auto_t *patch = json_pack("{s{s{ss}}}", "metadata", "annotations", key, value);
    return kube_patch(client, object, patch, error);
}

/* External Secrets reads its source when `force-sync` on its resource changes, and when the
 * Secret's hash no longer fits. The second needs no right beyond those on the Secret. */
ct_status kube_owner_hurry(kube_client *client, kube_object object, const json_t *secret,
                           ct_error *error)
{
    const json_t *reference = reference_to(secret, &WRITERS[0]);
    const char *version = reference ? kit_text(reference, "apiVersion") : "";
    const char *name = reference ? kit_text(reference, "name") : "";
    CT_SCOPED char *api = ct_format("apis/%s", version);
    if (reference && kube_is_name(version + strlen(WRITERS[0].group)) && kube_is_name(name) &&
        annotate(client, (kube_object){api, "externalsecret", name}, "force-sync",
                 &(ct_error){0}) == CT_OK)
        return CT_OK;
    return reference || mark_on(secret, DATA_HASH) ? annotate(client, object, DATA_HASH, error)
                                                   : CT_OK;
}
