"""Poolers, standbys, TLS and hosted services' habits."""

import psycopg
import pytest
from services.common import free_port, wait_until
from services.postgres import PgBouncer, Postgres, accepts, connect, part
from services.postgres_relay import Relay, fatal


@pytest.fixture(scope="module")
def pooler(postgres):
    with PgBouncer(postgres) as running:
        yield running


@pytest.fixture
def pooled(postgres_app, postgres, pooler):
    app = postgres_app(postgres)
    app.configure({"aliases": [pooler.address]})
    app.deploy(pooler.through(app.first))
    return app


def works_pooled(url):
    try:
        return accepts(url)
    except psycopg.OperationalError as error:
        assert "no such user" in str(error) or "authentication failed" in str(error)
        return False


@pytest.mark.sanitized
def test_an_idle_client_of_a_pooler_gets_no_further(pooled):
    old = pooled.url
    with connect(old) as idle:
        idle.execute("SELECT 1")
        assert pooled.run("rotate", expect=0)["state"] == "rotated"
        assert pooled.query("SELECT note FROM items") == [("first",)]
        with pytest.raises(psycopg.OperationalError):
            idle.execute("SELECT 1")
    assert not works_pooled(old) and not accepts(pooled.first)


def test_a_name_does_not_come_back_behind_a_pooler(pooled):
    assert "restart the pooler" in pooled.turned_away("--strategy", "in-place")
    pooled.run("revoke", expect=3)
    credential = pooled.run("rotate", "--reissue", "--strategy", "in-place", expect=3)
    assert "restart it" in str(credential["open_work"])
    assert pooled.user == pooled.role and works_pooled(pooled.url)


@pytest.mark.sanitized
def test_a_pooler_with_its_own_list_of_users(postgres_app, postgres):
    app = postgres_app(postgres)
    listed = {app.role: part(app.first, "password"), "only_here": "the-poolers-own"}
    with PgBouncer(postgres, listed, forced=True) as pooler:
        app.configure({"aliases": [pooler.address]})
        app.deploy(pooler.through(postgres.url("only_here", listed["only_here"])))
        assert "auth_file" in app.turned_away(state="manual")
        app.deploy(pooler.through(app.first))
        credential = app.run("revoke", expect=1)
        assert (credential["state"], credential["old_live"]) == ("failed", True)


def test_a_pooler_that_cannot_learn_the_new_login_keeps_the_old_one(postgres_app, postgres):
    app = postgres_app(postgres)
    with PgBouncer(postgres, {app.role: part(app.first, "password")}) as pooler:
        app.configure({"aliases": [pooler.address]})
        app.deploy(pooler.through(app.first))
        assert "auth_query" in app.turned_away(state="failed", expect=1)
        assert app.query("SELECT note FROM items") == [("first",)]


def test_the_proof_covers_a_pooler_that_the_application_does_not_use(postgres_app, postgres):
    app = postgres_app(postgres)
    with PgBouncer(postgres, {app.role: part(app.first, "password")}, forced=True) as pooler:
        app.configure({"aliases": [pooler.address]})
        credential = app.run("rotate", expect=1)
        assert accepts(pooler.through(app.first))
        assert (credential["state"], credential["old_live"]) == ("failed", True)


def test_the_administrator_may_not_go_through_a_pooler_of_transactions(pooled, pooler, postgres):
    pooled.configure(admin=pooler.through(postgres.admin_url))
    assert "is a connection pooler" in pooled.turned_away(state="failed", expect=1)


def test_an_alias_that_only_the_application_can_reach(postgres_app, postgres):
    app = postgres_app(postgres)
    alias = f"127.0.0.1:{free_port()}"
    app.configure({"aliases": [alias]})
    app.deploy(app.first.replace(postgres.address, alias))
    assert "cannot be reached from here" in str(app.run("rotate", expect=0)["warnings"])
    assert accepts(app.url.replace(alias, postgres.address)) and not accepts(app.first)


@pytest.mark.sanitized
def test_a_project_suffix_stays_on_the_new_name(postgres_app, postgres, cli):
    app = postgres_app(postgres)
    with Relay(postgres) as shared_pooler:
        shared_pooler.suffix = ".abcproject"
        app.configure({"aliases": [shared_pooler.address], "project": "abcproject"})
        suffixed = shared_pooler.through(app.first).replace(app.role, f"{app.role}.abcproject")
        app.deploy(suffixed.replace("abcproject", "another"))
        assert "not contacted" in app.turned_away()
        cli.deploy({"DATABASE_URL": suffixed, "DIRECT_URL": app.first})
        credential = app.rotate()
    assert credential["principal"] == app.role
    assert app.user == part(cli.deployed()["DIRECT_URL"], "user") + ".abcproject"
    assert all(m.user.endswith(".abcproject") for m in shared_pooler.messages if m.is_login)


@pytest.fixture(scope="module", params=[None, 18])
def pair(request):
    with Postgres(request.param, superuser=False) as primary, Postgres(primary=primary) as standby:
        yield primary, standby


def on_standby(app, standby):
    url = app.first.replace(app.server.address, standby.address)
    wait_until(lambda: accepts(url), "the role to reach the standby")
    return url


@pytest.mark.sanitized
def test_sessions_on_a_standby_are_ended(postgres_app, pair, cli):
    primary, standby = pair
    app = postgres_app(primary)
    app.configure({"standbys": [standby.address]})
    old = on_standby(app, standby)
    cli.deploy({"DATABASE_URL": app.first, "REPLICA_URL": old})
    with connect(old) as session:
        app.rotate()
        with pytest.raises(psycopg.OperationalError):
            session.execute("SELECT 1")
    assert not accepts(old) and accepts(cli.deployed()["REPLICA_URL"])


def test_a_schedule_ends_no_session_on_a_standby(postgres_app, pair):
    primary, standby = pair
    app = postgres_app(primary)
    app.configure({"standbys": [standby.address]})
    with connect(on_standby(app, standby)) as report:
        credential = app.scheduled()
        assert credential["state"] == "pending" and f":{standby.port}" in credential["in_use_by"][0]
        report.execute("SELECT 1")


def test_a_standby_that_is_not_listed_or_not_reached_is_reported(postgres_app, pair, postgres):
    app = postgres_app(pair[0])
    assert "1 attached standby is not listed" in str(app.rotate(expect=3)["review"])
    app.configure({"standbys": [pair[1].address, f"127.0.0.1:{free_port()}"]})
    assert "may be left on standby" in str(app.rotate(expect=3)["review"])


def test_a_lagging_standby_holds_the_proof_back(postgres_app, pair, cli):
    primary, standby = pair
    app = postgres_app(primary)
    app.configure({"standbys": [standby.address], "timeout": "1s"})
    old = on_standby(app, standby)
    standby.sql("SELECT pg_wal_replay_pause()")
    try:
        credential = app.run("rotate", expect=1)
        assert (credential["state"], credential["old_live"]) == ("failed", True)
        assert accepts(old)
    finally:
        standby.sql("SELECT pg_wal_replay_resume()")
    assert cli.run("resume", "--json").states == ["rotated"]
    assert not accepts(old)


def test_the_administrator_must_be_at_the_primary(postgres_app, pair):
    primary, standby = pair
    app = postgres_app(primary)
    app.deploy(on_standby(app, standby))
    app.configure(admin=standby.admin_url)
    assert "is a standby" in app.turned_away(state="failed", expect=1)


@pytest.mark.sanitized
def test_tls_is_verified(postgres_app):
    with Postgres(tls=True) as server:
        app = postgres_app(server)
        verified = f"{server.admin_url}?sslmode=verify-full&sslrootcert={server.certificate}"
        app.configure(admin=verified)  # the certificate is for localhost
        assert "does not match host name" in app.turned_away(state="failed", expect=1)
        app.configure(admin=verified.replace("127.0.0.1", "localhost"))
        app.rotate()
        app.configure()  # sslmode=prefer would try twice, and hide the refusal
        app.rotate()


def test_plaintext_is_an_opt_in_for_a_server_that_refuses_verifiers(postgres_app, postgres, cli):
    app = postgres_app(postgres)
    with Relay(postgres) as hosted:
        refusal = fatal("XX000", "only plaintext passwords are supported")
        hosted.before = lambda message: refusal if b"'SCRAM-SHA-256$" in message.data else None
        admin = hosted.through(postgres.admin_url)
        app.configure(admin=admin)
        app.deploy(hosted.through(app.first))
        assert "plaintext_passwords" in app.turned_away(state="failed", expect=1)
        app.configure({"plaintext_passwords": True}, admin=admin)
        app.rotate()
    assert part(app.url, "password") not in postgres.log()


def test_plaintext_stays_out_of_the_statement_statistics(postgres_app):
    with Postgres(settings={"shared_preload_libraries": "pg_stat_statements"}) as server:
        app = postgres_app(server)
        app.sql("CREATE EXTENSION pg_stat_statements")
        app.configure({"plaintext_passwords": True})
        app.rotate()
        recorded = str(app.sql("SELECT query FROM pg_stat_statements"))
        assert "NOLOGIN PASSWORD" in recorded and part(app.url, "password") not in recorded
