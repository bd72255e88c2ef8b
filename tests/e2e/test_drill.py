"""`credturn drill`, judged by what each service holds before and after."""

import json
import os
import pty
import re

import pytest
from fixtures.crash import assert_state_is_clean
from fixtures.throwaways import Ground, picture
from services.common import ROOT
from services.postgres_hosted import Hosted, Neon
from services.postgres_relay import Relay


def allowed_by(*names):
    documents = [json.loads((ROOT / f"configs/{name}.json").read_text()) for name in names]
    return [action for each in documents for s in each["Statement"] for action in s["Action"]]


def test_passes_and_leaves_the_service_as_it_found_it(cli, ground):
    drill = ground.drill()
    assert (drill["state"], drill["left_behind"]) == ("passed", False), drill
    assert drill["lockout_ms"] > 0
    proofs = " ".join(drill["proofs"])
    assert "narrowed to `workload`" in proofs
    assert ("/responses" if drill["provider"] == "openai" else "the thief's") in proofs, drill
    assert all("say nothing of" in warning for warning in drill["warnings"]), drill
    ground.assert_as_found()
    assert_state_is_clean(cli)


def test_passes_with_a_superuser(ground_of):
    ground = ground_of("postgres")
    assert ground.drill()["warnings"] == []
    ground.assert_as_found()


def test_passes_with_a_master_user_behind_neons_proxy(cli):
    with Hosted(18) as server, Neon(server) as proxy:
        server.sql(f"GRANT CREATE ON DATABASE postgres TO {server.admin}")
        ground = Ground(cli, server)
        ground.configure(plaintext_passwords=True)
        cli.env.update(proxy.admin_env())
        assert "the thief's open session was ended" in ground.drill()["proofs"]
        ground.assert_as_found()


def test_is_a_drill_in_the_records_and_nothing_else(cli, ground_of):
    ground = ground_of("openai")
    status = cli.run("status", "--json", expect=0).json["credentials"]
    drill = ground.drill("--reason", "quarterly")
    after = cli.run("status", "--json", expect=0).json["credentials"]
    assert [(c["variables"], c["state"]) for c in after] == [
        (c["variables"], c["state"]) for c in status
    ]
    (record,) = ground.records("drill")
    assert (record["state"], record["lockout_ms"]) == ("passed", drill["lockout_ms"])
    assert ground.records("run-started")[0]["reason"] == "quarterly"
    assert not ground.records("exposed") and not ground.records("work")
    assert "openai; passed" in cli.run("log", expect=0).out

    evidence = cli.run("evidence", "--json", expect=0).json
    assert (evidence["kind"], evidence["credentials"], evidence["open_work"]) == (
        "compliance",
        [],
        [],
    )
    (shown,) = evidence["drills"]
    assert (shown["state"], shown["lockout_ms"]) == ("passed", drill["lockout_ms"])
    for form in ("markdown", "html"):
        assert "Time to lock-out" in cli.run("evidence", "--format", form, expect=0).out
    assert cli.run("evidence", "--until", "2020-01-01", "--json", expect=0).json["drills"] == []


def test_takes_up_no_real_rotation(cli, ground_of, openai):
    ground = ground_of("openai")
    cli.leak(ground.real)
    openai.inject("delete_key", "error", status=403, when=lambda r: r.ids[-1] == old.id)
    old = openai.key(ground.real)
    assert cli.rotate(expect=1).json["credentials"][0]["unfinished"]
    before = picture(openai)
    assert ground.drill()["state"] == "passed"
    assert picture(openai) == before and openai.works(ground.real)


@pytest.mark.parametrize(("answer", "code"), [("y", 0), ("", 3)])
def test_shows_its_plan_and_asks(cli, ground_of, openai, answer, code):
    ground = ground_of("openai")
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    result = cli.finish(cli.start("drill", stdin=theirs), expect=code)
    os.close(ours)
    os.close(theirs)
    assert "will: create the service account credturn-drill-" in result.err
    assert bool(openai.changes) == (answer == "y")
    assert ("1 passed" if answer else "declined") in result.out
    ground.assert_as_found()


def test_needs_a_terminal_or_yes_and_a_provider(cli, openai):
    assert "no provider" in cli.run("drill", "--yes", expect=2).err
    cli.configure([openai])
    assert "--yes" in cli.run("drill", expect=2).err
    assert not openai.requests


def test_a_provider_without_the_steps_is_skipped(cli, openai, redis):
    openai.create()
    cli.configure([redis, openai], plugins=redis.plugins)
    drills = cli.run("drill", "--yes", "--json", expect=0).json["drills"]
    assert [drill["state"] for drill in drills] == ["skipped", "passed"]


def test_hooks_run_only_when_asked(cli, ground_of):
    ground = ground_of("openai")
    log = cli.folder / "hooks"
    hooks = {name: ["sh", "-c", f"echo {name} >> {log}"] for name in ("reload", "check")}
    ground.configure(store=hooks)
    ground.drill()
    assert not log.exists()
    ground.drill("--hooks")
    assert log.read_text().split() == ["reload", "check"]

    ground.configure(store={"check": ["sh", "-c", f"cat {cli.env_file}; exit 7"]})
    (entry,) = cli.run("drill", "--yes", "--json", "--hooks", expect=1).json["hooks"]
    assert entry["state"] == "failed" and "check hook" in entry["error"]
    ground.assert_as_found()
    assert_state_is_clean(cli)


def test_with_the_state_in_postgres(cli, ground_of, shared_state, tmp_path):
    ground = ground_of("openai")
    (tmp_path / "tmp").mkdir()
    cli.env["TMPDIR"] = str(tmp_path / "tmp")
    ground.configure(top=shared_state.settings)
    assert ground.drill()["state"] == "passed"
    assert len(ground.records("drill")) == 1
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize(
    ("name", "operation", "code"),
    [("openai", "delete_key", "not keep refusing"), ("aws", "UpdateAccessKey", "still accepts")],
)
def test_a_service_that_keeps_the_old_credential_alive(cli, ground_of, name, operation, code):
    ground = ground_of(name)
    ground.service.inject(operation, "keep_alive", times=None)
    drill = ground.drill(expect=1)
    assert (drill["state"], drill["step"], drill["lockout_ms"]) == ("failed", "prove", None)
    assert code in drill["error"] and "resume" not in (drill["next"] or "")
    for key in ground.service.keys.values() if name == "openai" else ():
        key.undead = False  # deleted, and so beyond anyone's reach
    ground.assert_as_found()
    cli.run("status", expect=0)
    assert "drills" not in cli.run("resume", "--json", expect=0).json


def test_a_postgres_that_keeps_the_old_password_alive(cli, ground_of):
    ground = ground_of("postgres_limited")
    server, verifiers = ground.service, {}

    def revive(message):
        if message.is_login and re.fullmatch("credturn_drill_[0-9a-f]{12}", message.user):
            held = server.sql("SELECT rolpassword FROM pg_authid WHERE rolname = %s", message.user)
            verifier = verifiers.setdefault(message.user, held[0][0])
            server.sql(f"ALTER ROLE {message.user} LOGIN PASSWORD '{verifier}'")

    with Relay(server) as relay:
        relay.before = revive
        cli.env.update(relay.admin_env())
        drill = ground.drill(expect=1)
    assert (drill["step"], drill["lockout_ms"]) == ("prove", None)
    ground.assert_as_found()


def test_a_failure_names_the_step_and_the_services_answer(cli, ground_of, openai):
    ground = ground_of("openai")
    body = {"error": {"message": "Not today.", "code": "tea_time"}}
    openai.inject("create_key", "error", status=418, body=body, times=None)
    result = cli.run("drill", "--yes", expect=1)
    assert "step: issue" in result.out and "418" in result.out and "Not today" in result.out
    assert not any(value in result.out + result.err for value in openai.keys)
    ground.assert_as_found()


def test_what_cannot_be_removed_is_left_for_resume(cli, ground_of, openai):
    ground = ground_of("openai")
    openai.inject("list_accounts", "error", status=403, times=None)
    drill = ground.drill(expect=1)
    assert (drill["step"], drill["left_behind"]) == ("remove", True)
    assert "left: credturn-drill-" in cli.run("resume", expect=1).out
    cli.configure()
    assert ground.drill(command="resume")["state"] == "skipped"
    openai.faults.clear()
    ground.configure()
    assert ground.drill(command="resume")["state"] == "cleaned-up"
    ground.assert_as_found()


def test_resume_leaves_a_living_drill_alone(cli, ground_of, openai):
    ground = ground_of("openai")
    seen = []
    openai.before = lambda r: (
        r.operation == "create_key" and seen.append(cli.run("resume", "--json"))
    )
    assert ground.drill()["state"] == "passed"
    assert seen and all(each.code == 0 and "drills" not in each.json for each in seen)


@pytest.mark.parametrize(
    ("name", "operation"),
    [("openai", "create_account"), ("aws", "CreateUser"), ("aws", "CreateAccessKey")],
)
def test_a_lost_reply_leaves_nothing(ground_of, name, operation):
    ground = ground_of(name)
    ground.service.inject(operation, "lose_reply")
    assert ground.drill()["state"] == "passed"
    ground.assert_as_found()


def test_openai_uses_the_first_project_or_the_named_one(ground_of, openai):
    ground = ground_of("openai")
    first, spare = openai.key(ground.real).project, openai.add_project()
    openai.add_key(first, openai.add_account(first, "credturn-drill-aaaaaaaaaaaa"))
    ground.before = picture(openai)
    for project, settings in ((first, {}), (spare, {"drill_project": spare.id})):
        openai.requests.clear()
        ground.configure(**settings)
        ground.drill()
        assert {request.ids[0] for request in openai.changes} == {project.id}
    ground.assert_as_found()

    openai.requests.clear()
    ground.configure(drill_project="proj_missing")
    assert "drill_project" in ground.drill(expect=3)["next"]
    ground.configure(top={"protect": [first.id]})
    assert "protected" in ground.drill(expect=3)["error"]
    assert not openai.changes


def test_openai_that_deletes_only_whole_accounts(ground_of, openai):
    ground = ground_of("openai")
    openai.behaviour.deletes_account_keys = False
    assert ground.drill()["state"] == "passed"
    ground.assert_as_found()


def test_openai_under_a_policy_on_lifetimes(ground_of, openai):
    ground = ground_of("openai")
    openai.organization.longest_lifetime = 7 * 86400
    assert ground.drill()["state"] == "passed"
    ground.assert_as_found()


def test_openai_refusing_the_narrowed_key_for_scope(ground_of, openai):
    ground = ground_of("openai")
    body = {"error": {"message": "Missing scopes: api.model.embeddings.request."}}
    openai.inject("create_embedding", "error", status=401, body=body, times=None)
    drill = ground.drill(expect=1)
    assert drill["step"] == "check"
    assert "/embeddings (401)" in drill["error"] and "embeddings.request" in drill["error"]
    assert [request.body for request in openai.seen("create_embedding")] == [{}]
    ground.assert_as_found()


@pytest.mark.parametrize("scope", ["api.management.read", "api.usage.read"])
def test_openai_admin_that_may_not_write(cli, ground_of, openai, scope):
    ground = ground_of("openai")
    openai.admin.scopes = [scope]
    drill = ground.drill(expect=3)
    assert "configs/openai-admin.txt" in drill["next"] and not drill["left_behind"]
    ground.assert_as_found()


def sign_in(ground, aws, *policies):
    ground.cli.env.update(aws.create(actions=allowed_by(*policies)))
    aws.behaviour.pathless_actions = ["iam:GetUser", "iam:ListAccessKeys"]
    ground.before = picture(aws)


@pytest.mark.parametrize("more", [[], ["aws-admin-policy-inspect"]], ids=["smallest", "inspect"])
def test_aws_needs_the_shipped_grant_and_no_more(ground_of, aws, more):
    ground = ground_of("aws")
    sign_in(ground, aws, "aws-admin-policy", *more)
    drill = ground.drill(expect=3)
    assert "iam:CreateUser" in drill["error"] and "aws-admin-policy-drill.json" in drill["next"]
    ground.assert_as_found()
    sign_in(ground, aws, "aws-admin-policy", "aws-admin-policy-drill", *more)
    assert ground.drill()["state"] == "passed"
    ground.assert_as_found()


def test_aws_denies_no_real_roles_sessions(ground_of, aws):
    ground = ground_of("aws")
    role = aws.create_role(aws.arn(aws.admin), ["*"])
    ground.before = picture(aws)
    ground.configure(revoke_role_sessions=[role], drill_path="/spare/")
    drill = ground.drill()
    assert {request.params.get("UserName") for request in aws.changes} == {drill["principal"]}
    assert aws.changes[0].params["Path"] == "/spare/"
    ground.assert_as_found()


@pytest.mark.exhaustive
def test_aws_session_that_outlives_its_deny(ground_of, aws):
    ground = ground_of("aws")
    aws.inject("GetRandomPassword", "ignore", times=None)
    drill = ground.drill(expect=1)
    assert drill["step"] == "check" and "session still works" in drill["error"]
    ground.assert_as_found()


def test_postgres_admin_that_may_not_make_roles(ground_of):
    ground = ground_of("postgres18_limited")
    ground.service.sql("ALTER ROLE credturn NOCREATEROLE")
    try:
        assert "ALTER ROLE credturn CREATEROLE" in ground.drill(expect=3)["next"]
    finally:
        ground.service.sql("ALTER ROLE credturn CREATEROLE")
    ground.assert_as_found()


def test_postgres_without_the_right_to_make_a_schema(ground_of):
    ground = ground_of("postgres18_limited")
    ground.service.sql("REVOKE CREATE ON DATABASE postgres FROM credturn")
    ground.before = picture(ground.service)
    (warning,) = ground.drill()["warnings"]
    assert 'GRANT CREATE ON DATABASE "postgres" TO credturn' in warning
    ground.assert_as_found()


def test_postgres_that_lets_the_throwaway_in_without_a_password(ground_of):
    ground = ground_of("postgres_limited")
    ground.service.hba("host postgres all 127.0.0.1/32 trust")
    try:
        assert "without a password" in ground.drill(expect=3)["error"]
    finally:
        ground.service.hba()
    ground.assert_as_found()


def test_postgres_removes_nothing_that_it_did_not_make(cli, ground_of, faults):
    ground = ground_of("postgres18_limited")
    server = ground.service
    cli.run("drill", "--yes", env=faults.watch(), expect=0)
    made = next(n for n, step in enumerate(faults.steps, 1) if "CREATE TABLE" in step)
    cli.run("drill", "--yes", env=faults.kill("after", made))
    (name,) = server.family("credturn_drill_")
    server.sql(f"CREATE ROLE {name}_mine", database="postgres")
    server.sql(f"CREATE TABLE kept (); ALTER TABLE kept OWNER TO {name}", database="postgres")
    assert "did not make" in ground.drill(command="resume", expect=1)["error"]
    server.sql("DROP TABLE kept", database="postgres")
    assert ground.drill(command="resume")["state"] == "cleaned-up"
    server.sql(f"DROP ROLE {name}_mine")
    ground.assert_as_found()
