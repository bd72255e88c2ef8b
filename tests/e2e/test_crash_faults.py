"""Failing disks, allocations and databases, and what a dying process leaves in dumps and memory."""

import errno
import os
import resource
import signal
import subprocess

import pytest
from fixtures.crash import at
from services.common import BINARY
from services.faults import ALLOCATE, RENAME, SYNC, WRITE

DISKS = {
    "one write fails": {"kinds": WRITE, "cause": errno.ENOSPC},
    "the disk fills": {"kinds": WRITE, "cause": errno.ENOSPC, "onward": True},
    "one flush fails": {"kinds": SYNC},
    "flushes fail": {"kinds": SYNC, "onward": True},
    "one rename fails": {"kinds": RENAME},
    "it turns read-only": {"kinds": WRITE + RENAME, "cause": errno.EROFS, "onward": True},
}


def sample_or(most):
    """Runs a test with `most` points, and with two of them in `make test`."""
    return pytest.mark.parametrize("most", [2, pytest.param(most, marks=pytest.mark.exhaustive)])


def some_of(count, most, chance):
    assert count
    return sorted(chance.sample(range(1, count + 1), min(count, most)))


def survive(drill, faults, env, nth):
    """The run ends by itself. Unless all went well it says why, and recovery finishes the job."""
    result = drill.disturb(env)
    with at(f"exit {result.code} after {faults.steps}\n{result.out}\n{result.err}"):
        assert result.code in (0, 1)
        assert result.code == 0 or result.err or result.json["errors"] or "failed" in result.states
        drill.recover(by_resume=nth % 2)
    return result


@sample_or(30)
@pytest.mark.parametrize("disk", DISKS)
@pytest.mark.parametrize("flags", [[], ["--revoke-first"]], ids=["overlap", "gap"])
def test_a_failing_disk(drill, faults, openai, dotenv_store, chance, tally, most, disk, flags):
    """The state and the store share it. With a gap, a forgotten key would be an outage."""
    run = drill([openai], [dotenv_store], *flags).rehearse(faults.fail(**DISKS[disk]))
    points = some_of(faults.calls, most, chance)
    for nth in points:
        with at(f"call {nth}"):
            survive(run, faults, faults.fail(nth=nth, **DISKS[disk]), nth)
    tally("disk faults", len(points))


@sample_or(40)
def test_each_provider_stops_where_a_commit_fails(
    drill, cli, faults, any_provider, dotenv_store, chance, tally, most
):
    disk = {"kinds": SYNC, "onward": True, "under": str(cli.state)}
    run = drill([any_provider], [dotenv_store]).rehearse(faults.fail(**disk))
    points = some_of(faults.calls, most, chance)
    for nth in points:
        with at(f"flush {nth}"):
            survive(run, faults, faults.fail(nth=nth, **disk), nth)
    tally("disk faults", len(points))


@pytest.mark.parametrize("disk", DISKS)
def test_the_stores_own_disk_fails(drill, cli, faults, openai, dotenv_store, tally, disk):
    """At every call. The old key may be revoked only once the new file is on the disk."""
    folder = cli.folder / "application"
    folder.mkdir()
    store = type(dotenv_store)(folder / "app.env")
    fault = {**DISKS[disk], "under": str(folder)}
    run = drill([openai], [store]).rehearse(faults.fail(**fault))
    calls = faults.calls
    for nth in range(1, calls + 1):
        with at(f"call {nth}"):
            result = run.disturb(faults.fail(nth=nth, **fault))
            assert faults.struck
            if result.code != 0 or fault["kinds"] != RENAME:  # a failed link has a way round
                (credential,) = result.json["credentials"]
                assert os.strerror(fault.get("cause", errno.EIO)) in result.out
                assert (credential["state"], credential["old_live"]) == ("failed", True)
            run.recover(by_resume=True)
            assert list(folder.iterdir()) == [store.path]
    tally("disk faults", calls)


@sample_or(60)
@pytest.mark.parametrize("onward", [False, True], ids=["once", "onward"])
def test_a_failed_allocation(
    drill, faults, any_provider, dotenv_store, chance, tally, most, onward
):
    """Also those of the libraries, which may take it for a bad file or a lost connection."""
    run = drill([any_provider], [dotenv_store]).rehearse(faults.fail(ALLOCATE))
    # A provider that cannot survey the rights still rotates, and keeps them.
    run.endings += drill([any_provider], [dotenv_store], "--privileges", "keep").rehearse().endings
    points = some_of(faults.calls, most, chance)
    for nth in points:
        with at(f"allocation {nth}"):
            result = run.disturb(faults.fail(ALLOCATE, nth, errno.ENOMEM, onward))
            with at(f"exit {result.code}\n{result.out}\n{result.err}"):
                assert result.code in (0, 1, 2)
                run.recover(by_resume=nth % 2)
    tally("failed allocations", len(points))


def test_an_allocation_that_fails_while_libraries_start(small_world, cli, faults):
    for nth in range(300, 3000, 113):
        result = cli.run("scan", cli.report, env=faults.fail(ALLOCATE, nth, errno.ENOMEM))
        assert result.code in (1, 2, 3), f"allocation {nth}"


@sample_or(40)
def test_the_database_restarts(
    drill, cli, faults, postgres, dotenv_store, shared_state, chance, tally, most
):
    """It holds both the state and the login, and restarts between any two steps."""
    run = drill([postgres], [dotenv_store], prepare=lambda _: cli.amend(**shared_state.settings))
    run.rehearse(faults.watch())
    points = some_of(len(faults.steps), most, chance)
    for step in points:
        with at(f"before step {step}"):
            run.stage()
            process = cli.start(*run.command, env=faults.kill("before", step, signal.SIGSTOP))
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            try:
                postgres.restart()
            finally:
                process.send_signal(signal.SIGCONT)
            assert cli.finish(process).code in (0, 1)
            run.assert_application_works()
            run.recover(by_resume=step % 2)
    assert not shared_state.sql("SELECT id FROM credturn_rotations")
    tally("database restarts", len(points))


def dumps_core(argv, cli, env):
    """Runs a program that aborts, with core dumps allowed as far as they can be."""
    limits = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (limits[1], limits[1]))
    try:
        process = subprocess.Popen(argv, env=cli.env | env, cwd=cli.folder / "home")
    finally:
        resource.setrlimit(resource.RLIMIT_CORE, limits)
    ended = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert process.wait() == -signal.SIGABRT
    return ended.si_code == os.CLD_DUMPED


def test_an_abort_dumps_no_core(small_world, cli, faults):
    if not dumps_core(["sh", "-c", "kill -ABRT $$"], cli, {}):
        pytest.skip("this system dumps no core for any program")
    abort = faults.kill("after", 12, signal.SIGABRT)
    assert not dumps_core([BINARY, "rotate", cli.report, "--yes"], cli, abort)


def test_no_rotated_secret_is_left_in_memory(cli, faults, incident, any_provider, dotenv_store):
    leak = incident([any_provider], [dotenv_store])
    copy = cli.folder / "memory"
    result = cli.rotate(env=faults.watch(memory=str(copy)), expect=0)
    held = leak.assert_rotated(result)
    memory = copy.read_bytes()
    copy.unlink()
    if not memory:
        pytest.skip("the process may not list its own memory")
    assert str(cli.state).encode() in memory or cli.env["HOME"].encode() in memory
    for variables in (leak.leaked, held):
        for secret in any_provider.secrets(variables):
            assert memory.count(secret[-16:].encode()) == 0
