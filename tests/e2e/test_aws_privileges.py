"""What each profile and strategy leaves an AWS key able to do."""

import json

import pytest
from services.aws_client import policy
from services.common import ROOT

ACTIONS = ["s3:GetObject", "s3:PutObject", "s3:DeleteBucket", "iam:ListUsers"]


def abilities(aws, key):
    return [action for action in ACTIONS if aws.allows(key, action)]


@pytest.fixture
def explicit(aws_app, tmp_path):
    def configure(actions, store=None):
        path = tmp_path / "policy.json"
        path.write_text(json.dumps(policy(actions)))
        rules = [{"variable": "AWS_*", "privileges": {"policy": str(path)}}]
        aws_app.configure(store, top={"rules": rules})
        return path

    return configure


def put_policy(aws, key, name, document):
    aws.client("iam").put_user_policy(
        UserName=aws.user(key), PolicyName=name, PolicyDocument=json.dumps(document)
    )


@pytest.mark.sanitized
def test_profiles_narrow_hold_and_come_off_again(aws_app, aws):
    old = aws_app.leak()
    for profile, count in [
        ("keep", 3),
        ("workload", 2),
        ("keep", 2),
        ("read-only", 1),
        ("workload", 1),
        ("original", 3),
    ]:
        privileges = aws_app.rotate_again("--privileges", profile)["privileges"]
        assert (privileges["profile"], privileges["applied"]) == (profile, True)
        assert abilities(aws, aws_app.key) == ACTIONS[:count]
    aws_app.assert_replaced(old)


def test_the_plan_lists_only_what_the_user_had(aws_app, cli, aws):
    aws_app.leak(aws.create(actions=["sqs:*", "s3:Get*"]))
    dropped = aws_app.run("plan", cli.report, expect=3)["privileges"]["dropped"]
    assert dropped == ["can no longer delete or purge queues, topics or streams"]


@pytest.mark.sanitized
def test_an_explicit_policy_goes_on_a_successor_and_original_returns(aws_app, aws, explicit):
    old = aws_app.leak()
    put_policy(aws, old, "guard", policy(["s3:DeleteBucket"], "Deny"))
    explicit(["s3:Put*", "s3:Get*", "s3:DeleteBucket"])
    assert aws_app.rotate()["privileges"]["applied"]
    first = aws.user(aws_app.key)
    assert abilities(aws, aws_app.key) == ACTIONS[:2] and first != aws.user(old)
    aws_app.rotate_again()
    assert aws.user(aws_app.key) == first

    explicit(["s3:GetObject"])
    aws_app.rotate_again()
    assert abilities(aws, aws_app.key) == ACTIONS[:1]
    assert aws.family(old) == [aws.user(old), aws.user(aws_app.key)]

    assert aws_app.rotate_again("--privileges", "original")["privileges"]["applied"]
    assert abilities(aws, aws_app.key) == ACTIONS[:2]
    assert aws.family(old) == [aws.user(aws_app.key)]
    aws_app.assert_replaced(old)


def test_an_explicit_policy_never_widens(aws_app, aws, explicit):
    old = aws_app.leak()
    explicit(["s3:GetObject", "iam:ListUsers"])
    credential = aws_app.rotate(expect=3)
    assert (credential["privileges"]["profile"], credential["privileges"]["applied"]) == (
        "keep",
        False,
    )
    assert "iam:ListUsers" in " ".join(credential["warnings"])
    assert not aws.allows(aws_app.key, "iam:ListUsers")
    aws_app.assert_replaced(old)


def test_a_file_that_is_no_policy_changes_nothing(aws_app, aws, explicit):
    old = aws_app.leak()
    explicit([]).write_text("[]")
    assert "is not an IAM policy" in aws_app.rotate(expect=1)["text"]
    aws_app.assert_untouched(old)


@pytest.fixture
def member(aws):
    """A key whose rights come from a group and a managed policy too."""
    key, iam = aws.create(actions=["s3:Get*"], path="/apps/"), aws.client("iam")
    name = aws.user(key)
    iam.create_group(GroupName=name)
    puts, deletes = (json.dumps(policy([action])) for action in ("s3:Put*", "s3:Delete*"))
    iam.put_group_policy(GroupName=name, PolicyName="puts", PolicyDocument=puts)
    iam.add_user_to_group(GroupName=name, UserName=name)
    managed = iam.create_policy(PolicyName=name, PolicyDocument=deletes)["Policy"]["Arn"]
    iam.attach_user_policy(UserName=name, PolicyArn=managed)
    reserved = {"Key": "aws:cloudformation:stack-name", "Value": "apps"}
    iam.tag_user(UserName=name, Tags=[reserved, {"Key": "team", "Value": "a b&c"}])
    return key


@pytest.mark.sanitized
def test_a_successor_inherits_and_users_do_not_pile_up(aws_app, aws, member):
    aws_app.leak(member)
    aws_app.rotate("--strategy", "successor", "--privileges", "keep")
    assert abilities(aws, aws_app.key) == ACTIONS[:3]
    aws_app.rotate_again("--strategy", "successor")
    assert abilities(aws, aws_app.key) == ACTIONS[:2]
    assert aws.family(member) == [aws.user(member), aws.user(aws_app.key)]
    user = aws.client("iam").get_user(UserName=aws.user(aws_app.key))["User"]
    assert (user["Path"], user["Tags"]) == ("/apps/", [{"Key": "team", "Value": "a b&c"}])
    aws_app.assert_replaced(member)


def test_the_first_user_is_never_taken_for_a_successor(aws_app, aws):
    old = aws_app.leak()
    first = aws.user(old)
    aws_app.rotate("--strategy", "successor", "--privileges", "keep")
    aws_app.leak(old)  # the file comes back from a backup
    lost = aws_app.rotate("--reissue", "--privileges", "keep", expect=3)
    assert "is in no store" in lost["open_work"][0]
    aws_app.cli.run("ack", "AWS_ACCESS_KEY_ID", "--note", "known", expect=0)
    assert aws.user(aws_app.key) == first
    aws_app.rotate_again("--strategy", "successor", "--privileges", "keep")
    assert first in aws.family(old)


@pytest.mark.sanitized
@pytest.mark.parametrize("strategy", ["auto", "successor"])
def test_a_failed_check_puts_rights_and_users_back(aws_app, aws, member, strategy):
    aws_app.leak(member)
    aws_app.configure({"check": ["false"]})
    assert aws_app.rotate("--strategy", strategy, expect=1)["old_live"] is True
    aws_app.assert_untouched(member)
    assert aws.family(member) == [aws.user(member)]


def test_with_little_room_the_default_still_denies_administration(aws_app, aws):
    old = aws_app.leak()
    put_policy(aws, old, "long", policy([f"s3:GetThing{n:04}" for n in range(50)]))
    assert "2,048" in aws_app.rotate()["privileges"]["kept"][0]
    assert not aws.allows(aws_app.key, "iam:CreateUser")
    assert aws.allows(aws_app.key, "s3:DeleteBucket")


def test_with_no_room_for_the_deny_sessions_come_first(aws_app, aws):
    old = aws_app.leak()
    put_policy(aws, old, "long", policy([f"s3:GetThing{n:04}" for n in range(80)]))
    credential = aws_app.rotate(expect=3)
    assert credential["privileges"]["profile"] == "keep" and "2,048" in credential["text"]
    assert set(aws.policies(old)) == {"base", "long", "credturn-revoke-sessions"}


def test_a_deny_that_does_not_stick_is_never_called_applied(aws_app, aws):
    aws_app.leak()
    aws.behaviour.seconds_a_request = 130
    aws.inject(
        "PutUserPolicy",
        "ignore",
        times=None,
        when=lambda request: request.params["PolicyName"] == "credturn-limits",
    )
    privileges = aws_app.cli.rotate().json["credentials"][0]["privileges"]
    assert not privileges["applied"] or privileges["profile"] == "keep"


def test_the_published_lists_are_the_ones_in_force(aws_app, aws):
    manual = (ROOT / "docs/aws.md").read_text()
    old = aws_app.leak()
    for profile, element in [("workload", "Action"), ("read-only", "NotAction")]:
        aws_app.rotate_again("--privileges", profile)
        (statement,) = aws.policies(old)["credturn-limits"]["Statement"]
        assert [action for action in statement[element] if f"`{action}`" not in manual] == []
