/* Whether anything still uses the old key, by IAM's record of its last use. That is one entry,
 * which comes minutes late, changes at most every 15 minutes, and takes in credturn's probe. */
#include "steps.h"
#include "store.h"

#include <string.h>

void aws_in_use_prepare(ct_service *service, ct_rotation *rotation)
{
    AWS_SCOPED_REPLY reply = {0};
    ct_error ignored = {0};
    if (rotation->scheduled && !json_object_get(rotation->journal, "known_use") &&
        !aws_key_last_use(service, rotation->old.id, &reply, &ignored))
        json_object_set(rotation->journal, "known_use",
                        json_object_get(reply.result, "AccessKeyLastUsed"));
}

static int64_t time_of(const json_t *use)
{
    int64_t used_at = 0;
    ct_time_parse(kit_text(use, "LastUsedDate"), &used_at);
    return used_at;
}

/* Whether the use may be credturn's own: a probe before the reload, or its work with this key. */
static bool may_be_own(ct_service *service, const ct_rotation *rotation, const json_t *use)
{
    const char *api = kit_text(use, "ServiceName");
    bool is_sts = strcmp(api, "sts") == 0;
    if (aws_key_is_own_login(service, rotation->old.id) && (is_sts || strcmp(api, "iam") == 0))
        return true;
    if (aws_store_uses_key(rotation->old.id) &&
        (strcmp(api, "secretsmanager") == 0 || strcmp(api, "ssm") == 0))
        return true;
    /* What was known before the delivery may lie in its very second. AWS's dates sort as text. */
    const json_t *known = json_object_get(rotation->journal, "known_use");
    return is_sts && (time_of(use) < ct_rotation_delivered_at(rotation) ||
                      strcmp(kit_text(use, "LastUsedDate"), kit_text(known, "LastUsedDate")) <= 0);
}

/* Forgets the error if the key is gone. IAM denies the question about a key that is gone, and that
 * one is in nobody's use. */
static ct_status forgive_if_gone(ct_service *service, ct_rotation *rotation)
{
    AWS_SCOPED_REPLY keys = {0};
    ct_error error = {0};
    aws_keys_list(service, aws_journal(rotation, "user"), &keys, &error);
    if (error.status ? aws_reply_is(&keys, "NoSuchEntity")
                     : !aws_keys_find(keys.result, rotation->old.id))
        return kit_forgive(&rotation->error);
    return rotation->error.status;
}

ct_status aws_in_use(ct_service *service, ct_rotation *rotation)
{
    AWS_SCOPED_REPLY reply = {0};
    if (aws_key_last_use(service, rotation->old.id, &reply, &rotation->error))
        return rotation->error.status == CT_FAILED ? forgive_if_gone(service, rotation)
                                                   : rotation->error.status;
    json_t *journal = rotation->journal;
    json_t *use = json_object_get(reply.result, "AccessKeyLastUsed");
    bool is_new = false;
    if (!may_be_own(service, rotation, use)) {
        is_new = time_of(use) > 0 && time_of(use) >= ct_rotation_delivered_at(rotation) &&
                 !json_equal(use, json_object_get(journal, "known_use")) &&
                 !json_equal(use, json_object_get(journal, "last_use"));
        json_object_set(journal, "last_use", use);
    }

    use = json_object_get(journal, "last_use");
    int64_t quiet_at = time_of(use) + aws_record_lag_s(service);
    if (!is_new && (reply.date >= quiet_at || may_be_own(service, rotation, use)))
        return CT_OK;
    CT_SCOPED char *last = ct_format("last used for %s in %s at %s", kit_text(use, "ServiceName"),
                                     kit_text(use, "Region"), ct_time_format(time_of(use)).text);
    if (is_new)
        ct_rotation_note(rotation, CT_NOTE_IN_USE, "%s, after the reload", last);
    else
        ct_rotation_note(rotation, CT_NOTE_IN_USE, "%s; AWS may not show a later use before %s",
                         last, ct_time_format(quiet_at).text);
    return CT_OK;
}
