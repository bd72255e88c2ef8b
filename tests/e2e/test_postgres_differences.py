"""A replacement equals the old login; else a schedule stops, and an exposure leaves it open."""

import psycopg
import pytest
from services.postgres import PgBouncer, accepts, query

pytestmark = pytest.mark.sanitized


@pytest.fixture
def hba():
    """hba(server, LINE...) puts lines first in pg_hba.conf, until the test ends."""
    changed = set()

    def write(server, *lines):
        changed.add(server)
        server.hba(*lines)

    yield write
    for server in changed:
        server.hba()


def stops_a_schedule(app, expect=3):
    credential = app.scheduled(expect=expect)
    assert (app.url, app.family) == (app.first, [app.role]) and accepts(app.first)
    return credential["error"]


def enters(url, database):
    try:
        return accepts(url.rsplit("/", 1)[0] + f"/{database}")
    except psycopg.OperationalError as error:
        assert "pg_hba.conf" in str(error)
        return False


def tenant(app):
    return app.query("SELECT current_setting('app.tenant', true)")[0][0]


def test_a_schedule_copies_every_setting_that_it_may(postgres_app, limited_postgres):
    app = postgres_app(limited_postgres)
    app.sql("""
        ALTER ROLE {role} SET enable_nestloop = off; ALTER ROLE {role} SET array_nulls = off;
        ALTER ROLE {role} IN DATABASE appdb SET app.region = 'eu'""")
    assert "app.region" in stops_a_schedule(app)
    app.sql(app.scheduled(expect=3)["next"].split("run: ")[1].split(";")[0])
    assert app.scheduled()["state"] == "rotated"
    for name, value in [("enable_nestloop", "off"), ("array_nulls", "off"), ("app.region", "eu")]:
        assert app.query(f"SHOW {name}") == [(value,)]


def test_a_setting_that_cannot_be_copied_keeps_the_name(postgres_app, limited_postgres):
    app = postgres_app(limited_postgres)
    app.sql("ALTER ROLE {role} SET app.tenant = 'acme'")
    app.rotate()
    assert (app.user, tenant(app)) == (app.role, "acme")
    credential = app.rotate("--privileges", "read-only", expect=3)
    assert "app.tenant" in str(credential["open_work"])
    assert tenant(app) is None and not app.may("DELETE FROM items")


WHO = "CREATE FUNCTION who() RETURNS text LANGUAGE sql"
POLICY = "CREATE POLICY mine ON items USING (note = {})"
READERS = {
    "function": f"{WHO} AS 'SELECT SESSION_USER::text'; {POLICY.format('who()')}",
    "stored-body": f"{WHO} RETURN session_user; {POLICY.format('who()')}",
    "nested": f"""{WHO} AS 'SELECT session_user';
        CREATE FUNCTION me() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN who(); END';
        {POLICY.format("me()")}""",
    "view": f"""CREATE VIEW me AS SELECT session_user AS name;
        {POLICY.format("(SELECT name FROM me)")}""",
}


def with_policy(postgres_app, server, reader="function"):
    app = postgres_app(server, database=server.database())
    app.query(f"""UPDATE items SET note = session_user; {READERS[reader]};
        ALTER TABLE items ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY""")
    return app


@pytest.mark.parametrize("reader", READERS)
def test_a_policy_that_reads_the_name_shows_the_same_rows(postgres_app, limited_postgres, reader):
    app = with_policy(postgres_app, limited_postgres, reader)
    assert "policy mine" in stops_a_schedule(app)
    app.rotate("--privileges", "keep")
    assert app.query("SELECT id FROM items") == [(1,)]


def test_a_policy_is_found_where_the_administrator_is_shut_out(postgres_app, postgres_limited):
    app = with_policy(postgres_app, postgres_limited)
    app.sql(f"REVOKE CONNECT ON DATABASE {app.database} FROM PUBLIC")
    app.sql(f"GRANT CONNECT ON DATABASE {app.database} TO {{role}}")
    assert "policy mine" in stops_a_schedule(app)


def test_a_view_that_reads_the_name_shows_the_same_rows(postgres_app, postgres_limited):
    app = postgres_app(postgres_limited)
    app.query("UPDATE items SET note = session_user")
    app.query("CREATE VIEW mine AS SELECT id FROM items WHERE note = session_user")
    app.rotate()
    assert app.query("TABLE mine") == [(1,)]


def test_a_function_that_reads_the_name_gives_the_same_rows(postgres_app, limited_postgres):
    app = postgres_app(limited_postgres, database=limited_postgres.database())
    app.sql(f"""CREATE TABLE public.notes AS SELECT name '{app.role}' AS author;
        CREATE FUNCTION public.mine() RETURNS SETOF notes LANGUAGE sql SECURITY DEFINER
            AS 'SELECT * FROM public.notes WHERE author = session_user'""")
    assert "function public.mine()" in stops_a_schedule(app)
    app.rotate()
    assert app.query("SELECT * FROM mine()") == [(app.role,)]


def test_a_database_that_nobody_can_read_stops_a_schedule(postgres_app, postgres_limited, hba):
    app, other = postgres_app(postgres_limited), postgres_limited.database()
    app.sql(f"GRANT CONNECT ON DATABASE {other} TO {{role}}")
    hba(postgres_limited, f"host {other} all 127.0.0.1/32 reject")
    assert f'database "{other}" cannot be read' in stops_a_schedule(app)
    assert other in str(app.rotate(expect=3)["open_work"])
    app.ack()
    app.rotate()


def test_a_database_that_the_role_may_not_enter_does_not(postgres_app, postgres_limited):
    app, other = postgres_app(postgres_limited), postgres_limited.database()
    app.sql(f"REVOKE CONNECT ON DATABASE {other} FROM PUBLIC")
    app.sql(f"GRANT TEMPORARY ON DATABASE {other} TO {{role}}")
    assert app.scheduled()["state"] == "rotated"


def test_code_that_only_records_the_name_changes_no_strategy(postgres_app, postgres_limited):
    app = postgres_app(postgres_limited)
    app.query("""
        CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN NEW.note = session_user; RETURN NEW; END';
        CREATE TRIGGER stamp BEFORE INSERT ON items FOR EACH ROW EXECUTE FUNCTION stamp();
        CREATE FUNCTION sta() RETURNS text LANGUAGE sql RETURN session_user;
        REVOKE ALL ON FUNCTION sta FROM PUBLIC, CURRENT_USER;
        CREATE FUNCTION started() RETURNS text LANGUAGE sql AS $$ SELECT 'first' $$;
        ALTER TABLE items ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY early ON items USING (note = started())""")
    assert app.scheduled()["state"] == "rotated"


def test_behind_a_pooler_an_exposure_goes_on_and_the_policy_is_open(postgres_app, postgres):
    app = with_policy(postgres_app, postgres)
    with PgBouncer(postgres) as pooler:
        app.configure({"aliases": [pooler.address]})
        credential = app.rotate(expect=3)
    assert "policy mine" in str(credential["open_work"]) and app.user != app.role


def test_a_reject_line_that_can_be_read_keeps_the_name(postgres_app, postgres, hba):
    app, other = postgres_app(postgres), postgres.database()
    hba(postgres, f"host {other} {app.role} 127.0.0.1/32 reject")
    assert "pg_hba.conf" in stops_a_schedule(app)
    app.rotate()
    assert not enters(app.url, other)


def test_a_reject_line_is_found_by_trying(postgres_app, limited_postgres, hba):
    app, other = postgres_app(limited_postgres), limited_postgres.database()
    hba(limited_postgres, f"host {other} {app.role} 127.0.0.1/32 reject")
    assert f"out of database {other}" in stops_a_schedule(app, expect=1)
    credential = app.rotate("--privileges", "keep", expect=3)
    assert f"out of database {other}" in str(credential["open_work"])
    assert enters(app.url, other)
    app.ack()

    hba(limited_postgres, f"host {other} +{app.role} 127.0.0.1/32 reject")
    app.rotate("--privileges", "keep")
    assert not enters(app.url, other)


def test_a_database_that_only_the_old_name_may_enter(postgres_app, postgres_limited, hba):
    app, other = postgres_app(postgres_limited), postgres_limited.database()
    app.sql(f"ALTER DATABASE {other} OWNER TO {{role}}")
    hba(
        postgres_limited,
        f"host {other} {app.role},credturn 127.0.0.1/32 scram-sha-256",
        f"host {other} all 127.0.0.1/32 reject",
    )
    assert f"keeps the new login out of database {other}" in stops_a_schedule(app, expect=1)


def test_a_trust_line_that_admits_the_replacement_is_open(postgres_app, postgres, hba):
    app = postgres_app(postgres)
    hba(postgres, "local all postgres trust", "local all all trust")
    credential = app.rotate(expect=3)
    assert "line 2 of pg_hba.conf" in str(credential["open_work"])
    assert (
        query(f"host={postgres.folder} port={postgres.port} dbname=appdb user={app.user}", "") == []
    )
    app.ack()
    hba(postgres, "local all all trust")  # the same line, moved
    app.rotate()
    hba(postgres, "local all postgres trust", "host all all 192.0.2.0/24 trust")
    assert "192.0.2.0" in str(app.rotate(expect=3)["open_work"])


def test_a_trust_line_that_an_earlier_one_covers_is_not(postgres_app, postgres, hba):
    app = postgres_app(postgres)
    hba(postgres, "local all postgres trust", "local all all reject", "local appdb all trust")
    app.rotate()


@pytest.mark.parametrize("same_database", [False, True])
def test_a_trust_line_is_found_by_trying(postgres_app, postgres18_limited, hba, same_database):
    server = postgres18_limited
    app = postgres_app(server, database=server.database())
    trusted = app.database if same_database else server.database()
    hba(
        server,
        f"host {app.database} {app.role} 127.0.0.1/32 scram-sha-256",
        f"host {trusted} all 127.0.0.1/32 trust",
    )
    assert f"database {trusted} with no password" in str(app.rotate(expect=3)["open_work"])
    assert accepts(server.url(app.user, "no-password", trusted))
