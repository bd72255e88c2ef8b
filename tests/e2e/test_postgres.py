"""Rotating a PostgreSQL login: the successor, the change in place, and what is refused."""

import secrets
import shutil
import time
from urllib.parse import quote

import psycopg
import pytest
from services.common import free_port
from services.postgres import ADMIN_VARIABLE, Postgres, accepts, connect, name, part, query
from services.postgres_relay import Relay


@pytest.mark.sanitized
def test_a_leaked_login_is_replaced_and_shut_out(postgres_app, any_postgres, cli):
    app = postgres_app(any_postgres)
    with connect(app.first) as session:
        credential = app.rotate()
        with pytest.raises(psycopg.OperationalError):
            session.execute("SELECT 1")
    assert credential["principal"] == app.role
    assert "28P01" in credential["proof"]
    assert credential["privileges"]["profile"] == "workload"
    assert credential["privileges"]["applied"]
    assert "run migrations (ALTER, DROP) on 1 table" in str(credential["privileges"]["dropped"])
    assert app.query("INSERT INTO items (note) VALUES ('new') RETURNING id") == [(2,)]
    assert not app.may("DROP TABLE items")
    log = any_postgres.log()
    assert app.user in log
    assert not [secret for secret in cli.secrets if secret in log]

    deployed = app.url
    assert app.run("rotate", expect=0)["state"] == "already-dead"
    assert app.url == deployed


def test_plan_changes_nothing(postgres_app, postgres):
    app = postgres_app(postgres)
    with Relay(postgres) as relay, connect(app.first):
        app.configure(admin=relay.through(postgres.admin_url))
        app.deploy(relay.through(app.first))
        credential = app.run("plan", expect=3)
    assert credential["state"] == "planned"
    assert "owner of 1 table in database appdb" in credential["reach"]
    assert relay.messages and not [m for m in relay.messages if m.changes]
    assert app.family == [app.role]


@pytest.mark.sanitized
def test_a_failed_check_leaves_no_role_and_no_grant(postgres_app, any_postgres):
    app = postgres_app(any_postgres)
    app.configure(store={"check": ["false"]})
    app.turned_away(state="failed", expect=1)
    assert app.query("SELECT count(*) FROM items") == [(1,)]
    assert app.sql("SELECT 1 FROM pg_default_acl WHERE defaclrole = '{role}'::regrole") == []
    borrowed = "SELECT 1 FROM pg_auth_members WHERE roleid = '{role}'::regrole AND NOT admin_option"
    assert app.sql(borrowed) == []


def test_what_a_successor_makes_outlives_it_and_roles_do_not_pile_up(postgres_app, any_postgres):
    app = postgres_app(any_postgres)
    for turn in range(3):
        app.rotate("--privileges", "keep")
        app.query(f"CREATE TABLE made_{turn} (x int)")
        for made in range(turn + 1):
            app.query(
                f"INSERT INTO made_{made} VALUES (1); ALTER TABLE made_{made} ADD c{turn} int"
            )
        assert app.family == [app.role, app.user]
        shutil.rmtree(app.cli.state)  # the next turn knows only what the server does


@pytest.mark.sanitized
def test_settings_and_limits_survive(postgres_app, any_postgres):
    app = postgres_app(any_postgres)
    app.sql("""
        ALTER ROLE {role} CONNECTION LIMIT 7 VALID UNTIL '2099-01-01';
        ALTER ROLE {role} SET search_path = "$user", "Odd, ""one", public;
        ALTER ROLE {role} SET DateStyle = 'ISO, DMY';
        ALTER ROLE {role} IN DATABASE appdb SET statement_timeout = '77s';
        ALTER ROLE {role} SET enable_nestloop = off;
        ALTER ROLE {role} SET standard_conforming_strings = off""")
    credential = app.rotate("--privileges", "keep", expect=3)
    assert "standard_conforming_strings is not copied" in str(credential["open_work"])
    app.ack()
    app.rotate()
    assert app.query("SHOW search_path") == [(f'{app.role}, "Odd, ""one", public',)]
    assert app.query("SHOW enable_nestloop") == [("off",)]
    assert app.query("SHOW DateStyle") == [("ISO, DMY",)]
    assert app.query("SHOW statement_timeout") == [("77s",)]
    assert app.query("SHOW standard_conforming_strings") == [("on",)]
    own = (
        "SELECT rolconnlimit, rolvaliduntil::date::text FROM pg_roles WHERE rolname = session_user"
    )
    assert app.query(own) == [(7, "2099-01-01")]


def test_settings_that_only_a_superuser_writes_survive(postgres_app, postgres):
    app = postgres_app(postgres)
    app.sql("ALTER ROLE {role} SET log_statement = ddl; ALTER ROLE {role} SET app.tenant = 'x'")
    app.rotate()
    assert app.query("SELECT current_setting('log_statement'), current_setting('app.tenant')") == [
        ("ddl", "x")
    ]


def test_what_was_granted_to_a_successor_itself_is_kept(postgres_app, postgres):
    app = postgres_app(postgres)
    app.rotate("--privileges", "keep")
    second = app.user
    app.sql(f"CREATE TABLE {{role}}.extra (x int); GRANT SELECT ON {{role}}.extra TO {second}")
    credential = app.rotate("--privileges", "keep")
    assert app.may(f"SET ROLE NONE; SELECT * FROM {app.role}.extra")
    assert app.family == sorted([app.role, second, app.user]), credential


@pytest.mark.sanitized
def test_in_place_keeps_the_name(postgres_app, any_postgres):
    app = postgres_app(any_postgres)
    with connect(app.first) as session:
        credential = app.rotate("--strategy", "in-place")
        with pytest.raises(psycopg.OperationalError):
            session.execute("SELECT 1")
    assert (app.user, app.family) == (app.role, [app.role])
    assert credential["privileges"]["profile"] == "keep"
    assert "need a new user name" in str(credential["privileges"]["kept"])


def test_a_database_that_follows_the_user_name_means_in_place(postgres_app, postgres):
    app = postgres_app(postgres)
    app.sql("CREATE DATABASE {role}")
    app.deploy(app.first.removesuffix("/appdb"))
    assert "no successor" in app.turned_away("--strategy", "successor")
    app.rotate()
    assert app.query("SELECT current_database()") == [(app.role,)]


@pytest.mark.sanitized
def test_every_spelling_of_one_login_changes_together(postgres_app, postgres, cli):
    app = postgres_app(postgres)
    old, port = "p@ss/w#rd:%zz", postgres.port
    postgres.set_password(app.role, old)

    def spellings(user, password):
        encoded = quote(password, safe="")
        return {
            "DATABASE_URL": f"postgresql://{user}:{encoded}@localhost:{port}/appdb",
            "RAW_URL": f"'postgresql+asyncpg://{user}:{password}@127.0.0.1:{port}/appdb?ssl=off'",
            "JDBC": f"'jdbc:postgresql://[::1]:{port}/appdb?user={user}&password={encoded}'",
            "DSN": f"'host=127.0.0.1 port={port} dbname=appdb user={user} password={password}'",
            "NET": f"'Host=localhost:{port};Database=appdb;Username={user};Password={password}'",
            "PGHOST": "localhost",
            "PGPORT": port,
            "PGDATABASE": "appdb",
            "PGUSER": user,
            "PGPASSWORD": f"'{password}'",
            "DB_USERNAME": user,
            "DB_PASSWORD": f"'{password}'",
        }

    cli.deploy(spellings(app.role, old))
    app.rotate()
    expected = spellings(app.user, part(app.url, "password"))
    assert cli.env_file.read_text() == "".join(f"{k}={v}\n" for k, v in expected.items())


def test_the_reading_that_authenticates_wins(postgres_app, postgres, cli):
    app = postgres_app(postgres)
    postgres.set_password(app.role, "raw%41raw")
    app.deploy(f"postgresql://{app.role}:raw%41raw@{postgres.address}/appdb")
    app.rotate()
    assert not accepts(postgres.url(app.role, "raw%41raw"))


@pytest.mark.sanitized
@pytest.mark.parametrize("role", ["a\"b'; DROP ROLE x; --\n\x1b[31m\\", "é" * 27 + "x", "9 Pg_"])
def test_a_role_name_stays_text(postgres_app, postgres18_limited, role):
    app = postgres_app(postgres18_limited, role=role + secrets.token_hex(4))
    app.rotate()
    assert app.user.isascii() and app.user.isidentifier() and app.user.islower()
    assert app.query("SELECT note FROM items") == [("first",)]
    app.rotate("--privileges", "original")
    assert app.query("SELECT current_user") == [(app.role,)]


def test_a_wrong_password_changes_nothing(postgres_app, postgres):
    app = postgres_app(postgres)
    app.deploy(postgres.url(app.role, "not-the-password"))
    assert "--reissue" in app.turned_away(state="already-dead")
    assert accepts(app.first)


def test_a_report_cannot_choose_where_credturn_connects(postgres_app, postgres, cli):
    app = postgres_app(postgres)
    with Relay(postgres) as elsewhere:
        app.deploy(elsewhere.through(app.first))
        assert "not contacted" in app.turned_away()
        redirect = quote(f"host=127.0.0.1 port={elsewhere.address.split(':')[1]}", safe="")
        app.deploy(app.first.replace("appdb", redirect))
        assert app.run("plan", expect=3)["state"] == "planned"
    assert elsewhere.messages == []


def test_a_guessed_login_is_not_called_dead(postgres_app, postgres, cli):
    postgres_app(postgres)
    cli.leak({"DB_USER": "of_another_system", "DB_PASSWORD": "its-own-password"})
    assert cli.rotate(expect=3).states == ["refused"]
    cli.leak({"PGPASSWORD": "a-password-alone"})
    assert "user name" in cli.rotate(expect=3).credential("PGPASSWORD")["error"]


@pytest.mark.parametrize("misread", ["${APP_DB_USER}", "%s # note", "%s_of_another_section"])
def test_a_missing_role_proves_nothing(postgres_app, postgres, cli, misread):
    app = postgres_app(postgres)
    cli.deploy({})
    cli.leak({"LEAKED": postgres.url(misread.replace("%s", app.role), part(app.first, "password"))})
    credential = app.run("rotate", expect=3)
    assert accepts(app.first)
    assert (credential["state"], credential["old_live"]) == ("manual", None)
    cli.run("status", expect=3)
    cli.run("ack", "LEAKED", "--note", "another system's", expect=0)
    cli.run("status", expect=0)


def test_a_role_that_credturn_dropped_is_dead(postgres_app, postgres):
    app = postgres_app(postgres)
    app.rotate()
    dropped = app.user
    app.rotate()
    assert dropped not in app.family
    assert app.run("rotate", expect=0)["state"] == "already-dead"


def test_a_schedule_reports_a_stored_login_with_no_role(postgres_app, postgres, cli):
    app = postgres_app(postgres)
    app.deploy(app.first.replace(app.role, "nobody_here"))
    assert cli.run("rotate", "--due", "--yes", "--json", expect=3).states == ["refused"]


def test_scan_runs_no_command_that_fetches_an_administrator(postgres_app, postgres, cli):
    app, trace = postgres_app(postgres), cli.folder / "ran"
    source = cli.folder / "admin"
    source.write_text(postgres.admin_url)
    fetch = {"command": ["sh", "-c", 'touch "$0"; cat "$1"', str(trace), str(source)]}
    nowhere = f"http://127.0.0.1:{free_port()}"
    others = [
        {"type": "openai", "admin": fetch, "base_url": nowhere},
        {"type": "aws", "access_key_id": fetch, "secret_access_key": fetch, "endpoint": nowhere},
    ]
    vault = {"type": "vault-kv", "address": nowhere, "mount": "kv", "path": "app", "token": fetch}
    cli.configure([postgres.config(admin=fetch), *others], [cli.dotenv(), vault])
    assert cli.run("scan", cli.report, "--json", expect=3).states == ["exposed"]
    assert not trace.exists()
    app.configure({"admin": fetch})
    app.rotate()
    assert trace.exists()


@pytest.mark.parametrize("fault", ["unreachable", "refused"])
def test_doctor_fails_without_a_working_administrator(postgres_app, postgres, cli, fault):
    url = postgres.url("credturn", "wrong-admin-pw", "postgres")
    if fault == "unreachable":
        url = postgres.admin_url.replace(postgres.address, f"127.0.0.1:{free_port()}")
    postgres_app(postgres).configure(admin=url)
    assert "as the administrator" in " ".join(cli.run("doctor", expect=1).out.split())


def test_one_credential_holds_back_no_other(postgres18_limited, cli):
    server = postgres18_limited
    roles = [f"app_{secrets.token_hex(4)}" for _ in range(3)]
    urls = {f"URL_{at}": url for at, url in enumerate(server.create_roles(roles, tables=False))}
    server.sql(f"REVOKE {roles[1]} FROM credturn")
    cli.configure([server], [cli.dotenv(reload="none")])
    cli.deploy(urls)
    cli.leak(urls)
    result = cli.rotate(expect=3)
    assert result.states == ["rotated", "refused", "rotated"]
    server.sql(result.credential("URL_1")["next"].split("run: ")[1])
    assert cli.rotate(expect=0).states == ["already-dead", "rotated", "already-dead"]


def test_plan_prints_the_grant_that_the_administrator_lacks(postgres_app, postgres_limited, cli):
    app = postgres_app(postgres_limited)
    admin = f"admin_{secrets.token_hex(4)}"
    (url,) = postgres_limited.create_roles([admin], tables=False)
    app.configure(admin=url)
    assert "GRANT pg_signal_backend" in cli.run("doctor").out
    cure = app.run("plan", expect=3)["next"].split("run: ")[1]
    assert cure == f"ALTER ROLE {admin} CREATEROLE; GRANT pg_signal_backend TO {admin};"
    app.sql(cure)
    app.rotate()


@pytest.mark.sanitized
def test_a_bad_administrator_is_named_and_never_quoted(postgres_app, postgres, cli):
    app = postgres_app(postgres)
    cli.secrets |= {"wrong-admin-pw", "cret-part"}
    app.configure(admin=postgres.url("credturn", "wrong-admin-pw"))
    assert "as the administrator" in app.turned_away(state="failed", expect=1)
    for url in [
        "postgresql://a:se@cret-part@localhost/x",
        "postgresql://a:1/cret-part@localhost/x",
    ]:
        cli.env[ADMIN_VARIABLE] = url
        result = cli.rotate()
        assert result.code in (1, 2) and "malformed" in result.out + result.err


def test_a_locked_or_expired_role_is_not_opened_by_accident(postgres_app, postgres):
    app = postgres_app(postgres)
    app.sql("ALTER ROLE {role} NOLOGIN")
    assert "NOLOGIN" in app.turned_away()
    assert app.run("revoke", expect=3)["state"] == "revoked"
    app.sql("ALTER ROLE {role} VALID UNTIL '2001-01-01'")
    assert "expired" in app.turned_away("--reissue")
    app.sql("ALTER ROLE {role} VALID UNTIL 'infinity'")
    app.rotate("--reissue")


def test_protect_covers_a_successor(postgres_app, postgres):
    app = postgres_app(postgres)
    app.rotate()
    app.leak()
    app.configure(protect=[app.role])
    assert "protected" in app.turned_away()


def test_the_previous_login_works_through_its_grace(postgres_app, postgres, cli):
    app = postgres_app(postgres)
    app.configure(rules=[{"variable": "DATABASE_URL", "grace": "1s"}])
    with connect(app.first) as session:
        assert cli.run("rotate", "--due", "--yes", "--json", expect=0).states == ["pending"]
        assert accepts(app.first) and accepts(app.url) and app.url != app.first
        session.execute("SELECT 1")
    time.sleep(2)
    assert cli.run("rotate", "--due", "--yes", "--json", expect=0).states == ["rotated"]
    assert not accepts(app.first)
    assert app.may("ALTER TABLE items ADD kept int")

    elsewhere = cli.run("status", "--json", "--state", cli.folder / "another", expect=0)
    assert elsewhere.states == ["current"]


@pytest.mark.sanitized
def test_status_notices_a_retired_role_that_came_back(postgres_app, postgres, cli):
    app = postgres_app(postgres)
    app.rotate()
    assert "superuser" in cli.run("doctor").out
    cli.run("status", "--verify", expect=0)
    app.sql("ALTER ROLE {role} LOGIN")
    assert cli.run("status", "--verify").code != 0


def test_the_administrator_itself_is_handed_over(postgres_app, postgres, cli):
    app, other = postgres_app(postgres), postgres.create("OTHER_")
    app.sql("ALTER ROLE {role} SUPERUSER")
    app.configure(admin=app.first)
    app.configure(admin=app.first, store={"reload": "none"})
    assert cli.run("rotate", "--due", "--yes", "--json", expect=3).states == ["refused"]
    cli.deploy({"DATABASE_URL": app.first, **other})
    app.leak()
    result = cli.rotate()
    assert result.states == ["rotated", "rotated"]
    assert not accepts(app.first) and not postgres.works(other, "OTHER_")
    assert app.user in str(result.credential("DATABASE_URL")["warnings"])
    app.configure(admin=app.url)
    cli.leak({"OTHER_DATABASE_URL": cli.deployed()["OTHER_DATABASE_URL"]})
    assert cli.rotate(expect=0).states == ["rotated"]


def test_an_administrator_that_cannot_hand_over_gets_no_successor(postgres_app, postgres18_limited):
    app = postgres_app(postgres18_limited)
    app.deploy(postgres18_limited.admin_url)
    assert "--strategy in-place" in app.turned_away("--strategy", "successor")
    assert accepts(postgres18_limited.admin_url)


def test_the_first_superuser_keeps_its_local_login(postgres_app):
    with Postgres() as server:
        app = postgres_app(server)
        server.set_password("postgres", "first-superuser")
        app.sql(f"CREATE TABLE public.orders (x int); DROP OWNED BY {name(app.role)}")
        app.sql("DROP ROLE {role}")
        app.deploy(server.url("postgres", "first-superuser"))
        credential = app.rotate()
        assert "superuser" in credential["reach"]
        assert app.may("INSERT INTO orders VALUES (1)")
        assert not app.may("DROP TABLE orders") and not app.may("CREATE ROLE x")
        assert server.sql("SELECT rolpassword FROM pg_authid WHERE oid = 10") == [(None,)]
        assert query(server.admin_url, "SELECT 1")
