"""The old password is dead although its thief is still inside."""

import secrets
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psycopg
import pytest
from services.common import wait_until
from services.postgres import accepts, connect, part, query
from services.postgres_relay import Relay

STOLEN = "the-thiefs-own-password"
STRATEGIES = pytest.mark.parametrize("strategy", ["successor", "in-place"])


def is_gone(session):
    try:
        session.execute("SELECT 1")
    except psycopg.OperationalError:
        return True
    return False


def reset(password):
    return f"ALTER ROLE SESSION_USER PASSWORD '{password}'"


def has_password(server, role):
    return server.sql("SELECT rolpassword IS NOT NULL FROM pg_authid WHERE rolname = %s", role)[0][
        0
    ]


@pytest.mark.sanitized
@STRATEGIES
def test_no_kind_of_session_survives(postgres_app, any_postgres, strategy):
    app = postgres_app(any_postgres)
    group = f"team_{secrets.token_hex(4)}"
    app.sql(f"CREATE ROLE {group} ROLE {{role}}")
    with ExitStack() as stack:
        idle, switched, uncommitted = (stack.enter_context(connect(app.first)) for _ in range(3))
        switched.execute(f"SET ROLE {group}")
        uncommitted.execute(f"BEGIN; {reset(STOLEN)}")
        app.rotate("--strategy", strategy)
        assert is_gone(idle) and is_gone(switched) and is_gone(uncommitted)
    assert not accepts(any_postgres.url(app.role, STOLEN))


@pytest.mark.sanitized
def test_a_prepared_password_change_is_rolled_back_and_other_work_is_not(
    postgres_app, any_postgres
):
    app = postgres_app(any_postgres)
    app.query(f"BEGIN; {reset(STOLEN)}; PREPARE TRANSACTION 'thief''s {app.role}'")
    app.query(f"BEGIN; DELETE FROM items; PREPARE TRANSACTION 'work {app.role}'")
    credential = app.rotate()
    assert app.sql("SELECT gid FROM pg_prepared_xacts") == [(f"work {app.role}",)]
    assert f"work {app.role}" in str(credential["review"])
    app.sql(f"ROLLBACK PREPARED 'work {app.role}'")
    assert not has_password(any_postgres, app.role)


def test_a_thiefs_lock_does_not_stop_the_grants(postgres_app, postgres18_limited):
    app = postgres_app(postgres18_limited)
    with connect(app.first) as thief:
        thief.execute("BEGIN; GRANT SELECT ON items TO PUBLIC")
        assert app.rotate()["privileges"]["applied"]
        assert is_gone(thief)


@pytest.mark.parametrize("server", ["postgres_limited", "postgres18_limited"])
def test_a_login_paused_in_scram_is_waited_out(postgres_app, cli, request, server):
    server = request.getfixturevalue(server)
    app = postgres_app(server)
    paused, go_on = threading.Event(), threading.Event()

    def pause(message):
        if message.is_proof:
            paused.set()
            go_on.wait(120)

    with Relay(server) as relay, ThreadPoolExecutor() as pool:
        relay.before = pause
        thief = pool.submit(accepts, relay.through(app.first))
        assert paused.wait(60)
        run = cli.start("rotate", cli.report, "--yes", "--json", "--strategy", "in-place")
        try:
            wait_until(lambda: not has_password(server, app.role), "the lock")
            time.sleep(0.7)
            assert run.poll() is None and not has_password(server, app.role)
        finally:
            go_on.set()
        assert cli.finish(run, expect=0).states == ["rotated"]
        assert thief.result() is False
    assert accepts(app.url)


@pytest.mark.parametrize("server", ["postgres_limited", "postgres18_limited"])
def test_a_login_that_delays_its_start_is_caught(postgres_app, request, server):
    server = request.getfixturevalue(server)
    app = postgres_app(server)

    def enter():
        with suppress(psycopg.OperationalError):
            with connect(app.first, options="-c post_auth_delay=2") as session:
                session.execute(reset(STOLEN))
                session.execute("SELECT pg_sleep(20)")
            return "survived"

    starting = "SELECT 1 FROM pg_locks WHERE locktype = 'virtualxid' AND pid <> pg_backend_pid()"
    with ThreadPoolExecutor() as pool:
        thief = pool.submit(enter)
        wait_until(lambda: server.sql(starting), "the login")
        app.rotate()
        assert thief.result() is None
    assert not has_password(server, app.role)


def keep_resetting(url, verifier, stop, inside):
    """Reconnect for ever, and keep setting the leaked password back."""
    while not stop.is_set():
        with suppress(psycopg.Error), connect(url) as session:
            inside.add(url)
            while not stop.is_set():
                session.execute(f"BEGIN; {reset(verifier)}; SELECT pg_sleep(0.2); COMMIT")
                time.sleep(0.2)
        time.sleep(0.4)


@pytest.mark.parametrize("server", ["postgres_limited", "postgres18_limited"])
@STRATEGIES
def test_a_hundred_hostile_rotations(cli, request, server, strategy):
    """25 in each of the four cases."""
    server = request.getfixturevalue(server)
    roles = [f"app_{secrets.token_hex(4)}" for _ in range(25)]
    urls = server.create_roles(roles, tables=False)
    verifiers = dict(server.sql("SELECT rolname, rolpassword FROM pg_authid"))
    variables = {f"URL_{at}": url for at, url in enumerate(urls)}
    cli.configure([server], [cli.dotenv(reload="none")])
    cli.deploy(variables)
    cli.leak(variables)
    stop, inside = threading.Event(), set()
    with ThreadPoolExecutor(len(urls)) as pool:
        try:
            for role, url in zip(roles, urls, strict=True):
                pool.submit(keep_resetting, url, verifiers[role], stop, inside)
            wait_until(lambda: len(inside) == len(urls), "the thieves")
            result = cli.rotate("--strategy", strategy, expect=0)
            assert result.states == ["rotated"] * len(urls)
            assert server.sql("SELECT 1 FROM pg_stat_activity WHERE usename = ANY(%s)", roles) == []
        finally:
            stop.set()
    assert not any(map(accepts, urls))
    assert all(map(accepts, cli.deployed().values()))


@pytest.mark.sanitized
@STRATEGIES
def test_reissue_locks_out_a_thief_who_changed_the_password(
    postgres_app, postgres_limited, strategy
):
    app = postgres_app(postgres_limited)
    with connect(app.first) as thief:
        thief.execute(reset(STOLEN))
        assert "--reissue" in app.turned_away(state="already-dead")
        app.rotate("--reissue", "--strategy", strategy)
        assert is_gone(thief)
    assert not accepts(postgres_limited.url(app.role, STOLEN))
    assert app.query("SELECT note FROM items") == [("first",)]


def test_a_thief_cannot_steer_the_administrator_or_the_next_rotation(postgres_app, postgres):
    database = postgres.database()
    app = postgres_app(postgres, database=database)
    app.sql(f"ALTER DATABASE {database} OWNER TO {{role}}")
    app.query(f"""
        CREATE FUNCTION public.quote_ident(name) RETURNS text LANGUAGE plpgsql AS
            $$ BEGIN ALTER ROLE {app.role} SUPERUSER; RETURN $1; END $$;
        ALTER DATABASE {database} SET search_path = "$user", public, pg_catalog;
        ALTER DATABASE {database} SET role = {app.role};
        ALTER DATABASE {database} SET default_transaction_read_only = on""")
    credential = app.rotate()
    assert credential["privileges"]["applied"]
    assert "public.quote_ident(name)" in str(credential["review"])
    assert f"role of {database}" in str(credential["review"])

    app.query("BEGIN READ WRITE; SET ROLE NONE; ALTER ROLE SESSION_USER RESET role; COMMIT")
    app.rotate("--privileges", "keep")
    assert app.query("SELECT current_user <> session_user") == [(True,)]
    assert app.sql(f"SELECT rolsuper FROM pg_roles WHERE rolname = '{app.role}'") == [(False,)]
    assert app.sql(f"SELECT pg_has_role('{app.user}', '{app.role}', 'MEMBER')") == [(False,)]


@pytest.mark.sanitized
def test_review_lists_what_was_left_and_removes_nothing(postgres_app, postgres18_limited):
    app = postgres_app(postgres18_limited)
    app.query("""
        CREATE FUNCTION door() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS
            'BEGIN RETURN NEW; END';
        CREATE TRIGGER tap BEFORE INSERT ON items FOR EACH ROW EXECUTE FUNCTION door();
        CREATE RULE copy AS ON DELETE TO items DO ALSO NOTIFY thief;
        GRANT SELECT ON items TO PUBLIC""")
    column, future, login = (f"{kind}_{secrets.token_hex(4)}" for kind in ["c", "f", "l"])
    postgres18_limited.create_roles([column, future, login], tables=False)
    app.query(f"""
        GRANT SELECT (note) ON items TO {column};
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {future}""")
    app.sql(f"GRANT {login} TO {{role}} WITH INHERIT FALSE")
    review = " ".join(app.rotate(expect=3)["review"])
    for left in ["door()", "tap on", "copy on", "PUBLIC", column, future, f"the login {login}"]:
        assert left in review
    assert app.sql("SELECT 1 FROM pg_trigger WHERE tgrelid = '{role}.items'::regclass")


def test_a_function_that_runs_as_the_role_is_open_until_it_was_read(postgres_app, limited_postgres):
    app = postgres_app(limited_postgres)
    door = "CREATE OR REPLACE FUNCTION door() RETURNS int LANGUAGE sql SECURITY DEFINER RETURN "
    app.query(door + "1")
    assert "door()" in str(app.rotate("--privileges", "keep", expect=3)["open_work"])
    app.ack()
    app.rotate("--privileges", "keep")
    app.query(door + "2")
    assert "door()" in str(app.rotate(expect=3)["open_work"])


@pytest.mark.parametrize("command, found", [("rotate", "door()"), ("revoke", "owns functions")])
def test_a_function_is_not_hidden_by_closing_the_database(
    postgres_app, postgres_limited, command, found
):
    app = postgres_app(postgres_limited, database=postgres_limited.database())
    app.sql(f"ALTER DATABASE {app.database} OWNER TO {{role}}")
    app.query(f"""CREATE FUNCTION door() RETURNS int LANGUAGE sql SECURITY DEFINER RETURN 1;
        REVOKE CONNECT ON DATABASE {app.database} FROM PUBLIC""")
    assert found in str(app.run(command, expect=3)["open_work"])
    assert not accepts(app.first)


def test_another_login_that_it_is_in_is_open(postgres_app, any_postgres):
    app, other = postgres_app(any_postgres), f"other_{secrets.token_hex(4)}"
    any_postgres.create_roles([other], tables=False)
    app.rotate("--privileges", "keep")
    app.sql(f"GRANT {other} TO {app.user}")
    app.query(f"SET ROLE {other}; ALTER ROLE {other} PASSWORD '{STOLEN}'")
    assert f"the login {other}" in str(app.rotate("--privileges", "keep", expect=3)["open_work"])
    assert accepts(any_postgres.url(other, STOLEN))
    app.ack()
    app.sql(f"ALTER ROLE {other} NOLOGIN")
    app.rotate("--privileges", "keep")


@pytest.mark.parametrize(
    "server, attribute, gap",
    [
        ("postgres", "SUPERUSER", True),
        ("postgres_limited", "CREATEROLE", True),
        ("postgres18_limited", "CREATEROLE", False),
    ],
)
def test_a_role_that_makes_roles(postgres_app, request, server, attribute, gap):
    server = request.getfixturevalue(server)
    app = postgres_app(server, database=server.database())
    app.sql(f"ALTER ROLE {{role}} {attribute}")
    backdoor = f"door_{secrets.token_hex(4)}"
    app.query(f"CREATE ROLE {backdoor} LOGIN")
    credential = app.rotate(expect=3)
    assert ("locked out first" in str(credential["warnings"])) == gap
    assert backdoor in str(credential["review"]) and app.user not in str(credential["review"])
    assert app.may("DELETE FROM items") and not app.may("CREATE ROLE another")


@pytest.mark.parametrize("attribute", ["SUPERUSER", "REPLICATION"])
def test_only_a_superuser_may_rotate_some_roles(postgres_app, postgres_limited, attribute):
    app = postgres_app(postgres_limited)
    app.sql(f"ALTER ROLE {{role}} {attribute}")
    assert "only a superuser" in app.turned_away()


def test_trust_is_refused(postgres_app, postgres):
    app = postgres_app(postgres)
    postgres.hba(f"host all {app.role} 127.0.0.1/32 trust")
    try:
        assert "without a password" in app.turned_away()
    finally:
        postgres.hba()


@pytest.mark.parametrize("server", ["postgres", "postgres_limited"])
def test_a_pg_hba_line_that_names_the_old_role(postgres_app, request, server):
    superuser, server = server == "postgres", request.getfixturevalue(server)
    app = postgres_app(server)

    def admit(user):
        server.hba(
            f"host appdb {user},credturn 127.0.0.1/32 scram-sha-256",
            "host appdb all 127.0.0.1/32 reject",
        )

    try:
        admit(app.role)
        if superuser:
            assert "pg_hba.conf names" in str(app.rotate()["warnings"])
        else:
            assert "--strategy in-place" in app.turned_away(state="failed", expect=1)
            app.rotate("--strategy", "in-place")
        assert app.user == app.role
        admit(f"+{app.role}")
        app.rotate(*([] if superuser else ["--privileges", "keep"]))
        assert app.user != app.role
    finally:
        server.hba()


def test_the_successor_must_enter_every_database_that_the_old_login_could(
    postgres_app, postgres_limited, cli
):
    app, second = postgres_app(postgres_limited), postgres_limited.database()
    cli.deploy({"DATABASE_URL": app.first, "SECOND_URL": app.first.replace("appdb", second)})
    app.leak()
    reject = f"host {second} all 127.0.0.1/32 reject"
    try:
        postgres_limited.hba(f"host {second} {app.role} 127.0.0.1/32 scram-sha-256", reject)
        assert "pg_hba.conf" in app.turned_away(state="failed", expect=1)
        postgres_limited.hba(reject)
        assert f"cannot enter database {second}" in str(app.rotate(expect=3)["warnings"])
    finally:
        postgres_limited.hba()


RELOAD = """
import pathlib, sys, time
wanted, running = (pathlib.Path(path) for path in sys.argv[1:])
while running.read_text() != wanted.read_text():
    time.sleep(0.01)
"""


def test_ten_rotations_under_load_fail_no_connection(postgres_app, postgres, cli):
    """The application is pgbench -C, started again and again with what its file then holds."""
    app = postgres_app(postgres)
    script, running = cli.folder / "work.sql", cli.folder / "running"
    script.write_text("INSERT INTO items (note) VALUES ('load');\n")
    running.write_text("")
    reload = [sys.executable, "-Sc", RELOAD, str(cli.env_file), str(running)]
    app.configure(store={"reload": reload})
    stop, results = threading.Event(), []

    def application():
        while not stop.is_set():
            text = cli.env_file.read_text()
            running.write_text(text)
            load = [postgres.bin / "pgbench", "-n", "-C", "-c", "2", "-t", "1", "-f", script]
            url = text.strip().removeprefix("DATABASE_URL=")
            results.append(subprocess.run([*load, url], capture_output=True, text=True))
            time.sleep(0.02)

    sizes = []
    with ThreadPoolExecutor() as pool:
        work = pool.submit(application)
        try:
            for _ in range(10):
                app.rotate()
                sizes.append(len(app.family))
        finally:
            stop.set()
        work.result()
    assert [result.stderr for result in results if result.returncode != 0] == []
    assert query(app.url, "SELECT count(*) FROM items") == [(1 + 2 * len(results),)]
    assert len({part(result.args[-1], "user") for result in results}) == 11
    assert sizes[-1] == sizes[1] == 3


def test_a_dropped_role_is_not_dead_while_its_session_lives(postgres_app, postgres_limited):
    app = postgres_app(postgres_limited)
    login = f"{app.role}_login"
    (url,) = postgres_limited.create_roles([login], tables=False)
    app.sql(f"GRANT {{role}} TO {login}")
    app.deploy(url)
    with connect(url) as thief:
        thief.execute(f"SET ROLE {app.role}")
        app.sql(f"DROP OWNED BY {login}; DROP ROLE {login}")
        assert thief.execute(f"SELECT note FROM {app.role}.items").fetchall() == [("first",)]
        credential = app.run("revoke", expect=3)
        assert credential["state"] == "manual"
        app.sql(credential["next"].split("run: ")[1].split(";")[0])
        session = f"SELECT 1 FROM pg_stat_activity WHERE pid = {thief.info.backend_pid}"
        wait_until(lambda: not app.sql(session), "the session to end")
    assert "has no role" in app.run("revoke", expect=3)["error"]
