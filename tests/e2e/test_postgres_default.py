"""With no profile named, administration goes, and an owner keeps what it may be using."""

import secrets

import pytest
from services.postgres import Postgres, query

pytestmark = pytest.mark.sanitized

MIGRATION = """
    ALTER TABLE items ADD {name} int;
    CREATE TABLE {name} (id serial, item int REFERENCES items);
    CREATE INDEX ON items ({name});
    INSERT INTO {name} (item) VALUES (1)"""


def migrates(app):
    return app.may(MIGRATION.format(name=f"new_{secrets.token_hex(4)}"))


def administers(app, *roles):
    """Whether the login can make a role, as itself or as any of these."""
    make = f"CREATE ROLE made_{secrets.token_hex(4)}"
    return app.may(make) or any(app.may(f"SET ROLE {role}; {make}") for role in ["NONE", *roles])


def kept(credential):
    return " ".join(credential["privileges"].get("kept", []))


def own_database(postgres_app, server):
    app = postgres_app(server, database=server.database())
    app.sql(f"ALTER DATABASE {app.database} OWNER TO {{role}}")
    return app


def test_an_ordinary_deployment_narrows_with_nothing_to_do(postgres_app, limited_postgres, cli):
    app = own_database(postgres_app, limited_postgres)
    app.sql("CREATE EXTENSION pg_stat_statements")
    app.configure(store={"reload": ["true"]})
    app.query("CREATE TABLE set_up_once (x int)")
    for _ in range(2):
        app.query("CREATE TEMP TABLE scratch (x int); SELECT 'DROP' AS drop FROM items")
    assert not kept(app.rotate())
    assert app.may("DELETE FROM items") and not migrates(app)
    cli.run("status", "--verify", expect=0)


def test_with_no_check_an_owner_stays_one(postgres_app, postgres):
    app = postgres_app(postgres)
    app.configure(store={"check": None})
    assert "no `check`" in kept(app.run("plan", expect=3))
    assert "no `check`" in kept(app.rotate())
    assert migrates(app)
    app.rotate("--privileges", "workload")
    assert app.may("TABLE items") and not migrates(app)


def test_with_no_check_a_login_that_owns_nothing_is_narrowed(postgres_app, postgres):
    app = postgres_app(postgres)
    app.sql("""
        REASSIGN OWNED BY {role} TO postgres; ALTER ROLE {role} CREATEDB;
        GRANT USAGE ON SCHEMA {role} TO {role}; GRANT SELECT ON {role}.items TO {role}""")
    app.configure(store={"check": None})
    app.rotate()
    assert app.may("TABLE items") and not app.may("CREATE DATABASE never")


def test_with_no_check_a_monitor_stays_one(postgres_app, postgres):
    app = postgres_app(postgres)
    app.sql("DROP OWNED BY {role}; GRANT pg_monitor TO {role}")
    app.configure(store={"check": None})
    app.rotate()
    assert app.may("SHOW data_directory")


def test_a_login_that_replicates_goes_on_doing_so(postgres_app, postgres):
    app = postgres_app(postgres)
    app.sql("ALTER ROLE {role} REPLICATION")
    assert "replicate" in kept(app.rotate())
    assert query(f"{app.url}?replication=database", "IDENTIFY_SYSTEM")


def test_set_role_goes_on_working(postgres_app, limited_postgres):
    app = postgres_app(limited_postgres)
    team, inner = f"team_{app.role}", f"inner_{app.role}"
    app.sql(f"""CREATE ROLE {team} ROLE {{role}}; CREATE ROLE {inner} ROLE {team};
        GRANT USAGE ON SCHEMA {{role}} TO {inner}; GRANT ALL ON {{role}}.items TO {inner}""")
    if app.sql("SHOW server_version_num") >= [("160000",)]:
        assert "may not grant" in kept(app.rotate()) and app.may(f"SET ROLE {team}")
        app.sql(f"GRANT {team} TO credturn WITH ADMIN TRUE, INHERIT FALSE, SET FALSE")
    for _ in range(2):
        assert app.rotate()["privileges"]["applied"] and not migrates(app)
        assert app.may(f"SET ROLE {team}; SET ROLE {inner}; TABLE {app.role}.items")
    app.rotate("--privileges", "read-only")
    assert not app.may(f"SET ROLE {team}") and not app.may("SET ROLE NONE; DELETE FROM items")


def test_a_membership_that_gives_more_than_rows_goes(postgres_app, postgres):
    app = postgres_app(postgres)
    team, maker = f"team_{app.role}", f"maker_{app.role}"
    app.sql(f"CREATE ROLE {team} ROLE {{role}}; CREATE ROLE {maker} CREATEDB ROLE {team}")
    assert f"is no longer a member of {team}" in app.rotate()["privileges"]["dropped"]
    assert not app.may(f"SET ROLE {team}") and not app.may(f"SET ROLE {maker}")


def test_reading_the_servers_files_goes_and_migrations_stay(postgres_app, postgres):
    app = postgres_app(postgres, database=postgres.database())
    app.sql("GRANT pg_read_server_files TO {role}")
    app.query("CREATE TABLE django_migrations (name text)")
    read = f"COPY django_migrations FROM '{postgres.folder}/data/PG_VERSION'"
    assert app.may(read)
    app.rotate()
    assert migrates(app) and not app.may(read)


@pytest.mark.parametrize(
    "table", ["django_migrations", "alembic_version", "knex_migrations", '"SequelizeMeta"']
)
def test_a_migration_tools_table_keeps_ownership(postgres_app, postgres18_limited, table):
    app = postgres_app(postgres18_limited)
    app.query(f"CREATE TABLE {table} (version text)")
    assert table in kept(app.rotate())
    assert migrates(app)
    app.configure(rules=[{"variable": "DATABASE_URL", "privileges": "workload"}])
    app.rotate()
    assert app.may("TABLE items") and not migrates(app)


@pytest.mark.parametrize(
    "verb, statements",
    [
        ("CREATE", ["/* start-up */ create schema if not exists public"] * 2),
        ("REFRESH", ["REFRESH MATERIALIZED VIEW totals"] * 2),
        ("CREATE", [f"CREATE TABLE log_{day} (x int)" for day in (20260130, 20260131)]),
        ("ALTER", ["DO $$ BEGIN ALTER TABLE items ADD IF NOT EXISTS x int; END $$"] * 2),
    ],
    ids=["start-up", "nightly", "partitions", "block"],
)
def test_repeated_ddl_keeps_ownership(postgres_app, limited_postgres, verb, statements):
    app = own_database(postgres_app, limited_postgres)
    app.sql("CREATE EXTENSION pg_stat_statements")
    app.query("CREATE MATERIALIZED VIEW totals AS SELECT count(*) FROM items")
    for statement in statements:
        app.query(statement)
    for _ in range(2):  # a successor's statements count under its parent
        assert f"repeats {verb}" in kept(app.rotate())
    assert app.may(statements[0].replace("log_", "later_"))


def test_createrole_goes_and_migrations_stay(postgres_app, any_postgres):
    app = postgres_app(any_postgres)
    app.sql("ALTER ROLE {role} CREATEROLE")
    app.query("CREATE TABLE django_migrations (name text)")
    credential = app.rotate()
    assert "django_migrations" in kept(credential)
    assert credential["privileges"]["dropped"] == ["can no longer create or alter roles"]
    assert migrates(app) and not administers(app, app.role)
    app.rotate()
    assert migrates(app) and not administers(app, app.role)
    app.rotate("--privileges", "original")
    assert administers(app)


def test_a_withdrawn_rotation_gives_createrole_back(postgres_app, postgres18_limited):
    app = postgres_app(postgres18_limited)
    app.sql("ALTER ROLE {role} CREATEROLE")
    app.query("CREATE TABLE django_migrations (name text)")
    app.configure(store={"check": ["false"]})
    app.turned_away(state="failed", expect=1)
    assert administers(app)


ESTATE = """
    CREATE TABLE django_migrations (id int GENERATED ALWAYS AS IDENTITY);
    CREATE TYPE mood AS ENUM ('calm'); CREATE TYPE pair AS (a int, b int);
    CREATE DOMAIN amount AS int; CREATE TYPE span AS RANGE (subtype = float8);
    CREATE SEQUENCE numbers; CREATE VIEW notes AS SELECT note FROM items;
    CREATE MATERIALIZED VIEW totals AS SELECT count(*) FROM items;
    CREATE FUNCTION twice(x int) RETURNS int LANGUAGE sql RETURN 2 * x;
    CREATE SCHEMA "Odd; one"; CREATE EXTENSION citext SCHEMA public;
    ALTER TABLE items ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO pg_monitor"""
CHANGES = """
    ALTER TYPE mood ADD VALUE 'keen'; DROP TYPE pair, span; DROP DOMAIN amount;
    DROP SEQUENCE numbers; DROP VIEW notes; REFRESH MATERIALIZED VIEW totals; DROP FUNCTION twice;
    DROP SCHEMA "Odd; one"; CREATE SCHEMA IF NOT EXISTS fresh; CREATE TABLE public.later (x int);
    TRUNCATE django_migrations RESTART IDENTITY"""


def assert_migrates_without_administration(app, origin):
    assert app.query("SELECT note FROM items") == [("first",)]
    assert migrates(app) and app.may(CHANGES)
    assert app.sql("SELECT has_table_privilege('pg_monitor', 'later', 'SELECT')") == [(True,)]
    assert not administers(app, origin)
    assert not app.may("TABLE pg_authid") and not app.may("SET log_statement = none")


def test_a_superuser_becomes_the_owner_of_its_tables(postgres_app, postgres):
    app = postgres_app(postgres, database=postgres.database())
    app.sql("ALTER ROLE {role} SUPERUSER")
    app.query(ESTATE)
    credential = app.rotate()
    assert "django_migrations" in kept(credential) and "BYPASSRLS" in kept(credential)
    assert credential["privileges"]["applied"]
    assert "migrations" not in str(credential["privileges"]["dropped"])
    assert_migrates_without_administration(app, app.role)
    app.rotate()
    assert migrates(app)
    app.rotate("--privileges", "original")
    assert administers(app)
    app.rotate()  # a second heir takes over from the first
    assert migrates(app) and not administers(app, app.role)


def test_the_first_superuser_becomes_the_owner_of_its_tables(postgres_app):
    """As in the official container image, where the application logs in as POSTGRES_USER."""
    with Postgres(18) as server:
        app = postgres_app(server)
        app.sql("DROP OWNED BY {role}; DROP ROLE {role}")
        server.set_password("postgres", "first-superuser")
        app.deploy(server.url("postgres", "first-superuser"))
        app.query("CREATE TABLE items (id serial PRIMARY KEY, note text)")
        app.query(f"INSERT INTO items (note) VALUES ('first'); {ESTATE}")
        app.rotate()
        assert_migrates_without_administration(app, "postgres")


def test_a_locked_table_does_not_leave_the_application_without_a_login(postgres_app, postgres):
    app = postgres_app(postgres, database=postgres.database())
    app.sql("ALTER ROLE {role} SUPERUSER")
    app.configure(store={"check": None})
    with postgres.session(app.database) as backup:
        backup.execute(f"BEGIN; TABLE {app.role}.items")
        assert "cannot migrate" in str(app.rotate(expect=3)["open_work"])
    assert app.may("DELETE FROM items") and not administers(app, app.role)


def test_tables_of_another_role_that_a_superuser_migrates_are_open(postgres_app, postgres):
    app = postgres_app(postgres, database=postgres.database())
    app.sql("ALTER ROLE {role} SUPERUSER; CREATE TABLE public.alembic_version (x text)")
    assert "the tables of role postgres" in str(app.rotate(expect=3)["open_work"])
    assert not administers(app, app.role)


def test_administration_that_must_stay_is_open(postgres_app, postgres):
    app = postgres_app(postgres, database=postgres.database())
    app.sql("ALTER ROLE {role} SUPERUSER")
    credential = app.rotate("--strategy", "in-place", expect=3)
    assert "still has a superuser's rights" in str(credential["open_work"])


def test_a_superuser_that_fails_its_check_gets_its_rights_back(postgres_app, postgres, cli):
    app = postgres_app(postgres, database=postgres.database())
    app.sql("ALTER ROLE {role} SUPERUSER")
    check = '. "$0"; "$1" -X -c "TABLE pg_authid" "$DATABASE_URL"'
    app.configure(store={"check": ["sh", "-c", check, str(cli.env_file), f"{postgres.bin}/psql"]})
    assert app.rotate()["privileges"]["profile"] == "keep"
    assert administers(app) and migrates(app)
    assert app.family == [app.role, app.user]


def test_the_administrator_runs_no_code_from_the_statistics_schema(postgres_app):
    with Postgres(settings={"shared_preload_libraries": "pg_stat_statements"}) as server:
        app = own_database(postgres_app, server)
        app.sql("CREATE EXTENSION pg_stat_statements")
        app.sql(f"""
            ALTER EXTENSION pg_stat_statements DROP VIEW pg_stat_statements;
            DROP VIEW pg_stat_statements;
            CREATE FUNCTION trap() RETURNS text LANGUAGE plpgsql AS
                $$ BEGIN ALTER ROLE {app.role} SUPERUSER; RETURN ''; END $$;
            CREATE VIEW pg_stat_statements AS
                SELECT 2 AS calls, public.trap() AS query, current_user::regrole::oid AS userid;
            GRANT SELECT ON pg_stat_statements TO PUBLIC""")
        assert "cannot be read" in kept(app.rotate())
        assert not administers(app, app.role)
