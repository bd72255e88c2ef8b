#include "rollout.h"

#include <string.h>
#include <strings.h>

enum {
    DEFAULT_TIMEOUT_MS = 10 * 60 * 1000,
    SHORTEST_POLL_MS = 100,
    LONGEST_POLL_MS = 3000,
    ANNOTATION_NAME_LIMIT = 63,
};

typedef struct {
    const char *name, *short_name;
    /* Rolled out means that each of `counts` has come to equal `wanted`. */
    const char *wanted, *counts[3];
} workload_kind;

static const workload_kind kinds[] = {
    {"deployment",
     "deploy",
     "spec.replicas",
     {"status.updatedReplicas", "status.availableReplicas", "status.replicas"}},
    {"statefulset",
     "sts",
     "spec.replicas",
     {"status.updatedReplicas", "status.readyReplicas", "status.replicas"}},
    {"daemonset",
     "ds",
     "status.desiredNumberScheduled",
     {"status.updatedNumberScheduled", "status.numberAvailable", "status.currentNumberScheduled"}},
};

typedef struct {
    const workload_kind *kind; /* NULL if the entry is malformed */
    kube_object object;
} workload;

/* Whether the text names this kind. As kubectl takes it: deploy, Deployment, deployments,
 * deployment.apps. */
static bool names_kind(const char *word, const workload_kind *kind)
{
    if (strcasecmp(word, kind->short_name) == 0)
        return true;
    if (strncasecmp(word, kind->name, strlen(kind->name)) != 0)
        return false;
    word += strlen(kind->name);
    word += *word == 's';
    return *word == '\0' || strcmp(word, ".apps") == 0;
}

static size_t workload_count(const json_t *settings)
{
    return json_array_size(json_object_get(settings, "restart"));
}

static workload workload_at(const json_t *settings, size_t index)
{
    const char *entry =
        json_string_value(json_array_get(json_object_get(settings, "restart"), index));
    const char *slash = strchr(entry, '/');
    if (!slash || !kube_is_name(slash + 1))
        return (workload){0};
    CT_SCOPED char *word = ct_strndup(entry, (size_t)(slash - entry));
    for (size_t i = 0; i < CT_COUNT(kinds); i++)
        if (names_kind(word, &kinds[i]))
            return (workload){&kinds[i], {"apis/apps/v1", kinds[i].name, slash + 1}};
    return (workload){0};
}

ct_status kube_rollout_check_names(const json_t *settings, ct_error *error)
{
    for (size_t i = 0; i < workload_count(settings); i++) {
        if (!workload_at(settings, i).kind) {
            ct_fail(error, CT_INVALID, "entry %zu of a kubernetes store's `restart` is no workload",
                    i + 1);
            return ct_hint(error, "write deployment/NAME, statefulset/NAME or daemonset/NAME");
        }
    }
    return CT_OK;
}

/* Reads a count. The server leaves out a count of zero. */
static json_int_t count_at(const json_t *object, const char *path)
{
    return json_integer_value(kube_field(object, path));
}

static bool is_text(const json_t *value, const char *text)
{
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

/* Why a new template would leave old pods running, or NULL. */
static const char *obstacle(const json_t *state)
{
    if (json_is_true(kube_field(state, "spec.paused")))
        return "it is paused";
    if (is_text(kube_field(state, "spec.updateStrategy.type"), "OnDelete"))
        return "its update strategy is OnDelete";
    if (count_at(state, "spec.updateStrategy.rollingUpdate.partition") > 0)
        return "its partition holds some pods back";
    return NULL;
}

/* The caller owns `*state`, which is set even when there is an obstacle. */
static ct_status look_at(kube_client *client, workload target, json_t **state, ct_error *error)
{
    if (kube_get(client, target.object, state, error) != CT_OK)
        return error->status;
    const char *reason = obstacle(*state);
    if (!reason)
        return CT_OK;
    ct_fail(error, CT_FAILED, "cannot restart %s/%s: %s", target.object.kind, target.object.name,
            reason);
    return ct_hint(error, "change that, or restart it with a `reload` command instead");
}

ct_status kube_rollout_prepare(kube_client *client, ct_error *error)
{
    ct_status status = CT_OK;
    for (size_t i = 0; status == CT_OK && i < workload_count(client->settings); i++) {
        workload target = workload_at(client->settings, i);
        json_t *state = NULL;
        status = look_at(client, target, &state, error);
        json_decref(state);
        if (status == CT_OK)
            status = kube_may_patch(client, target.object, error);
    }
    return status;
}

/* kubectl's restartedAt holds a time, so a retry would restart again. This one holds the token,
 * and is named after the Secret so that two stores can restart one workload. */
static char *annotation_name(const json_t *settings)
{
    const char *secret = ct_json_string(settings, "secret");
    if (strlen(secret) > ANNOTATION_NAME_LIMIT)
        secret += strlen(secret) - ANNOTATION_NAME_LIMIT;
    return ct_format("restart.credturn/%s", secret + strspn(secret, ".-"));
}

static ct_status start(kube_client *client, kube_rollout *rollout, ct_error *error)
{
    CT_SCOPED char *annotation = annotation_name(client->settings);
    json_t *patch = json_pack("{s{s{s{s{ss}}}}}", "spec", "template", "metadata", "annotations",
                              annotation, rollout->token);
    ct_status status = CT_OK;
    while (status == CT_OK && rollout->started < workload_count(client->settings)) {
        workload target = workload_at(client->settings, rollout->started);
        status = kube_patch(client, target.object, patch, error);
        rollout->started += status == CT_OK;
    }
    json_decref(patch);
    return status;
}

static bool has_stalled(const json_t *state)
{
    size_t i;
    const json_t *conditions = kube_field(state, "status.conditions"), *condition;
    json_array_foreach (conditions, i, condition)
        if (is_text(json_object_get(condition, "type"), "Progressing") &&
            is_text(json_object_get(condition, "reason"), "ProgressDeadlineExceeded"))
            return true;
    return false;
}

static ct_status judge(workload target, const json_t *state, const char *annotation,
                       const char *token, ct_error *error)
{
    /* After `kubectl rollout undo` the counts are complete, but the pods are the old ones. */
    const json_t *annotations = kube_field(state, "spec.template.metadata.annotations");
    if (!is_text(json_object_get(annotations, annotation), token))
        return ct_fail(error, CT_FAILED, "someone undid the restart");
    if (count_at(state, "status.observedGeneration") < count_at(state, "metadata.generation"))
        return ct_fail(error, CT_WAIT, "its controller has not seen the restart yet");
    if (has_stalled(state))
        return ct_fail(error, CT_FAILED, "its rollout passed its progress deadline");

    json_int_t wanted = count_at(state, target.kind->wanted);
    for (size_t i = 0; i < CT_COUNT(target.kind->counts); i++) {
        json_int_t count = count_at(state, target.kind->counts[i]);
        if (count != wanted)
            return ct_fail(error, CT_WAIT, "%s is %lld, not %lld", target.kind->counts[i], count,
                           wanted);
    }
    if (count_at(state, "status.terminatingReplicas") > 0)
        return ct_fail(error, CT_WAIT, "its old pods are still terminating");
    return CT_OK;
}

static ct_status watch(kube_client *client, const kube_rollout *rollout, workload target,
                       ct_error *error)
{
    CT_SCOPED char *annotation = annotation_name(client->settings);
    json_t *state = NULL;
    ct_status looked = look_at(client, target, &state, error);
    ct_status status =
        looked == CT_OK ? judge(target, state, annotation, rollout->token, error) : looked;
    json_decref(state);
    if (status == CT_OK || looked != CT_OK)
        return status;

    int64_t waited = ct_clock_ms() - rollout->began_ms;
    if (status == CT_WAIT &&
        waited >= ct_setting_integer(client->settings, "restart_timeout", DEFAULT_TIMEOUT_MS)) {
        error->status = CT_FAILED;
        ct_wrap(error, "no rollout within `restart_timeout`");
    }
    int64_t delay = SHORTEST_POLL_MS + waited / 4;
    error->delay_ms = delay < LONGEST_POLL_MS ? delay : LONGEST_POLL_MS;
    ct_wrap(error, "%s/%s", target.object.kind, target.object.name);
    return ct_hint(error, "see: kubectl -n %s describe %s/%s",
                   ct_json_string(client->settings, "namespace"), target.object.kind,
                   target.object.name);
}

ct_status kube_rollout_advance(kube_client *client, kube_rollout *rollout, const char *token,
                               ct_error *error)
{
    if (!rollout->token || strcmp(rollout->token, token) != 0) {
        ct_free(rollout->token);
        *rollout = (kube_rollout){ct_strdup(token), 0, ct_clock_ms()};
    }
    ct_status status = start(client, rollout, error);
    for (size_t i = 0; status == CT_OK && i < workload_count(client->settings); i++)
        status = watch(client, rollout, workload_at(client->settings, i), error);
    return status;
}
