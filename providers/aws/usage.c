/* What the default profile leaves in place: the destructive rights that the application uses, or
 * may use for all that credturn can tell. Each of them is a management call, which CloudTrail's
 * history holds; no profile that a default chooses denies a data call. */
#include "policy.h"
#include "steps.h"
#include "trail.h"

#include <string.h>

enum { DAY_S = 86400, WINDOW_DAYS = 30, HABIT_DAYS = 3, NAMED_LIMIT = 4 };

static void read_use(ct_service *service, const ct_rotation *rotation, aws_trail *trail)
{
    aws_trail_query query = {
        .attribute = "AccessKeyId",
        .value = rotation->old.id,
        .since = ct_now() - (int64_t)WINDOW_DAYS * DAY_S,
        .used_in = kit_text(json_object_get(rotation->journal, "last_use"), "Region"),
        .everywhere = rotation->last_used_at != 0,
        .deadline_ms = ct_clock_ms() + AWS_TRAIL_TIMEOUT_MS,
    };
    /* Where credturn issued the key within these days, its forerunners did the rest of the work. */
    const char *earlier_user = ct_json_string(rotation->lineage, "user");
    if (earlier_user && rotation->created_at > query.since) {
        query.attribute = "Username";
        query.value = aws_journal(rotation, "user");
        query.everywhere = true;
    } else {
        earlier_user = NULL;
    }
    aws_trail_read(service, &query, trail);
    if (earlier_user && strcmp(earlier_user, query.value) != 0) {
        query.value = earlier_user;
        aws_trail_read(service, &query, trail);
    }
}

/* An object of each action that was let through, to the set of days on which it was. */
static json_t *days_by_action(const json_t *events)
{
    json_t *actions = json_object();
    size_t at;
    const json_t *event;
    json_array_foreach (events, at, event) {
        const char *action = kit_text(event, "action"), *error = kit_text(event, "error");
        if (strstr(error, "AccessDenied") || strstr(error, "Unauthorized") ||
            strstr(error, "AuthorizationError"))
            continue;
        if (!json_object_get(actions, action))
            json_object_set_new(actions, action, json_object());
        ct_timestamp day = ct_time_format(kit_integer(event, "time") / DAY_S * DAY_S);
        json_object_set_new(json_object_get(actions, action), day.text, json_true());
    }
    return actions;
}

/* The patterns of destruction that the statements may allow. */
static json_t *destruction_held(const json_t *statements)
{
    json_auto_t *patterns = aws_workload_patterns(AWS_DESTRUCTION);
    json_t *held = json_array();
    size_t at;
    json_t *pattern;
    json_array_foreach (patterns, at, pattern)
        if (aws_policy_may_allow(statements, json_string_value(pattern), NULL))
            json_array_append(held, pattern);
    return held;
}

static json_t *spare_habits(ct_rotation *rotation, json_t *actions)
{
    json_auto_t *destruction = aws_workload_patterns(AWS_DESTRUCTION);
    json_auto_t *administration = aws_workload_patterns(AWS_ADMINISTRATION);
    json_t *spared = json_array();
    const char *action;
    json_t *days;
    json_object_foreach (actions, action, days) {
        if (json_object_size(days) < HABIT_DAYS)
            continue;
        const char *pattern = aws_pattern_find(destruction, action);
        if (pattern) {
            json_array_append_new(spared, json_string(pattern));
            ct_rotation_note(rotation, CT_NOTE_KEPT,
                             "%s, since CloudTrail shows %s on %zu of the last %d days", pattern,
                             action, json_object_size(days), WINDOW_DAYS);
        } else if (aws_pattern_find(administration, action)) {
            CT_SCOPED char *id = ct_format("%s by %s", action, aws_first_user(rotation));
            ct_rotation_leave_open(rotation, CT_TO_DO, id,
                                   "CloudTrail shows %s on %zu of the last %d days, but "
                                   "administration always goes, so that work will fail; give it "
                                   "a user of its own, or rotate with --privileges original",
                                   action, json_object_size(days), WINDOW_DAYS);
        }
    }
    return spared;
}

static void note_unseen(ct_rotation *rotation, const json_t *held, const ct_error *gap)
{
    CT_SCOPED_TEXT names = {0};
    aws_text_add_names(&names, held, NAMED_LIMIT);
    ct_rotation_note(rotation, CT_NOTE_KEPT,
                     "the rights to destroy (%s), since a store has no `check`, and CloudTrail "
                     "cannot show which are in use: %s",
                     names.data, gap->message);
}

json_t *aws_usage_spared(ct_service *service, ct_rotation *rotation, const aws_rights *rights)
{
    json_auto_t *statements = aws_rights_at_most(rights);
    json_auto_t *held = destruction_held(statements);
    if (json_array_size(held) == 0 && !aws_administration_among(statements))
        return aws_workload_patterns(AWS_DESTRUCTION);

    AWS_SCOPED_TRAIL trail = {0};
    read_use(service, rotation, &trail);
    json_auto_t *actions = days_by_action(trail.events);
    if (json_object_get(actions, "sts:GetSessionToken"))
        json_object_set_new(rotation->journal, "hits_application", json_true());
    json_auto_t *habits = spare_habits(rotation, actions);
    /* A deny would take only what a bucket's or a key's own policy grants, unseen. */
    if (json_array_size(held) == 0)
        return aws_workload_patterns(AWS_DESTRUCTION);
    if (trail.near_gap.status && !ct_rotation_is_checked(rotation)) {
        note_unseen(rotation, held, &trail.near_gap);
        return aws_workload_patterns(AWS_DESTRUCTION);
    }
    if (trail.near_gap.status)
        ct_rotation_note(rotation, CT_NOTE_WARNING,
                         "only the `check` shows that the application needs none of the dropped "
                         "rights, since CloudTrail cannot: %s",
                         trail.near_gap.message);
    return json_incref(habits);
}
