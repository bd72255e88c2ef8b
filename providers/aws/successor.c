/* A user that credturn makes to take over from another. */
#include "policy.h"
#include "steps.h"

#include <string.h>

/* IAM allows 64 characters, and the tag takes 13. */
enum { STEM_LIMIT = 51 };

/* Says that resources' own policies are not compared. Nobody watches a schedule, so there a person
 * must vouch for them once. */
static void report_new_arn(ct_rotation *rotation)
{
    CT_SCOPED char *text =
        ct_format("the new user has another ARN, and credturn does not read the policies of "
                  "buckets, keys or queues: any that name %s do not apply to it",
                  aws_journal(rotation, "user"));
    CT_SCOPED char *id = ct_format("resource policies that name %s", aws_first_user(rotation));
    if (rotation->scheduled)
        ct_rotation_leave_open(rotation, CT_TO_DO, id,
                               "%s; make sure that none does, or name the new user there", text);
    else
        ct_rotation_note(rotation, CT_NOTE_WARNING, "%s", text);
}

ct_status aws_successor_plan(ct_service *service, ct_rotation *rotation, json_t *inline_policies,
                             const aws_rights *inherited)
{
    ct_error *error = &rotation->error;
    const char *user = aws_journal(rotation, "user"), *old_arn = aws_journal(rotation, "arn");
    const char *origin = aws_first_user(rotation);
    CT_SCOPED char *name = ct_format("%.*s-%s", STEM_LIMIT, origin, rotation->tag);
    CT_SCOPED char *arn =
        ct_format("%.*s%s", (int)(aws_last_segment(old_arn) - old_arn), old_arn, name);
    if (!aws_admin_may(service, "iam:CreateUser", arn)) {
        ct_fail(error, CT_REFUSED, "a successor user needs iam:CreateUser, which credturn lacks");
        return ct_hint(error, "attach configs/aws-admin-policy-successor.json, or rotate with "
                              "--privileges workload --strategy auto");
    }
    AWS_SCOPED_REPLY reply = {0};
    if (aws_call(service->client, AWS_IAM, "GetUser", aws_entity_parameters(aws_user(user)), &reply,
                 error))
        return error->status;
    const json_t *model = json_object_get(reply.result, "User");
    if (inherited && aws_compare_plan(service, rotation, model, arn, inherited))
        return error->status;

    json_object_set_new(rotation->journal, "successor",
                        json_pack("{s:o, s:O, s:O*, s:O*}", "user",
                                  aws_successor_parameters(name, model), "inline", inline_policies,
                                  "attached", inherited ? inherited->attached : NULL, "groups",
                                  inherited ? inherited->groups : NULL));
    json_object_update(json_object_get(rotation->journal, "expected"), inline_policies);
    json_object_set_new(rotation->journal, "target", json_string(name));
    json_object_set_new(rotation->memory, "origin", json_string(origin));
    ct_rotation_note(rotation, CT_NOTE_NEW_PRINCIPAL, "%s", arn);
    ct_rotation_note(rotation, CT_NOTE_CHANGE, "create the user %s", name);
    report_new_arn(rotation);
    return CT_OK;
}

/* Makes one change in IAM. The change counts as done if AWS answers with the code `already`, which
 * may be NULL. */
static ct_status change(ct_service *service, const char *action, json_t *parameters,
                        const char *already, aws_reply *reply, ct_error *error)
{
    ct_status status = aws_call(service->client, AWS_IAM, action, parameters, reply, error);
    return already && aws_reply_is(reply, already) ? kit_forgive(error) : status;
}

/* Calls `action` on the user for each item, passing on the item's `field`. */
static ct_status change_each(ct_service *service, const char *action, const char *user,
                             const json_t *items, const char *field, const char *already,
                             aws_reply *reply, ct_error *error)
{
    size_t at;
    const json_t *item;
    json_array_foreach (items, at, item) {
        const char *value = json_is_string(item) ? json_string_value(item) : kit_text(item, field);
        if (change(service, action, json_pack("{s:s, s:s}", "UserName", user, field, value),
                   already, reply, error))
            return error->status;
    }
    return CT_OK;
}

static ct_status give_rights(ct_service *service, const char *user, const json_t *successor,
                             aws_reply *reply, ct_error *error)
{
    const char *name;
    json_t *document;
    json_object_foreach (json_object_get(successor, "inline"), name, document)
        if (aws_inline_set(service, aws_user(user), name, document, reply, error))
            return error->status;
    if (change_each(service, "AttachUserPolicy", user, json_object_get(successor, "attached"),
                    "PolicyArn", NULL, reply, error))
        return error->status;
    return change_each(service, "AddUserToGroup", user, json_object_get(successor, "groups"),
                       "GroupName", NULL, reply, error);
}

ct_status aws_successor_make(ct_service *service, const json_t *successor, ct_error *error)
{
    json_t *parameters = json_object_get(successor, "user");
    AWS_SCOPED_REPLY reply = {0};
    if (change(service, "CreateUser", json_incref(parameters), "EntityAlreadyExists", &reply,
               error))
        return error->status;
    if (give_rights(service, kit_text(parameters, "UserName"), successor, &reply, error))
        return aws_retry_if_unknown(service, &reply, error);
    return CT_OK;
}

/* The deny of stolen sessions must outlast every allow. */
static void put_session_deny_last(json_t *items)
{
    json_auto_t *name = json_string(AWS_USER_SESSIONS_POLICY);
    for (size_t at = 0; at < json_array_size(items); at++) {
        if (json_equal(json_array_get(items, at), name)) {
            json_array_remove(items, at);
            json_array_append(items, name);
            return;
        }
    }
}

ct_status aws_successor_remove(ct_service *service, const char *name, ct_error *error)
{
    static const struct {
        const char *list, *member, *remove, *field;
    } parts[] = {
        {"ListGroupsForUser", "Groups", "RemoveUserFromGroup", "GroupName"},
        {"ListAttachedUserPolicies", "AttachedPolicies", "DetachUserPolicy", "PolicyArn"},
        {"ListUserPolicies", "PolicyNames", "DeleteUserPolicy", "PolicyName"},
    };
    AWS_SCOPED_REPLY reply = {0};
    for (size_t at = 0; at < CT_COUNT(parts); at++) {
        if (aws_list(service->client, AWS_IAM, parts[at].list,
                     aws_entity_parameters(aws_user(name)), parts[at].member, &reply, error))
            return aws_reply_is(&reply, "NoSuchEntity") ? kit_forgive(error) : error->status;
        json_auto_t *items = json_incref(reply.result);
        put_session_deny_last(items);
        if (change_each(service, parts[at].remove, name, items, parts[at].field, "NoSuchEntity",
                        &reply, error))
            return error->status;
    }
    ct_status status = change(service, "DeleteUser", aws_entity_parameters(aws_user(name)),
                              "NoSuchEntity", &reply, error);
    /* IAM may still count what has just been taken off. */
    return aws_reply_is(&reply, "DeleteConflict") ? aws_retry_later(service, error) : status;
}
