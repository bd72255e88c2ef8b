"""The review hides no way back in: not behind a closed catalog, nor behind an old `ack`."""

from contextlib import contextmanager

import pytest
from services.postgres import accepts

pytestmark = pytest.mark.sanitized


@contextmanager
def closed(server, database, catalog):
    server.sql(f"REVOKE SELECT ON {catalog} FROM PUBLIC", database=database)
    try:
        yield
    finally:
        server.sql(f"GRANT SELECT ON {catalog} TO PUBLIC", database=database)


def join_a_login(app):
    other = f"other_{app.role}"
    app.server.create_roles([other], tables=False)
    app.sql(f"GRANT {other} TO {{role}}")
    return other


def test_a_closed_catalog_of_the_cluster_hides_nothing_else(postgres_app, postgres_limited):
    app = postgres_app(postgres_limited)
    with closed(postgres_limited, "postgres", "pg_subscription"):
        credential = app.rotate("--privileges", "keep", expect=3)
        assert "could not look for subscriptions" in str(credential["review"])
        assert "a job that credturn cannot list" in str(credential["open_work"])
        app.ack()
        other = join_a_login(app)
        assert f"the login {other}" in str(app.rotate(expect=3)["open_work"])
    app.ack()


def test_a_closed_catalog_of_a_database_hides_nothing_else(postgres_app, postgres_limited):
    app = postgres_app(postgres_limited)
    app.query("CREATE FUNCTION door() RETURNS int LANGUAGE sql SECURITY DEFINER RETURN 1")
    with closed(postgres_limited, app.database, "pg_event_trigger"):
        assert "door()" in str(app.rotate(expect=3)["open_work"])


def test_a_look_for_a_way_in_that_fails_is_open(postgres_app, postgres_limited):
    app = postgres_app(postgres_limited)
    with closed(postgres_limited, app.database, "pg_proc"):
        assert "could not look for SECURITY DEFINER" in str(
            app.run("revoke", expect=3)["open_work"]
        )
    assert not accepts(app.first)


def test_a_review_that_fails_is_open(postgres_app, postgres_limited):
    app = postgres_app(postgres_limited, database=postgres_limited.database())
    lock = f"REVOKE CONNECT ON DATABASE {app.database} FROM PUBLIC;"
    lock += "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
    lock += f" WHERE datname = '{app.database}';"
    lock += "REVOKE SELECT ON pg_shdepend FROM PUBLIC"
    psql = [f"{postgres_limited.bin}/psql", "-X", "-h", str(postgres_limited.folder)]
    psql += ["-p", str(postgres_limited.port), "-U", "postgres", "-c", lock]
    app.configure(store={"reload": psql})
    try:
        credential = app.run("rotate", expect=3)
    finally:
        postgres_limited.sql("GRANT SELECT ON pg_shdepend TO PUBLIC", database="postgres")
    assert "could not look for what an intruder" in str(credential["open_work"])
    assert not accepts(app.first)
    app.ack()


@pytest.mark.parametrize("server, unchanged", [("postgres", 0), ("postgres_limited", 3)])
def test_an_ack_ends_with_the_other_logins_password(postgres_app, request, server, unchanged):
    """Only a superuser can see that the password is the same."""
    app = postgres_app(request.getfixturevalue(server))
    other = join_a_login(app)
    app.query("CREATE TABLE django_migrations (name text)")
    app.rotate(expect=3)
    app.ack()
    app.rotate(expect=unchanged)
    if unchanged:
        app.ack()
    app.query(f"SET ROLE {other}; ALTER ROLE {other} PASSWORD 'set-by-the-thief'")
    assert f"the login {other}" in str(app.rotate(expect=3)["open_work"])
