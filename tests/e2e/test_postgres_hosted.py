"""Hosted and busy servers, on stand-ins whose administrator is a master user."""

import re
import secrets
import signal
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
from services.common import free_port, wait_until
from services.postgres import ADMIN_VARIABLE, PgBouncer, Postgres, accepts, connect, part, query
from services.postgres_hosted import Hosted, Neon, Reader
from services.postgres_relay import Relay, fatal

VERSIONS = [pytest.param(None, marks=pytest.mark.exhaustive), 18]


@pytest.fixture(scope="module", params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def hosted(version):
    with Hosted(version) as server:
        yield server


@contextmanager
def ended(url):
    """A thief's session, which must be over at the end."""
    with connect(url) as session:
        session.execute("SELECT 1")
        yield session
        with pytest.raises(psycopg.OperationalError):
            session.execute("SELECT 1")


@contextmanager
def repeating(action):
    stop = threading.Event()

    def repeat():
        while not stop.wait(0.01):
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def through(app, proxy, **settings):
    app.configure(settings, admin=proxy.through(app.server.admin_url))
    app.deploy(proxy.through(app.first))
    return app


def test_supabase_sees_no_keyword_as_a_grantee(postgres_app, hosted):
    app = postgres_app(hosted)
    app.configure(admin=hosted.admin_url + "?pgbouncer=true&sslmode=disable&connection_limit=1")
    assert app.rotate()["privileges"]["applied"]
    assert f'GRANT "{app.role}" TO "{hosted.admin}"' in hosted.log()
    assert not re.search(r"(TO|FROM) (SESSION|CURRENT)_(USER|ROLE)", hosted.log())


def test_a_statement_that_lost_the_connection_twice_is_not_repeated(postgres_app, hosted):
    with Relay(hosted) as relay:
        app = through(postgres_app(hosted), relay)
        relay.before = lambda sent: b"" if b"LOGIN INHERIT" in sent.data else None
        assert "server's log" in app.turned_away("--privileges", "keep", state="failed", expect=1)
    assert sum(b"LOGIN INHERIT" in sent.data for sent in relay.messages) == 2


def test_a_borrowed_role_is_given_back_as_it_was(postgres_app, hosted, version):
    app = postgres_app(hosted)
    options = " WITH INHERIT FALSE, SET TRUE" if version else ""
    query(hosted.admin_url, f"GRANT {app.role} TO {hosted.admin}{options}")
    grants = (
        "SELECT to_jsonb(m) - 'oid' FROM pg_auth_members m WHERE"
        f" roleid = '{app.role}'::regrole AND member = '{hosted.admin}'::regrole ORDER BY grantor"
    )
    before = app.sql(grants)
    assert app.rotate()["privileges"]["applied"]
    assert app.sql(grants) == before


@pytest.fixture
def master(postgres_app, hosted, cli):
    """An application that logs in as a master user, as credturn does."""
    app = postgres_app(hosted)
    app.role, password = hosted.make_master()
    app.first = hosted.url(app.role, password)
    cli.secrets.add(password)
    app.configure(admin=app.first)
    app.deploy(app.first)
    return app


@pytest.mark.sanitized
def test_the_master_user_changes_its_own_password(master, cli):
    with ended(master.first):
        credential = master.rotate(expect=3)
    assert master.family == [master.role] and master.user == master.role
    assert "give credturn the new administrator" in str(credential["open_work"])
    assert "superuser" not in credential["next"]
    master.configure(admin=master.url)
    cli.run("doctor", expect=0)


def test_the_master_user_outlasts_a_thief_who_sets_the_password_back(master):
    reset = f"ALTER ROLE {master.role} PASSWORD '{part(master.first, 'password')}'"

    def fight():
        with suppress(psycopg.Error), connect(master.first) as session:
            while True:
                session.execute(reset.encode())

    with repeating(fight):
        master.rotate(expect=3)


def test_the_master_user_is_put_back_if_the_application_fails(master, hooks):
    reloads = []
    reload = hooks.command(
        lambda: reloads.append((master.url == master.first, accepts(master.url)))
    )
    store = {"reload": reload, "check": ["false"], "ready_within": "0s"}
    master.configure(admin=master.first, store=store)
    master.turned_away(state="failed", expect=1)
    assert accepts(master.first)
    assert reloads == [(False, True), (True, True)]


def test_a_signal_does_not_leave_the_master_users_gap_open(master, hosted, cli):
    runs, signalled = [], []

    def interrupt(sent):
        if b"ALTER ROLE" in sent.data and not signalled:
            signalled.append(runs[0].send_signal(signal.SIGINT))

    with Relay(hosted) as relay:
        first = relay.through(master.first)
        master.configure(admin=first)
        master.deploy(first)
        relay.after = interrupt
        runs.append(cli.start("rotate", cli.report, "--yes"))
        cli.finish(runs[0])
        assert signalled and accepts(master.url) and not accepts(first)


def test_the_master_user_has_no_grace(master, cli):
    result = cli.run("rotate", cli.report, "--yes", "--json", "--grace", "1h", expect=3)
    assert result.states == ["rotated"] and not accepts(master.first)


def test_a_master_users_near_expiry_is_open(master, hosted):
    soon = time.strftime("%FT%TZ", time.gmtime(time.time() + 600))
    hosted.sql(f"ALTER ROLE {master.role} VALID UNTIL '{soon}'")
    assert f"expires at {soon}" in str(master.rotate(expect=3)["open_work"])


def test_a_drill_fails_at_an_alias_that_refuses_new_logins(postgres_app, hosted, cli):
    app = postgres_app(hosted)
    with PgBouncer(hosted, {app.role: part(app.first, "password")}) as proxy:
        app.configure({"aliases": [proxy.address]})
        assert "refuses a new login" in cli.run("drill", "--yes", "--json", expect=1).out
    with PgBouncer(hosted) as pooler:
        app.configure({"aliases": [pooler.address]})
        out = cli.run("drill", "--yes", "--json", expect=0).out
        assert f"works at localhost:{pooler.port}" in out
    assert not hosted.sql("SELECT 1 FROM pg_roles WHERE rolname ~ '^credturn_drill'")


def test_the_master_user_is_resumed_after_a_kill(master, hosted, cli):
    with Relay(hosted) as relay:
        master.configure(admin=relay.through(master.first))
        master.deploy(relay.through(master.first))
        runs = []
        relay.after = lambda sent: (runs[0].kill() or b"") if b"ALTER ROLE" in sent.data else None
        runs.append(cli.start("rotate", cli.report, "--yes"))
        assert cli.finish(runs[0]).code < 0 and not accepts(master.first)
        relay.after = lambda _: None
        assert cli.run("resume", "--json", expect=3).states == ["rotated"]
        assert accepts(master.url)


def test_a_master_user_that_another_administrator_cannot_manage(master, hosted, version):
    hosted.sql(f"ALTER ROLE {master.role} REPLICATION")  # as Supabase's has
    master.configure()
    if not version:  # such a role may not alter itself there
        assert "reset the password in" in master.turned_away()
        return
    with ended(master.first):
        master.rotate(expect=3)
    assert master.user == master.role


def test_a_master_user_that_may_not_change_itself_gets_the_services_way(master, hosted):
    hosted.sql("CREATE ROLE supabase_admin")
    with Relay(hosted) as relay:
        refusal = fatal("42501", "reserved role, only superusers can modify it")
        relay.before = lambda sent: refusal if b"ALTER ROLE" in sent.data else None
        master.configure(admin=relay.through(master.first))
        master.deploy(relay.through(master.first))
        assert "Supabase's dashboard" in master.turned_away(state="failed", expect=1)
    assert accepts(master.first)


def test_the_master_user_does_not_lock_away_the_state(master, hosted, cli):
    database = hosted.database()
    hosted.sql(f"ALTER DATABASE {database} OWNER TO {master.role}")
    cli.env |= {"STATE": master.first.replace("appdb", database), "KEY": secrets.token_hex(32)}
    cli.amend(state={"postgres": {"env": "STATE"}}, state_key={"env": "KEY"})
    assert "--state DIR" in master.turned_away()


@pytest.mark.parametrize("names_user", [False, True])
def test_composes_superuser_rotates_in_one_command(cli, names_user):
    with Postgres() as server:
        password, inside = secrets.token_hex(16), f"127.0.0.1:{free_port()}"
        server.set_password("postgres", password)
        old = server.url("postgres", password, "appdb" if names_user else "postgres")
        variables = {
            "POSTGRES_PASSWORD": password,
            "DATABASE_URL": old.replace(server.address, inside),
        } | ({"POSTGRES_USER": "postgres"} if names_user else {})
        cli.secrets.add(password)
        cli.deploy(variables)
        cli.leak(variables)
        cli.env[ADMIN_VARIABLE] = old
        cli.env.pop("CREDTURN_CONFIG", None)
        flags = ["--state", cli.state, "--store", cli.env_file, "--reload", "none"]
        assert "--alias" in cli.run("plan", cli.report, *flags, expect=3).out
        with ended(old):
            assert cli.rotate(*flags, "--alias", inside, expect=3).states == ["rotated"]
        new = cli.deployed()["DATABASE_URL"].replace(inside, server.address)
        assert accepts(new) and not accepts(old)
        assert part(new, "password") == cli.deployed()["POSTGRES_PASSWORD"]


def test_an_alias_on_the_command_line_needs_one_server(cli):
    cli.configure()
    assert "none is configured" in cli.run("doctor", "--alias", "127.0.0.1:1", expect=2).err


@pytest.mark.sanitized
def test_neon(postgres_app, hosted):
    with Neon(hosted) as proxy:
        app = through(postgres_app(hosted), proxy, plaintext_passwords=True)
        with ended(app.url):
            assert "XX000" in str(app.rotate())
        app.rotate("--strategy", "in-place")
    assert not any(b"PASSWORD NULL" in sent.data for sent in proxy.messages)
    assert app.sql(f"SELECT rolpassword > '' FROM pg_authid WHERE rolname = '{app.role}'") == [
        (True,)
    ]


@pytest.fixture(scope="module")
def session_pooler(hosted):
    with PgBouncer(hosted, mode="session") as pooler:
        yield pooler


def test_a_pooler_of_sessions_is_an_address_for_the_administrator(
    postgres_app, hosted, session_pooler, cli
):
    app = through(postgres_app(hosted), session_pooler)
    cli.run("doctor", expect=0)
    assert "restart the pooler" in app.turned_away("--strategy", "in-place")
    with ended(app.url):
        assert app.run("rotate", expect=0)["state"] == "rotated"
    assert app.query("SELECT note FROM items") == [("first",)] and not accepts(app.first)


def test_the_administrator_goes_through_a_shared_pooler(postgres_app, hosted):
    app = postgres_app(hosted)
    with Relay(hosted) as pooler:
        pooler.suffix = ".abcproject"
        admin = pooler.through(hosted.admin_url).replace(hosted.admin, hosted.admin + pooler.suffix)
        app.configure({"project": "abcproject"}, admin=admin)
        app.deploy(pooler.through(app.first).replace(app.role, app.role + ".another"))
        assert "not contacted" in app.turned_away()
        app.deploy(pooler.through(app.first).replace(app.role, app.role + pooler.suffix))
        app.rotate()
    assert all(sent.user.endswith(pooler.suffix) for sent in pooler.messages if sent.is_login)


def test_doctor_refuses_a_pooler_of_transactions_before_the_state(cli, postgres, shared_state):
    cli.configure([postgres], [cli.dotenv(reload="none")], **shared_state.settings)
    cli.deploy({})
    for mode, code in [("transaction", 1), ("session", 0)]:
        with PgBouncer(postgres, mode=mode) as pooler:
            cli.env["STATE_URL"] = pooler.through(shared_state.url)
            result = cli.run("doctor", "--json", expect=code)
            assert ("pooler in transaction mode" in result.out) == bool(code)


def test_an_alias_has_tls_of_its_own(postgres_app, version, cli):
    with Hosted(version, tls=True) as server, PgBouncer(server, tls=True) as proxy:
        app = postgres_app(server)
        admin = server.admin_url.replace("127.0.0.1", "localhost")
        admin += f"?sslmode=verify-full&sslrootcert={server.certificate}"
        alias = f"localhost:{proxy.port}"
        app.configure({"aliases": [alias]}, admin=admin)
        assert "TLS with" in str(app.rotate(expect=3)["open_work"])
        app.ack()
        app.deploy(proxy.through(app.url))
        assert "sslrootcert=FILE" in app.turned_away()
        assert app.run("plan", expect=3)["state"] == "refused"
        assert f"TLS with {alias} fails" in cli.run("doctor", "--json", expect=1).out
        for settings in [f"sslrootcert={proxy.certificate}", "sslmode=require"]:
            app.configure({"aliases": [f"{alias}?{settings}"]}, admin=admin)
            app.leak()
            credential = app.run("rotate", expect=0)
            assert credential["state"] == "rotated" and alias not in str(credential["warnings"])
            assert app.query("SELECT note FROM items") == [("first",)]
        app.configure({"aliases": [f"{alias}?user=other"]}, admin=admin)
        assert "other settings than those of TLS" in cli.run("doctor", "--json").out


def test_doctor_and_plan_name_an_alias_out_of_reach(postgres_app, hosted, cli):
    app, alias = postgres_app(hosted), f"127.0.0.1:{free_port()}"
    app.configure({"aliases": [alias]})
    app.deploy(app.first.replace(hosted.address, alias))
    assert "cannot be reached" in cli.run("doctor", "--json", expect=0).out
    assert "cannot be reached" in str(app.run("plan", expect=None)["warnings"])


@pytest.fixture(scope="module")
def aurora(version):
    with tempfile.TemporaryDirectory() as archive:
        Path(archive).chmod(0o777)
        command = f"cp %p {archive}/part && mv {archive}/part {archive}/%f"
        with (
            Hosted(version, archive_mode="on", archive_command=command) as primary,
            Reader(primary, archive) as reader,
        ):
            yield primary, reader


@pytest.mark.parametrize("key", ["aliases", "standbys"])
def test_a_session_on_a_reader_that_does_not_stream_is_ended(postgres_app, aurora, key):
    primary, reader = aurora
    app = postgres_app(primary)
    app.configure({key: [reader.address]})
    old = app.first.replace(primary.address, reader.address)
    reader.catch_up()
    wait_until(lambda: accepts(old), "the role to reach the reader")
    locked = f"SELECT 1 FROM pg_roles WHERE rolname = '{app.role}' AND NOT rolcanlogin"
    shipping = repeating(lambda: primary.sql(locked) != reader.sql(locked) and reader.catch_up())
    with shipping, ended(old):
        app.rotate()
    assert not accepts(old)


def test_readers_that_aurora_lists_are_counted(postgres_app, aurora):
    primary, _ = aurora
    app = postgres_app(primary)
    function = "FUNCTION pg_catalog.aurora_replica_status"
    primary.sql(
        f"CREATE {function}(OUT session_id text) RETURNS SETOF text LANGUAGE sql"
        " AS $$ VALUES ('MASTER_SESSION_ID'), ('a reader') $$",
        database="postgres",
    )
    try:
        assert "1 attached standby is not listed" in str(app.rotate(expect=3)["open_work"])
    finally:
        primary.sql(f"DROP {function}", database="postgres")


def at_socket(server, url, encoded=False):
    """The same login, at the server's socket."""
    if encoded:
        return url.replace("127.0.0.1", quote(str(server.folder), safe=""))
    return url.replace(server.address, "") + f"?host={server.folder}&port={server.port}"


class Instance(Hosted):
    """A server that has the same port number as another, and only a socket."""

    def __init__(self, version, port):
        self.shared_port = port
        super().__init__(version, listen_addresses="", port=str(port))

    def make_files(self, primary, tls):
        self.port = self.shared_port
        super().make_files(primary, tls)


@pytest.fixture(scope="module")
def staging(hosted, version):
    with Instance(version, hosted.port) as server:
        for each in (hosted, server):
            each.hba("local all postgres trust", "local all all scram-sha-256")
        yield server


@pytest.mark.parametrize("encoded", [False, True])
def test_two_socket_folders_are_two_servers(postgres_app, hosted, staging, cli, encoded):
    app = postgres_app(hosted)
    production, other = (
        at_socket(hosted, app.first, encoded),
        at_socket(staging, app.first, encoded),
    )
    admin = at_socket(staging, staging.admin_url, encoded)
    query(admin, f"CREATE ROLE {app.role} LOGIN PASSWORD '{part(app.first, 'password')}'")
    app.configure(admin=admin)
    app.deploy(production)
    assert "not contacted" in app.turned_away("--reissue")

    providers = [hosted.config(admin={"env": "PRODUCTION"}), staging.config()]
    cli.env["PRODUCTION"] = at_socket(hosted, hosted.admin_url, encoded)
    cli.configure(providers, [cli.dotenv(reload="none")])
    cli.deploy({"DATABASE_URL": production, "STAGING_URL": other})
    app.leak()
    assert cli.rotate(expect=0).states == ["rotated", "rotated"]
    assert all(accepts(url) for url in cli.deployed().values())
    assert not accepts(production) and not accepts(other)


def test_a_socket_folder_is_localhost_only_if_the_login_works(postgres_app, hosted, staging):
    app = postgres_app(hosted)
    app.deploy(at_socket(staging, hosted.url(app.role, "the-other-servers")))
    assert "may be another server" in app.turned_away("--reissue")
    app.deploy(at_socket(hosted, app.first))
    app.rotate()


@pytest.fixture(scope="module")
def small(version):
    with Hosted(version, max_connections="9", superuser_reserved_connections="3") as server:
        yield server


@pytest.mark.parametrize("kind, idle", [("small", 0), ("hosted", 3)])
def test_few_connections_are_kept(postgres_app, small, hosted, cli, kind, idle):
    server = {"small": small, "hosted": hosted}[kind]
    databases = [server.database() for _ in range(5)]
    urls = {
        f"URL_{at}": server.create_roles([f"few_{at}"], database, tables=False)[0]
        for at, database in enumerate(databases)
    }
    app = postgres_app(server)
    app.configure(
        store={
            "check": [
                "sh",
                "-c",
                'touch "$0"; until [ -e "$1" ]; do sleep 0.02; done',
                str(cli.folder / "waiting"),
                str(cli.folder / "go"),
            ]
        }
    )
    cli.deploy(urls)
    app.leak()
    run = cli.start("rotate", cli.report, "--yes", "--json")
    try:
        wait_until((cli.folder / "waiting").exists, "the check")
        ours = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'credturn'"
        wait_until(lambda: len(server.sql(ours)) <= idle, "credturn to give up its slots", 10)
    finally:
        (cli.folder / "go").touch()
    assert cli.finish(run, expect=0).states == ["rotated"] * len(urls)


def test_a_thief_who_holds_every_slot(postgres_app, small):
    app = postgres_app(small)
    with ExitStack() as held:
        for _ in range(6):
            wait_until(lambda: try_to_hold(held, app.first), "a slot")
        way_in = app.run("rotate", expect=1)["next"]
        assert "reserved slot" in way_in
        assert len(small.sql(re.search("SELECT .*?;", way_in)[0])) == 6
    app.rotate()


def try_to_hold(held, url):
    with suppress(psycopg.OperationalError):
        return held.enter_context(connect(url))
