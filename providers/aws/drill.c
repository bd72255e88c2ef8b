/* A throwaway IAM user, which may only start a session and take two harmless actions: one by which
 * that session is tried, and one for `workload` to take away. The journal holds its `account`,
 * `path` and `arn`. */
#include "drill.h"

#include "rights.h"

#include <stdio.h>
#include <string.h>

#define OWN_NAME "credturn-drill" /* of its tag and its policy, and the start of its own */
#define TRIED_ACTION "GetRandomPassword"
#define GRANT                                                                                      \
    "attach configs/aws-admin-policy-drill.json and aws-admin-policy.json to the administrator, "  \
    "and set `drill_path` to a path that they cover"

typedef struct {
    char text[32];
} user_name;

static user_name name_of(const ct_drill *drill)
{
    user_name name;
    (void)snprintf(name.text, sizeof name.text, OWN_NAME "-%s", drill->tag);
    return name;
}

static ct_status plan(ct_service *service, ct_drill *drill)
{
    static const char *const actions[] = {
        "iam:CreateUser",       "iam:TagUser",        "iam:DeleteUser",       "iam:GetUser",
        "iam:ListUserPolicies", "iam:PutUserPolicy",  "iam:DeleteUserPolicy", "iam:ListAccessKeys",
        "iam:CreateAccessKey",  "iam:DeleteAccessKey"};
    const char *path = ct_json_string(drill->settings, "drill_path");
    if (!path)
        path = "/apps/";
    if (!kit_starts_with(path, "/") || !kit_ends_with(path, "/"))
        return ct_fail(&drill->error, CT_INVALID, "`drill_path` must begin and end with a slash");
    const json_t *admin = aws_admin(service, &drill->error);
    if (!admin)
        return drill->error.status;
    kit_span rest = kit_span_of(kit_text(admin, "Arn"));
    kit_span_cut(&rest, ':');
    kit_span partition = kit_span_cut(&rest, ':');
    CT_SCOPED char *arn =
        ct_format("arn:%.*s:iam::%s:user%s%s", (int)partition.size, partition.data,
                  kit_text(admin, "Account"), path, name_of(drill).text);
    for (size_t at = 0; at < CT_COUNT(actions); at++) {
        if (aws_admin_may(service, actions[at], arn))
            continue;
        ct_fail(&drill->error, CT_REFUSED, "%s is not allowed %s on %s", kit_text(admin, "Arn"),
                actions[at], arn);
        return ct_hint(&drill->error, GRANT);
    }
    json_object_del(drill->settings, "revoke_role_sessions");
    json_object_update_new(drill->journal,
                           json_pack("{s:s, s:s, s:s}", "account", kit_text(admin, "Account"),
                                     "path", path, "arn", arn));
    ct_drill_note(drill, CT_NOTE_PRINCIPAL, "%s", name_of(drill).text);
    ct_drill_note(drill, CT_NOTE_CHANGE, "create the user %s, with a key and no access to data",
                  arn);
    return CT_OK;
}

static ct_status call(ct_service *service, ct_drill *drill, const char *action, aws_reply *reply)
{
    return aws_call(service->client, AWS_IAM, action,
                    aws_entity_parameters(aws_user(name_of(drill).text)), reply, &drill->error);
}

static ct_status list(ct_service *service, ct_drill *drill, const char *action, const char *member,
                      aws_reply *reply)
{
    return aws_list(service->client, AWS_IAM, action,
                    aws_entity_parameters(aws_user(name_of(drill).text)), member, reply,
                    &drill->error);
}

/* Looks for the user. One of that name without the drill's tag is an error. */
static ct_status find_user(ct_service *service, ct_drill *drill, bool *exists)
{
    AWS_SCOPED_REPLY reply = {0};
    *exists = call(service, drill, "GetUser", &reply) == CT_OK;
    if (!*exists)
        return aws_reply_is(&reply, "NoSuchEntity") ? kit_forgive(&drill->error)
                                                    : drill->error.status;
    size_t at;
    const json_t *tag;
    json_array_foreach (json_object_get(json_object_get(reply.result, "User"), "Tags"), at, tag)
        if (kit_same(kit_text(tag, "Key"), OWN_NAME) &&
            kit_same(kit_text(tag, "Value"), drill->tag))
            return CT_OK;
    return ct_fail(&drill->error, CT_FAILED,
                   "the user %s lacks the drill's tag, so credturn leaves it alone",
                   name_of(drill).text);
}

static ct_status delete_keys(ct_service *service, ct_drill *drill, aws_reply *reply)
{
    if (list(service, drill, "ListAccessKeys", "AccessKeyMetadata", reply))
        return drill->error.status;
    json_auto_t *keys = json_incref(reply->result);
    for (size_t at = 0; at < json_array_size(keys); at++)
        if (aws_key_delete(service, name_of(drill).text,
                           kit_text(json_array_get(keys, at), "AccessKeyId"), reply, &drill->error))
            return drill->error.status;
    return CT_OK;
}

static ct_status create_user(ct_service *service, ct_drill *drill)
{
    AWS_SCOPED_REPLY reply = {0};
    bool exists, was_asked = drill->made;
    drill->made = true;
    json_t *parameters = json_pack("{s:s, s:s, s:s, s:s}", "UserName", name_of(drill).text, "Path",
                                   kit_text(drill->journal, "path"), "Tags.member.1.Key", OWN_NAME,
                                   "Tags.member.1.Value", drill->tag);
    if (aws_call(service->client, AWS_IAM, "CreateUser", parameters, &reply, &drill->error) !=
        CT_FAILED)
        return drill->error.status;
    drill->made = was_asked;
    if (was_asked && aws_reply_is(&reply, "EntityAlreadyExists")) {
        kit_forgive(&drill->error);
        return find_user(service, drill, &exists);
    }
    if (!aws_reply_is_denial(&reply))
        return CT_FAILED;
    drill->error.status = CT_REFUSED;
    return ct_hint(&drill->error, GRANT);
}

/* Gives the user its policy and a key. The deny is for resources that trust the user's path. */
static ct_status equip(ct_service *service, ct_drill *drill, aws_reply *reply)
{
    static const char tried[] = "secretsmanager:" TRIED_ACTION, lost[] = "iam:DeleteLoginProfile";
    static const char session[] = "sts:GetSessionToken", identity[] = "sts:GetCallerIdentity";
    json_auto_t *policy =
        json_pack("{s:s, s:[o,o,o]}", "Version", "2012-10-17", "Statement",
                  json_pack("{s:s, s:[s,s], s:s}", "Effect", "Allow", "Action", tried, session,
                            "Resource", "*"),
                  json_pack("{s:s, s:s, s:s}", "Effect", "Allow", "Action", lost, "Resource",
                            kit_text(drill->journal, "arn")),
                  json_pack("{s:s, s:[s,s,s,s], s:s}", "Effect", "Deny", "NotAction", tried, lost,
                            session, identity, "Resource", "*"));
    if (aws_inline_set(service, aws_user(name_of(drill).text), OWN_NAME, policy, reply,
                       &drill->error) ||
        delete_keys(service, drill, reply) || call(service, drill, "CreateAccessKey", reply))
        return drill->error.status;
    const json_t *key = json_object_get(reply->result, "AccessKey");
    const char *id = kit_text(key, "AccessKeyId"), *secret = kit_text(key, "SecretAccessKey");
    if (!*id || !*secret)
        return ct_fail(&drill->error, CT_IN_DOUBT, "iam:CreateAccessKey: the reply holds no key");
    ct_variables_add(drill->leaked, "AWS_ACCESS_KEY_ID", id, strlen(id));
    ct_secret_guard(
        ct_variables_add(drill->leaked, "AWS_SECRET_ACCESS_KEY", secret, strlen(secret))->value);
    return CT_OK;
}

static aws_key key_in(const ct_variables *variables)
{
    const ct_variable *id = ct_variables_find(variables, "AWS_ACCESS_KEY_ID");
    const ct_variable *secret = ct_variables_find(variables, "AWS_SECRET_ACCESS_KEY");
    return (aws_key){
        .login = {ct_strdup(ct_secret_expose(id->value)), ct_secret_copy(secret->value)}};
}

static ct_status make_throwaway(ct_service *service, ct_drill *drill)
{
    AWS_SCOPED_REPLY reply = {0};
    if (!kit_flag(drill->journal, "created") && create_user(service, drill))
        return drill->error.status;
    json_object_set_new(drill->journal, "created", json_true());
    if (!ct_variables_count(drill->leaked) && equip(service, drill, &reply)) {
        /* IAM says either of a user that it does not know yet. */
        bool denied = aws_reply_is_denial(&reply);
        ct_error cause = drill->error;
        if (denied || aws_reply_is(&reply, "NoSuchEntity"))
            ct_drill_settle(drill, false, service->settle_ms, cause.message);
        if (denied && drill->error.status == CT_FAILED) {
            drill->error.status = CT_REFUSED;
            ct_hint(&drill->error, GRANT);
        }
        return drill->error.status;
    }
    AWS_SCOPED_KEY key = key_in(drill->leaked);
    aws_verdict verdict = aws_probe(service, &key.login, NULL, &reply, &drill->error);
    if (verdict != AWS_NO_ANSWER)
        ct_drill_settle(drill, verdict == AWS_ACCEPTED, service->settle_ms,
                        "STS does not accept the throwaway's key");
    return drill->error.status;
}

static ct_status try_action(ct_service *service, ct_drill *drill, const aws_key *key,
                            aws_reply *reply)
{
    const aws_site *site = aws_client_site(service->client, &drill->error);
    return site ? aws_send(site, key, AWS_SECRETS_MANAGER, TRIED_ACTION, json_object(), reply,
                           &drill->error)
                : drill->error.status;
}

static void drop_session(ct_drill *drill)
{
    if (drill->own)
        aws_key_drop(drill->own);
    ct_free(drill->own);
    drill->own = NULL;
}

static ct_secret *secret_of(const json_t *credentials, const char *name)
{
    ct_secret *secret =
        ct_secret_new(kit_text(credentials, name), strlen(kit_text(credentials, name)));
    ct_secret_guard(secret);
    return secret;
}

static ct_status go_without_session(ct_drill *drill, const char *why)
{
    ct_drill_note(drill, CT_NOTE_WARNING, "the deny of sessions was read back, but not tried: %s",
                  why);
    drop_session(drill);
    return kit_forgive(&drill->error);
}

static ct_status open_session(ct_service *service, ct_drill *drill)
{
    AWS_SCOPED_REPLY reply = {0};
    AWS_SCOPED_KEY key = key_in(drill->leaked);
    const aws_site *site = aws_client_site(service->client, &drill->error);
    if (!site)
        return drill->error.status;
    if (aws_site_is_emulated(site) && !site->endpoints[AWS_SECRETS_MANAGER])
        return go_without_session(drill, "the emulator has no address for Secrets Manager");
    if (aws_send(site, &key, AWS_STS, "GetSessionToken",
                 json_pack("{s:s}", "DurationSeconds", "900"), &reply, &drill->error))
        return drill->error.status;
    const json_t *credentials = json_object_get(reply.result, "Credentials");
    drop_session(drill);
    aws_key *session = drill->own = ct_alloc(1, sizeof *session);
    session->login = (ct_login){ct_strdup(kit_text(credentials, "AccessKeyId")),
                                secret_of(credentials, "SecretAccessKey")};
    session->token = secret_of(credentials, "SessionToken");
    /* An organization's policy or a firewall may forbid the call, and a rotation does not need it.
     */
    if (try_action(service, drill, session, &reply) == CT_OK)
        return CT_OK;
    ct_error cause = drill->error;
    ct_drill_settle(drill, false, service->settle_ms, cause.message);
    return drill->error.status == CT_FAILED ? go_without_session(drill, cause.message) : CT_WAIT;
}

static ct_status check(ct_service *service, ct_drill *drill)
{
    AWS_SCOPED_REPLY reply = {0};
    AWS_SCOPED_KEY fresh = key_in(drill->delivered);
    if (!drill->own)
        return CT_OK;
    bool works = try_action(service, drill, drill->own, &reply) == CT_OK;
    if (!works && !aws_reply_is_denial(&reply))
        return drill->error.status;
    kit_forgive(&drill->error);
    if (!ct_drill_settle(drill, !works, service->settle_ms,
                         "the old key's session still works: secretsmanager:" TRIED_ACTION
                         " answers 200 despite the deny"))
        return drill->error.status;
    if (try_action(service, drill, &fresh, &reply))
        return ct_wrap(&drill->error, "the new key cannot do what the old one could");
    ct_drill_note(drill, CT_NOTE_PROOF,
                  "the thief's session is denied a call that the new key is allowed");
    return CT_OK;
}

static ct_status delete_user(ct_service *service, ct_drill *drill, aws_reply *reply)
{
    if (delete_keys(service, drill, reply) ||
        list(service, drill, "ListUserPolicies", "PolicyNames", reply))
        return drill->error.status;
    json_auto_t *policies = json_incref(reply->result);
    for (size_t at = 0; at < json_array_size(policies); at++)
        if (aws_inline_set(service, aws_user(name_of(drill).text),
                           json_string_value(json_array_get(policies, at)), NULL, reply,
                           &drill->error))
            return drill->error.status;
    return call(service, drill, "DeleteUser", reply);
}

static ct_status remove_throwaway(ct_service *service, ct_drill *drill)
{
    AWS_SCOPED_REPLY reply = {0};
    bool exists;
    drop_session(drill);
    const json_t *admin = aws_admin(service, &drill->error);
    if (admin && !kit_same(kit_text(admin, "Account"), kit_text(drill->journal, "account")))
        return ct_fail(&drill->error, CT_FOREIGN, "it is in the AWS account %s",
                       kit_text(drill->journal, "account"));
    if (!admin || find_user(service, drill, &exists))
        return drill->error.status;
    /* IAM may still count what has just been taken off, or list what is gone. */
    if (exists && delete_user(service, drill, &reply) && !aws_reply_is(&reply, "DeleteConflict") &&
        !aws_reply_is(&reply, "NoSuchEntity"))
        return aws_reply_is_denial(&reply) ? ct_hint(&drill->error, GRANT) : drill->error.status;
    ct_error cause = drill->error;
    if (exists)
        ct_drill_settle(drill, false, service->settle_ms,
                        cause.status ? cause.message : "IAM still lists the user");
    return drill->error.status;
}

const ct_drill_steps aws_drill = {plan, make_throwaway, open_session, check, remove_throwaway};
