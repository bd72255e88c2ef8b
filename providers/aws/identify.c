/* Whether a key is live, and whose it is. */
#include "steps.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void note_principal(ct_rotation *rotation, const char *arn)
{
    ct_rotation_note(rotation, CT_NOTE_PRINCIPAL, "%s", arn);
    json_object_set_new(rotation->journal, "arn", json_string(arn));
    json_object_set_new(rotation->journal, "user", json_string(aws_last_segment(arn)));
}

/* Reads the account out of a key's id. Newer ids spell their account in base 32. AWS does not
 * document it, so it is only a hint. */
static bool account_in_id(const char *id, char account[static 16])
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
    if (strlen(id) != 20 || strspn(id, digits) != 20)
        return false;
    uint64_t bits = 0;
    for (size_t at = 4; at < 14; at++)
        bits = bits << 5 | (uint64_t)(strchr(digits, id[at]) - digits);
    (void)snprintf(account, 16, "%012" PRIu64, bits >> 9 & 0xffffffffff);
    return bits >> 49;
}

static ct_status identify_session(ct_service *service, ct_rotation *rotation)
{
    ct_error *error = &rotation->error;
    AWS_SCOPED_REPLY reply = {0};
    aws_verdict verdict = AWS_NO_ANSWER;
    if (rotation->old.secret && rotation->extra)
        verdict = aws_probe(service, &rotation->old, rotation->extra, &reply, error);
    if (verdict == AWS_EXPIRED) {
        rotation->liveness = CT_GONE;
        ct_rotation_note(rotation, CT_NOTE_PROOF, "STS answers ExpiredToken");
        return CT_OK;
    }
    if (verdict == AWS_ACCEPTED) {
        rotation->liveness = CT_LIVE;
        note_principal(rotation, kit_text(reply.result, "Arn"));
    }
    ct_fail(error, CT_MANUAL, "these are temporary AWS credentials, which have no key to delete");
    return ct_hint(error,
                   "in the IAM console, open their role and choose \"Revoke active sessions\" (for "
                   "a user's session, deny on aws:TokenIssueTime as docs/aws.md shows); then "
                   "rotate whatever obtained them, which CloudTrail names under %s",
                   rotation->old.id);
}

static ct_status report_root(ct_rotation *rotation, const char *arn)
{
    note_principal(rotation, arn);
    ct_rotation_note(rotation, CT_NOTE_REACH, "the root user: everything in the account");
    ct_fail(&rotation->error, CT_MANUAL, "this is a key of the account's root user");
    return ct_hint(&rotation->error,
                   "sign in as root, and under \"Security credentials\" deactivate and delete %s; "
                   "give the application an IAM user or a role instead. No policy can end root's "
                   "sessions, so tell AWS Support and read CloudTrail",
                   rotation->old.id);
}

/* Reads the owner's keys. `listed` is the old one among them, or NULL. */
static ct_status read_keys(ct_service *service, ct_rotation *rotation, const json_t *admin,
                           const json_t **listed)
{
    AWS_SCOPED_REPLY reply = {0};
    if (aws_keys_list(service, aws_journal(rotation, "user"), &reply, &rotation->error))
        return rotation->error.status;
    json_object_set(rotation->journal, "keys", reply.result);
    *listed = aws_keys_find(reply.result, rotation->old.id);
    ct_time_parse(kit_text(*listed, "CreateDate"), &rotation->created_at);

    CT_SCOPED char *source_id = aws_client_source_id(service->client);
    rotation->is_admin = strcmp(kit_text(admin, "Arn"), aws_journal(rotation, "arn")) == 0 ||
                         aws_keys_find(reply.result, source_id);
    return CT_OK;
}

static ct_status identify_live(ct_service *service, ct_rotation *rotation, const json_t *admin,
                               const json_t *identity)
{
    const char *arn = kit_text(identity, "Arn");
    rotation->liveness = CT_LIVE;
    if (!strchr(arn, '/'))
        return report_root(rotation, arn);
    note_principal(rotation, arn);
    if (strcmp(kit_text(identity, "Account"), kit_text(admin, "Account")) != 0) {
        ct_fail(&rotation->error, CT_FOREIGN,
                "the key is live in AWS account %s, but credturn signs in to %s",
                kit_text(identity, "Account"), kit_text(admin, "Account"));
        return ct_hint(&rotation->error, "add an aws provider with a `profile` for that account");
    }
    const json_t *listed;
    kit_cache_mark(service->own_keys, rotation->old.id);
    return read_keys(service, rotation, admin, &listed);
}

/* Looks up the key's user. The ARN has the user's path, which `protect` may match. */
static ct_status find_user(ct_service *service, ct_rotation *rotation, const char *user,
                           bool *exists)
{
    AWS_SCOPED_REPLY reply = {0};
    *exists = !aws_call(service->client, AWS_IAM, "GetUser", aws_entity_parameters(aws_user(user)),
                        &reply, &rotation->error);
    if (*exists)
        note_principal(rotation, kit_text(json_object_get(reply.result, "User"), "Arn"));
    return aws_reply_is(&reply, "NoSuchEntity") ? kit_forgive(&rotation->error)
                                                : rotation->error.status;
}

static ct_status conclude(ct_rotation *rotation, ct_liveness liveness, const char *proof)
{
    rotation->liveness = liveness;
    ct_rotation_note(rotation, CT_NOTE_PROOF, "%s, while credturn's own credentials work", proof);
    return CT_OK;
}

static ct_status report_half(ct_rotation *rotation)
{
    ct_fail(&rotation->error, CT_MANUAL, "only the id of the active key %s is known",
            rotation->old.id);
    return ct_hint(&rotation->error, "name the store that holds its secret with --store, or "
                                     "replace it unseen with --reissue");
}

static ct_status identify_refused(ct_service *service, ct_rotation *rotation, const json_t *admin,
                                  const char *user, aws_verdict verdict)
{
    bool exists;
    const json_t *listed = NULL;
    if (find_user(service, rotation, user, &exists) ||
        (exists && read_keys(service, rotation, admin, &listed)))
        return rotation->error.status;
    if (verdict == AWS_UNKNOWN_KEY && !listed)
        return conclude(rotation, CT_GONE, "STS refuses the key and IAM no longer lists it");
    if (verdict == AWS_UNKNOWN_KEY && aws_key_is_active(listed))
        return ct_fail(&rotation->error, CT_TRANSIENT,
                       "STS refuses the key %s, but IAM lists it as active", rotation->old.id);
    if (verdict == AWS_UNKNOWN_KEY) {
        ct_rotation_note(rotation, CT_NOTE_WARNING,
                         "the key is only inactive, and can be switched on again; delete it with: "
                         "aws iam delete-access-key --user-name %s --access-key-id %s",
                         user, rotation->old.id);
        return conclude(rotation, CT_REJECTED, "STS refuses the key and IAM lists it as inactive");
    }
    if (!rotation->old.secret && !rotation->reissue)
        return report_half(rotation);
    ct_rotation_note(rotation, CT_NOTE_WARNING,
                     "the key %s is active, but the report does not hold its secret",
                     rotation->old.id);
    return conclude(rotation, CT_REJECTED, "STS answers SignatureDoesNotMatch");
}

/* Identifies a key without its user. IAM names no owner. AWS itself says AccessDenied for a deleted
 * key, for another account's and for a user whom credturn may not see. */
static ct_status identify_ownerless(ct_rotation *rotation, const json_t *admin, aws_verdict verdict,
                                    bool is_absent)
{
    char account[16];
    bool has_account = account_in_id(rotation->old.id, account);
    if (has_account && strcmp(account, kit_text(admin, "Account")) != 0) {
        ct_fail(&rotation->error, CT_FOREIGN,
                "STS refuses this login, and its id is of AWS account %s, not %s", account,
                kit_text(admin, "Account"));
        return ct_hint(&rotation->error, "add an aws provider with a `profile` for that account");
    }
    if (verdict == AWS_WRONG_SECRET && !rotation->old.secret)
        return report_half(rotation);
    if (verdict == AWS_WRONG_SECRET)
        return conclude(rotation, CT_REJECTED, "STS answers SignatureDoesNotMatch");
    if (is_absent)
        return conclude(rotation, CT_GONE, "STS refuses the key and IAM does not know it");
    ct_rotation_note(rotation, CT_NOTE_WARNING,
                     "IAM does not say whether the key is deleted or only inactive");
    return conclude(rotation, CT_REJECTED, "STS refuses the key");
}

/* Finds the key's owner in the lineage. The lineage is of the rotation that retired the key, or
 * else of the one that issued it. */
static const char *recorded_owner(const ct_rotation *rotation)
{
    bool is_retired = strcmp(kit_text(rotation->lineage, "key"), rotation->old.id) == 0;
    return kit_text(rotation->lineage, is_retired ? "user" : "holder");
}

ct_status aws_identify(ct_service *service, ct_rotation *rotation)
{
    ct_error *error = &rotation->error;
    if (!rotation->old.id) {
        ct_fail(error, CT_MANUAL, "this looks like an AWS secret key, but its key id is unknown");
        return ct_hint(error, "add the access key id to the report, or name the store that holds "
                              "both with --store");
    }
    ct_rotation_note(rotation, CT_NOTE_OLD_KEY, "%s", rotation->old.id);
    if (kit_starts_with(rotation->old.id, "ASIA"))
        return identify_session(service, rotation);
    const json_t *admin = aws_admin(service, error);
    if (!admin)
        return error->status;
    ct_rotation_note(rotation, CT_NOTE_ADMIN, "%s", kit_text(admin, "Arn"));

    /* First, since the probe counts as a use. Any answer to it is also the control. */
    AWS_SCOPED_REPLY use = {0};
    if (aws_key_last_use(service, rotation->old.id, &use, error) && !aws_reply_is_denial(&use) &&
        !aws_reply_is(&use, "NoSuchEntity"))
        return error->status;
    kit_forgive(error);
    json_t *last_use = json_object_get(use.result, "AccessKeyLastUsed");
    json_object_set(rotation->journal, "last_use", last_use);
    json_object_set_new(rotation->journal, "identified_at", json_integer(use.date));
    ct_time_parse(kit_text(last_use, "LastUsedDate"), &rotation->last_used_at);

    AWS_SCOPED_REPLY reply = {0};
    aws_verdict verdict = aws_probe(service, &rotation->old, NULL, &reply, error);
    if (verdict == AWS_NO_ANSWER)
        return error->status;
    if (verdict == AWS_ACCEPTED)
        return identify_live(service, rotation, admin, reply.result);
    const char *user = kit_text(use.result, "UserName");
    if (!*user)
        user = recorded_owner(rotation);
    if (*user)
        identify_refused(service, rotation, admin, user, verdict);
    else
        identify_ownerless(rotation, admin, verdict, aws_reply_is(&use, "NoSuchEntity"));
    if (rotation->liveness == CT_GONE && !rotation->reissue)
        aws_survivors_of_gone_key(service, rotation);
    return error->status;
}

ct_status aws_recheck(ct_service *service, ct_rotation *rotation)
{
    const char *user = rotation->old.id ? recorded_owner(rotation) : "";
    if (!*user)
        return ct_fail(&rotation->error, CT_FAILED, "the key's user was not recorded");
    AWS_SCOPED_REPLY reply = {0};
    if (aws_keys_list(service, user, &reply, &rotation->error) &&
        !aws_reply_is(&reply, "NoSuchEntity"))
        return rotation->error.status;
    const json_t *key = aws_keys_find(reply.result, rotation->old.id);
    rotation->liveness = !key ? CT_GONE : aws_key_is_active(key) ? CT_LIVE : CT_REJECTED;
    return kit_forgive(&rotation->error);
}
