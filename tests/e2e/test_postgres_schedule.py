"""A schedule ends no session."""

import pytest
from services.common import wait_until
from services.postgres import accepts, connect

pytestmark = pytest.mark.sanitized


def test_a_login_with_a_session_stays_pending(postgres_app, any_postgres, cli):
    app = postgres_app(any_postgres)
    with connect(app.first, application_name="nightly") as batch:
        batch.execute("BEGIN; INSERT INTO items (note) VALUES ('batch')")
        credential = app.scheduled()
        assert credential["state"] == "pending"
        assert credential["in_use_by"] == [
            f"1 session of 'nightly' from 127.0.0.1 at localhost:{any_postgres.port}"
        ]
        assert accepts(app.first) and accepts(app.url) and app.url != app.first
        assert app.scheduled()["state"] == "pending"
        batch.execute("COMMIT")
    sessions = f"SELECT 1 FROM pg_stat_activity WHERE usename = '{app.role}'"
    wait_until(lambda: not app.sql(sessions), "the session to end")
    assert app.scheduled()["state"] == "rotated"
    assert not accepts(app.first)
    assert app.query("SELECT count(*) FROM items") == [(2,)]


def test_a_session_that_the_reload_is_closing_holds_nothing_back(postgres_app, postgres, cli):
    app, reloaded = postgres_app(postgres), cli.folder / "reloaded"
    app.configure(store={"reload": ["touch", str(reloaded)]})
    with connect(app.first) as session:
        run = cli.start("rotate", "--due", "--yes", "--json")
        wait_until(reloaded.exists, "the reload")
        session.execute("SELECT pg_sleep(0.3)")
    assert cli.finish(run, expect=0).states == ["rotated"]


def test_an_exposure_ends_what_a_schedule_left(postgres_app, postgres):
    app = postgres_app(postgres)
    with connect(app.first) as session:
        assert app.scheduled()["state"] == "pending"
        assert app.run("rotate", expect=0)["state"] == "rotated"
        assert not accepts(app.first)
        assert not app.sql(f"SELECT 1 FROM pg_stat_activity WHERE pid = {session.info.backend_pid}")
