/* Kubernetes' credential plugins: a program that prints an ExecCredential. */
#include "access.h"

#include <credturn/store.h>

#include <string.h>

/* Makes the plugin's command line. NULL unless the command and all its arguments are text. */
static json_t *command_line(const json_t *exec, const char *folder)
{
    const char *command = ct_json_string(exec, "command");
    if (!command || !*command)
        return NULL;
    CT_SCOPED char *program = command[0] != '/' && strchr(command, '/')
                                  ? ct_format("%s/%s", folder, command)
                                  : ct_strdup(command);
    json_t *argv = json_pack("[o]", json_string_nocheck(program)), *argument;
    const json_t *arguments = json_object_get(exec, "args");
    size_t i;
    json_array_foreach (arguments, i, argument) {
        if (!json_is_string(argument)) {
            json_decref(argv);
            return NULL;
        }
        json_array_append(argv, argument);
    }
    return argv;
}

static json_t *cluster_info(const json_t *cluster, const kube_access *access)
{
    json_t *info = json_pack("{ss}", "server", access->server);
    if (access->ca_pem) {
        CT_SCOPED_TEXT ca = {0};
        ct_text_add_base64(&ca, access->ca_pem, strlen(access->ca_pem));
        json_object_set_new(info, "certificate-authority-data", json_string(ct_text_string(&ca)));
    }
    size_t i;
    const json_t *extensions = json_object_get(cluster, "extensions"), *extension;
    json_array_foreach (extensions, i, extension) {
        const char *name = ct_json_string(extension, "name");
        if (name && strcmp(name, "client.authentication.k8s.io/exec") == 0)
            json_object_set(info, "config", json_object_get(extension, "extension"));
    }
    return info;
}

static json_t *environment(const json_t *exec, const json_t *cluster, const kube_access *access)
{
    json_t *variables = json_object();
    size_t i;
    const json_t *given = json_object_get(exec, "env"), *variable;
    json_array_foreach (given, i, variable) {
        json_t *value = json_object_get(variable, "value");
        if (json_is_string(value))
            json_object_set(variables, ct_json_string(variable, "name"), value);
    }

    bool wants_cluster = kit_flag(exec, "provideClusterInfo");
    json_t *request =
        json_pack("{ss? ss s{sb so*}}", "apiVersion", ct_json_string(exec, "apiVersion"), "kind",
                  "ExecCredential", "spec", "interactive", false, "cluster",
                  wants_cluster ? cluster_info(cluster, access) : NULL);
    CT_SCOPED_TEXT text = {0};
    ct_text_add_json(&text, request);
    json_decref(request);
    json_object_set_new(variables, "KUBERNETES_EXEC_INFO", json_string(ct_text_string(&text)));
    return variables;
}

static bool adopt_credential(const ct_text *output, kube_access *access)
{
    json_t *credential = json_loadb(ct_text_string(output), output->size, 0, NULL);
    const json_t *status = json_object_get(credential, "status");
    const char *token = ct_json_string(status, "token");
    const char *certificate = ct_json_string(status, "clientCertificateData");
    const char *key = ct_json_string(status, "clientKeyData");
    const char *expiry = ct_json_string(status, "expirationTimestamp");
    if (token && *token)
        kube_access_set_token(access, token);
    if (certificate && key && *key) {
        access->certificate_pem = ct_strdup(certificate);
        kube_access_set_key(access, key);
    }
    if (expiry && !ct_time_parse(expiry, &access->expires_at))
        access->expires_at = 0; /* the server's 401 will tell */
    json_decref(credential);
    return access->token || access->key_pem;
}

ct_status kube_exec_login(const json_t *settings, const json_t *exec, const char *folder,
                          const json_t *cluster, kube_access *access, ct_error *error)
{
    const char *mode = ct_json_string(exec, "interactiveMode");
    if (mode && strcmp(mode, "Always") == 0) {
        ct_fail(error, CT_INVALID, "the kubeconfig's exec plugin needs a terminal");
        return ct_hint(error, "give credturn a context that can log in unattended");
    }
    json_t *argv = command_line(exec, folder);
    if (!argv)
        return ct_fail(error, CT_INVALID,
                       "the kubeconfig's exec plugin needs a command, and args that are text");

    json_t *variables = environment(exec, cluster, access);
    CT_SCOPED_TEXT output = {0};
    ct_command command = {
        .argv = argv,
        .pass_env = json_object_get(settings, "pass_env"),
        .set_env = variables,
        .output = &output,
        .timeout_ms = ct_setting_integer(settings, "hook_timeout", CT_HOOK_TIMEOUT_MS),
    };
    ct_status status = ct_command_run(&command, error);
    json_decref(argv);
    json_decref(variables);
    if (status == CT_OK && adopt_credential(&output, access))
        return CT_OK;

    if (status == CT_OK)
        ct_fail(error, CT_FAILED, "it printed no ExecCredential with a token or a certificate");
    error->status = CT_FAILED; /* even at its deadline, a login leaves nothing in doubt */
    ct_wrap(error, "the kubeconfig's exec plugin");
    return ct_hint(error, "try `kubectl auth whoami`; a secret that the plugin needs from the "
                          "environment must be listed in the store's `pass_env`");
}
