"""A schedule deletes no AWS key that is still in use."""

import time

import pytest
from services.aws_client import ID


@pytest.fixture
def old(aws_app, aws):
    key = aws_app.leak()
    aws.backdate(key, days=85)
    return key


def schedule(aws_app, expect=0):
    return aws_app.run("rotate", "--due", "--yes", expect=expect)


def use_after_the_reload(aws_app, aws, use):
    """Has another holder of the old key call AWS just before credturn next looks."""
    old = aws_app.key

    def call(request):
        if request.operation == "GetAccessKeyLastUsed" and aws_app.key != old:
            aws.before = None
            use(old)

    aws.before = call


@pytest.mark.sanitized
@pytest.mark.parametrize("service", ["iam", "sts"])
def test_a_key_in_use_is_pending_until_a_run_finds_that_its_use_has_stopped(
    aws_app, aws, old, service
):
    use = {"iam": lambda key: aws.allows(key, "iam:GetUser"), "sts": aws.works}[service]
    use_after_the_reload(aws_app, aws, use)
    for _ in range(2):
        credential = schedule(aws_app)
        assert credential["state"] == "pending"
        assert f"for {service} in " in " ".join(credential["in_use_by"])
        assert use(old) and aws.works(aws_app.key)
    assert schedule(aws_app)["state"] == "pending"
    aws_app.cli.run("status", "--verify")
    assert schedule(aws_app)["state"] == "rotated"
    aws_app.assert_replaced(old)


def test_use_before_the_rotation_and_credturns_probe_hold_nothing_back(aws_app, aws, old):
    assert aws.allows(old, "s3:GetObject")
    assert schedule(aws_app)["state"] == "rotated"
    aws_app.assert_replaced(old)


def test_a_busy_key_waits_until_aws_could_have_shown_a_later_use(aws_app, aws, old):
    aws_app.configure(settle="250ms")
    assert aws.allows(old, "s3:GetObject")
    for _ in range(2):
        assert "may not show a later use" in " ".join(schedule(aws_app)["in_use_by"])
    assert aws.keys(old)[old[ID]] == "Active"
    aws.set_time(time.time() + 31)
    assert schedule(aws_app)["state"] == "rotated"
    aws_app.assert_replaced(old)


def test_the_probe_of_an_earlier_command_starts_no_wait(aws_app, cli, old):
    aws_app.configure(settle="250ms")
    cli.run("status", "--verify")
    seen = schedule(aws_app)
    assert seen["state"] == "rotated", seen.get("in_use_by")


def test_an_exposure_waits_for_nobody(aws_app, aws, old):
    use_after_the_reload(aws_app, aws, aws.works)
    assert schedule(aws_app)["state"] == "pending"
    assert aws.works(old)
    assert aws_app.rotate()["state"] == "rotated"
    aws_app.assert_replaced(old)


def test_a_key_whose_use_cannot_be_read_stays_until_it_is_gone(aws_app, aws, old):
    aws.inject("GetAccessKeyLastUsed", "error", status=403, code="AccessDenied", times=None)
    assert "GetAccessKeyLastUsed" in schedule(aws_app, expect=1)["text"]
    assert aws.works(old) and aws.works(aws_app.key)
    aws.client("iam").delete_access_key(UserName=aws.user(old), AccessKeyId=old[ID])
    assert aws_app.run("resume")["state"] == "rotated"
