#include "chain.h"

#include "profiles.h"

#include <builtin/host.h>
#include <string.h>

enum { ROLE_CHAIN_LIMIT = 8, TOKEN_FILE_LIMIT = 64 << 10 };

/* Records `key` as the chain's root, and swaps in its replacement if this run has made one. */
static ct_status take_as_source(aws_chain *chain, aws_key *key)
{
    ct_login_drop(&chain->source);
    chain->source = key->login;
    key->login = kit_current_admin(&chain->source);
    return CT_OK;
}

static ct_status from_settings(aws_chain *chain, aws_key *key, ct_error *error)
{
    const json_t *id_reference = json_object_get(chain->settings, "access_key_id");
    const char *variable = ct_json_string(id_reference, "env");
    /* Resolving guards a value, which would cut the id out of the audit trail. */
    const char *id = variable ? ct_getenv(variable) : NULL;
    CT_SCOPED_SECRET resolved_id = NULL;
    CT_SCOPED_SECRET secret = NULL;
    if (ct_secret_resolve(json_object_get(chain->settings, "secret_access_key"), &secret, error) ||
        (!id && ct_secret_resolve(id_reference, &resolved_id, error)) ||
        aws_key_make(id ? id : ct_secret_expose(resolved_id), ct_secret_expose(secret), NULL, key,
                     error))
        return error->status;
    return take_as_source(chain, key);
}

static ct_status from_variables(aws_chain *chain, aws_key *key, ct_error *error)
{
    const char *token = ct_getenv("AWS_SESSION_TOKEN");
    if (aws_key_make(ct_getenv("AWS_ACCESS_KEY_ID"), ct_getenv("AWS_SECRET_ACCESS_KEY"),
                     token ? token : ct_getenv("AWS_SECURITY_TOKEN"), key, error))
        return ct_wrap(error, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    return take_as_source(chain, key);
}

static ct_status from_process(aws_chain *chain, const char *line, aws_key *key, ct_error *error)
{
    json_auto_t *argv = aws_command_split(line);
    if (!argv)
        return ct_fail(error, CT_FAILED, "credential_process has an open quote");
    CT_SCOPED_TEXT output = {0};
    if (ct_command_run_signin(&(ct_command){.argv = argv, .output = &output}, error)) {
        error->status = CT_FAILED;
        return ct_wrap(error, "credential_process");
    }
    json_auto_t *answer = json_loadb(ct_text_string(&output), output.size, 0, NULL);
    if (kit_integer(answer, "Version") != 1)
        return ct_fail(error, CT_FAILED, "credential_process did not print JSON with Version 1");
    if (aws_key_from_json(answer, key, error))
        return ct_wrap(error, "credential_process");
    return take_as_source(chain, key);
}

/* Asks STS for a role's session. With no `signer`, the parameters hold a web identity token. */
static ct_status assume(const aws_chain *chain, const aws_key *signer, json_t *parameters,
                        aws_key *key, ct_error *error)
{
    if (!json_object_get(parameters, "RoleSessionName"))
        json_object_set_new(parameters, "RoleSessionName", json_string("credturn"));
    AWS_SCOPED_REPLY reply = {0};
    const char *action = signer ? "AssumeRole" : "AssumeRoleWithWebIdentity";
    if (aws_send(chain->site, signer, AWS_STS, action, parameters, &reply, error))
        return error->status;
    return aws_key_from_json(json_object_get(reply.result, "Credentials"), key, error);
}

static ct_status from_web_identity(const aws_chain *chain, const char *role, const char *session,
                                   const char *path, aws_key *key, ct_error *error)
{
    if (!role)
        return ct_fail(error, CT_FAILED, "a web identity token needs AWS_ROLE_ARN too");
    CT_SCOPED_TEXT content = {0};
    if (ct_file_read(path, TOKEN_FILE_LIMIT, &content, error))
        return error->status;
    const char *text = ct_text_string(&content);
    CT_SCOPED_SECRET token = ct_secret_new(text, strcspn(text, "\r\n"));
    ct_secret_guard(token);
    json_t *parameters =
        json_pack("{s:o, s:o, s:s*}", "RoleArn", ct_json_text(role), "WebIdentityToken",
                  ct_json_text(ct_secret_expose(token)), "RoleSessionName", session);
    return assume(chain, NULL, parameters, key, error);
}

static ct_status from_named_source(aws_chain *chain, const char *name, aws_key *key,
                                   ct_error *error)
{
    if (strcmp(name, "Environment") == 0)
        return from_variables(chain, key, error);
    if (strcmp(name, "EcsContainer") == 0)
        return aws_container_key(key, error);
    if (strcmp(name, "Ec2InstanceMetadata") == 0)
        return aws_instance_key(key, error);
    return ct_fail(error, CT_FAILED,
                   "role_arn needs a source_profile, a web_identity_token_file, or a "
                   "credential_source of Environment, EcsContainer or Ec2InstanceMetadata");
}

static ct_status from_profile(aws_chain *chain, const char *name, int depth, aws_key *key,
                              ct_error *error);

static ct_status from_role(aws_chain *chain, const json_t *profile, int depth, aws_key *key,
                           ct_error *error)
{
    const char *role = kit_text(profile, "role_arn");
    const char *session = ct_json_string(profile, "role_session_name");
    const char *token_file = ct_json_string(profile, "web_identity_token_file");
    if (token_file)
        return from_web_identity(chain, role, session, token_file, key, error);

    AWS_SCOPED_KEY signer = {0};
    const char *source = ct_json_string(profile, "source_profile");
    if (source ? from_profile(chain, source, depth + 1, &signer, error)
               : from_named_source(chain, kit_text(profile, "credential_source"), &signer, error))
        return error->status;
    json_t *parameters = json_pack("{s:s, s:s*, s:s*, s:s*}", "RoleArn", role, "RoleSessionName",
                                   session, "ExternalId", ct_json_string(profile, "external_id"),
                                   "DurationSeconds", ct_json_string(profile, "duration_seconds"));
    return assume(chain, &signer, parameters, key, error);
}

static bool needs_a_person(const json_t *profile)
{
    return json_object_get(profile, "sso_session") || json_object_get(profile, "sso_start_url") ||
           json_object_get(profile, "login_session") ||
           (json_object_get(profile, "mfa_serial") && json_object_get(profile, "role_arn"));
}

static bool has_credentials(const json_t *profile)
{
    return json_object_get(profile, "role_arn") || json_object_get(profile, "aws_access_key_id") ||
           json_object_get(profile, "credential_process") || needs_a_person(profile);
}

static ct_status from_profile(aws_chain *chain, const char *name, int depth, aws_key *key,
                              ct_error *error)
{
    const json_t *profile = json_object_get(chain->profiles, name);
    const char *id = ct_json_string(profile, "aws_access_key_id");
    const char *process = ct_json_string(profile, "credential_process");
    if (!has_credentials(profile))
        return ct_fail(error, CT_FAILED, "the profile \"%s\" %s", name,
                       profile ? "has no credentials" : "does not exist");
    if (depth == ROLE_CHAIN_LIMIT)
        return ct_fail(error, CT_FAILED, "source_profile goes round in a circle at \"%s\"", name);

    /* A source profile's own key comes before its role, so that a profile may name itself. */
    bool uses_own_key = id && (depth > 0 || !json_object_get(profile, "role_arn"));
    if (uses_own_key) {
        const char *token = ct_json_string(profile, "aws_session_token");
        if (aws_key_make(id, ct_json_string(profile, "aws_secret_access_key"),
                         token ? token : ct_json_string(profile, "aws_security_token"), key, error))
            return ct_wrap(error, "the profile \"%s\"", name);
        return take_as_source(chain, key);
    }
    if (process && !json_object_get(profile, "role_arn"))
        return from_process(chain, process, key, error);
    if (!needs_a_person(profile))
        return from_role(chain, profile, depth, key, error);
    ct_fail(error, CT_FAILED, "the profile \"%s\" signs in through a browser or an MFA code", name);
    return ct_hint(error,
                   "sign in with the AWS CLI, then use a profile with: credential_process = aws "
                   "configure export-credentials --profile %s",
                   name);
}

const char *aws_chain_profile_name(const json_t *settings)
{
    const char *name = ct_json_string(settings, "profile");
    if (!name)
        name = ct_getenv("AWS_PROFILE");
    return name ? name : ct_getenv("AWS_DEFAULT_PROFILE");
}

static bool variables_are_set(void)
{
    return ct_getenv("AWS_ACCESS_KEY_ID") || ct_getenv("AWS_SECRET_ACCESS_KEY");
}

ct_status aws_chain_resolve(aws_chain *chain, aws_key *key, ct_error *error)
{
    if (json_object_get(chain->settings, "secret_access_key"))
        return from_settings(chain, key, error);
    bool is_configured = json_object_get(chain->settings, "profile");
    if (!is_configured && variables_are_set())
        return from_variables(chain, key, error);

    const char *named = aws_chain_profile_name(chain->settings);
    const char *name = named ? named : "default";
    const json_t *profile = json_object_get(chain->profiles, name);
    const char *token_file = ct_getenv("AWS_WEB_IDENTITY_TOKEN_FILE");
    if (!is_configured && token_file && !json_object_get(profile, "role_arn"))
        return from_web_identity(chain, ct_getenv("AWS_ROLE_ARN"),
                                 ct_getenv("AWS_ROLE_SESSION_NAME"), token_file, key, error);
    if (has_credentials(profile) || (named && !profile))
        return from_profile(chain, name, 0, key, error);
    if (aws_container_is_configured())
        return aws_container_key(key, error);
    if (aws_instance_is_enabled())
        return aws_instance_key(key, error);
    return ct_fail(error, CT_FAILED, "none are set");
}

bool aws_chain_is_plausible(void)
{
    return variables_are_set() || aws_chain_profile_name(NULL) || aws_profiles_exist() ||
           ct_getenv("AWS_WEB_IDENTITY_TOKEN_FILE") || aws_container_is_configured() ||
           aws_instance_is_enabled();
}
