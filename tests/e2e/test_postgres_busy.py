"""Containment comes first: what holds up the narrowing does not hold up the rotation."""

from contextlib import contextmanager

import pytest
from services.postgres import accepts, connect
from services.postgres_relay import Relay

pytestmark = pytest.mark.sanitized
SLOW = pytest.mark.exhaustive


@pytest.fixture(params=["postgres18_limited", pytest.param("postgres_limited", marks=SLOW)])
def app(postgres_app, request):
    app = postgres_app(request.getfixturevalue(request.param))
    app.query("CREATE TABLE staging (x int)")
    return app


@contextmanager
def truncating(app):
    with app.server.session() as batch:
        batch.execute(f"BEGIN; TRUNCATE {app.role}.staging")
        yield batch.info.backend_pid
        batch.execute("ROLLBACK")


def relayed(app, relay):
    app.configure(admin=relay.through(app.server.admin_url))
    app.deploy(relay.through(app.first))


def owns(app):
    return app.may("ALTER TABLE items ADD IF NOT EXISTS more int")


def test_an_open_truncate_leaves_the_rights_for_later(app, cli):
    with truncating(app) as pid:
        credential = app.rotate()
    privileges = credential["privileges"]
    assert (privileges["profile"], privileges["dropped"]) == ("keep", [])
    assert f"session {pid} of role postgres holds a lock on {app.role}.staging" in str(privileges)
    assert owns(app) and app.family == [app.role, app.user]
    (advice,) = credential["advice"]
    cli.run(*advice.split("`")[1].split()[1:], "--yes", expect=0)
    assert app.may("TABLE items") and not owns(app)


def test_a_prepared_alter_leaves_a_named_profile_open(app):
    app.sql(f"BEGIN; ALTER TABLE {{role}}.staging ADD y int; PREPARE TRANSACTION '{app.role}'")
    try:
        credential = app.rotate("--revoke-first", "--privileges", "read-only", expect=3)
    finally:
        app.sql(f"COMMIT PREPARED '{app.role}'")
    (work,) = credential["open_work"]
    assert f"prepared transaction '{app.role}'" in work and "--privileges read-only`" in work
    assert not credential["privileges"]["applied"] and app.may("DELETE FROM items")
    app.ack()


@SLOW
def test_a_schedule_goes_on_and_ends_no_transaction(app):
    with truncating(app):
        assert app.scheduled()["state"] == "rotated"
    assert owns(app) and not accepts(app.first)


def test_the_leaked_login_cannot_keep_its_rights_with_a_lock(app):
    thief = connect(app.first)
    thief.execute("BEGIN; TRUNCATE staging")
    assert app.rotate()["privileges"]["applied"] and not owns(app)
    thief.close()


def test_tables_that_come_and_go_during_the_run(app):
    changes = {
        b"GRANT USAGE": "DROP TABLE {role}.staging",
        b"SET role = '": """CREATE TABLE {role}.fresh (x int);
            ALTER TABLE {role}.fresh OWNER TO {role}""",
    }

    def migrate(message):
        for sign in [sign for sign in changes if sign in message.data]:
            app.sql(changes.pop(sign))

    with Relay(app.server) as relay:
        relayed(app, relay)
        relay.before = migrate
        assert app.rotate()["privileges"]["applied"] and not changes
        assert app.may("INSERT INTO fresh VALUES (1)") and not owns(app)


@SLOW
def test_a_new_table_that_stays_locked_gives_the_login_its_rights_back(app):
    def migrate(message):
        if b"SET role = '" in message.data and not batch.info.transaction_status:
            app.sql("CREATE TABLE {role}.fresh (x int); ALTER TABLE {role}.fresh OWNER TO {role}")
            batch.execute(f"BEGIN; TRUNCATE {app.role}.fresh")

    with Relay(app.server) as relay:
        relayed(app, relay)
        relay.before = migrate
        with app.server.session() as batch:
            assert "fresh" in str(app.rotate()["privileges"]["kept"])
        relay.before = lambda _: None
        assert app.may("INSERT INTO fresh VALUES (1)") and owns(app)
        assert app.family == [app.role, app.user]
        app.rotate()
        assert len(app.family) == 3 and not owns(app)


def test_a_lock_does_not_fail_the_removal_of_an_old_group(app):
    app.rotate()
    with truncating(app):
        credential = app.rotate("--privileges", "original")
    assert "stays" in str(credential["warnings"]) and owns(app)


@SLOW
def test_administration_that_a_lock_leaves_is_open(app):
    app.sql("ALTER ROLE {role} CREATEROLE")
    with truncating(app):
        assert "still can create roles" in str(app.rotate(expect=3)["open_work"])
