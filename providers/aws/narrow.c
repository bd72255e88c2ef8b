/* Turns a privilege profile into changes of IAM. A key has no rights of its own, so a profile
 * is either a deny on the key's user or a new user. */
#include "policy.h"
#include "steps.h"
#include "store.h"

#include <string.h>

#define EXPLICIT_POLICY "credturn-explicit"
#define INHERITED_POLICY "credturn-inherited-denies"

enum { POLICY_FILE_LIMIT = 1 << 20 };

static void expect(ct_rotation *rotation, const char *name, json_t *document)
{
    json_object_set(json_object_get(rotation->journal, "expected"), name,
                    document ? document : json_null());
}

void aws_narrow_give_up(ct_rotation *rotation, const char *reason)
{
    ct_rotation_note(rotation, CT_NOTE_WARNING, "the new key keeps the old one's rights: %s",
                     reason);
    const char *held = aws_journal(rotation, "administers");
    CT_SCOPED char *id = ct_format("administration of %s", aws_first_user(rotation));
    if (*held)
        ct_rotation_leave_open(rotation, CT_TO_DO, id,
                               "the new key %s, which credturn could not take away: %s. Mend that "
                               "and rotate again, or change the policies of %s by hand",
                               held, reason, aws_journal(rotation, "user"));
    rotation->profile = CT_KEEP;
    rotation->narrows = false;
    json_object_set_new(rotation->journal, "gave_up", json_true());
    json_object_del(rotation->journal, "limits");
    json_object_clear(json_object_get(rotation->journal, "expected"));
}

static ct_status keep_because(ct_rotation *rotation, char *reason)
{
    aws_narrow_give_up(rotation, reason);
    ct_free(reason);
    return CT_OK;
}

static const char *other_active_key(const ct_rotation *rotation)
{
    size_t at;
    const json_t *key;
    json_array_foreach (json_object_get(rotation->journal, "keys"), at, key)
        if (aws_key_is_active(key) && strcmp(kit_text(key, "AccessKeyId"), rotation->old.id) != 0)
            return kit_text(key, "AccessKeyId");
    return NULL;
}

/* Whether these inline policies leave room for the deny of sessions. */
static bool fits(json_t *policies)
{
    json_auto_t *sessions = aws_sessions_document(0);
    size_t size = aws_policy_size(sessions);
    const char *name;
    json_t *document;
    json_object_foreach (policies, name, document)
        if (strcmp(name, AWS_USER_SESSIONS_POLICY) != 0)
            size += aws_policy_size(document);
    return size <= AWS_INLINE_QUOTA;
}

static void change_limits(ct_rotation *rotation, json_t *before, json_t *after)
{
    json_object_set_new(rotation->journal, "limits",
                        json_pack("{s:O?, s:O?}", "before", before, "after", after));
    ct_rotation_note(rotation, CT_NOTE_CHANGE,
                     after ? "put the policy %s on %s" : "take the policy %s off %s",
                     AWS_LIMITS_POLICY, aws_journal(rotation, "target"));
}

/* Why the target's deny cannot become what `policies` has (ct_free); or NULL. */
static char *limits_obstacle(ct_service *service, ct_rotation *rotation, json_t *policies)
{
    const char *other = other_active_key(rotation);
    if (other && rotation->strategy != CT_SUCCESSOR)
        return ct_format("a change would also bind the user's other active key, %s", other);
    if (!aws_admin_may(service, "iam:PutUserPolicy", aws_journal(rotation, "arn")))
        return ct_strdup("credturn is not allowed iam:PutUserPolicy");
    if (!fits(policies))
        return ct_strdup("the user's inline policies leave no room within IAM's 2,048 characters; "
                         "move them to a managed policy");
    return NULL;
}

static void note_limits(ct_rotation *rotation, const aws_rights *rights, bool is_limited,
                        const json_t *spared)
{
    const char *extent = "";
    if (is_limited &&
        aws_limits_note_losses(rotation, rights->gap.status ? NULL : rights->statements, spared))
        extent = "all that is not dropped among ";
    else if (is_limited && rotation->profile == CT_READ_ONLY)
        extent = "only the reads among ";
    else if (is_limited)
        extent = "all but administration and destruction among ";
    CT_SCOPED_TEXT allowed = {0};
    aws_policy_describe(rights->statements, &allowed);
    ct_rotation_note(rotation, CT_NOTE_RIGHTS_AFTER, "%s%s", extent, allowed.data);
}

/* A copy of the inline policies with this deny, or with none if it is NULL. */
static json_t *with_limits(json_t *policies, json_t *limits)
{
    json_t *changed = json_copy(policies);
    json_object_del(changed, AWS_LIMITS_POLICY);
    json_object_set(changed, AWS_LIMITS_POLICY, limits);
    return changed;
}

static bool fits_sparing(json_t *policies, const json_t *spared)
{
    json_auto_t *limits =
        aws_limits_document(json_object_get(policies, AWS_LIMITS_POLICY), CT_WORKLOAD, spared);
    json_auto_t *changed = with_limits(policies, limits);
    return fits(changed);
}

/* The patterns that the default leaves out of its deny; NULL where no deny can be put. */
static json_t *spared_by_default(ct_service *service, ct_rotation *rotation,
                                 const aws_rights *rights, json_t *policies)
{
    json_auto_t *destruction = aws_workload_patterns(AWS_DESTRUCTION);
    CT_SCOPED char *obstacle = limits_obstacle(service, rotation, policies);
    if (obstacle || !fits_sparing(policies, destruction))
        return NULL;
    json_auto_t *spared = aws_usage_spared(service, rotation, rights);
    if (fits_sparing(policies, spared))
        return json_incref(spared);
    ct_rotation_note(rotation, CT_NOTE_KEPT,
                     "the rights to destroy, since the user's inline policies leave no room for "
                     "that deny within IAM's 2,048 characters; move them to a managed policy");
    return json_incref(destruction);
}

/* Plans the target's deny. `policies` are the target's inline ones, and become what they will
 * be. */
static ct_status plan_limits(ct_service *service, ct_rotation *rotation, const aws_rights *rights,
                             json_t *policies)
{
    if (!rights->knows_inline)
        return keep_because(rotation, ct_strdup("the user's inline policies cannot be read"));
    json_auto_t *before = json_incref(json_object_get(policies, AWS_LIMITS_POLICY));
    json_auto_t *spared = ct_rotation_is_default(rotation)
                              ? spared_by_default(service, rotation, rights, policies)
                              : NULL;
    json_auto_t *after = rotation->profile == CT_ORIGINAL
                             ? NULL
                             : aws_limits_document(before, rotation->profile, spared);
    expect(rotation, AWS_LIMITS_POLICY, after);
    if (before == after || json_equal(before, after))
        return CT_OK;

    json_auto_t *changed = with_limits(policies, after);
    char *obstacle = after ? limits_obstacle(service, rotation, changed) : NULL;
    if (obstacle)
        return keep_because(rotation, obstacle);
    json_object_clear(policies);
    json_object_update(policies, changed);
    if (rotation->strategy != CT_SUCCESSOR)
        change_limits(rotation, before, after);
    note_limits(rotation, rights, after, spared);
    rotation->narrows = after;
    return CT_OK;
}

/* Plans the way back to the original rights. The old key is on a user that credturn made, so the
 * original rights are another user's. */
static ct_status plan_return(ct_service *service, ct_rotation *rotation, const char *origin)
{
    AWS_SCOPED_REPLY reply = {0};
    ct_error *error = &rotation->error;
    if (aws_call(service->client, AWS_IAM, "GetUser", aws_entity_parameters(aws_user(origin)),
                 &reply, error)) {
        if (error->status != CT_FAILED)
            return error->status;
        keep_because(rotation, ct_format("the original user %s: %s", origin, error->message));
        return kit_forgive(error);
    }
    CT_SCOPED char *arn = ct_strdup(kit_text(json_object_get(reply.result, "User"), "Arn"));
    if (ct_is_protected(arn))
        return keep_because(rotation, ct_format("the original user %s is protected", origin));
    if (aws_inline_get(service, aws_user(origin), AWS_LIMITS_POLICY, &reply, error))
        return error->status;
    json_object_set_new(rotation->journal, "target", json_string(origin));
    json_object_del(rotation->memory, "origin");
    ct_rotation_note(rotation, CT_NOTE_NEW_PRINCIPAL, "%s", arn);
    ct_rotation_note(rotation, CT_NOTE_RIGHTS_AFTER, "those of %s", origin);
    expect(rotation, AWS_LIMITS_POLICY, NULL);
    if (reply.result)
        change_limits(rotation, reply.result, NULL);
    return CT_OK;
}

static json_t *read_policy_file(const char *path, ct_error *error)
{
    CT_SCOPED_TEXT content = {0};
    if (ct_file_read(path, POLICY_FILE_LIMIT, &content, error))
        return NULL;
    const char *text = ct_text_string(&content);
    json_t *document = aws_policy_parse(kit_starts_with(text, "\xef\xbb\xbf") ? text + 3 : text);
    if (!document) {
        ct_fail(error, CT_INVALID, "%s is not an IAM policy", path);
        ct_hint(error, "it must be a JSON object with a Statement");
    }
    return document;
}

/* Makes the inline policies of an explicit profile. What was denied stays denied on the new user,
 * but for the old one's sessions. */
static json_t *explicit_policies(json_t *document, const aws_rights *rights)
{
    json_t *policies = json_pack("{s:O}", EXPLICIT_POLICY, document);
    json_auto_t *denies = json_array();
    size_t at;
    json_t *statement;
    json_array_foreach (rights->statements, at, statement) {
        json_auto_t *alone = aws_policy_of(json_pack("[O]", statement));
        if (aws_statement_allows(statement) || aws_sessions_cutoff(alone))
            continue;
        json_t *copy = json_copy(statement);
        json_object_del(copy, "Sid");
        json_array_append_new(denies, copy);
    }
    if (json_array_size(denies))
        json_object_set_new(policies, INHERITED_POLICY, aws_policy_of(json_incref(denies)));
    return policies;
}

static char *explicit_obstacle(const ct_rotation *rotation, const aws_rights *rights,
                               const json_t *wanted, json_t *policies)
{
    const char *excess = aws_policy_excess(wanted, rights->statements);
    if (rotation->strategy == CT_IN_PLACE)
        return ct_strdup("an explicit policy needs a new user, and the strategy is in-place");
    if (rights->gap.status)
        return ct_strdup("the explicit policy cannot be compared with rights that were not read");
    if (excess)
        return ct_format("the explicit policy allows %s more widely than the user's own", excess);
    if (!fits(policies))
        return ct_strdup("the explicit policy and the user's denies exceed IAM's 2,048 characters");
    return NULL;
}

static ct_status plan_explicit(ct_service *service, ct_rotation *rotation, const aws_rights *rights)
{
    json_auto_t *document =
        read_policy_file(kit_text(rotation->rights, "policy"), &rotation->error);
    if (!document)
        return rotation->error.status;
    json_auto_t *wanted = aws_policy_statements(document);
    expect(rotation, EXPLICIT_POLICY, document);
    bool is_in_force =
        json_equal(json_object_get(rights->inline_policies, EXPLICIT_POLICY), document) &&
        !rights->gap.status && !aws_policy_excess(rights->statements, wanted);
    if (is_in_force && rotation->strategy != CT_SUCCESSOR)
        return CT_OK;

    json_auto_t *policies = explicit_policies(document, rights);
    char *obstacle = explicit_obstacle(rotation, rights, wanted, policies);
    if (obstacle)
        return keep_because(rotation, obstacle);
    if (aws_successor_plan(service, rotation, policies, NULL))
        return rotation->error.status;
    CT_SCOPED_TEXT allowed = {0};
    aws_policy_describe(wanted, &allowed);
    rotation->narrows = true;
    ct_rotation_note(rotation, CT_NOTE_RIGHTS_AFTER, "%s", allowed.data);
    ct_rotation_note(rotation, CT_NOTE_DROPPED, "can no longer do anything but %s", allowed.data);
    return CT_OK;
}

static ct_status plan_rights(ct_service *service, ct_rotation *rotation, const aws_rights *rights)
{
    const char *origin = aws_origin(rotation);
    if (rotation->profile == CT_EXPLICIT)
        return plan_explicit(service, rotation, rights);
    if (rotation->profile == CT_ORIGINAL && origin)
        return plan_return(service, rotation, origin);
    if (rotation->profile == CT_ORIGINAL &&
        json_object_get(rights->inline_policies, EXPLICIT_POLICY))
        aws_narrow_give_up(rotation, "this state does not record the user that it replaced");

    json_auto_t *policies = json_copy(rights->inline_policies);
    json_object_del(policies, AWS_USER_SESSIONS_POLICY);
    if (rotation->profile != CT_KEEP && plan_limits(service, rotation, rights, policies))
        return rotation->error.status;
    if (rotation->strategy != CT_SUCCESSOR)
        return CT_OK;
    if (rights->gap.status) {
        ct_fail(&rotation->error, CT_REFUSED, "a successor needs all of the user's rights: %s",
                rights->gap.message);
        return ct_hint(&rotation->error, "allow that, or use --strategy auto");
    }
    return aws_successor_plan(service, rotation, policies, rights);
}

/* Records the administration that the default must take away, for the case that it cannot. The
 * host looks after a profile that was named, and credturn's own user needs its rights. */
static void record_administration(ct_rotation *rotation, const aws_rights *rights)
{
    json_object_del(rotation->journal, "administers");
    if (!ct_rotation_is_default(rotation) || rotation->profile == CT_KEEP || rotation->is_admin)
        return;
    json_auto_t *widest = aws_rights_at_most(rights);
    const char *seen = aws_administration_among(rights->statements);
    CT_SCOPED char *text = seen ? ct_format("can %s", seen) : NULL;
    if (text || aws_administration_among(widest))
        json_object_set_new(rotation->journal, "administers",
                            json_string(text ? text : "may have an administrator's rights"));
}

ct_status aws_narrow_plan(ct_service *service, ct_rotation *rotation, const aws_rights *rights)
{
    json_t *journal = rotation->journal;
    json_object_set(journal, "target", json_object_get(journal, "user"));
    json_object_set_new(journal, "expected", json_object());
    json_object_del(journal, "successor");
    json_object_del(journal, "limits");
    json_object_del(journal, "gave_up");
    record_administration(rotation, rights);

    /* credturn's own user keeps its name and its rights. */
    if (rotation->is_admin && rotation->profile != CT_KEEP)
        aws_narrow_give_up(rotation, "credturn itself signs in as this user");
    if (rotation->is_admin && rotation->strategy == CT_SUCCESSOR)
        ct_rotation_note(rotation, CT_NOTE_WARNING,
                         "no successor is made, since credturn itself signs in as this user");
    /* The new key must write itself to that store, perhaps when the old one is gone. */
    if ((rotation->profile == CT_READ_ONLY || rotation->profile == CT_EXPLICIT) &&
        aws_store_uses_key(rotation->old.id))
        aws_narrow_give_up(rotation, "credturn writes to a store with this key; give that store "
                                     "a `profile` of its own");
    if (!rotation->is_admin && plan_rights(service, rotation, rights))
        return rotation->error.status;
    json_object_set_new(rotation->memory, "holder", json_string(aws_journal(rotation, "target")));
    return CT_OK;
}
