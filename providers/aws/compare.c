/* Compares a successor user with the one that it takes over from. A schedule stops at a
 * difference. After an exposure the rotation goes on, and the difference is open work. */
#include "policy.h"
#include "steps.h"

#include <string.h>

typedef struct {
    const char *old_arn, *new_arn;
    bool loses_tags; /* the old user has tags that AWS alone may set */
} change;

/* Reports a difference. `subject` names the finding, and holds no successor's name. */
static ct_status differ(ct_rotation *rotation, ct_status refusal, const char *subject,
                        const char *remedy)
{
    if (rotation->scheduled) {
        ct_fail(&rotation->error, refusal, "a successor would differ from %s: %s",
                aws_journal(rotation, "user"), subject);
        return ct_hint(&rotation->error, "use `strategy: auto`, which keeps the user");
    }
    CT_SCOPED char *id = ct_format("successor of %s: %s", aws_first_user(rotation), subject);
    ct_rotation_leave_open(rotation, CT_TO_DO, id, "the new user differs from %s: %s; %s",
                           aws_journal(rotation, "user"), subject, remedy);
    return CT_OK;
}

/* Whether the text matches one of the users, by ARN or by name, and not the other. */
static bool names_one(const char *text, const change *users)
{
    return aws_pattern_covers(text, users->old_arn, false) !=
               aws_pattern_covers(text, users->new_arn, false) ||
           aws_pattern_covers(text, aws_last_segment(users->old_arn), false) !=
               aws_pattern_covers(text, aws_last_segment(users->new_arn), false);
}

/* Whether the text means something else in the new user's policy than in the old one's. */
static bool changes_meaning(const char *text, const change *users)
{
    /* A user's rights over itself follow it to the new name. */
    if (aws_pattern_covers("*${aws:user*", text, true))
        return !aws_pattern_covers("arn:*:iam::*", text, false);
    return aws_pattern_covers("aws:userid", text, true) || names_one(text, users) ||
           (users->loses_tags && aws_pattern_covers("*aws:PrincipalTag/aws:*", text, true));
}

/* The first value or condition key in a policy for which `test` holds, or NULL. */
static const char *find_text(json_t *value, bool (*test)(const char *, const change *),
                             const change *users)
{
    if (json_is_string(value))
        return test(json_string_value(value), users) ? json_string_value(value) : NULL;
    const char *found, *key;
    size_t at;
    json_t *item;
    json_array_foreach (value, at, item)
        if ((found = find_text(item, test, users)))
            return found;
    json_object_foreach (value, key, item) {
        if (strchr(key, ':') && test(key, users))
            return key;
        if (strcmp(key, "Sid") != 0 && (found = find_text(item, test, users)))
            return found;
    }
    return NULL;
}

static bool has_reserved_tag(const json_t *user)
{
    size_t at;
    const json_t *tag;
    json_array_foreach (json_object_get(user, "Tags"), at, tag)
        if (aws_tag_is_reserved(tag))
            return true;
    return false;
}

ct_status aws_compare_plan(ct_service *service, ct_rotation *rotation, const json_t *user,
                           const char *new_arn, const aws_rights *rights)
{
    change users = {aws_journal(rotation, "arn"), new_arn, has_reserved_tag(user)};
    const char *text = find_text(rights->statements, changes_meaning, &users);
    CT_SCOPED char *own = text ? ct_format("its policies depend on who it is, in %s", text) : NULL;
    if (own && differ(rotation, CT_REFUSED, own, "change them to fit the new user"))
        return rotation->error.status;

    size_t at;
    const json_t *role;
    json_array_foreach (aws_roles(service), at, role) {
        if (!find_text(json_object_get(role, "Trust"), names_one, &users))
            continue;
        CT_SCOPED char *subject = ct_format("the trust policy of the role %s names the old user",
                                            kit_text(role, "RoleName"));
        if (differ(rotation, CT_REFUSED, subject, "name the new one there"))
            return rotation->error.status;
    }
    return CT_OK;
}

static json_t *set_of(const json_t *items, const char *field)
{
    json_t *set = json_object();
    size_t at;
    const json_t *item;
    json_array_foreach (items, at, item)
        json_object_set_new(set, kit_text(item, field), json_true());
    return set;
}

static bool is_same_set(const json_t *a, const json_t *b, const char *field)
{
    json_auto_t *first = set_of(a, field), *second = set_of(b, field);
    return json_equal(first, second);
}

/* Adds to `parts` what the new user does not have as it was planned. */
static ct_status read_back(ct_service *service, const json_t *successor, ct_text *parts,
                           ct_error *error)
{
    static const struct {
        const char *what, *planned, *action, *member, *field;
    } lists[] = {
        {"groups", "groups", "ListGroupsForUser", "Groups", "GroupName"},
        {"managed policies", "attached", "ListAttachedUserPolicies", "AttachedPolicies",
         "PolicyArn"},
    };
    const json_t *wanted = json_object_get(successor, "user");
    aws_entity user = aws_user(kit_text(wanted, "UserName"));
    AWS_SCOPED_REPLY reply = {0};
    for (size_t at = 0; at < CT_COUNT(lists); at++) {
        if (aws_list(service->client, AWS_IAM, lists[at].action, aws_entity_parameters(user),
                     lists[at].member, &reply, error))
            return aws_retry_if_unknown(service, &reply, error);
        if (!is_same_set(reply.result, json_object_get(successor, lists[at].planned),
                         lists[at].field))
            ct_text_printf(parts, "%s%s", parts->size ? ", " : "", lists[at].what);
    }
    if (aws_call(service->client, AWS_IAM, "GetUser", aws_entity_parameters(user), &reply, error))
        return aws_retry_if_unknown(service, &reply, error);
    json_auto_t *made = aws_successor_parameters(user.name, json_object_get(reply.result, "User"));
    if (!json_equal(made, wanted))
        ct_text_printf(parts, "%sboundary or tags", parts->size ? ", " : "");
    return CT_OK;
}

ct_status aws_compare_made(ct_service *service, ct_rotation *rotation)
{
    const json_t *successor = json_object_get(rotation->journal, "successor");
    CT_SCOPED_TEXT parts = {0};
    if (!successor || read_back(service, successor, &parts, &rotation->error) || !parts.size)
        return rotation->error.status;
    CT_SCOPED char *subject = ct_format("IAM does not show the same %s", parts.data);
    ct_fail(&rotation->error, AWS_LAGS, "%s", subject);
    if (kit_await(rotation, aws_client_time(service->client)))
        return CT_WAIT;
    kit_forgive(&rotation->error);
    return differ(rotation, CT_FAILED, subject, "compare the two users, and mend the new one");
}
