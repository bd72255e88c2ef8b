"""What a role has besides its rights outlasts a rotation: its jobs, its expiry, its clients."""

import shutil
import time

import pytest
from services.common import wait_until
from services.postgres import PgBouncer, Postgres, accepts, query

pytestmark = pytest.mark.sanitized
SLOW = pytest.mark.exhaustive
DAY = 86400

# pg_cron's list, with its grant and its policy.
CRON = """
    CREATE SCHEMA cron;
    CREATE TABLE cron.job (jobid bigserial, command text, database text DEFAULT current_database(),
        username text DEFAULT current_user, active bool DEFAULT true);
    GRANT SELECT ON cron.job TO PUBLIC; ALTER TABLE cron.job ENABLE ROW LEVEL SECURITY;
    CREATE POLICY cron_job_policy ON cron.job USING (username = current_user)"""
TIMESCALE = """
    CREATE SCHEMA timescaledb_information; GRANT USAGE ON SCHEMA timescaledb_information TO PUBLIC;
    CREATE VIEW timescaledb_information.jobs AS
        SELECT 1000 AS job_id, to_regrole('{role}') AS owner, true AS scheduled;
    GRANT SELECT ON timescaledb_information.jobs TO PUBLIC"""


@pytest.fixture(params=["postgres_limited", pytest.param("postgres18_limited", marks=SLOW)])
def app(postgres_app, request):
    server = request.getfixturevalue(request.param)
    return postgres_app(server, database=server.database())


def schedule_a_job(app):
    app.sql(f"{CRON}; GRANT USAGE ON SCHEMA cron TO {{role}}")
    app.sql(f"INSERT INTO cron.job (command, username) VALUES ('VACUUM', '{app.role}')")


def runs_jobs(app):
    """Whether the first role has what its jobs need, and no password."""
    state = f"SELECT rolcanlogin, rolpassword FROM pg_authid WHERE rolname = '{app.role}'"
    return app.sql(state) == [(True, None)]


def test_an_installed_pg_cron_changes_nothing(app):
    app.sql(CRON)
    assert app.rotate()["privileges"]["profile"] == "workload"
    assert not app.may("TRUNCATE items") and not runs_jobs(app)


def test_a_policy_behind_a_view_still_counts(app):
    app.sql(f"""{CRON}; INSERT INTO cron.job (username, active) VALUES ('{app.role}', false);
        CREATE VIEW public.mine WITH (security_invoker) AS SELECT jobid FROM cron.job;
        GRANT SELECT ON mine TO PUBLIC""")
    app.rotate()
    assert app.query("TABLE mine") == [(1,)]


def test_cron_jobs_outlast_a_schedule(app):
    schedule_a_job(app)
    assert app.scheduled()["state"] == "rotated"
    assert runs_jobs(app) and accepts(app.url) and not accepts(app.first)
    app.cli.run("status", "--verify", expect=0)
    assert not app.sql(f"SELECT 1 WHERE pg_has_role('credturn', '{app.role}', 'USAGE')")


def test_cron_jobs_outlast_an_exposure_and_are_reviewed(app):
    schedule_a_job(app)
    assert "cron job 1 of" in str(app.rotate("--privileges", "keep", expect=3)["review"])
    assert runs_jobs(app) and app.query("SELECT jobid FROM cron.job") == [(1,)]
    app.ack()
    app.sql("UPDATE cron.job SET command = 'ALTER ROLE CURRENT_USER PASSWORD ''again'''")
    assert "cron job 1 of" in str(app.rotate(expect=3)["open_work"])


def test_timescale_policies_go_on_and_are_a_way_in(app):
    app.sql(TIMESCALE)
    assert "TimescaleDB job 1000 of role" in str(app.rotate(expect=3)["open_work"])
    assert runs_jobs(app)


def test_a_bare_revocation_says_what_it_stops(app):
    app.sql(TIMESCALE)
    assert "stops TimescaleDB job 1000" in str(app.run("revoke", expect=3)["open_work"])
    assert not runs_jobs(app) and not accepts(app.first)


def test_behind_a_pooler_jobs_stop_a_schedule_and_are_open_after_an_exposure(app):
    app.sql(TIMESCALE)
    with PgBouncer(app.server) as pooler:
        app.configure({"aliases": [pooler.address]})
        assert "would stop TimescaleDB job" in app.scheduled(expect=3)["error"]
        assert accepts(app.first) and app.family == [app.role]
        assert "stops TimescaleDB job" in str(app.rotate(expect=3)["open_work"])


@SLOW
def test_a_subscription_goes_on(postgres_app):
    settings = {"wal_level": "logical", "wal_retrieve_retry_interval": "100ms"}
    with Postgres(18, superuser=False, settings=settings) as server:
        app, source = postgres_app(server), server.database()
        server.sql("CREATE ROLE feed LOGIN SUPERUSER PASSWORD 'feed-password'")
        feed = server.url("feed", "feed-password", source)
        query(feed, "CREATE TABLE public.news (x int); CREATE PUBLICATION news FOR ALL TABLES")
        query(feed, "SELECT pg_create_logical_replication_slot('news', 'pgoutput')")
        app.sql("""GRANT pg_create_subscription TO {role}; GRANT CREATE ON DATABASE appdb TO {role};
            CREATE TABLE public.news (x int); ALTER TABLE news OWNER TO {role}""")
        options = "create_slot = false, copy_data = false"
        app.query(f"CREATE SUBSCRIPTION news CONNECTION '{feed}' PUBLICATION news WITH ({options})")
        assert "subscription news of role" in str(app.rotate(expect=3)["open_work"])
        query(feed, "INSERT INTO news VALUES (1)")
        wait_until(lambda: app.query("TABLE news") == [(1,)], "the row to arrive")


def expiry(app):
    until = "SELECT extract(epoch FROM rolvaliduntil) FROM pg_roles WHERE rolname = session_user"
    return app.query(until)[0][0]


def expire_in(app, role, seconds):
    moment = time.strftime("%FT%TZ", time.gmtime(time.time() + seconds))
    app.sql(f"ALTER ROLE {role} VALID UNTIL '{moment}'")


@pytest.mark.parametrize("strategy", ["successor", "in-place"])
def test_a_near_expiry_is_moved_past_max_age(app, strategy):
    app.configure(rules=[{"variable": "DATABASE_URL", "max_age": "30d"}])
    expire_in(app, app.role, 600)
    app.rotate("--strategy", strategy)
    assert 30 * DAY < float(expiry(app)) - time.time() < 33 * DAY
    url = app.url
    app.cli.run("rotate", "--due", "--yes", expect=0)
    assert app.url == url


def test_a_schedule_replaces_a_password_before_it_expires(app):
    app.rotate()
    assert expiry(app) is None
    expiring = app.url
    expire_in(app, app.user, DAY)
    shutil.rmtree(app.cli.state)  # the age and the expiry now come from the server
    assert app.scheduled()["state"] == "rotated"
    assert not accepts(expiring) and float(expiry(app)) > time.time() + 30 * DAY


@pytest.mark.parametrize("version", [None, pytest.param(18, marks=SLOW)])
def test_an_md5_server_gets_an_md5_successor(postgres_app, version):
    def stored():
        return app.sql(f"SELECT left(rolpassword, 3) FROM pg_authid WHERE rolname = '{app.user}'")

    with Postgres(version, superuser=False) as server:
        server.sql("ALTER SYSTEM SET password_encryption = md5")
        server.hba("host all all 127.0.0.1/32 md5")
        app = postgres_app(server)
        for strategy in ["successor", "in-place"]:
            assert "md5" in str(app.rotate("--strategy", strategy)["warnings"])
            assert stored() == [("md5",)]

        # The setting is left over, and pg_hba.conf asks for SCRAM.
        (password,) = server.secrets({"DATABASE_URL": app.url})
        app.sql(f"""SET password_encryption = 'scram-sha-256';
            ALTER ROLE {app.user} PASSWORD '{password}'""")
        server.hba()
        app.rotate("--revoke-first")
        assert stored() == [("SCR",)]
