"""Lost replies, kills, and a service that lags, flaps or lies."""

import itertools
import queue

import pytest
from services.openai import OpenAI

KINDS = ["account", "account that keeps its keys", "person", "own admin"]


@pytest.fixture
def app(openai_app):
    return openai_app


def leak_one(app, kind):
    openai = app.openai
    openai.behaviour.deletes_account_keys = kind != "account that keeps its keys"
    if kind == "own admin":
        return app.leak(openai.admin)
    return app.leak(openai.add_key(owner=openai.add_user() if kind == "person" else None))


def exit_code(kind):
    """Handing credturn its own new admin key is left to a person."""
    return 3 if kind == "own admin" else 0


def each_change(app, kind):
    """Counts up from 0, with a new organization each time, until the caller breaks off."""
    for point in itertools.count():
        with OpenAI() as app.openai:
            app.configure()
            yield point, app.openai, leak_one(app, kind)


@pytest.mark.sanitized
@pytest.mark.parametrize("kind", KINDS)
def test_a_lost_reply_to_any_change_leaves_one_key(app, kind):
    for point, openai, old in each_change(app, kind):
        fault = openai.inject(None, "lose_reply", skip=point, when=lambda request: request.changes)
        assert app.rotate(expect=exit_code(kind))["state"] == "rotated"
        app.assert_replaced(old)
        if not fault.hits:
            break
    assert point >= 2


def kill_at(cli, openai, moment, point):
    """False if the rotation ended before its change number `point`."""
    started, seen = queue.Queue(), itertools.count()

    def strike(request):
        if request.changes and next(seen) == point:
            victim = started.get()
            victim.kill()
            victim.wait()
            if moment == "before":
                raise ConnectionResetError

    setattr(openai, moment, strike)
    process = cli.start("rotate", cli.report, "--yes")
    started.put(process)
    code = cli.finish(process).code
    setattr(openai, moment, None)
    return code < 0


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_kill_at_any_change_is_resumed(app, cli, kind, moment):
    for point, openai, old in each_change(app, kind):  # noqa: B007
        if not kill_at(cli, openai, moment, point):
            break
        assert openai.accepts(app.key.value)
        assert app.run("resume", expect=exit_code(kind))["state"] == "rotated"
        app.assert_replaced(old)
    assert point >= 2


@pytest.mark.sanitized
@pytest.mark.parametrize("fault", ["reset", "error", "error_after", "garbage"])
def test_other_faults_of_a_create(app, openai, fault):
    old = app.leak(openai.add_key())
    openai.inject("create_key", fault)
    app.rotate()
    app.assert_replaced(old)


@pytest.mark.parametrize("name", ["backdoor", "the same as ours"])
@pytest.mark.parametrize("kind", ["account", "person"])
def test_a_stray_key_is_reported_and_never_deleted(app, openai, kind, name):
    old = leak_one(app, kind)
    openai.inject("create_key", "lose_reply")
    strays = []

    def plant(request):
        if request.operation == "create_key" and not strays:
            account = old.project.accounts[request.ids[1]]
            chosen = name if name == "backdoor" else request.body["name"]
            strays.append(openai.add_key(old.project, account, name=chosen))

    openai.after = plant
    credential = app.rotate(expect=0 if (kind, name) == ("account", "backdoor") else 3)
    assert credential["state"] == "rotated"
    assert any(strays[0].id in line for line in credential["review"])
    assert openai.accepts(strays[0].value)
    if name == "backdoor":
        app.assert_replaced(old, strays)


def test_a_create_that_lands_after_we_looked_is_still_removed(app, openai):
    old = app.leak(openai.add_key())
    openai.inject("create_key", "reset")

    def land_late(request):
        if request.operation == "create_key" and request.status == 200:
            openai.add_key(old.project, old.owner, name=request.body["name"])

    openai.after = land_late
    app.rotate()
    app.assert_replaced(old)


def test_a_new_key_that_is_more_than_a_key_never_reaches_the_store(app, openai):
    old = app.leak(openai.add_key())

    def spoil(request):
        if request.operation == "create_key" and len(openai.seen("create_key")) == 1:
            request.reply["value"] += "\nPATH=/tmp"

    openai.after = spoil
    app.rotate()
    app.assert_replaced(old)
    assert "PATH" not in app.cli.deployed()


def test_retry_after_is_honoured(app, openai):
    old = app.leak(openai.add_key())
    openai.inject("create_key", "throttle", retry_after="2")
    app.rotate()
    first, second = openai.seen("create_key")
    assert second.time - first.time >= 2
    app.assert_replaced(old)


def test_a_new_key_is_delivered_only_once_it_works(app, openai):
    openai.behaviour.unknown_for = 3
    old = app.leak(openai.add_key())
    refusals_ahead = []
    openai.before = lambda request: refusals_ahead.append(app.key.unknown_for)
    app.rotate()
    app.assert_replaced(old)
    assert not any(refusals_ahead)


def test_a_new_key_is_delivered_only_once_its_role_is_in_force(app, openai):
    old = leak_one(app, "account that keeps its keys")
    app.configure(provider={"settle": "50ms"})
    useless = []

    def lag(request):
        if request.operation == "list_models" and request.bearer != old.value:
            useless.append(app.key.owner.role == "none")
            openai.keys[request.bearer].owner.role = "none" if len(useless) < 8 else "member"

    openai.before = lag
    assert app.rotate()["privileges"]["applied"] is True
    assert len(useless) > 8 and not any(useless)


@pytest.mark.sanitized
def test_answers_that_flap_are_waited_out(app, openai):
    openai.behaviour.afterlife = [False, True, False, False, True]
    old = app.leak(openai.add_key())
    app.rotate()
    assert not old.afterlife
    app.assert_replaced(old)


def test_one_refusal_does_not_make_a_key_already_dead(app, cli, openai):
    old = app.leak(openai.add_key())
    cli.deploy(openai.create())
    openai.delete_key(old)
    old.afterlife = [False, True]
    credential = app.rotate(expect=1)
    assert (credential["state"], credential["old_live"]) == ("failed", True)


@pytest.mark.parametrize("lie", ["ignore", "keep_alive", "flap"])
def test_a_key_that_outlives_its_deletion_is_a_failure(app, openai, lie):
    old = app.leak(openai.add_key())
    if lie == "flap":
        openai.behaviour.afterlife = [False, True] * 10000
    else:
        openai.inject("delete_key", lie, times=None, when=lambda request: old.id in request.ids)
    credential = app.rotate(expect=1)
    assert credential["state"] == "failed" and credential["old_live"] is not False
    assert openai.accepts(app.key.value)


@pytest.mark.parametrize(
    ("fault", "more"),
    [
        ("throttle", {"retry_after": "600"}),
        ("error", {}),
        ("error", {"status": 401, "body": b"Unauthorized"}),
        ("error", {"status": 403, "body": {"error": "Missing scopes: api.model.read"}}),
        ("garbage", {}),
        ("reset", {}),
        pytest.param("hang", {}, marks=pytest.mark.exhaustive),
    ],
)
def test_a_probe_without_a_refusal_proves_nothing(app, openai, fault, more):
    old = app.leak(openai.add_key())

    def after_deletion(request):
        return request.bearer == old.value and old.deleted_at

    openai.inject("list_models", fault, times=None, when=after_deletion, **more)
    credential = app.rotate(expect=1)
    assert credential["state"] == "failed" and credential["old_live"] is not False


def test_a_refusal_without_a_control_proves_nothing(app, openai):
    old = app.leak(openai.add_key())

    def refuse_every_key(request):
        if old.deleted_at:
            app.key.refusal = "token_invalidated"

    openai.before = refuse_every_key
    assert "refuses the new key too" in app.rotate(expect=1)["text"]


@pytest.mark.sanitized
def test_paging_without_end_is_cut_off(app, openai):
    old = app.leak(openai.add_key())
    openai.inject("list_keys", "endless", times=None)
    assert "does not end" in app.rotate(expect=1)["text"]
    assert len(openai.seen("list_keys")) == 2000
    app.assert_untouched(old)
