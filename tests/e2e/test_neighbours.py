"""A credential waits only for stores that it shares. Here the neighbour stays stuck until the test
has seen the healthy login refused, so no test depends on a time."""

import os
import pty
import signal
import subprocess
import threading

import psycopg
import pytest
from services.common import BINARY, wait_until
from services.postgres import accepts
from services.relay import Listener

KEY, URL = "OPENAI_API_KEY", "DATABASE_URL"
pytestmark = pytest.mark.sanitized


class Pair:
    """A PostgreSQL login and an OpenAI key, in a store each or in one."""

    def __init__(self, cli, postgres, openai):
        self.cli, self.postgres, self.openai = cli, postgres, openai
        self.login, self.key = postgres.create(), openai.create()
        self.other_file = cli.folder / "other.env"
        self.stuck, self.released = threading.Event(), threading.Event()
        cli.leak(self.key | self.login)

    def stick(self, *_):
        self.stuck.set()
        assert self.released.wait(120)

    def apart(self, *more, **hooks):
        self.cli.deploy(self.login)
        self.other_file.write_text(f"{KEY}={self.key[KEY]}\n")
        other = {"type": "dotenv", "path": str(self.other_file), "reload": "none", **hooks}
        stores = [other, self.cli.dotenv(reload="none", check=["true"]), *more]
        self.cli.configure([self.openai, self.postgres], stores)

    def together(self, **settings):
        self.cli.deploy(self.key | self.login)
        self.cli.configure([self.openai, self.postgres], [self.cli.dotenv(**settings)])

    def is_locked_out(self):
        try:
            return not self.postgres.works(self.login)
        except psycopg.OperationalError:  # this very session was ended
            return False

    def run(self, *command, until=None, expect=0):
        process = self.cli.start(*command, self.cli.report, "--yes", "--json")
        try:
            assert self.stuck.wait(60)
            wait_until(until or self.is_locked_out, "the login")
        finally:
            self.released.set()
        return self.cli.finish(process, expect=expect)


@pytest.fixture
def pair(cli, postgres, openai):
    return Pair(cli, postgres, openai)


@pytest.mark.parametrize(("command", "code"), [("rotate", 0), ("revoke", 3)])
def test_a_service_that_hangs_holds_no_other(pair, openai, command, code):
    pair.apart()
    openai.before = pair.stick
    pair.run(command, expect=code)
    assert not openai.works(pair.key)


@pytest.mark.parametrize("hook", ["reload", "check"])
def test_a_hook_that_hangs_holds_no_other_store(pair, hooks, hook):
    pair.apart(**{hook: hooks.command(pair.stick)})
    assert pair.run("rotate").states == ["rotated"] * 2


def test_in_one_store_the_ready_one_goes_on_at_the_cost_of_a_reload(pair, cli, openai, hooks):
    reloads = []
    pair.together(reload=hooks.command(lambda: reloads.append(cli.deployed())), gather=None)
    openai.before = pair.stick
    pair.run("rotate")
    assert [held[KEY] == pair.key[KEY] for held in reloads] == [True, False]
    assert openai.works(cli.deployed()) and accepts(cli.deployed()[URL])


def test_a_schedule_reloads_once(pair, cli, openai, hooks):
    reloads = []
    pair.together(reload=hooks.command(lambda: reloads.append(1)), gather="0s")
    cli.amend(rules=[{"max_age": "1s"}])
    openai.key(pair.key).created_at -= 99
    openai.before = lambda request: request.changes and pair.stick()
    process = cli.start("rotate", "--due", "--yes", "--json")
    wait_until(lambda: '"verified"' in cli.run("log", "--json").out, "the login")
    assert cli.deployed() == pair.key | pair.login
    pair.released.set()
    assert cli.finish(process, expect=0).states == ["rotated"] * 2
    assert reloads == [1]


def test_a_gap_waits_for_no_neighbour(pair, cli, openai):
    pair.together(reload="none")
    cli.amend(rules=[{"provider": "postgres", "strategy": "in-place"}])
    openai.before = pair.stick

    def closed():
        return cli.deployed()[URL] != pair.login[URL] and accepts(cli.deployed()[URL])

    pair.run("rotate", until=closed)


def test_no_check_is_judged_while_another_gap_is_open(pair, cli, openai, hooks):
    def check():
        return openai.works(cli.deployed()) and accepts(cli.deployed()[URL])

    pair.together(reload="none", check=hooks.command(check))
    openai.before = lambda r: r.method == "POST" and r.changes and pair.stick()
    result = pair.run(
        "rotate", "--revoke-first", until=lambda: cli.deployed()[URL] != pair.login[URL]
    )
    assert {c["privileges"]["profile"] for c in result.json["credentials"]} == {"workload"}
    assert check()


def test_a_check_that_fails_for_a_neighbour_is_tried_again_with_it(pair, cli, openai, hooks):
    def check():
        if cli.deployed()[KEY] == pair.key[KEY]:
            pair.stuck.set()
            return False
        return True

    pair.together(reload="none", check=hooks.command(check), gather="0s")
    openai.before = lambda request: request.changes and pair.released.wait(120)
    result = pair.run("rotate", until=lambda: cli.deployed() == pair.key | pair.login)
    assert result.credential(URL)["privileges"]["profile"] == "workload"
    assert not accepts(pair.login[URL])


class Mute(Listener):
    def __init__(self, pair):
        super().__init__()
        self.pair = pair

    def answer(self, request):
        self.pair.stick()


def test_revoke_waits_for_no_store(pair, cli):
    with Mute(pair) as mute:
        token = {"command": ["echo", "a-token"]}
        pair.apart({"type": "vault-kv", "address": mute.url, "path": "p", "token": token})
        result = cli.run("revoke", cli.report, "--yes", "--json", expect=3)
        pair.released.set()
    assert result.states == ["revoked"] * 2 and not accepts(pair.login[URL])
    assert any("cannot read" in warning for warning in result.json["warnings"])


def test_revoke_on_a_terminal_asks_without_waiting_for_a_store(pair, cli):
    with Mute(pair) as mute:
        token = {"command": ["echo", "a-token"]}
        pair.apart({"type": "vault-kv", "address": mute.url, "path": "p", "token": token})
        ours, theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        process = subprocess.Popen([BINARY, "revoke", cli.report], env=cli.env, **streams)
        os.close(theirs)
        shown = b""
        while b"Go ahead?" not in shown:
            shown += os.read(ours, 4096)
        assert accepts(pair.login[URL])
        os.write(ours, b"y\n")
        assert process.wait(60) == 3 and pair.is_locked_out()
        pair.released.set()
        os.close(ours)


def slow_store(pair, hooks, **more):
    wait = " ".join(f"'{word}'" for word in hooks.command(pair.stick))
    read = ["sh", "-c", f"{wait}; cat {pair.cli.folder}/slow.json"]
    write = ["sh", "-c", f"cat > {pair.cli.folder}/slow.json"]
    return {"type": "command", "read": read, "write": write, "reload": "none", **more}


def test_a_slow_store_holds_only_the_variables_that_it_lists(pair, cli, openai, hooks):
    (cli.folder / "slow.json").write_text(f'{{"{KEY}": "{pair.key[KEY]}"}}')
    pair.apart(slow_store(pair, hooks, variables=[KEY]))
    assert pair.run("rotate").states == ["rotated"] * 2
    new = pair.other_file.read_text().strip().partition("=")[2]
    assert openai.accepts(new) and new in (cli.folder / "slow.json").read_text()


def test_a_slow_store_that_held_it_after_all_is_open_work(pair, cli, hooks):
    (cli.folder / "slow.json").write_text(f'{{"UNLISTED": "{pair.login[URL]}"}}')
    pair.apart(slow_store(pair, hooks, variables=["OTHER"]))
    assert "holds a dead credential" in pair.run("rotate", expect=3).credential(URL)["next"]
    cli.run("status", expect=3)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_exposure_is_on_record_before_any_service_answers(small_world, cli, openai, how):
    asked, released = threading.Event(), threading.Event()
    openai.before = lambda _: asked.set() or released.wait(60)
    process = cli.start("rotate", cli.report, "--yes")
    assert asked.wait(60)
    process.send_signal(how)
    assert cli.finish(process).code != 0
    released.set()
    seen = cli.run("status", "--json", expect=3).credential(KEY)
    assert seen["state"] == "exposed" and "credturn rotate" in seen["next"]
    cli.rotate(expect=0)
    cli.run("status", expect=0)


def test_resume_names_what_a_killed_run_had_not_begun(pair, cli, openai):
    pair.apart()
    openai.before = pair.stick
    process = cli.start("rotate", cli.report, "--yes")
    wait_until(pair.is_locked_out, "the login")
    process.kill()
    cli.finish(process)
    pair.released.set()
    left = cli.run("resume", "--json", expect=3).credential(KEY)
    assert left["state"] == "exposed" and openai.works(pair.key)
    cli.rotate(expect=0)
    cli.run("resume", expect=0)


def test_in_a_gap_every_store_is_reloaded_before_any_check(pair, cli, hooks):
    calls = []

    def noted(name):
        return {h: hooks.command(lambda h=h: calls.append((h, name))) for h in ("reload", "check")}

    cli.deploy(pair.login)
    cli.leak(pair.login)
    pair.other_file.write_text(f"{URL}={pair.login[URL]}\n")
    other = {"type": "dotenv", "path": str(pair.other_file), **noted("b")}
    cli.configure([pair.postgres], [cli.dotenv(**noted("a")), other])
    cli.run("rotate", cli.report, "--yes", "--strategy", "in-place", expect=0)
    assert calls[:4] == [("reload", "a"), ("reload", "b"), ("check", "a"), ("check", "b")]
    assert calls.count(("reload", "a")) == 1


def test_a_mistyped_variable_starts_nothing_beside_a_slow_store(pair, cli):
    read = ["sh", "-c", "sleep 2; echo {}"]
    pair.apart({"type": "command", "read": read, "write": ["true"], "variables": ["OTHER"]})
    cli.run("revoke", cli.report, "--yes", "--variable", URL, "--variable", "TYPO", expect=2)
    assert accepts(pair.login[URL])
