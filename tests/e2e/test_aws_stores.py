"""What is particular to Secrets Manager and Parameter Store."""

import json
from urllib.parse import urlsplit

import pytest
from services.aws_client import ID, SECRET, key_variables


@pytest.fixture(params=["secrets_manager", "ssm"])
def store(request):
    return request.getfixturevalue(request.param)


def as_a_reply(answer):
    return {"kind": "error", "status": 200, "body": json.dumps(answer, default=str).encode()}


def once_before(aws, operation, act):
    def callback(request):
        if request.operation == operation:
            aws.before = None
            act()

    aws.before = callback


@pytest.mark.sanitized
def test_only_the_keys_own_bytes_change_in_a_json_secret(cli, aws, secrets_manager):
    text = '{ "n": 1.50e3,\n\t"s3": {"key_id": "%s", "secret": "%s"}, "é": "\\u00e9\\/"}\n'
    old = aws.create()
    secrets_manager.put_text(text % (old[ID], old[SECRET]))
    cli.configure([aws], [{**secrets_manager.config(), "secret": secrets_manager.arn}])
    cli.env.update(aws.admin_env(), AWS_REGION="eu-west-1")
    cli.leak(old)
    cli.rotate(expect=0)
    new = secrets_manager.get()["s3"]
    assert secrets_manager.text() == text % (new["key_id"], new["secret"])
    assert aws.works(key_variables(new["key_id"], new["secret"])) and not aws.works(old)
    stages = secrets_manager.client.describe_secret(SecretId=secrets_manager.name)
    labels = [label for labels in stages["VersionIdsToStages"].values() for label in labels]
    assert sorted(labels) == ["AWSCURRENT", "AWSPREVIOUS"]


@pytest.mark.sanitized
@pytest.mark.parametrize("field", ["SecretString", "SecretBinary"])
def test_a_plain_secret(cli, openai, secrets_manager, field):
    old = openai.create()
    ((name, value),) = old.items()
    client, where = secrets_manager.client, {"SecretId": secrets_manager.name}
    client.put_secret_value(**where, **{field: value + "\n"})
    cli.configure([openai], [secrets_manager])
    cli.leak(old)
    cli.rotate(expect=0)
    new = client.get_secret_value(**where)[field]
    new = new.decode() if field == "SecretBinary" else new
    assert new.endswith("\n") and openai.works({name: new.strip()}) and not openai.works(old)


def test_a_secret_of_rds_shape(cli, postgres, secrets_manager):
    old = postgres.create()
    url = urlsplit(old["DATABASE_URL"])
    rest = {"engine": "postgres", "host": url.hostname, "port": url.port, "dbname": url.path[1:]}
    secrets_manager.put({"username": url.username, "password": url.password, **rest})
    cli.configure([postgres], [secrets_manager])
    cli.leak(old)
    cli.rotate(expect=0)
    new = secrets_manager.get()
    assert new.items() >= rest.items() and not postgres.works(old)
    assert postgres.works(
        {"DATABASE_URL": postgres.url(new["username"], new["password"], new["dbname"])}
    )


def test_a_schedule_refuses_the_gap_between_two_parameters_until_it_is_accepted(cli, aws, ssm):
    old = aws.create()
    aws.backdate(old, days=100)
    ssm.put(old)
    cli.configure([aws], [ssm])
    refused = cli.run("rotate", "--due", "--yes", expect=3).out
    assert "one at a time" in " ".join(refused.split()) and ssm.get() == old and aws.works(old)
    cli.configure([aws], [ssm], rules=[{"variable": "AWS_*", "strategy": "in-place"}])
    warned = cli.run("rotate", "--due", "--yes", expect=0).out
    assert "one at a time" in " ".join(warned.split())
    assert aws.works(ssm.get()) and not aws.works(old)


@pytest.mark.sanitized
def test_parameters_are_paged_and_keep_their_settings(cli, aws, ssm):
    others = {f"deep/setting{n:02}": str(n) for n in range(25)}
    old = aws.create()
    ssm.put(others, Type="String")
    ssm.put({ID: old[ID]}, Type="String", Description="the id", AllowedPattern="^AKIA.*")
    ssm.put({SECRET: old[SECRET]}, KeyId="alias/agent", Tier="Advanced")
    cli.configure([aws], [{**ssm.config(), "path": ssm.path.rstrip("/")}])
    cli.leak(old)
    cli.rotate(expect=0)
    assert aws.works(ssm.get()) and not aws.works(old) and ssm.get().items() >= others.items()
    puts = {r.params["Name"]: r.params for r in aws.changes if r.operation == "PutParameter"}
    assert set(puts) == {ssm.path + ID, ssm.path + SECRET}
    kept = {"Type": "String", "Description": "the id", "AllowedPattern": "^AKIA.*"}
    assert puts[ssm.path + ID].items() >= kept.items()
    kept = {"Type": "SecureString", "KeyId": "alias/agent", "Tier": "Advanced"}
    assert puts[ssm.path + SECRET].items() >= kept.items()


@pytest.mark.sanitized
@pytest.mark.parametrize("operation", ["CreateAccessKey", "PutSecretValue"])
def test_an_edit_of_the_secret_during_the_write_is_kept(
    cli, aws, incident, secrets_manager, operation
):
    scene = incident([aws], [secrets_manager])
    once_before(aws, operation, lambda: secrets_manager.put({"ADDED": "meanwhile"}))
    assert scene.assert_rotated(cli.rotate(expect=0))["ADDED"] == "meanwhile"


def test_each_lost_race_gets_a_new_request_token(cli, aws, incident, secrets_manager):
    scene = incident([aws], [secrets_manager])
    text, tokens = secrets_manager.text(), []

    def race(request):
        if request.operation != "PutSecretValue":
            return
        tokens.append(request.params["ClientRequestToken"])
        if len(tokens) in (1, 3):
            secrets_manager.client.put_secret_value(
                SecretId=secrets_manager.name,
                SecretString=text,
                ClientRequestToken=f"ids-that-begin-alike-{len(tokens):020}",
            )

    aws.before = race
    scene.assert_rotated(cli.rotate(expect=0))
    assert len(set(tokens)) == len(tokens) == 5 and max(map(len, tokens)) <= 64


@pytest.mark.sanitized
@pytest.mark.parametrize("operation", ["GetParameter", "PutParameter"])
def test_an_edit_of_the_same_parameter_during_the_write_is_kept(cli, aws, ssm, operation):
    old = aws.create()
    config = {"id": old[ID], "secret": old[SECRET], "region": "old"}
    ssm.put({"S3": json.dumps(config)})
    cli.configure([aws], [ssm])
    cli.leak(old)
    once_before(aws, operation, lambda: ssm.put({"S3": json.dumps({**config, "region": "new"})}))
    cli.rotate(expect=0)
    new = json.loads(ssm.get()["S3"])
    assert new["region"] == "new" and aws.works(key_variables(new["id"], new["secret"]))


@pytest.mark.parametrize("fault", ["lose_reply", "reset"])
def test_a_write_in_doubt(cli, aws, incident, store, fault):
    scene = incident([aws], [store])
    fault = aws.inject(None, fault, when=lambda r: r.is_json and r.changes)
    scene.assert_rotated(cli.rotate(expect=0))
    assert fault.hits == 1
    tokens = {
        r.params["ClientRequestToken"] for r in aws.changes if r.operation == "PutSecretValue"
    }
    assert len(tokens) <= 1


@pytest.mark.parametrize("stale_reads", [0, 2])
def test_parameters_that_are_refused_halfway_are_put_back(cli, aws, incident, ssm, stale_reads):
    scene = incident([aws], [ssm])
    refusal = {"status": 400, "code": "AccessDeniedException", "skip": 1}
    refused = aws.inject(None, "error", when=lambda r: r.is_json and r.changes, **refusal)
    stale = as_a_reply(ssm.client.get_parameters_by_path(Path=ssm.path, WithDecryption=True))
    aws.inject("GetParametersByPath", **stale, times=stale_reads, when=lambda _: refused.hits)
    assert "AccessDenied" in cli.rotate("--privileges", "keep", expect=1).out
    scene.assert_untouched()


def test_a_stale_read_is_not_taken_for_a_secret_that_was_set_back(
    cli, aws, incident, secrets_manager
):
    scene = incident([aws], [secrets_manager], reload=["true"])  # a hook brings the last look
    before = as_a_reply(secrets_manager.client.get_secret_value(SecretId=secrets_manager.name))

    def is_written(_):
        return any(request.operation == "PutSecretValue" for request in aws.changes)

    stale = aws.inject("GetSecretValue", **before, when=is_written, skip=1, times=2)
    scene.assert_rotated(cli.rotate(expect=0))
    assert stale.hits == 2


def test_a_write_whose_reply_was_lost_is_taken_back_despite_a_stale_read(cli, aws, incident, store):
    checked = cli.folder / "checked"
    scene = incident([aws], [store], check=["sh", "-c", f"touch {checked}; false"])
    if hasattr(store, "path"):
        read, write = "GetParametersByPath", "PutParameter"
        before = store.client.get_parameters_by_path(Path=store.path, WithDecryption=True)
    else:
        read, write = "GetSecretValue", "PutSecretValue"
        before = store.client.get_secret_value(SecretId=store.name)
    aws.inject(write, "lose_reply", times=2, when=lambda _: not checked.exists())
    stale = aws.inject(read, **as_a_reply(before), when=lambda _: checked.exists(), times=2)
    cli.rotate("--privileges", "keep", expect=1)
    assert stale.hits
    scene.assert_untouched()


def leak_the_stores_own_key(cli, aws, store, **settings):
    old = aws.create(actions=["secretsmanager:*", "ssm:*"])
    store.put(old)
    login = {"access_key_id": {"env": "APP_ID"}, "secret_access_key": {"env": "APP_SECRET"}}
    cli.env.update(APP_ID=old[ID], APP_SECRET=old[SECRET])
    cli.configure([aws], [{**store.config(), **login, **settings}])
    cli.leak(old)
    return old


def take_the_other_slot(aws, key):
    """With a key that is inactive, and so no reason to keep the user's rights."""
    iam, user = aws.client("iam"), aws.user(key)
    other = iam.create_access_key(UserName=user)["AccessKey"]["AccessKeyId"]
    iam.update_access_key(UserName=user, AccessKeyId=other, Status="Inactive")


@pytest.mark.sanitized
@pytest.mark.parametrize("check", ["true", "false"])
def test_the_rotated_key_is_the_one_that_reaches_the_store(cli, aws, store, check):
    old = leak_the_stores_own_key(cli, aws, store, check=[check])
    cli.rotate(*(["--revoke-first"] * (check == "true")), expect=1 if check == "false" else 3)
    assert aws.works(store.get()) and aws.live_count(old) == 1
    assert (store.get() == old) == (check == "false")
    if check == "true":  # credturn itself still has the old key
        assert "next run cannot read that store" in " ".join(cli.run("status").out.split())
        cli.env.update(APP_ID=store.get()[ID], APP_SECRET=store.get()[SECRET])
        cli.run("status", expect=0)


@pytest.mark.parametrize("profile", ["workload", "read-only"])
def test_the_stores_own_key_with_both_slots_taken(cli, aws, secrets_manager, profile):
    old = leak_the_stores_own_key(cli, aws, secrets_manager)
    take_the_other_slot(aws, old)
    (credential,) = cli.rotate("--privileges", profile, expect=3).json["credentials"]
    assert len(credential["open_work"]) == 1 + (profile == "read-only")
    assert credential["privileges"]["applied"] == (profile == "workload")
    assert credential["privileges"]["profile"] == profile.replace("read-only", "keep")
    assert aws.works(secrets_manager.get()) and not aws.works(old)


@pytest.mark.parametrize("operation", ["CreateAccessKey", "PutSecretValue"])
def test_resume_reaches_the_store_after_its_own_key_is_gone(cli, aws, secrets_manager, operation):
    old = leak_the_stores_own_key(cli, aws, secrets_manager)
    take_the_other_slot(aws, old)
    aws.inject(operation, "error", status=403, code="AccessDenied", times=None)
    assert "AccessDenied" in cli.rotate(expect=1).json["credentials"][0]["error"]
    assert not aws.works(old)
    aws.heal()
    assert cli.run("resume", "--yes", "--json", expect=3).states == ["rotated"]
    assert aws.works(secrets_manager.get())


def test_a_store_that_is_not_there_holds_the_revocation_back(cli, aws, store):
    old = aws.create()
    entry = store.config()
    entry["secret" if "secret" in entry else "path"] += "-mistyped"
    cli.deploy(old)
    cli.configure([aws], [cli.dotenv(), entry])
    cli.leak(old)
    result = cli.rotate()
    assert result.code != 0 and "us-east-1" in result.out + result.err
    assert aws.works(old)


@pytest.mark.parametrize(
    ("description", "cause"),
    [({"OwningService": "rds"}, "managed by rds"), ({"PrimaryRegion": "eu-west-1"}, "a replica")],
)
def test_a_secret_that_aws_keeps_is_not_written(
    cli, aws, incident, secrets_manager, description, cause
):
    scene = incident([aws], [secrets_manager])
    aws.inject("DescribeSecret", **as_a_reply(description), times=None)
    assert cause in " ".join(cli.rotate().out.split())
    scene.assert_untouched()
