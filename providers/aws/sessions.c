/* Temporary credentials outlive the key that obtained them, and can only be denied. A scheduled
 * rotation knows of no thief, so it leaves the application's own sessions alone. */
#include "policy.h"
#include "steps.h"

#include <string.h>

static const char *listed_role(const ct_service *service, size_t at)
{
    const char *entry = json_string_value(json_array_get(service->session_roles, at));
    return entry ? aws_last_segment(entry) : NULL;
}

bool aws_sessions_lists_role(const ct_service *service, const char *name)
{
    const char *role;
    for (size_t at = 0; (role = listed_role(service, at)); at++)
        if (strcmp(role, name) == 0)
            return true;
    return false;
}

void aws_sessions_plan(ct_service *service, ct_rotation *rotation)
{
    ct_rotation_note(rotation, CT_NOTE_CHANGE, "deny the earlier sessions of %s",
                     aws_journal(rotation, "user"));
    const char *role;
    for (size_t at = 0; (role = listed_role(service, at)); at++)
        ct_rotation_note(rotation, CT_NOTE_CHANGE,
                         "deny the earlier sessions of the role %s, whoever holds them", role);
}

static bool is_role(aws_entity owner)
{
    return strcmp(owner.kind, "Role") == 0;
}

/* Puts the deny of sessions in place. A later cutoff that is there already stays. */
static ct_status ensure_deny(ct_service *service, aws_entity owner, int64_t cutoff, bool confirm,
                             ct_error *error)
{
    const char *name = is_role(owner) ? AWS_ROLE_SESSIONS_POLICY : AWS_USER_SESSIONS_POLICY;
    AWS_SCOPED_REPLY reply = {0};
    if (aws_inline_get(service, owner, name, &reply, error))
        return error->status;
    if (aws_sessions_cutoff(reply.result) >= cutoff)
        return CT_OK;
    json_auto_t *deny = aws_sessions_document(cutoff);
    if (aws_inline_set(service, owner, name, deny, &reply, error) || !confirm ||
        aws_inline_get(service, owner, name, &reply, error))
        return error->status;
    if (aws_sessions_cutoff(reply.result) >= cutoff)
        return CT_OK;
    return ct_fail(error, AWS_LAGS, "IAM does not show the policy %s on %s as credturn set it",
                   name, owner.name);
}

static ct_status deny_user(ct_service *service, ct_rotation *rotation, const char *admin_arn,
                           int64_t cutoff, bool confirm)
{
    if (strcmp(admin_arn, aws_journal(rotation, "arn")) == 0 &&
        aws_client_has_session(service->client))
        return ct_fail(&rotation->error, CT_FAILED, "credturn itself uses one of them");
    if (ensure_deny(service, aws_user(aws_journal(rotation, "user")), cutoff, confirm,
                    &rotation->error))
        return rotation->error.status;
    json_object_set_new(rotation->journal, "denied", json_integer(cutoff));
    return CT_OK;
}

static ct_status deny_role(ct_service *service, const char *entry, const char *admin_arn,
                           int64_t cutoff, bool confirm, ct_error *error)
{
    aws_entity role = {"Role", aws_last_segment(entry)};
    AWS_SCOPED_REPLY reply = {0};
    if (aws_call(service->client, AWS_IAM, "GetRole", aws_entity_parameters(role), &reply, error))
        return error->status;
    const json_t *found = json_object_get(reply.result, "Role");
    const char *arn = kit_text(found, "Arn");
    CT_SCOPED char *session = ct_format(":assumed-role/%s/", kit_text(found, "RoleName"));
    if (kit_starts_with(entry, "arn:") && strcmp(entry, arn) != 0)
        return ct_fail(error, CT_FAILED, "it is not a role of this account");
    if (ct_is_protected(arn))
        return ct_fail(error, CT_FAILED, "the role is protected");
    if (strstr(admin_arn, session))
        return ct_fail(error, CT_FAILED, "credturn itself uses one of them");

    /* One at a time, so that no rotation moves another's cutoff back. */
    pthread_mutex_lock(&service->role_writer);
    ct_status status = ensure_deny(service, role, cutoff, confirm, error);
    pthread_mutex_unlock(&service->role_writer);
    return status;
}

/* Leaves a refused deny open. A refusal becomes work for a person, once the last try has met it
 * too. */
static ct_status leave_if_refused(ct_rotation *rotation, const char *owner, int hours, bool confirm)
{
    if (rotation->error.status != CT_FAILED)
        return rotation->error.status;
    /* Another key's sessions are another finding. */
    CT_SCOPED char *id = ct_format("sessions of %s from %s", owner, rotation->old.id);
    if (confirm)
        ct_rotation_leave_open(
            rotation, CT_WAY_IN, id,
            "sessions of %s that the old key obtained work for up to %d hours; deny "
            "them by hand as docs/aws.md shows. credturn could not: %s",
            owner, hours, rotation->error.message);
    return kit_forgive(&rotation->error);
}

/* Gives the time before which sessions are denied. The key may work somewhere for as long as
 * answers take to settle. AWS's dates are cut to the second, hence one more. */
static int64_t cutoff_of(const ct_service *service, const ct_rotation *rotation)
{
    return kit_integer(rotation->journal, "alive_at") + (service->settle_ms + 999) / 1000 + 1;
}

ct_status aws_sessions_deny(ct_service *service, ct_rotation *rotation, bool confirm)
{
    ct_error *error = &rotation->error;
    if (rotation->scheduled)
        return CT_OK;
    const json_t *admin = aws_admin(service, error);
    if (!admin)
        return error->status;
    int64_t cutoff = cutoff_of(service, rotation);

    json_object_del(rotation->journal, "denied");
    deny_user(service, rotation, kit_text(admin, "Arn"), cutoff, confirm);
    if (leave_if_refused(rotation, aws_journal(rotation, "user"), 36, confirm))
        return error->status;
    size_t at;
    const json_t *entry;
    json_array_foreach (service->session_roles, at, entry) {
        CT_SCOPED char *owner = ct_format("the role %s", json_string_value(entry));
        if (!deny_role(service, json_string_value(entry), kit_text(admin, "Arn"), cutoff, confirm,
                       error))
            json_object_set_new(rotation->journal, "hits_application", json_true());
        if (leave_if_refused(rotation, owner, 12, confirm))
            return error->status;
    }
    return CT_OK;
}

ct_status aws_sessions_outwait(const ct_service *service, ct_rotation *rotation, int64_t now_ms)
{
    bool is_hit = json_object_get(rotation->journal, "hits_application");
    /* With no sign of a session, the wait is for the host's last check, which reloads if it fails.
     * After `settle` that wait is all but over, and an emulator needs none. */
    if (rotation->scheduled || !rotation->replace || (!is_hit && service->settle_ms == 0))
        return CT_OK;
    int64_t left_ms = cutoff_of(service, rotation) * 1000 - now_ms;
    if (left_ms > 0) {
        ct_fail(&rotation->error, CT_WAIT, "a new session would still be denied");
        rotation->error.delay_ms = left_ms;
        return CT_WAIT;
    }
    if (is_hit)
        ct_rotation_note(rotation, CT_NOTE_RELOAD,
                         "the deny of earlier sessions also ends the application's own");
    return CT_OK;
}
