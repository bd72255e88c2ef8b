"""A key is replaced before OpenAI ends it."""

import pytest

DAY = 86400


@pytest.fixture
def app(openai_app):
    return openai_app


@pytest.mark.sanitized
def test_a_key_that_expires_within_the_hour_is_due(app, openai):
    old = app.leak(openai.add_key(age=29 * DAY))
    old.expires_at = openai.now() + 30 * DAY
    assert app.run("status")["state"] == "current"
    assert app.cli.run("rotate", "--due", "--yes", "--json", expect=0).states == []
    old.expires_at = openai.now() + 3600
    assert app.run("status")["state"] == "due"
    assert app.rotate_on_schedule()["state"] == "rotated"
    app.assert_replaced(old)
    assert app.run("status")["state"] == "current"


def test_the_expiry_of_a_key_that_we_issued_is_known_without_asking(app, openai):
    app.leak(openai.add_key())
    app.configure({"expires": "1d"})
    app.rotate()
    issued = app.key
    openai.requests.clear()
    assert app.run("status")["state"] == "due" and not openai.requests
    assert app.rotate_on_schedule()["state"] == "rotated"
    app.assert_replaced(issued)
