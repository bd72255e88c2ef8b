/* Makes the new key, checks it, and takes it back.
 *
 * CreateAccessKey cannot be replayed and gives the secret once. So the journal records, before
 * each request, which keys the user had and what time it was at AWS. After a lost reply, a key
 * that is the only new one, dates from while that request was under way and has no recorded use
 * is taken for ours, and is deleted. */
#include "chain.h"
#include "policy.h"
#include "steps.h"

#include <string.h>

enum {
    CRASHED_REQUEST_S = 5, /* how long a request may have taken, if nobody saw it end */
    CLOCK_SLACK_S = 1,
    CREATE_TRIES = 5,
};

static ct_status is_ours(ct_service *service, const json_t *asked, const json_t *key, bool *ours,
                         ct_error *error)
{
    int64_t created_at;
    *ours = false;
    if (kit_integer(asked, "unanswered") == 0 ||
        !ct_time_parse(kit_text(key, "CreateDate"), &created_at) ||
        created_at < kit_integer(asked, "from") - CLOCK_SLACK_S ||
        created_at > kit_integer(asked, "until"))
        return CT_OK;
    AWS_SCOPED_REPLY use = {0};
    if (aws_key_last_use(service, kit_text(key, "AccessKeyId"), &use, error)) {
        /* Another part of IAM may not know so new a key yet. */
        return aws_retry_later(service, error);
    }
    *ours = !*kit_text(json_object_get(use.result, "AccessKeyLastUsed"), "LastUsedDate");
    return CT_OK;
}

static json_t *keys_since(ct_service *service, const json_t *asked, const json_t *keys)
{
    json_t *appeared = json_array();
    size_t at;
    json_t *key;
    json_array_foreach (keys, at, key) {
        const char *id = kit_text(key, "AccessKeyId");
        if (!aws_keys_find(json_object_get(asked, "known"), id) &&
            !kit_cache_has(service->own_keys, id))
            json_array_append(appeared, key);
    }
    return appeared;
}

static ct_status delete_orphan(ct_service *service, ct_rotation *rotation, json_t *asked,
                               const char *id)
{
    AWS_SCOPED_REPLY reply = {0};
    if (aws_key_delete(service, aws_journal(rotation, "target"), id, &reply, &rotation->error))
        return rotation->error.status;
    kit_cache_mark(service->own_keys, id);
    json_object_set_new(asked, "unanswered", json_integer(kit_integer(asked, "unanswered") - 1));
    ct_rotation_note(rotation, CT_NOTE_CHANGE, "delete the key %s, whose secret was lost", id);
    return CT_OK;
}

/* Deletes the key of a lost request, and reports any other that has appeared since. */
static ct_status sweep(ct_service *service, ct_rotation *rotation, const json_t *appeared)
{
    json_t *asked = json_object_get(rotation->journal, "asked");
    size_t at;
    json_t *key;
    json_array_foreach (appeared, at, key) {
        const char *id = kit_text(key, "AccessKeyId");
        bool ours = false;
        if (json_array_size(appeared) == 1 && is_ours(service, asked, key, &ours, &rotation->error))
            return rotation->error.status;
        if (ours && delete_orphan(service, rotation, asked, id))
            return rotation->error.status;
        if (!ours)
            ct_rotation_leave_open(rotation, CT_WAY_IN, id,
                                   "the key %s appeared on %s during the rotation and may not be "
                                   "credturn's, so it was left; find its maker in CloudTrail",
                                   id, aws_journal(rotation, "target"));
        json_array_append(json_object_get(asked, "known"), key);
    }
    return CT_OK;
}

/* Lists the target's keys, once any earlier request's outcome is known and cleared up. */
static ct_status settle_keys(ct_service *service, ct_rotation *rotation, aws_reply *keys)
{
    if (aws_keys_list(service, aws_journal(rotation, "target"), keys, &rotation->error))
        return rotation->error.status;
    const json_t *asked = json_object_get(rotation->journal, "asked");
    if (!asked)
        return CT_OK;
    json_auto_t *appeared = keys_since(service, asked, keys->result);
    if (sweep(service, rotation, appeared))
        return rotation->error.status;
    ct_rotation_settle(rotation, json_array_size(appeared) == 0, service->settle_ms,
                       "new keys keep appearing on the user");
    return rotation->error.status;
}

/* Whether a slot may come free. A key that credturn has just deleted takes a moment to give up its
 * slot. */
static bool may_have_room_soon(ct_service *service, const ct_rotation *rotation, const json_t *keys)
{
    size_t at;
    const json_t *key;
    json_array_foreach (keys, at, key) {
        const char *id = kit_text(key, "AccessKeyId");
        if (strcmp(id, rotation->old.id) == 0 ? rotation->revoke_first
                                              : kit_cache_has(service->own_keys, id))
            return true;
    }
    return json_array_size(keys) < AWS_KEY_SLOTS;
}

static ct_status explain_full_user(ct_service *service, ct_rotation *rotation, const json_t *keys)
{
    const char *user = aws_journal(rotation, "target");
    ct_error *error = &rotation->error;
    if (may_have_room_soon(service, rotation, keys))
        return error->status = AWS_LAGS;
    ct_fail(error, CT_FAILED, "both key slots of %s are taken now, by %s and %s", user,
            kit_text(json_array_get(keys, 0), "AccessKeyId"),
            kit_text(json_array_get(keys, 1), "AccessKeyId"));
    return ct_hint(error, "find out who made the other key, then run the same command again");
}

static ct_status retry_if_user_is_new(ct_service *service, ct_rotation *rotation,
                                      const aws_reply *reply)
{
    if (json_object_get(rotation->journal, "successor"))
        return aws_retry_if_unknown(service, reply, &rotation->error);
    return rotation->error.status;
}

static ct_status request_key(ct_service *service, ct_rotation *rotation, aws_reply *reply)
{
    json_t *parameters = aws_entity_parameters(aws_user(aws_journal(rotation, "target")));
    /* The journal says when this request was sent, so a throttled one is recorded afresh. */
    aws_options once = {.timeout_ms = CT_TIMEOUT_MS, .sends_once = true};
    ct_error *error = &rotation->error;
    if (aws_call_with(service->client, once, AWS_IAM, "CreateAccessKey", parameters, reply, error))
        return kit_is_throttling(error) && error->delay_ms < KIT_TIMEOUT_MS
                   ? error->status = AWS_LAGS
                   : error->status;
    AWS_SCOPED_KEY key = {0};
    if (aws_key_from_json(json_object_get(reply->result, "AccessKey"), &key, &rotation->error))
        return ct_fail(&rotation->error, CT_IN_DOUBT,
                       "iam:CreateAccessKey: the reply holds no key");
    rotation->fresh = (ct_login){ct_strdup(key.login.id), ct_secret_copy(key.login.secret)};
    return CT_OK;
}

/* Makes the new key. `keys` have just been listed, so their date is AWS's time now. */
static ct_status create_key(ct_service *service, ct_rotation *rotation, const aws_reply *keys)
{
    int64_t listed_at_ms = ct_clock_ms();
    json_auto_t *earlier = json_incref(json_object_get(rotation->journal, "asked"));
    json_int_t from = earlier ? kit_integer(earlier, "from") : keys->date;
    json_int_t until = keys->date + CRASHED_REQUEST_S;
    json_int_t unanswered = kit_integer(earlier, "unanswered") + 1;
    json_auto_t *asked = json_pack("{s:o, s:I, s:I, s:I}", "known", json_copy(keys->result), "from",
                                   from, "until", until, "unanswered", unanswered);
    json_object_set(rotation->journal, "asked", asked);
    if (!ct_rotations_commit(&rotation, 1))
        return rotation->error.status;

    AWS_SCOPED_REPLY reply = {0};
    ct_status status = request_key(service, rotation, &reply);
    if (status == CT_IN_DOUBT) {
        int64_t took_s = (ct_clock_ms() - listed_at_ms) / 1000 + 1;
        json_object_set_new(asked, "until", json_integer(keys->date + took_s + CLOCK_SLACK_S));
        return status;
    }
    json_object_del(rotation->journal, "asked");
    if (status != CT_OK) {
        json_object_set(rotation->journal, "asked", earlier);
        return aws_reply_is(&reply, "LimitExceeded")
                   ? explain_full_user(service, rotation, keys->result)
                   : retry_if_user_is_new(service, rotation, &reply);
    }
    kit_cache_mark(service->own_keys, rotation->fresh.id);
    ct_rotation_note(rotation, CT_NOTE_NEW_KEY, "%s", rotation->fresh.id);
    return ct_rotations_commit(&rotation, 1) ? CT_OK : rotation->error.status;
}

static ct_status set_limits(ct_service *service, ct_rotation *rotation, const char *which)
{
    const json_t *limits = json_object_get(rotation->journal, "limits");
    if (!limits)
        return CT_OK;
    AWS_SCOPED_REPLY reply = {0};
    return aws_inline_set(service, aws_user(aws_journal(rotation, "target")), AWS_LIMITS_POLICY,
                          json_object_get(limits, which), &reply, &rotation->error);
}

/* Puts the planned deny in place. A deny that AWS refuses must not stop the rotation. */
static ct_status apply_limits(ct_service *service, ct_rotation *rotation)
{
    if (set_limits(service, rotation, "after") != CT_FAILED)
        return rotation->error.status;
    ct_profile planned = rotation->profile;
    aws_narrow_give_up(rotation, rotation->error.message);
    /* The plan is over, so only `applied` can still tell the host of a profile that was named. */
    if (!ct_rotation_is_default(rotation))
        rotation->profile = planned;
    ct_rotation_note(rotation, CT_NOTE_RIGHTS_AFTER, "as before");
    return kit_forgive(&rotation->error);
}

ct_status aws_issue(ct_service *service, ct_rotation *rotation)
{
    const json_t *successor = json_object_get(rotation->journal, "successor");
    if (!rotation->fresh.secret) {
        AWS_SCOPED_REPLY keys = {0};
        bool needs_user = successor && !json_object_get(rotation->journal, "asked");
        if (needs_user && aws_successor_make(service, successor, &rotation->error))
            return rotation->error.status;
        if (settle_keys(service, rotation, &keys))
            return retry_if_user_is_new(service, rotation, &keys);
        /* The wait after a doubt renews the host's patience, so the tries are counted here. */
        ct_status status = create_key(service, rotation, &keys);
        if (status && status != AWS_LAGS && json_object_get(rotation->journal, "asked") &&
            !kit_has_tries_left(rotation, "creations", CREATE_TRIES))
            rotation->error.status = CT_FAILED;
        if (rotation->error.status)
            return rotation->error.status;
    }
    return apply_limits(service, rotation);
}

static ct_status confirm_policies(ct_service *service, ct_rotation *rotation)
{
    const char *user = aws_journal(rotation, "target");
    const char *name;
    json_t *expected;
    json_object_foreach (json_object_get(rotation->journal, "expected"), name, expected) {
        AWS_SCOPED_REPLY reply = {0};
        if (aws_inline_get(service, aws_user(user), name, &reply, &rotation->error))
            return rotation->error.status;
        if (!json_equal(expected, reply.result ? reply.result : json_null()))
            return ct_fail(&rotation->error, AWS_LAGS,
                           "IAM does not show the policy %s on %s as credturn set it", name, user);
    }
    rotation->applied =
        !json_object_get(rotation->journal, "gave_up") || ct_rotation_is_default(rotation);
    return CT_OK;
}

ct_status aws_verify(ct_service *service, ct_rotation *rotation)
{
    AWS_SCOPED_REPLY reply = {0};
    kit_cache_mark(service->own_keys, rotation->fresh.id);
    aws_verdict verdict = aws_probe(service, &rotation->fresh, NULL, &reply, &rotation->error);
    if (verdict == AWS_NO_ANSWER ||
        !kit_settle(rotation, "accepted", verdict == AWS_ACCEPTED, service->settle_ms,
                    "AWS does not accept the new key reliably"))
        return rotation->error.status;
    const char *arn = kit_text(reply.result, "Arn");
    if (strcmp(aws_last_segment(arn), aws_journal(rotation, "target")) != 0)
        return ct_fail(&rotation->error, CT_FAILED, "the new key signs in as %s, not as %s", arn,
                       aws_journal(rotation, "target"));
    if (confirm_policies(service, rotation) || aws_compare_made(service, rotation))
        return rotation->error.status;
    aws_in_use_prepare(service, rotation);
    return CT_OK;
}

ct_status aws_withdraw(ct_service *service, ct_rotation *rotation)
{
    ct_error *error = &rotation->error;
    const char *user = aws_journal(rotation, "target");
    AWS_SCOPED_REPLY reply = {0};
    if (json_object_get(rotation->journal, "asked")) {
        if (settle_keys(service, rotation, &reply) && !aws_reply_is(&reply, "NoSuchEntity"))
            return error->status;
        kit_forgive(error);
        json_object_del(rotation->journal, "asked");
    }
    /* The deny goes on only once there is a new key. */
    if (rotation->fresh.id && (aws_key_delete(service, user, rotation->fresh.id, &reply, error) ||
                               set_limits(service, rotation, "before")))
        return error->status;
    if (json_object_get(rotation->journal, "successor"))
        return aws_successor_remove(service, user, error);
    return CT_OK;
}
