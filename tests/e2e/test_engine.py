"""The engine's own rules: where a secret goes, rollback, signals, and several processes."""

import fcntl
import os
import signal
import stat
import threading

import pytest
from dotenv import dotenv_values
from services.common import wait_until

KEY = "OPENAI_API_KEY"
pytestmark = pytest.mark.sanitized


def script(cli, body):
    return ["sh", "-c", f"cd {cli.folder}; {body}"]


def test_every_copy_of_a_key_is_one_credential(small_world, cli):
    key = small_world.old[KEY]
    cli.leak({KEY: key, "LLM": key, "HEADER": f"Authorization: Bearer {key}"})
    cli.env_file.write_text(f"{KEY}={key}\nOTHER='x {key} y'\n# was {key}\n")
    credential = cli.rotate(expect=0).credential(KEY)
    assert credential["variables"] == [KEY, "LLM", "HEADER"]
    new = cli.deployed()[KEY]
    assert cli.env_file.read_text() == f"{KEY}={new}\nOTHER='x {new} y'\n# was {key}\n"
    assert any("line 3" in warning for warning in credential["warnings"])


def test_an_equal_password_elsewhere_is_reported_and_left(cli, postgres):
    old = postgres.create()
    (password,) = postgres.secrets(old)
    cli.configure([postgres], [cli.dotenv(reload="none")])
    cli.deploy({**old, "SECRET_KEY": password})
    cli.leak({**old, "SECRET_KEY": password})
    result = cli.rotate(expect=3)
    assert result.states == ["rotated", "manual"]
    assert any("SECRET_KEY" in text for text in result.credential("DATABASE_URL")["warnings"])
    assert cli.deployed()["SECRET_KEY"] == password


def test_a_second_secret_in_the_same_value_is_not_passed_over(small_world, cli):
    other = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
    cli.leak({"KEYS": f'{{"openai": "{small_world.old[KEY]}", "github": "{other}"}}'})
    assert cli.run("scan", cli.report, "--json", expect=3).states == ["exposed", "manual"]


def test_made_up_credentials_in_a_report_do_not_block_the_real_ones(world, cli):
    decoys = {
        "CUT": world.old[KEY][:-5],
        "X_ACCESS_KEY_ID": world.old["AWS_ACCESS_KEY_ID"],
        "X_SECRET_ACCESS_KEY": "wrong/" * 6 + "Zq41",
    }
    cli.leak(world.old | decoys)
    assert cli.rotate().states[:3] == ["rotated"] * 3
    world.assert_rotated()


def test_a_pointer_in_two_reports_is_noted_once(cli):
    report = cli.leak({"SSH_AUTH_SOCK": "/run/agent.sock"})
    assert len(cli.run("scan", report, report, "--json", expect=0).json["ignored"]) == 1


def test_a_credential_that_no_store_holds_is_refused(small_world, cli, openai):
    cli.deploy({"OTHER": "1"})
    credential = cli.rotate(expect=3).credential(KEY)
    assert (credential["state"], credential["old_live"]) == ("refused", True)
    assert all(way in credential["next"] for way in ("--store", "--output", "revoke"))
    assert not openai.changes


def test_output_takes_the_replacements(world, cli):
    cli.configure(world.services)
    output = cli.folder / "new.env"
    assert cli.rotate("--output", "new.env", expect=0).states == ["rotated"] * 3
    assert stat.S_IMODE(output.stat().st_mode) == 0o600
    new = dict(dotenv_values(output))
    assert all(service.works(new) and not service.works(world.old) for service in world.services)
    assert cli.rotate("--output", "new.env", expect=0).states == ["already-dead"] * 3
    assert dict(dotenv_values(output)) == new


def test_a_rollback_takes_the_replacement_out_of_the_output(small_world, cli):
    small_world.configure({"check": ["false"]})
    cli.rotate("--output", "new.env", expect=1)
    assert not (cli.folder / "new.env").exists()
    small_world.assert_untouched()


def test_output_keeps_what_another_run_writes_meanwhile(small_world, cli, openai):
    """The test plays the other run, which has the folder locked and is about to write."""
    cli.configure([openai])
    output = cli.folder / "new.env"
    folder = os.open(cli.folder, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    process = cli.start("rotate", cli.report, "--yes", "--output", output)
    wait_until(lambda: '"delivering"' in cli.run("log", "--json").out, "the delivery")
    output.write_text(f"# credturn rotation {'a' * 16}\nTHEIRS=1\n")
    os.close(folder)
    cli.finish(process, expect=0)
    written = dotenv_values(output)
    assert written["THEIRS"] == "1" and openai.accepts(written[KEY])


def test_an_output_that_was_never_written_holds_up_no_rollback(small_world, cli):
    locked = cli.folder / "locked"
    locked.mkdir()
    folder = os.open(locked, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    failed = cli.rotate("--output", locked / "new.env", expect=1).credential(KEY)
    os.close(folder)
    assert "locked" in failed["error"] and not failed["unfinished"]
    small_world.assert_untouched()


def test_protect_and_variable_leave_others_alone(world, cli, openai, aws, postgres):
    world.configure(protect=["arn:aws:iam::*"])
    result = cli.rotate("--variable", KEY, "--variable", "AWS_ACCESS_KEY_ID", expect=3)
    assert result.states == ["rotated", "refused"]
    assert any("leaves out 1 other" in warning for warning in result.json["warnings"])
    assert aws.works(world.old) and postgres.works(world.old) and not openai.works(world.old)


def test_variable_alone_rotates_what_the_store_holds(small_world, cli):
    result = cli.run("rotate", "--variable", KEY, "--yes", "--json", expect=0)
    assert result.credential(KEY)["trigger"] == "request"
    small_world.assert_rotated()


def test_each_store_is_written_and_reloaded_once(world, cli):
    log = script(cli, "echo $CREDTURN_ACTION >> hooks")
    world.configure({"reload": log, "check": log})
    cli.rotate(expect=0)
    assert (cli.folder / "hooks").read_text() == "deliver\n" * 3  # reload, check, last check


def test_a_default_workload_that_fails_the_check_is_tried_under_keep(world, cli):
    world.configure({"check": script(cli, "test -e tried || { touch tried; false; }")})
    for credential in cli.rotate(expect=0).json["credentials"]:
        assert credential["state"] == "rotated"
        assert credential["privileges"]["profile"] == "keep"
        assert any("check failed" in warning for warning in credential["warnings"])
    world.assert_rotated()


def test_a_profile_that_was_asked_for_is_never_widened(small_world, cli):
    small_world.configure({"check": script(cli, "test -e tried || { touch tried; false; }")})
    assert cli.rotate("--privileges", "workload", expect=1).states == ["failed"]
    small_world.assert_untouched()


def test_after_revoke_first_a_failed_check_keeps_the_new_credential(small_world, cli):
    small_world.configure({"check": ["false"]})
    credential = cli.rotate("--revoke-first", expect=1).credential(KEY)
    assert (credential["state"], credential["old_live"]) == ("failed", False)
    assert "the new credential stays" in credential["next"]
    small_world.assert_rotated()


def test_a_hook_that_hangs_is_killed(small_world, cli):
    small_world.configure({"check": ["sleep", "600"], "hook_timeout": "1s"})
    result = cli.rotate("--privileges", "keep", expect=1)
    assert "did not finish in time" in result.credential(KEY)["error"]
    small_world.assert_untouched()


def test_a_replacement_with_nowhere_to_go_is_kept_until_it_has(small_world, cli, openai):
    openai.after = lambda request: request.changes and cli.deploy({"OTHER": "1"})
    credential = cli.rotate("--revoke-first", expect=1).credential(KEY)
    assert credential["unfinished"] and credential["old_live"] is False
    cli.run("resume", expect=1)
    assert cli.run("resume", "--output", "new.env", "--json", expect=0).states == ["rotated"]
    (value,) = dotenv_values(cli.folder / "new.env").values()
    assert openai.accepts(value)


def test_someone_who_replaces_the_value_meanwhile_keeps_their_edit(small_world, cli, openai):
    openai.after = lambda request: request.changes and cli.deploy({KEY: "theirs"})
    assert cli.rotate(expect=1).credential(KEY)["old_live"] is True
    assert cli.deployed() == {KEY: "theirs"}
    assert openai.live_count(small_world.old) == 1


def test_a_failed_revocation_is_finished_by_resume(small_world, cli, openai):
    fault = openai.inject(
        None, "error", times=None, status=403, when=lambda r: r.method == "DELETE"
    )
    credential = cli.rotate(expect=1).credential(KEY)
    assert credential["unfinished"] and "credturn resume" in credential["next"]
    assert "failed" in cli.run("status", "--json", expect=3).states
    fault.times = fault.hits
    assert cli.run("resume", "--json", expect=0).states == ["rotated"]
    small_world.assert_rotated()
    changes = len(openai.changes)
    assert "No rotation is unfinished" in cli.run("resume", expect=0).out
    assert len(openai.changes) == changes


def test_a_withdrawal_that_keeps_failing_does_not_block_revoke(small_world, cli, openai):
    old = openai.key(small_world.old)
    fault = openai.inject(
        None,
        "error",
        times=None,
        status=403,
        when=lambda request: (
            request.method == "DELETE"
            and "/api_keys/" in request.path
            and old.id not in request.path
            and (cli.folder / "checked").exists()
        ),
    )
    small_world.configure({"check": script(cli, "touch checked; false")})
    assert cli.rotate("--privileges", "keep", expect=1).credential(KEY)["unfinished"]
    assert cli.run("revoke", cli.report, "--yes", "--json", expect=3).states == ["revoked"]
    assert not openai.works(small_world.old)
    fault.times = fault.hits
    cli.run("resume")
    assert openai.live_count(small_world.old) == 0
    assert "No rotation is unfinished" in cli.run("resume", expect=0).out


def kill_in_hook(cli):
    return script(cli, "test -e killed || { touch killed; kill -9 $PPID; }")


def test_resume_remembers_the_stores_and_hooks_of_the_command_line(small_world, cli, openai):
    cli.configure([openai])
    hook = kill_in_hook(cli)[2] + "; touch reloaded"
    cli.rotate("--store", cli.env_file, "--reload", hook, expect=-signal.SIGKILL)
    wait_until((cli.folder / "reloaded").exists, "the orphaned hook")
    (cli.folder / "reloaded").unlink()
    cli.configure([])
    lost = cli.run("resume", "--json", expect=1).credential(KEY)
    assert "not configured" in lost["error"] and lost["unfinished"]
    cli.configure([openai])
    assert cli.run("plan", cli.report, "--json", expect=3).credential(KEY)["unfinished"]
    assert cli.run("resume", "--json", expect=0).states == ["rotated"]
    assert (cli.folder / "reloaded").exists()
    small_world.assert_rotated()


@pytest.mark.parametrize("again", [["rotate", "--variable", KEY], ["revoke", "leak.txt"]])
def test_another_command_finishes_a_crashed_rotation_once(small_world, cli, again):
    small_world.configure({"reload": kill_in_hook(cli)})
    cli.rotate(expect=-signal.SIGKILL)
    delivered = cli.deployed()
    result = cli.run(*again, "--yes", "--json", expect=0)
    assert result.states == ["rotated"]
    assert ("not replaced a second time" in result.out) == ("--variable" in again)
    assert cli.deployed() == delivered
    small_world.assert_rotated()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("in_gap", [False, True])
def test_a_signal_stops_at_a_safe_point(small_world, cli, openai, number, in_gap):
    started, sent = [], threading.Event()

    def interrupt(request):
        if request.changes and not sent.is_set():
            sent.set()
            wait_until(lambda: started, "the process")
            started[0].send_signal(number)

    openai.before = interrupt
    flags = ["--revoke-first"] if in_gap else []
    started.append(cli.start("rotate", cli.report, "--yes", "--json", *flags))
    credential = cli.finish(started[0], expect=1).credential(KEY)
    assert "signal" in credential["error"] and "credturn resume" in credential["next"]
    assert openai.works(cli.deployed())
    cli.run("log", "verify", expect=0)
    assert cli.run("resume", "--json", expect=0).states == ["rotated"]
    small_world.assert_rotated()


def test_several_processes_rotate_each_credential_once(world, cli):
    processes = [cli.start("rotate", cli.report, "--yes", "--json") for _ in range(4)]
    results = [cli.finish(process, expect=0) for process in processes]
    for index in range(3):
        states = sorted(result.states[index] for result in results)
        assert states == ["already-dead"] * 3 + ["rotated"]
    world.assert_rotated()
    cli.run("log", "verify", expect=0)


def test_scan_output_is_a_report(world, cli):
    cli.run("resume", expect=0)  # fingerprints last only once there is a state
    cli.report.write_text(cli.run("scan", cli.report, "--json", expect=3).out)
    assert cli.rotate(expect=0).states == ["rotated"] * 3
    world.assert_rotated()
    assert cli.rotate(expect=0).states == ["already-dead"] * 3


def test_a_fingerprint_that_no_store_matches_is_said_so(small_world, cli, openai):
    cli.run("resume", expect=0)
    cli.report.write_text(cli.run("scan", cli.report, "--json", expect=3).out)
    cli.deploy(openai.create())
    assert "differs" in cli.rotate(expect=3).credential(KEY)["error"]
    assert not openai.changes


def test_names_from_a_report_never_reach_the_terminal_raw(small_world, cli):
    cli.report.write_text(f'{{"A\\u001b[2J\\u202e_KEY": "{small_world.old[KEY]}"}}')
    for command in (["scan"], ["plan"], ["rotate", "--yes"]):
        result = cli.run(command[0], cli.report, *command[1:])
        assert "A\\x1b[2J\\u202e_KEY" in result.out
        assert not {"\x1b", "\u202e"} & set(result.out + result.err)


def test_a_report_cannot_hide_a_protected_name_by_calling_it_a_password(cli, aws):
    old = aws.create()
    cli.configure([aws], [cli.dotenv(reload="none")], protect=[aws.arn(old)])
    cli.deploy(old)
    cli.leak(old | {"DECOY": f"postgresql://u:{aws.user(old)}@db.invalid/x"})
    assert "protect" in cli.rotate(expect=3).credential("AWS_ACCESS_KEY_ID")["error"]
    assert not aws.changes


def test_protect_holds_for_a_rotation_that_began_before_it(small_world, cli, openai):
    cli.rotate("--grace", "1h", expect=3)
    small_world.configure(protect=["*"])
    assert cli.rotate(expect=3).states == ["refused"]
    assert openai.works(small_world.old)
    small_world.configure()
    assert cli.run("resume", "--json", expect=0).states == ["rotated"]
    small_world.assert_rotated()


def test_a_copy_that_is_left_is_still_reported_after_the_second_try(small_world, cli):
    small_world.configure({"check": script(cli, "test -e tried || { touch tried; false; }")})
    cli.env_file.write_text(f"{cli.env_file.read_text()}# was {small_world.old[KEY]}\n")
    warnings = " ".join(cli.rotate(expect=0).credential(KEY)["warnings"])
    assert "check failed" in warnings and "a comment" in warnings
