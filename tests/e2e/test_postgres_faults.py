"""Crashes, lost replies and answers that prove nothing."""

import itertools
import threading

import pytest
from services.postgres import accepts
from services.postgres_relay import Relay, fatal


@pytest.fixture
def relay(postgres18_limited):
    with Relay(postgres18_limited) as running:
        yield running


def relayed(postgres_app, relay, **settings):
    app = postgres_app(relay.server)
    app.configure(settings, admin=relay.through(relay.server.admin_url))
    app.deploy(relay.through(app.first))
    return app


def at_change(number, act):
    """A hook that acts on one of the statements that change something. Its `fired` tells."""
    changes = itertools.count()

    def hook(message):
        if message.changes and not hook.fired and next(changes) == number:
            hook.fired = True
            return act()

    hook.fired = False
    return hook


def assert_finished(app, relay, roles):
    assert not accepts(app.first) and accepts(relay.direct(app.url))
    assert app.server.live_count({"DATABASE_URL": app.first}) == 1
    assert len(app.family) == roles


@pytest.mark.parametrize("strategy, roles", [("successor", 3), ("in-place", 1)])
def test_a_kill_after_each_change(postgres_app, relay, cli, strategy, roles):
    for number in itertools.count():
        app = relayed(postgres_app, relay)
        runs = []
        relay.after = at_change(number, lambda runs=runs: runs[0].kill() or b"")
        runs.append(cli.start("rotate", cli.report, "--yes", "--strategy", strategy))
        cli.finish(runs[0])
        if not relay.after.fired:
            break
        assert strategy == "in-place" or accepts(app.url)
        assert cli.run("resume", "--json", expect=0).states == ["rotated"]
        assert_finished(app, relay, roles)
    assert number >= 5


def test_a_kill_while_a_superusers_tables_change_hands(postgres_app, postgres, cli):
    with Relay(postgres) as relay:
        app = postgres_app(postgres, database=postgres.database())
        app.sql("ALTER ROLE {role} SUPERUSER")
        app.configure(admin=relay.through(postgres.admin_url), store={"check": None})
        app.deploy(relay.through(app.first))
        runs = []
        relay.after = lambda sent: (runs[0].kill() or b"") if b"ALTER TABLE " in sent.data else None
        runs.append(cli.start("rotate", cli.report, "--yes"))
        assert cli.finish(runs[0]).code < 0
        relay.after = lambda _: None
        assert cli.run("resume", "--json", expect=0).states == ["rotated"]
        assert app.may("ALTER TABLE items ADD x int") and not app.may("CREATE ROLE never")
        assert not accepts(app.first)


@pytest.mark.sanitized
def test_every_reply_to_a_change_is_lost_once(postgres_app, relay):
    app = relayed(postgres_app, relay)
    app.rotate()
    lost = set()

    def lose_first(message):
        kind = message.data[5:].split(b";")[0].split(b"PASSWORD")[0]
        kind += b" back" * (b"REVOKE SELECT" in message.data)
        if message.changes and kind not in lost:
            lost.add(kind)
            return b""

    relay.after = lose_first
    app.rotate("--privileges", "read-only")
    assert len(lost) >= 7
    assert_finished(app, relay, 3)


def test_a_restart_in_the_middle(postgres_app, relay):
    app = relayed(postgres_app, relay)
    seen = set()

    def restart(message):
        for kind in {b"LOGIN INHERIT", b"NOLOGIN PASSWORD"} - seen:
            if kind in message.data:
                seen.add(kind)
                relay.server.restart()
                return b""

    relay.after = restart
    app.rotate()
    assert len(seen) == 2
    assert_finished(app, relay, 3)


NO_PROOF = {
    "reset": b"",
    "garbage": b"HTTP/1.1 200 OK\r\n\r\n",
    "full": fatal("53300", "sorry, too many clients already"),
    "hba": fatal("28000", "no pg_hba.conf entry for FATAL:  28P01: x"),
    "unasked": fatal("28P01", "refused before any password was sent"),
    "silence": None,
}


@pytest.mark.parametrize("answer", NO_PROOF)
def test_only_a_refusal_is_proof(postgres_app, relay, cli, answer):
    app = relayed(postgres_app, relay, timeout="1s" if answer == "silence" else "15s")
    locked, over = threading.Event(), threading.Event()

    def spoil(message):
        if b"NOLOGIN PASSWORD" in message.data:
            locked.set()
        if locked.is_set() and message.is_login and message.user == app.role:
            if answer == "silence":
                over.wait(120)
            return NO_PROOF[answer]

    relay.before = spoil
    try:
        credential = app.run("rotate", expect=1)
    finally:
        over.set()
    assert (credential["state"], credential["old_live"]) == ("failed", None)
    relay.before = lambda message: None
    assert cli.run("resume", "--json", expect=0).states == ["rotated"]


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "undo", ["LOGIN PASSWORD '{password}'", "PASSWORD '{password}'", "RENAME TO {role}_x"]
)
def test_a_lock_that_did_not_hold_is_a_failure(postgres_app, relay, undo):
    app = relayed(postgres_app, relay)
    (password,) = app.server.secrets({"DATABASE_URL": app.first})

    def put_back(message):
        if b"pg_stat_replication" in message.data:
            app.sql(f"ALTER ROLE {app.role} " + undo.format(password=password, role=app.role))

    relay.before = put_back
    credential = app.run("rotate", expect=1)
    assert (credential["state"], credential["old_live"]) == ("failed", True)


def test_a_server_that_hangs_changes_nothing(postgres_app, relay):
    app = relayed(postgres_app, relay, timeout="100ms")
    over = threading.Event()
    relay.before = lambda message: over.wait(120) and b"" if message.data[:1] == b"Q" else None
    try:
        assert "no answer within 0.1 s" in app.turned_away(state="failed", expect=1)
    finally:
        over.set()
    assert accepts(app.first)
