"""`status` and `evidence` agree on what is open, after real audits and rotations."""

import csv
import hashlib
import io
import json

import pytest
from fixtures.runners import PYTHON, audit, sandbox

pytestmark = pytest.mark.sanitized

KEY = "OPENAI_API_KEY"
SEALED = ["env", "-i", *sandbox("python")]
FORMATS = [["--format", "markdown"], ["--format", "html"], ["--format", "csv"], ["--json"]]


def evidence(cli, *arguments):
    return cli.run("evidence", "--json", *arguments, expect=0).json


def every_report(cli):
    periods = [[], ["--since", "1d"]]
    return [cli.run("evidence", *p, *f, expect=0).out for p in periods for f in FORMATS]


def assert_open(cli, words):
    assert words in cli.run("status", "--json").out
    for report in every_report(cli):
        assert words in report and "Nothing is open" not in report


def assert_nothing_open(cli):
    cli.run("status", expect=0)
    for report in evidence(cli), evidence(cli, "--since", "1d"):
        assert report["finding"].endswith("Nothing is open.") and not report["open_work"]


def test_a_leaking_runner_is_open_until_a_clean_audit_of_it(cli):
    audit(cli, PYTHON, flags=["--name", "agent"], expect=3)
    assert_open(cli, "this runner leaks")
    assert "0 of 0" not in evidence(cli)["finding"]
    audit(cli, *SEALED, expect=0)
    audit(cli, *SEALED, flags=["--name", "another"], expect=0)
    audit(cli, "false", flags=["--name", "agent"], expect=1)
    assert "credturn ack agent" in cli.run("status", "--json", expect=3).out
    audit(cli, *SEALED, flags=["--name", "agent"], expect=0)
    assert_nothing_open(cli)


@pytest.mark.parametrize("closing", ["same command", "same command, named", "its name"])
def test_a_runner_with_no_name_is_known_by_its_command(cli, closing):
    script = cli.folder / "run-code"
    script.write_text(f"exec {PYTHON}")
    name = audit(cli, "sh", script, expect=3).json["runner"]
    assert_open(cli, name)
    script.write_text("exec " + " ".join(SEALED))
    if closing == "its name":
        audit(cli, *SEALED, flags=["--name", name], expect=0)
    else:
        audit(cli, "sh", script, flags=["--name", "a"] if "named" in closing else [], expect=0)
    assert_nothing_open(cli)


def test_a_leak_found_after_an_ack_is_open_again(cli):
    for _ in range(2):
        audit(cli, PYTHON, flags=["--name", "code runner"], expect=3)
        assert [item["variables"] for item in evidence(cli)["open_work"]] == ["code runner"]
        cli.run("status", expect=3)
        cli.run("ack", "code runner", "--note", "switched off", expect=0)
        assert_nothing_open(cli)


def test_a_secret_in_the_command_is_neither_kept_nor_shown(cli):
    cli.configure(stores=[cli.dotenv()])
    cli.deploy({"CACHE_URL": "redis://:amber-fox@cache/0", "MAIL_PASSWORD": "tulip-garden-wall"})
    cli.secrets |= {"amber-fox", "tulip-garden-wall", "unheard-of"}
    runner = ["sh", "-c", f"exec {PYTHON}", "-pamber-fox", "tulip-garden-wall", "DB=unheard-of"]
    audit(cli, *runner, expect=3)
    assert_open(cli, "this runner leaks")
    stored = b"".join(path.read_bytes() for path in cli.state.iterdir() if path.is_file())
    assert b"this runner leaks" in stored
    assert not [secret for secret in cli.secrets if secret.encode() in stored]


def test_an_audit_and_its_rotation_are_one_incident(small_world, cli):
    result = audit(cli, PYTHON, flags=["--name", "agent", "--reason", "INC-9"], expect=3)
    checks = json.dumps(result.json["checks"], separators=(",", ":"))
    digest = hashlib.sha256(checks.encode()).hexdigest()
    assert result.json["reports"][0]["sha256"] == digest
    assert digest in cli.run("evidence").out
    (seen,) = evidence(cli)["credentials"]
    assert (seen["variables"], seen["state"]) == (KEY, "exposed")

    cli.report.write_text(result.out)
    cli.rotate(expect=0)
    small_world.assert_rotated()
    assert_open(cli, "this runner leaks")
    report = evidence(cli)
    assert report["reason"] == "INC-9" and "1 of 1 credential proven dead" in report["finding"]
    audit(cli, *SEALED, flags=["--name", "agent"], expect=0)
    assert_nothing_open(cli)


def test_a_rerun_keeps_the_reason(small_world, cli):
    small_world.configure({"reload": "none", "check": ["false"]})
    cli.rotate("--reason", "INC-12", expect=1)
    started = evidence(cli)["started_at"]
    small_world.configure()
    for _ in range(2):
        run = cli.rotate(expect=0).json["run"]
        for report in evidence(cli), evidence(cli, "--run", run):
            assert (report["reason"], report["started_at"]) == ("INC-12", started)
    small_world.assert_rotated()
    assert_nothing_open(cli)


def test_work_that_a_rotation_leaves_is_open_until_its_ack(small_world, cli):
    small_world.configure({})
    cli.rotate(expect=3)
    small_world.assert_rotated()
    assert_open(cli, "restart the application")
    rows = list(csv.DictReader(io.StringIO(cli.run("evidence", "--format", "csv").out)))
    assert [row["state"] for row in rows] == ["rotated"]
    cli.run("ack", KEY, "--note", "restarted", expect=0)
    assert_nothing_open(cli)


@pytest.mark.parametrize("closing", [["ack", KEY, "--note", "restarted"], ["resume"]])
def test_a_check_that_fails_after_the_revocation_is_not_over(small_world, cli, closing):
    once = {"reload": "none", "check": ["mkdir", str(cli.folder / "checked")]}
    small_world.configure(once)
    failed = cli.rotate("--privileges", "keep", expect=1).credential(KEY)
    assert (failed["state"], failed["old_live"]) == ("failed", False)
    small_world.assert_rotated()
    assert "1 failed after the revocation" in evidence(cli)["finding"]
    (item,) = evidence(cli, "--since", "1d")["open_work"]
    assert item["variables"] == KEY and evidence(cli)["open_work"] == [item]
    (cli.folder / "checked").rmdir()
    cli.run(*closing, expect=0)
    assert_nothing_open(cli)


def test_a_store_that_still_holds_what_an_ack_closed_is_named(cli):
    held = {"MAIL_PASSWORD": "lantern-4Rk9-harbour"}
    cli.configure(stores=[cli.dotenv(reload="none")])
    cli.deploy(held)
    cli.leak(held)
    cli.rotate(expect=3)
    cli.run("ack", "MAIL_PASSWORD", "--note", "changed at the provider", expect=0)
    assert "still holds" in cli.run("status", "--json").out
    for report in every_report(cli):
        assert "app.env" in report and "Nothing is open" not in report
    assert evidence(cli)["credentials"][0]["still_in"] == str(cli.env_file)
