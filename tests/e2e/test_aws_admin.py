"""Where credturn's own AWS credentials come from, and what they must allow."""

import json

import pytest
from services.aws_client import ID, SECRET
from services.aws_metadata import Metadata
from services.common import ROOT, free_port

CONSOLE = "iam:GetLoginProfile"


@pytest.fixture
def role(aws):
    return aws.create_role(aws.arn(aws.admin), ["*"])


@pytest.fixture
def files(cli):
    def write(config="", credentials=""):
        folder = cli.folder / "home/.aws"
        folder.mkdir(exist_ok=True)
        (folder / "config").write_text(config)
        (folder / "credentials").write_text(credentials)

    return write


def section(name, key):
    return f"[{name}]\naws_access_key_id = {key[ID]}\naws_secret_access_key = {key[SECRET]}\n"


def signers(aws_app, aws):
    """Rotates a new leak, and gives the ids that signed its changes."""
    old = aws_app.leak()
    aws_app.rotate()
    aws_app.assert_replaced(old)
    return {request.key_id for request in aws.changes}


def assert_signs_as_role(aws_app, aws):
    (signer,) = signers(aws_app, aws)
    assert signer.startswith("ASIA")


def statements_of(*names):
    documents = [json.loads((ROOT / f"configs/{name}.json").read_text()) for name in names]
    return [statement for document in documents for statement in document["Statement"]]


def allowed_by(*names):
    return [action for statement in statements_of(*names) for action in statement["Action"]]


def limit_to_paths_as_in(aws, *names):
    everyone = ("*", "arn:aws:iam::111122223333:user/*")
    wide = [statement for statement in statements_of(*names) if statement["Resource"] in everyone]
    aws.behaviour.pathless_actions = [action for each in wide for action in each["Action"]]


def test_the_environment_alone_configures_a_run(aws_app, cli):
    aws_app.leak()
    del cli.env["CREDTURN_CONFIG"]
    assert aws_app.run("plan", cli.report, "--store", cli.env_file, expect=3)["state"] == "planned"


@pytest.mark.sanitized
def test_a_configured_profile_beats_the_environment(aws_app, aws, files):
    other = aws.create(actions=["*"])
    files(credentials=section("ops", other))
    aws_app.configure(profile="ops")
    assert signers(aws_app, aws) == {other[ID]}


def test_a_configured_key_beats_the_environment(aws_app, cli, aws):
    other = aws.create("OPS_", actions=["*"])
    cli.env.update(other)
    aws_app.configure(
        access_key_id={"env": "OPS_" + ID}, secret_access_key={"env": "OPS_" + SECRET}
    )
    assert signers(aws_app, aws) == {other["OPS_" + ID]}


@pytest.mark.sanitized
def test_credential_process(aws_app, aws, files, tmp_path):
    answer = {"Version": 1, "AccessKeyId": aws.admin[ID], "SecretAccessKey": aws.admin[SECRET]}
    (tmp_path / "an answer").write_text(json.dumps(answer))
    files(f'[default]\ncredential_process = cat\n  "{tmp_path}/an answer"\n')
    aws_app.sign_in({})
    assert signers(aws_app, aws) == {aws.admin[ID]}


def test_credential_process_keeps_its_own_secrets_alone(aws_app, cli, aws, files, tmp_path):
    answer = {"Version": 1, "AccessKeyId": aws.admin[ID], "SecretAccessKey": aws.admin[SECRET]}
    (tmp_path / "answer").write_text(json.dumps(answer))
    files(f"[default]\ncredential_process = sh -c 'cd {tmp_path}; env >seen; cat answer'\n")
    old = aws_app.leak()
    stored = {"SESSION_SECRET": "Zq8" + old[ID][::-1]}
    cli.deploy({**old, **stored})
    own = {"AWS_VAULT_FILE_PASSPHRASE": "kX7pQ2mV9rT4wL8z", "OP_SESSION_TOKEN": "bN3cF6hJ1sD5gY0a"}
    others = {"VAULT_TOKEN": "hvs.uE4iO7aZ2xC9vB6n", "COPY": old[SECRET], **stored}
    aws_app.configure(store={"check": ["sh", "-c", 'test -z "$AWS_VAULT_FILE_PASSPHRASE"']})
    aws_app.sign_in({**own, **others})
    aws_app.rotate()
    seen = (tmp_path / "seen").read_text()
    assert [name for name in {**own, **others} if f"\n{name}=" in "\n" + seen] == list(own)


@pytest.mark.sanitized
@pytest.mark.parametrize("source", ["source_profile = base", "credential_source = Environment"])
def test_assume_role(aws_app, aws, files, role, source):
    files(f"[profile ops]\nrole_arn = {role}\n{source}\n", section("base", aws.admin))
    aws_app.configure(profile="ops")
    assert_signs_as_role(aws_app, aws)


def test_the_older_name_of_a_token_signs_and_reaches_no_hook(aws_app, aws, role):
    session = aws.assume(aws.admin, role)
    session["AWS_SECURITY_TOKEN"] = session.pop("AWS_SESSION_TOKEN")
    hook = {"check": ["sh", "-c", 'test -z "$AWS_SECURITY_TOKEN"']}
    aws_app.configure(store=hook, region="aws-global")
    aws_app.sign_in(session)
    assert signers(aws_app, aws) == {session[ID]}
    assert {request.region for request in aws.requests} == {"us-east-1"}


@pytest.mark.parametrize("by", ["environment", "profile"])
def test_web_identity(aws_app, aws, files, role, tmp_path, by):
    token = tmp_path / "token"
    token.write_text(aws.web_token() + "\n")
    if by == "profile":
        files(f"[profile ci]\nrole_arn = {role}\nweb_identity_token_file = {token}\n")
        aws_app.sign_in({"AWS_PROFILE": "ci"})
    else:
        aws_app.sign_in({"AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ROLE_ARN": role})
    assert_signs_as_role(aws_app, aws)


@pytest.mark.sanitized
def test_a_container_role_is_renewed_before_it_expires(aws_app, aws, role, tmp_path):
    sessions = [aws.assume(aws.admin, role) for _ in range(2)]
    with Metadata(lambda: sessions[bool(metadata.given)], lifetime=60) as metadata:
        (tmp_path / "token").write_text(metadata.token + "\n")
        aws_app.sign_in(
            {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": metadata.url + "/container",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": tmp_path / "token",
            }
        )
        assert signers(aws_app, aws) == {sessions[1][ID]}


@pytest.mark.sanitized
def test_an_instance_role_is_fetched_only_when_needed_and_allowed(aws_app, cli, aws, role):
    with Metadata(lambda: aws.assume(aws.admin, role)) as metadata:
        aws_app.sign_in({"AWS_EC2_METADATA_SERVICE_ENDPOINT": metadata.url + "/"})
        aws_app.leak()
        assert "none are set" in aws_app.rotate(expect=1)["text"]
        cli.env["AWS_EC2_METADATA_DISABLED"] = "false"
        aws_app.leak({"GITHUB_TOKEN": "ghp_" + "a1B2" * 9})
        aws_app.rotate(expect=3)
        assert metadata.paths == []
        assert signers(aws_app, aws) == {metadata.given[0][ID]}
        assert len(metadata.given) == 1


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("", "does not exist"),
        ("[profile ops]\nsso_session = work", "export-credentials"),
        ("[profile ops]\nrole_arn = r\nsource_profile = ops", "circle"),
        ("[profile ops]\nrole_arn = r", "needs a source_profile"),
        ("[profile ops]\ncredential_process = echo {}", "Version 1"),
        ("[profile ops]\ncredential_process = false", "credential_process"),
        ("[profile ops]\naws_access_key_id = AKIA1", "secret access key is missing"),
        ("[profile ops]\naws_access_key_id = AKIA1\naws_secret_access_key = wrong-one", "refuses"),
        ("[profile ops]\nregion = a.example/", "region"),
    ],
)
def test_a_bad_profile_is_named_and_changes_nothing(aws_app, aws, files, config, cause):
    old = aws_app.leak()
    files(config)
    aws_app.configure(profile="ops")
    assert cause in aws_app.rotate(expect=1)["text"]
    assert aws_app.key == old and not aws.changes


@pytest.mark.parametrize("settings", [{"region": "eu west"}, {"access_key_id": {"env": "HOME"}}])
def test_a_bad_setting_is_named_and_nothing_is_sent(aws_app, cli, aws, settings):
    aws_app.leak()
    aws_app.configure(**settings)
    result = cli.rotate()
    assert result.code != 0 and next(iter(settings)) in result.out + result.err
    assert not aws.requests


@pytest.mark.sanitized
def test_credturns_own_key_is_rotated_last_with_its_rights(aws_app, cli, aws):
    own = aws.create(actions=["*"])
    old = aws_app.leak({**own, **aws.create("APP_")})
    aws_app.sign_in(own)
    result = cli.rotate(expect=3)
    assert result.states == ["rotated", "rotated"]
    assert "locked out" in result.credential(ID)["open_work"][0]
    assert [r.params["AccessKeyId"] for r in aws.changes if r.operation == "DeleteAccessKey"] == [
        old["APP_" + ID],
        own[ID],
    ]
    aws_app.assert_replaced(own)
    assert aws.allows(aws_app.key, "iam:CreateUser")


def test_resume_goes_on_after_credturns_own_key_is_gone(aws_app, cli, aws):
    own = aws_app.leak(aws.create(actions=["*"]))
    aws_app.sign_in(own)
    aws.after = lambda request: request.operation == "DeleteAccessKey" and process.kill()
    process = cli.start("rotate", cli.report, "--yes")
    assert cli.finish(process).code < 0
    aws.after = None
    assert aws_app.run("resume", expect=3)["state"] == "rotated"
    aws_app.assert_replaced(own)


def test_credturn_does_not_lock_itself_out(aws_app, cli, aws):
    own = aws_app.leak(aws.create(actions=["*"]))
    aws_app.sign_in(own)
    assert aws_app.run("revoke", cli.report, "--yes", expect=3)["state"] == "refused"
    aws.add_key(own)
    assert aws_app.rotate(expect=3)["state"] == "refused"
    aws_app.assert_untouched(own, live=2)


@pytest.mark.parametrize("actions", [["s3:*"], ["iam:List*", "iam:Get*"]])
def test_the_leaked_key_in_credturns_environment_is_to_be_granted_nothing(
    aws_app, cli, aws, actions
):
    old = aws_app.leak(aws.create(actions=actions))
    aws_app.sign_in(old)
    for command in (["doctor"], ["rotate", cli.report, "--yes"]):
        said = " ".join(cli.run(*command, expect=1).out.split())
        assert aws.arn(old) in said and "grant it nothing and give credturn its own" in said
    aws_app.assert_untouched(old)


def test_the_smallest_policy_rotates_and_narrows(aws_app, aws):
    old = aws_app.leak()
    aws_app.sign_in(aws.create(actions=allowed_by("aws-admin-policy")))
    assert aws_app.rotate()["privileges"]["applied"]
    aws_app.assert_replaced(old)
    assert not aws.allows(aws_app.key, "s3:DeleteBucket")


@pytest.mark.parametrize("more", [[], ["aws-admin-policy-inspect"]], ids=["smallest", "inspect"])
def test_an_ordinary_deployment_needs_no_ack(aws_app, cli, aws, aws_hooks, more):
    old = aws_app.leak()
    held = [old]
    assert aws.allows(old, "s3:PutObject")
    aws_app.configure(
        aws_hooks(
            reload=lambda: held.append(aws_app.key),
            check=lambda: aws.allows(held[-1], "s3:PutObject"),
        )
    )
    aws_app.sign_in(aws.create(actions=allowed_by("aws-admin-policy", *more)))
    limit_to_paths_as_in(aws, "aws-admin-policy", *more)
    assert "CloudTrail cannot" not in aws_app.rotate()["text"]
    cli.run("status", "--verify", expect=0)
    assert len(held) == 2 and not aws.allows(held[-1], "s3:DeleteBucket")
    aws_app.assert_replaced(old)


@pytest.mark.parametrize("inspects", [False, True])
def test_an_administrator_without_cloudtrail_gets_one_finding_at_most(aws_app, aws, inspects):
    old = aws_app.leak()
    lacks = {"cloudtrail:LookupEvents"} if inspects else {"cloudtrail:LookupEvents", CONSOLE}
    granted = allowed_by("aws-admin-policy", *["aws-admin-policy-inspect"] * inspects)
    aws_app.sign_in(aws.create(actions=sorted(set(granted) - lacks)))
    found = aws_app.rotate(expect=0 if inspects else 3).get("open_work") or []
    assert ["console password" in each for each in found] == [True] * (not inspects)
    aws_app.assert_replaced(old)


def test_the_variables_do_not_rename_the_service_in_the_state(aws_app, cli):
    aws_app.leak()
    del cli.env["CREDTURN_CONFIG"]
    cli.env["AWS_REGION"] = "eu-west-1"
    assert aws_app.run("plan", cli.report, "--store", cli.env_file, expect=3)["service"] == "aws"


def test_doctor_accepts_the_smallest_policy(aws_app, cli, aws):
    aws_app.leak()
    aws_app.sign_in(aws.create(actions=allowed_by("aws-admin-policy")))
    limit_to_paths_as_in(aws, "aws-admin-policy")
    assert "rights are not checked" in " ".join(cli.run("doctor", expect=0).out.split())


def test_a_successor_is_withdrawn_although_iam_lags_and_hides_missing_users(aws_app, aws):
    old = aws_app.leak()
    aws_app.configure(store={"check": ["false"]})
    limit_to_paths_as_in(aws, "aws-admin-policy", "aws-admin-policy-inspect")
    aws.inject("DeleteUser", "error", status=409, code="DeleteConflict")
    lost = aws.inject("DeleteUser", "lose_reply")
    text = aws_app.rotate("--strategy", "successor", "--privileges", "keep", expect=1)["text"]
    assert lost.hits == 1 and "AccessDenied" not in text
    assert aws.family(old) == [aws.user(old)]
    aws_app.assert_untouched(old)


def test_the_shipped_policies_name_every_action_used(aws_app, cli, aws, role, secrets_manager, ssm):
    old = aws_app.leak()
    for store in (secrets_manager, ssm):
        store.put(old)
    provider = {**aws.config(), "revoke_role_sessions": [role]}
    stores = [cli.dotenv(), secrets_manager.config(), ssm.config()]
    cli.configure([provider], [{**store, "reload": ["true"]} for store in stores])
    for _ in range(2):
        aws_app.rotate_again("--strategy", "successor")
    shipped = [path.stem for path in ROOT.glob("configs/aws-admin-policy*.json")]
    allowed = {action.split(":")[1] for action in allowed_by(*shipped)}
    assert {request.operation for request in aws.requests} - allowed == {"GetCallerIdentity"}


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        (["iam:Get*", "iam:List*"], "iam:UpdateAccessKey"),
        (["iam:Get*", "iam:List*", "iam:*AccessKey"], "iam:PutUserPolicy"),
        (["s3:*"], "neither read"),
    ],
)
def test_doctor_names_a_missing_right(aws_app, cli, aws, actions, cause):
    aws_app.leak()
    assert aws.arn(aws.admin) in cli.run("doctor").out
    aws_app.sign_in(aws.create(actions=actions))
    result = cli.run("doctor")
    assert result.code != 0 and cause in " ".join(result.out.split())
    assert not aws.changes


def test_plan_finds_a_missing_right_before_any_change(aws_app, aws):
    old = aws_app.leak()
    aws_app.sign_in(aws.create(actions=["iam:Get*", "iam:List*", "iam:Update*", "iam:Delete*"]))
    assert "iam:CreateAccessKey" in aws_app.rotate("--revoke-first", expect=1)["text"]
    aws_app.assert_untouched(old)


@pytest.mark.parametrize("fault", ["unreachable", "InvalidClientTokenId", "ServiceFailure"])
def test_doctor_fails_when_sts_answers_and_iam_does_not(aws_app, cli, aws, fault):
    aws_app.leak()
    cli.configure([{"type": "aws"}], [cli.dotenv()])
    if fault == "unreachable":
        cli.env["AWS_ENDPOINT_URL_IAM"] = f"http://127.0.0.1:{free_port()}"
    else:
        status = 500 if fault == "ServiceFailure" else 403
        refusal = {"status": status, "code": fault, "times": None}
        aws.inject(None, "error", when=lambda r: r.operation != "GetCallerIdentity", **refusal)
    assert "IAM cannot be used" in " ".join(cli.run("doctor", expect=1).out.split())
