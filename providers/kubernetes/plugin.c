/* The `kubernetes` store: the keys of one Secret. */
#include "owner.h"
#include "rollout.h"

#include <credturn/plugin.h>

#include <string.h>

#define LAST_APPLIED "kubectl.kubernetes.io/last-applied-configuration"

struct ct_store {
    kube_client client;
    kube_rollout rollout;
};

static const ct_setting settings[] = {
    {"namespace", CT_SETTING_TEXT, true, "The namespace of the Secret and its workloads.", NULL},
    {"secret", CT_SETTING_TEXT, true, "The Secret's name.", NULL},
    {"restart", CT_SETTING_TEXT_LIST, false,
     "Workloads to roll and wait for, as deployment/NAME, statefulset/NAME or daemonset/NAME.",
     NULL},
    {"restart_timeout", CT_SETTING_DURATION, false, "How long to wait for them; default 10m.",
     NULL},
    {"sync_timeout", CT_SETTING_DURATION, false,
     "How long to wait for a controller that owns the Secret; default 2m for External Secrets.",
     NULL},
    {"kubeconfig", CT_SETTING_PATH, false,
     "The file to log in with; default KUBECONFIG, ~/.kube/config, then the pod's account.", NULL},
    {"context", CT_SETTING_TEXT, false, "The kubeconfig's context; default its current one.", NULL},
    {"service_account", CT_SETTING_PATH, false,
     "In a pod, the folder with token and ca.crt to log in with instead of a kubeconfig.", NULL},
    {0},
};

static ct_status check_settings(const json_t *given, ct_error *error)
{
    static const char *const names[] = {"namespace", "secret"};
    for (size_t i = 0; i < CT_COUNT(names); i++) {
        if (!kube_is_name(ct_json_string(given, names[i]))) {
            ct_fail(error, CT_INVALID, "`%s` of a kubernetes store is not a Kubernetes name",
                    names[i]);
            return ct_hint(error, "use only lower-case letters, digits, - and .");
        }
    }
    if (json_object_get(given, "service_account") &&
        (json_object_get(given, "kubeconfig") || json_object_get(given, "context"))) {
        ct_fail(error, CT_INVALID, "a kubernetes store has two ways to log in");
        return ct_hint(error, "keep either `service_account`, or `kubeconfig` and `context`");
    }
    return kube_rollout_check_names(given, error);
}

/* Names the store. Several clusters may each have a Secret of this name. */
static char *store_name(const json_t *given)
{
    const char *context = ct_json_string(given, "context");
    const char *kubeconfig = ct_json_string(given, "kubeconfig");
    ct_text name = {0};
    ct_text_printf(&name, "kubernetes:%s/%s", ct_json_string(given, "namespace"),
                   ct_json_string(given, "secret"));
    if (context)
        ct_text_printf(&name, "@%s", context);
    if (kubeconfig)
        ct_text_printf(&name, " (%s)", kubeconfig);
    return ct_text_take(&name);
}

static ct_status open_store(const json_t *given, ct_store **store, ct_store_info *info,
                            ct_error *error)
{
    if (check_settings(given, error) != CT_OK)
        return error->status;
    *store = ct_alloc(1, sizeof **store);
    (*store)->client.settings = json_deep_copy(given);
    info->name = store_name(given);
    info->restarts = json_array_size(json_object_get(given, "restart")) > 0;
    return CT_OK;
}

static void close_store(ct_store *store)
{
    if (!store)
        return;
    json_decref(store->client.settings);
    kube_access_drop(&store->client.access);
    ct_free(store->rollout.token);
    ct_free(store);
}

static kube_object the_secret(const ct_store *store)
{
    return (kube_object){"api/v1", "secret", ct_json_string(store->client.settings, "secret")};
}

/* Adds each member of `data`, decoded, under `label` or else its own key. False if any is not
 * base64. */
static bool add_decoded(ct_variables *list, json_t *data, const char *label)
{
    bool all_valid = true;
    const char *key;
    json_t *value;
    json_object_foreach (data, key, value) {
        CT_SCOPED_TEXT bytes = {0};
        /* Go writes an empty byte string as null at times. */
        bool valid = json_is_null(value) || (json_is_string(value) &&
                                             ct_text_decode_base64(&bytes, json_string_value(value),
                                                                   json_string_length(value)));
        if (valid)
            ct_variables_add(list, label ? label : key, ct_text_string(&bytes), bytes.size);
        all_valid &= valid;
    }
    return all_valid;
}

/* `kubectl apply` keeps the whole manifest in an annotation: `stringData` as text, which a search
 * of the annotation finds, and `data` in base64. */
static void add_remarks(ct_variables *remarks, json_t *annotations)
{
    const char *key;
    json_t *value;
    json_object_foreach (annotations, key, value) {
        if (!json_is_string(value))
            continue;
        CT_SCOPED char *label = ct_format("the annotation %s", key);
        ct_variables_add(remarks, label, json_string_value(value), json_string_length(value));
        if (strcmp(key, LAST_APPLIED) == 0) {
            json_t *manifest = json_loads(json_string_value(value), 0, NULL);
            add_decoded(remarks, json_object_get(manifest, "data"), label);
            json_decref(manifest);
        }
    }
}

static ct_status read_store(ct_store *store, ct_snapshot *snapshot, ct_error *error)
{
    json_t *secret = NULL;
    if (kube_get(&store->client, the_secret(store), &secret, error) != CT_OK)
        return error->status;
    snapshot->own = secret;
    if (!add_decoded(snapshot->variables, json_object_get(secret, "data"), NULL))
        return ct_fail(error, CT_FAILED, "the API server sent a Secret that is not in base64");
    add_remarks(snapshot->remarks, kube_field(secret, "metadata.annotations"));
    return CT_OK;
}

static void release(void *own)
{
    json_decref(own);
}

static ct_status prepare(ct_store *store, const ct_snapshot *snapshot, ct_edit *edits, size_t count,
                         ct_error *error)
{
    (void)edits;
    (void)count;
    if (kit_flag(snapshot->own, "immutable")) {
        ct_fail(error, CT_FAILED, "the Secret is immutable");
        return ct_hint(error, "create it again without `immutable`, or take this store out of the "
                              "configuration and rotate with --output");
    }
    if (kube_may_patch(&store->client, the_secret(store), error) != CT_OK)
        return error->status;
    return kube_rollout_prepare(&store->client, error);
}

static ct_status write_store(ct_store *store, const ct_snapshot *snapshot, const ct_edit *edits,
                             size_t count, const char *token, ct_error *error)
{
    (void)token;
    CT_SCOPED_VARIABLES changed = ct_edits_apply(edits, count);
    json_t *data = json_object();
    for (size_t i = 0; i < ct_variables_count(changed); i++) {
        const ct_variable *variable = ct_variables_at(changed, i);
        CT_SCOPED_TEXT encoded = {0};
        ct_text_add_base64(&encoded, ct_secret_expose(variable->value),
                           ct_secret_size(variable->value));
        json_object_set_new(data, variable->name, json_string(ct_text_string(&encoded)));
    }
    json_t *patch = json_pack("{s{sO} so}", "metadata", "resourceVersion",
                              kube_field(snapshot->own, "metadata.resourceVersion"), "data", data);
    ct_status status = kube_patch(&store->client, the_secret(store), patch, error);
    json_decref(patch);
    return status;
}

static ct_status restart(ct_store *store, const char *token, ct_error *error)
{
    return kube_rollout_advance(&store->client, &store->rollout, token, error);
}

static void find_owner(const ct_store *store, const ct_snapshot *snapshot, ct_owner *owner)
{
    kube_owner_of(snapshot->own, owner);
    owner->wait_ms = ct_setting_integer(store->client.settings, "sync_timeout", owner->wait_ms);
}

static ct_status hurry(ct_store *store, const ct_snapshot *snapshot, ct_error *error)
{
    return kube_owner_hurry(&store->client, the_secret(store), snapshot->own, error);
}

static const ct_store_type kubernetes_store = {
    .version = CT_VERSION,
    .name = "kubernetes",
    .settings = settings,
    .admin_variables = (const char *const[]){NULL},
    .open = open_store,
    .close = close_store,
    .read = read_store,
    .release = release,
    .prepare = prepare,
    .write = write_store,
    .restart = restart,
    .owner = find_owner,
    .hurry = hurry,
};

static const ct_store_type *const stores[] = {&kubernetes_store, NULL};

CT_PLUGIN(kubernetes) = {CT_VERSION, NULL, stores};
