#include "rights.h"

#include "policy.h"

#include <string.h>

#define ROLES_THROTTLED "roles throttled"

void aws_rights_drop(aws_rights *rights)
{
    json_decref(rights->inline_policies);
    json_decref(rights->attached);
    json_decref(rights->groups);
    json_decref(rights->statements);
    *rights = (aws_rights){0};
}

static void add_gap(aws_rights *rights, const ct_error *error)
{
    if (rights->gap.status != CT_TRANSIENT || kit_is_throttling(error))
        rights->gap = *error;
}

static void add_statements(aws_rights *rights, const json_t *document)
{
    json_auto_t *statements = aws_policy_statements(document);
    json_array_extend(rights->statements, statements);
}

/* Lists something of an entity. NULL leaves a gap. */
static json_t *list(ct_service *service, aws_entity entity, const char *action, const char *member,
                    aws_rights *rights)
{
    AWS_SCOPED_REPLY reply = {0};
    ct_error error = {0};
    if (!aws_list(service->client, AWS_IAM, action, aws_entity_parameters(entity), member, &reply,
                  &error))
        return json_incref(reply.result);
    add_gap(rights, &error);
    return NULL;
}

/* Returns whether all could be read. `documents` may be NULL. */
static bool read_inline(ct_service *service, aws_entity entity, json_t *documents,
                        aws_rights *rights)
{
    CT_SCOPED char *action = ct_format("List%sPolicies", entity.kind);
    json_auto_t *names = list(service, entity, action, "PolicyNames", rights);
    size_t at;
    const json_t *name;
    json_array_foreach (names, at, name) {
        AWS_SCOPED_REPLY reply = {0};
        ct_error error = {0};
        if (!json_is_string(name))
            continue;
        if (aws_inline_get(service, entity, json_string_value(name), &reply, &error)) {
            add_gap(rights, &error);
            return false;
        }
        add_statements(rights, reply.result);
        json_object_set(documents, json_string_value(name), reply.result);
    }
    return names;
}

typedef struct {
    ct_service *service;
    const char *arn;
} managed_policy;

static json_t *fetch_managed(void *context, ct_error *error)
{
    ct_service *service = ((managed_policy *)context)->service;
    const char *arn = ((managed_policy *)context)->arn;
    AWS_SCOPED_REPLY reply = {0};
    if (aws_call(service->client, AWS_IAM, "GetPolicy", json_pack("{s:s}", "PolicyArn", arn),
                 &reply, error))
        return NULL;
    const char *version = kit_text(json_object_get(reply.result, "Policy"), "DefaultVersionId");
    if (aws_call(service->client, AWS_IAM, "GetPolicyVersion",
                 json_pack("{s:s, s:s}", "PolicyArn", arn, "VersionId", version), &reply, error))
        return NULL;
    json_t *document =
        aws_policy_parse(kit_text(json_object_get(reply.result, "PolicyVersion"), "Document"));
    if (!document)
        ct_fail(error, CT_TRANSIENT, "the policy %s cannot be read", arn);
    return document;
}

static void read_managed(ct_service *service, const char *arn, aws_rights *rights)
{
    ct_error error = {0};
    CT_SCOPED char *name = ct_format("policy %s", arn);
    const json_t *document = kit_cache_once(service->known, name, fetch_managed,
                                            &(managed_policy){service, arn}, &error);
    if (document)
        add_statements(rights, document);
    else
        add_gap(rights, &error);
}

static json_t *read_attached(ct_service *service, aws_entity entity, aws_rights *rights)
{
    CT_SCOPED char *action = ct_format("ListAttached%sPolicies", entity.kind);
    json_t *attached = list(service, entity, action, "AttachedPolicies", rights);
    size_t at;
    const json_t *policy;
    json_array_foreach (attached, at, policy)
        read_managed(service, kit_text(policy, "PolicyArn"), rights);
    return attached;
}

void aws_rights_read(ct_service *service, aws_entity entity, aws_rights *rights)
{
    *rights = (aws_rights){.inline_policies = json_object(), .statements = json_array()};
    rights->knows_inline = read_inline(service, entity, rights->inline_policies, rights);
    rights->attached = read_attached(service, entity, rights);
    if (strcmp(entity.kind, "User") == 0)
        rights->groups = list(service, entity, "ListGroupsForUser", "Groups", rights);
    size_t at;
    const json_t *item;
    json_array_foreach (rights->groups, at, item) {
        aws_entity group = {"Group", kit_text(item, "GroupName")};
        read_inline(service, group, NULL, rights);
        json_decref(read_attached(service, group, rights));
    }
}

json_t *aws_rights_at_most(const aws_rights *rights)
{
    json_t *statements = json_copy(rights->statements);
    if (rights->gap.status)
        json_array_append_new(statements, json_pack("{s:s, s:s, s:s}", "Effect", "Allow", "Action",
                                                    "*", "Resource", "*"));
    return statements;
}

/* Gives JSON null if they cannot be read, so that nobody asks again. */
static json_t *read_admin_statements(void *service, ct_error *error)
{
    const char *arn = kit_text(aws_admin(service, error), "Arn");
    const char *session = strstr(arn, ":assumed-role/");
    AWS_SCOPED_RIGHTS rights = {0};
    if (session) {
        const char *start = strchr(session, '/') + 1;
        CT_SCOPED char *role = ct_strndup(start, strcspn(start, "/"));
        aws_rights_read(service, (aws_entity){"Role", role}, &rights);
    } else if (strstr(arn, ":user/")) {
        aws_rights_read(service, aws_user(aws_last_segment(arn)), &rights);
    }
    return rights.statements && !rights.gap.status ? json_incref(rights.statements) : json_null();
}

/* Borrows a value that the run reads once. NULL stands for JSON null. */
static const json_t *read_once(ct_service *service, const char *name, kit_loader *read)
{
    ct_error ignored = {0};
    const json_t *value = kit_cache_once(service->known, name, read, service, &ignored);
    return json_is_null(value) ? NULL : value;
}

const json_t *aws_admin_statements(ct_service *service)
{
    return read_once(service, "admin statements", read_admin_statements);
}

bool aws_admin_may(ct_service *service, const char *action, const char *resource)
{
    const json_t *statements = aws_admin_statements(service);
    return !statements || aws_policy_may_allow(statements, action, resource);
}

static json_t *read_roles(void *context, ct_error *error)
{
    ct_service *service = context;
    AWS_SCOPED_REPLY reply = {0};
    if (aws_list(service->client, AWS_IAM, "ListRoles", json_pack("{s:s}", "MaxItems", "1000"),
                 "Roles", &reply, error)) {
        if (kit_is_throttling(error))
            kit_cache_mark(service->known, ROLES_THROTTLED);
        return json_null();
    }
    size_t at;
    json_t *role;
    json_array_foreach (reply.result, at, role) {
        json_auto_t *trust = aws_policy_parse(kit_text(role, "AssumeRolePolicyDocument"));
        json_object_set_new(role, "Trust", aws_policy_statements(trust));
    }
    return json_incref(reply.result);
}

const json_t *aws_roles(ct_service *service)
{
    return read_once(service, "roles", read_roles);
}

bool aws_roles_were_throttled(ct_service *service)
{
    return kit_cache_has(service->known, ROLES_THROTTLED);
}

json_t *aws_assumable_roles(ct_service *service, const char *user_arn, const aws_rights *rights)
{
    ct_error error = {0};
    const json_t *roles = aws_roles(service);
    const char *account = kit_text(aws_admin(service, &error), "Account");
    const char *resource = strstr(user_arn, ":user/");
    if (!roles || !resource)
        return NULL;
    CT_SCOPED char *root = ct_format("%.*s:root", (int)(resource - user_arn), user_arn);

    json_t *names = json_array();
    size_t at;
    const json_t *role;
    json_array_foreach (roles, at, role) {
        /* A role that names the user needs no more; one that names the account needs an allow. */
        const json_t *trust = json_object_get(role, "Trust");
        if (aws_policy_trusts(trust, user_arn) ||
            ((aws_policy_trusts(trust, root) || aws_policy_trusts(trust, account)) &&
             (rights->gap.status ||
              aws_policy_may_allow(rights->statements, "sts:AssumeRole", kit_text(role, "Arn")))))
            json_array_append_new(names, json_string(kit_text(role, "RoleName")));
    }
    return names;
}
