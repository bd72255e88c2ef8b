"""A schedule deletes no key that is still in use."""

import contextlib
import threading

import pytest

DAY = 86400


@pytest.fixture
def app(openai_app):
    return openai_app


@pytest.fixture
def old(app, openai):
    return app.leak(openai.add_key(age=85 * DAY))


@contextlib.contextmanager
def worker(openai, key):
    """Calls OpenAI without pause."""
    stop = threading.Event()

    def work():
        while not stop.wait(0.02):
            openai.use(key.value)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.mark.sanitized
def test_a_key_in_use_stays_until_a_run_finds_it_quiet(app, cli, openai, old):
    with worker(openai, old):
        for _ in range(2):
            credential = app.rotate_on_schedule()
            assert credential["state"] == "pending"
            assert f"used key {old.id} at 20" in credential["in_use_by"][0]
            assert openai.accepts(old.value) and app.key is not old
    old.last_used_at += 1  # its last request came after that run
    assert app.run("resume")["state"] == "pending"
    for command in (["doctor"], ["status", "--verify"], ["plan", cli.report]):
        before = len(openai.requests)
        cli.run(*command)
        assert old.value not in [request.bearer for request in openai.requests[before:]]
    assert app.rotate_on_schedule()["state"] == "rotated"
    app.assert_replaced(old)


@pytest.mark.parametrize("skew", [0, 20, -20])
def test_neither_our_own_tries_nor_use_before_the_reload_count(app, openai, old, skew):
    openai.clock_offset = skew
    openai.use(old.value)
    assert app.rotate_on_schedule()["state"] == "rotated"
    app.assert_replaced(old)


def test_use_is_seen_although_openais_clock_is_behind(app, openai, old):
    openai.clock_offset = -20
    with worker(openai, old):
        assert app.rotate_on_schedule()["state"] == "pending"


def test_an_exposure_waits_for_nobody(app, openai, old):
    with worker(openai, old):
        assert app.rotate_on_schedule()["state"] == "pending"
        assert app.rotate()["state"] == "rotated"
    app.assert_replaced(old)
