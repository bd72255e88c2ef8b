"""Temporary credentials that a leaked AWS key obtained."""

import json
import time
from datetime import datetime

import pytest
from services.aws_client import policy

USER_POLICY = "credturn-revoke-sessions"


def name_of(arn):
    return arn.rsplit("/", 1)[1]


def cutoff(document):
    return document["Statement"][0]["Condition"]["DateLessThan"]["aws:TokenIssueTime"]


@pytest.mark.sanitized
def test_earlier_sessions_are_denied_and_later_ones_work(aws_app, aws):
    old = aws_app.leak(aws.create(actions=["s3:*", "sts:AssumeRole"]))
    listed, unlisted = (aws.create_role(aws.arn(old), ["s3:*"]) for _ in range(2))
    stolen = [aws.session(old), aws.assume(old, listed), aws.assume(old, unlisted)]
    aws_app.configure({"reload": ["true"]}, revoke_role_sessions=[listed])
    credential = aws_app.rotate(expect=3)
    assert [aws.allows(session, "s3:GetObject") for session in stolen] == [False, False, True]
    (still_open,) = credential["open_work"]
    assert name_of(unlisted) in still_open
    assert aws.allows(aws_app.key, "s3:GetObject")
    for session in (aws.session(aws_app.key), aws.assume(aws_app.key, listed)):
        assert aws.allows(session, "s3:GetObject")


def test_a_session_obtained_while_the_deletion_spreads_is_denied(aws_app, aws):
    old = aws_app.leak()
    late = []

    def steal(request):
        if request.operation == "PutUserPolicy" and not aws.keys(old).get(old["AWS_ACCESS_KEY_ID"]):
            aws.after = None
            aws.set_time(time.time() + 30)
            late.append(aws.session(old))

    aws.before = lambda request: (
        request.operation == "UpdateAccessKey" and setattr(aws.behaviour, "propagation", 30.3)
    )
    aws.after = steal
    aws_app.rotate()
    assert not aws.allows(late[0], "s3:GetObject")


def test_a_later_cutoff_is_not_moved_back(aws_app, aws):
    old = aws_app.leak()
    role = name_of(aws.create_role(aws.arn(old), ["s3:*"]))
    later = policy(["*"], "Deny")
    later["Statement"][0]["Condition"] = {
        "DateLessThan": {"aws:TokenIssueTime": f"{datetime.now().year + 2}-01-01T00:00:00.000Z"}
    }
    iam, where = aws.client("iam"), {"RoleName": role, "PolicyName": "AWSRevokeOlderSessions"}
    iam.put_role_policy(**where, PolicyDocument=json.dumps(later))
    aws_app.configure({"reload": ["true"]}, revoke_role_sessions=[role])
    aws_app.rotate()
    assert cutoff(iam.get_role_policy(**where)["PolicyDocument"]) == cutoff(later)


def test_the_deny_is_in_the_form_that_aws_documents(aws_app, aws):
    old = aws_app.leak()
    session = aws.session(old)
    aws_app.rotate("--privileges", "keep")
    assert aws.policies(old)[USER_POLICY]["Statement"][0]["Action"] == "*"
    assert not aws.allows(session, "s3:GetObject")
    assert aws.allows(aws_app.key, "s3:GetObject")


@pytest.mark.sanitized
def test_a_refused_deny_is_left_to_a_person(aws_app, aws):
    old = aws_app.leak()
    aws.inject("PutUserPolicy", "error", status=403, code="AccessDenied", times=None)
    credential = aws_app.rotate(expect=3)
    assert credential["state"] == "rotated"
    assert any("36 hours" in line for line in credential["review"])
    assert credential["privileges"]["profile"] == "keep"
    aws_app.assert_replaced(old)


def test_a_deny_that_does_not_stick_is_no_proof(aws_app, aws):
    aws_app.leak()
    aws.inject("PutUserPolicy", "ignore", times=None)
    aws.behaviour.seconds_a_request = 130
    assert aws_app.rotate("--privileges", "keep", expect=1)["state"] == "failed"


def test_roles_that_must_not_be_denied_are_reported(aws_app, aws):
    old = aws_app.leak()
    own = aws.create_role(aws.arn(aws.admin), ["*"])
    protected = aws.create_role(aws.arn(old), ["s3:*"])
    foreign = protected.replace("123456789012", "210987654321")
    roles = [name_of(own), protected, foreign, "missing"]
    aws_app.configure(top={"protect": [protected]}, revoke_role_sessions=roles)
    aws_app.sign_in(aws.assume(aws.admin, own))
    review = " ".join(aws_app.rotate(expect=3)["review"])
    for reason in ("itself uses", "is protected", "not a role of this account", "NoSuchEntity"):
        assert reason in review
    assert "PutRolePolicy" not in [request.operation for request in aws.changes]
    aws_app.assert_replaced(old)


def test_a_successor_that_cannot_be_deleted_keeps_its_deny(aws_app, aws):
    aws_app.leak()
    aws_app.rotate("--strategy", "successor")
    user = aws.user(aws_app.key)
    aws.inject("DeleteUser", "error", status=409, code="DeleteConflict", times=None)
    assert user in " ".join(aws_app.rotate_again("--strategy", "successor")["warnings"])
    assert aws.client("iam").list_user_policies(UserName=user)["PolicyNames"] == [USER_POLICY]


def test_an_exposure_of_a_pending_key_denies_its_sessions(aws_app, aws):
    old = aws_app.leak()
    session = aws.session(old)
    aws.backdate(old, days=100)
    aws_app.configure(top={"rules": [{"variable": "*", "grace": "1h"}]})
    assert aws_app.run("rotate", "--due", "--yes")["state"] == "pending"
    aws_app.rotate()
    aws_app.assert_replaced(old)
    assert not aws.allows(session, "s3:GetObject")


def test_an_exposure_of_a_key_that_a_schedule_has_just_deleted_names_its_sessions(aws_app, aws):
    old = aws_app.leak()
    session = aws.session(old)
    aws.backdate(old, days=100)
    aws_app.configure({"reload": "none"})
    assert aws_app.run("rotate", "--due", "--yes")["state"] == "rotated"
    credential = aws_app.rotate(expect=3)
    assert aws.allows(session, "s3:GetObject")
    assert credential["state"] == "already-dead" and "sessions" in str(credential["review"])
    aws_app.cli.run("ack", credential["variables"][0], "--note", "denied by hand", expect=0)
    aws_app.cli.run("status", "--verify", expect=0)


@pytest.mark.parametrize("is_checked", [False, True])
def test_an_application_that_keeps_its_role_session_is_reloaded_after_the_cutoff(
    aws_app, aws, aws_hooks, is_checked
):
    old = aws_app.leak(aws.create(actions=["sts:AssumeRole"]))
    role = aws.create_role(aws.arn(old), ["s3:*"])
    held = [aws.assume(old, role)]
    store = aws_hooks(
        reload=lambda: held.append(aws.assume(aws_app.key, role)),
        check=lambda: aws.allows(held[-1], "s3:GetObject"),
    )
    if not is_checked:
        del store["check"]
    aws_app.configure(store, revoke_role_sessions=[role])
    aws_app.rotate()
    assert [aws.allows(session, "s3:GetObject") for session in held] == [False, False, True]


def test_an_application_that_keeps_a_session_of_its_user_is_reloaded_too(aws_app, aws, aws_hooks):
    old = aws_app.leak()
    held = [aws.session(old)]
    aws.record(old, "sts:GetSessionToken")
    aws_app.configure(aws_hooks(reload=lambda: held.append(aws.session(aws_app.key))))
    aws_app.rotate()
    assert [aws.allows(session, "s3:GetObject") for session in held] == [False, False, True]
