"""AWS answers late, wrongly or not at all, and credturn dies at the worst moments."""

import time

import pytest
from services.aws_client import ID


def kill_at(aws_app, aws, moment, operation, *arguments):
    """Kill a rotation before or after its first such request."""

    def kill(request):
        if request.operation == operation:
            process.kill()
            process.wait()

    setattr(aws, moment, kill)
    if moment == "before":
        aws.inject(operation, "reset")
    process = aws_app.cli.start("rotate", aws_app.cli.report, "--yes", *arguments)
    assert aws_app.cli.finish(process).code < 0
    setattr(aws, moment, None)


@pytest.mark.sanitized
@pytest.mark.parametrize("fault", ["lose_reply", "error_after", "garbage_after", "reset", "ignore"])
def test_a_create_in_doubt_leaves_exactly_one_new_key(aws_app, aws, fault):
    old = aws_app.leak()
    aws.inject("CreateAccessKey", fault)
    aws_app.rotate()
    aws_app.assert_replaced(old)
    assert list(aws.keys(old)) == [aws_app.key[ID]]


def test_a_create_that_never_answers_gives_up_and_leaves_no_key(aws_app, aws):
    old = aws_app.leak()
    aws.inject("CreateAccessKey", "lose_reply", times=None)
    assert aws_app.rotate(expect=1)["old_live"] is True
    aws_app.assert_untouched(old)


@pytest.mark.parametrize("fault", ["lose_reply", "throttle"])
def test_every_change_survives_one_fault(aws_app, aws, fault):
    old = aws_app.leak()
    session = aws.session(old)
    changes = ["CreateUser", "CreateAccessKey", "UpdateAccessKey", "DeleteAccessKey"]
    faults = [aws.inject(operation, fault) for operation in [*changes, "PutUserPolicy"]]
    faults.append(aws.inject("GetUser", "error", status=408, code="RequestTimeoutException"))
    aws_app.rotate("--strategy", "successor")
    assert [each.hits for each in faults] == [1] * len(faults)
    aws_app.assert_replaced(old)
    assert not aws.allows(session, "s3:GetObject")


@pytest.mark.parametrize("strategy", ["auto", "successor"])
@pytest.mark.parametrize("operation", ["CreateAccessKey", "PutUserPolicy", "DeleteAccessKey"])
def test_resume_finishes_after_a_kill(aws_app, aws, operation, strategy):
    old = aws_app.leak()
    kill_at(aws_app, aws, "after", operation, "--strategy", strategy)
    assert aws.works(aws_app.key)
    assert aws_app.run("resume")["state"] == "rotated"
    aws_app.assert_replaced(old)
    assert not aws.allows(aws_app.key, "s3:DeleteBucket")


@pytest.mark.sanitized
@pytest.mark.parametrize("sign", ["used", "later"])
def test_a_strangers_key_is_reported_and_never_deleted(aws_app, aws, sign):
    old = aws_app.leak()
    kill_at(aws_app, aws, "before", "CreateAccessKey")
    if sign == "later":
        aws.set_time(time.time() + 7)
    stray = aws.add_key(old)
    if sign == "used":
        aws.works(stray)
    assert stray[ID] in aws_app.run("resume", expect=1)["text"]
    assert aws.works(stray)
    aws_app.assert_untouched(old, live=2)


def test_a_key_made_after_the_lost_request_ended_is_a_strangers(aws_app, aws):
    old = aws_app.leak()
    lost, strays = aws.inject("CreateAccessKey", "reset"), []

    def intrude(request):
        if lost.hits and not strays:
            aws.set_time(time.time() + 4)
            strays.append(aws.add_key(old))

    aws.before = intrude
    assert "was left" in aws_app.rotate(expect=1)["text"]
    assert aws.works(strays[0])
    aws_app.assert_untouched(old, live=2)


@pytest.mark.exhaustive
def test_a_slow_request_still_owns_its_key(aws_app, aws):
    old = aws_app.leak()
    lost = aws.inject("CreateAccessKey", "lose_reply")
    aws.before = lambda r: r.operation == "CreateAccessKey" and not lost.hits and time.sleep(6.1)
    aws_app.rotate()
    aws_app.assert_replaced(old)


@pytest.mark.parametrize(("status", "code"), [(404, "NoSuchEntity"), (403, "AccessDenied")])
def test_iam_takes_a_moment_to_know_a_new_user(aws_app, aws, status, code):
    old = aws_app.leak()
    user = aws.user(old)
    unknown = {"status": status, "code": code, "when": lambda r: user + "-" in r.params["UserName"]}
    operations = ["PutUserPolicy", "ListAccessKeys", "CreateAccessKey"]
    faults = [aws.inject(operation, "error", **unknown) for operation in operations]
    aws_app.rotate("--strategy", "successor")
    assert [each.hits for each in faults] == [1] * len(faults)
    aws_app.assert_replaced(old)


@pytest.mark.parametrize("flaps", [False, True])
def test_the_new_key_is_delivered_and_the_old_called_dead_only_once_settled(aws_app, aws, flaps):
    old = aws_app.leak()
    aws.behaviour.propagation, aws.behaviour.flaps = 0.5, flaps
    aws_app.configure(settle="600ms" if flaps else "0s")
    seen = []
    aws.before = lambda request: (
        request.operation == "UpdateAccessKey"
        and seen.extend(aws.works(aws_app.key) for _ in range(3))
    )
    aws_app.rotate()
    assert seen == [True] * 3
    assert [aws.works(old) for _ in range(3)] == [False] * 3


def test_a_key_that_survives_its_deletion_is_a_failure(aws_app, aws):
    old = aws_app.leak()
    aws.inject("UpdateAccessKey", "keep_alive")
    credential = aws_app.rotate(expect=1)
    assert (credential["state"], credential["old_live"]) == ("failed", True)
    assert aws.works(old) and aws.works(aws_app.key)


def test_a_key_that_is_only_inactive_is_not_proven_dead(aws_app, aws):
    aws_app.leak()
    aws.inject("DeleteAccessKey", "ignore", times=None)
    aws.behaviour.seconds_a_request = 130
    credential = aws_app.rotate(expect=1)
    assert credential["state"] == "failed" and "still lists" in credential["text"]


@pytest.mark.parametrize(
    ("fault", "details"),
    [
        ("throttle_long", {}),
        ("error", {"status": 500, "code": "InvalidClientTokenId"}),
        ("error", {"status": 403, "code": "AccessDenied"}),
        ("garbage", {}),
        ("reset", {}),
        pytest.param("hang", {}, marks=pytest.mark.exhaustive),
    ],
)
def test_only_a_refusal_of_the_key_is_proof(aws_app, aws, fault, details):
    old = aws_app.leak()

    def is_proof(request):
        return request.key_id == old[ID] and old[ID] not in aws.keys(old)

    aws.inject("GetCallerIdentity", fault, times=None, when=is_proof, **details)
    credential = aws_app.rotate(expect=1)
    assert credential["state"] == "failed" and credential["old_live"] is not False
    aws.heal()
    assert aws_app.run("resume")["state"] == "rotated"


def test_a_refusal_without_a_working_control_is_no_proof(aws_app, aws):
    old = aws_app.leak()
    refusal = {"status": 403, "code": "InvalidClientTokenId", "times": None}
    aws.inject("GetCallerIdentity", "error", when=lambda _: old[ID] not in aws.keys(old), **refusal)
    assert "new key too" in aws_app.rotate(expect=1)["text"]


def test_an_endless_list_is_cut_off(aws_app, aws):
    old = aws_app.leak()
    aws.inject("ListAccessKeys", "endless", times=None)
    assert "does not end" in aws_app.rotate(expect=1)["text"]
    aws_app.assert_untouched(old)


def test_a_failing_inspection_does_not_hold_back_containment(aws_app, aws):
    old = aws_app.leak()
    for operation in ("ListGroupsForUser", "ListRoles", "GetLoginProfile", "ListMFADevices"):
        aws.inject(operation, "error", times=None)
    credential = aws_app.rotate(expect=3)
    assert "not all of the user's rights" in credential["text"]
    assert "not checked: any MFA device" in credential["text"]
    assert "console password" in credential["open_work"][0]
    aws_app.assert_replaced(old)


@pytest.mark.sanitized
def test_many_keys_at_once(aws_app, cli, aws):
    old = aws_app.leak(aws.create_many(12))
    aws.behaviour.latency = 0.01
    assert cli.rotate("--jobs", "8", expect=0).states == ["rotated"] * 12
    for prefix in (f"K{at}_" for at in range(12)):
        assert list(aws.keys(old, prefix)) == [aws_app.key[prefix + ID]] != [old[prefix + ID]]
    assert [request.operation for request in aws.requests].count("ListRoles") == 1
