"""A person acts between two runs. No later run may take the application's login away, and each
unfinished state has a way out that the output names."""

import contextlib
import shutil
import sqlite3

import psycopg
import pytest
from services.common import wait_until
from services.postgres import Postgres, accepts, part

KEY, URL = "OPENAI_API_KEY", "DATABASE_URL"
pytestmark = pytest.mark.sanitized


@pytest.fixture
def app(postgres_app, postgres):
    made = postgres_app(postgres)
    made.configure(store={"reload": "none"})
    return made


def stop_after(cli, event, *command):
    """Leaves what a kill would just before the commit that follows this event's."""
    cli.run("resume", expect=0)
    with contextlib.closing(sqlite3.connect(cli.state / "state.db", autocommit=True)) as state:
        state.execute(
            "CREATE TRIGGER stop BEFORE INSERT ON credturn_trail WHEN EXISTS (SELECT 1 FROM"
            f""" credturn_trail WHERE line LIKE '%"event":"{event}"%')"""
            " BEGIN SELECT RAISE(ABORT, 'stop'); END"
        )
        cli.run(*command, cli.report, "--yes", expect=1)
        state.execute("DROP TRIGGER stop")
    assert cli.run("log", "--json").json["records"][-1]["event"] == event


def restore_by_hand(app):
    app.sql("ALTER ROLE {role} LOGIN")
    app.server.set_password(app.role, "restored-by-hand-77")
    app.cli.deploy({URL: app.server.url(app.role, "restored-by-hand-77")})


@pytest.mark.parametrize("strategy", ["successor", "in-place"])
@pytest.mark.parametrize("event", ["revoked", "issued", "delivered"])
def test_a_login_that_was_restored_in_a_gap_is_never_just_ended(app, cli, strategy, event):
    stop_after(cli, event, "rotate", "--revoke-first", "--strategy", strategy)
    restore_by_hand(app)
    for _ in range(3):
        cli.run("rotate", "--due", "--yes", expect=0)
        assert accepts(app.url) and not accepts(app.first)
    assert app.server.live_count({URL: app.first}) == 1
    cli.run("status", "--verify", expect=0)


def test_a_login_that_was_restored_after_revoke_is_not_locked_again(app, cli):
    stop_after(cli, "revoked", "revoke")
    restore_by_hand(app)
    told = cli.run("resume", "--json", expect=3).credential(URL)
    assert "another password" in told["next"] and not told["unfinished"]
    cli.run("resume", expect=0)
    assert accepts(app.url) and not accepts(app.first)
    cli.run("ack", URL, "--note", "that was me", expect=0)
    cli.run("status", expect=0)


@pytest.mark.parametrize("strategy", ["successor", "in-place"])
@pytest.mark.parametrize("event", ["planned", "issued", "revoked"])
def test_a_state_that_is_restored_from_the_middle_of_a_rotation(app, cli, strategy, event):
    stop_after(cli, event, "rotate", "--strategy", strategy)
    shutil.copytree(cli.state, cli.folder / "backup")
    cli.run("resume", expect=0)
    shutil.rmtree(cli.state)
    shutil.copytree(cli.folder / "backup", cli.state)
    for _ in range(3):
        cli.run("rotate", "--due", "--yes", expect=0)
        assert accepts(app.url) and not accepts(app.first)
    cli.run("status", expect=0)


@pytest.mark.parametrize("deleted", [True, False])
def test_a_new_key_that_is_replaced_by_hand_while_proving(small_world, cli, openai, deleted):
    stop_after(cli, "revoked", "rotate")
    made = openai.key(cli.deployed())
    by_hand = openai.create()
    cli.deploy(by_hand)
    if deleted:
        made.deleted_at = openai.now()
    told = cli.run("resume", "--json", expect=0 if deleted else 3).credential(KEY)
    assert (told["old_live"], told["unfinished"]) == (False, False)
    if not deleted:
        assert made.id in told["next"] and "credturn ack" in told["next"]
        cli.run("status", expect=3)
        cli.run("ack", KEY, "--note", "deleted", expect=0)
    cli.run("status", expect=0)
    assert cli.deployed() == by_hand and openai.works(by_hand)


def test_a_new_key_that_is_deleted_while_proving(small_world, cli, openai):
    stop_after(cli, "revoked", "rotate")
    openai.key(cli.deployed()).deleted_at = openai.now()
    cli.run("resume", expect=1)
    assert "--reissue" in cli.run("resume", "--json", expect=3).credential(KEY)["next"]
    cli.run("rotate", "--variable", KEY, "--reissue", "--yes", expect=0)
    small_world.assert_rotated()
    cli.run("status", expect=0)


@pytest.mark.parametrize("rotations_before", [0, 1])
def test_yesterdays_file_is_deployed_again(app, cli, rotations_before):
    for _ in range(rotations_before):
        app.rotate()
    yesterday = app.url
    app.rotate()
    overwritten = app.url
    cli.deploy({URL: yesterday})
    dead, orphan = cli.run("status", "--json", expect=3).json["credentials"]
    assert dead["state"] == "already-dead" and "--reissue" in dead["next"]
    assert orphan["principal"] == part(overwritten, "user") and "no store" in orphan["error"]
    cli.run("rotate", "--variable", URL, "--reissue", "--yes", expect=0)
    assert accepts(app.url) and not accepts(overwritten) and not accepts(yesterday)
    assert app.may("INSERT INTO items (note) VALUES ('after')")
    cli.run("status", "--verify", expect=0)


def test_an_overwritten_key_stays_listed_until_it_is_ended(small_world, cli, openai):
    cli.rotate(expect=0)
    overwritten = openai.key(cli.deployed())
    cli.deploy(small_world.old)
    assert cli.run("status", "--json", expect=3).states == ["already-dead", "exposed"]
    told = cli.run("rotate", "--variable", KEY, "--reissue", "--yes", "--json", expect=3)
    assert overwritten.id in told.credential(KEY)["next"] and openai.works(cli.deployed())
    cli.run("ack", KEY, "--note", "deleted", expect=0)
    cli.run("status", expect=0)


def test_one_user_name_on_two_servers_is_two_principals(app, cli, postgres):
    with Postgres() as other:
        (second,) = other.create_roles([app.role])
        cli.env["OTHER_ADMIN"] = other.admin_url
        providers = [postgres.config(), other.config(admin={"env": "OTHER_ADMIN"})]
        cli.configure(providers, [cli.dotenv(reload="none")])
        cli.deploy({URL: app.first, "SECOND_URL": second})
        cli.run("rotate", "--variable", URL, "--grace", "1h", "--yes", expect=3)
        cli.run("rotate", "--variable", "SECOND_URL", "--yes", expect=3)
        assert accepts(app.first) and not accepts(second)


@pytest.mark.parametrize("command", [["resume"], ["rotate", "--due", "--yes"]])
def test_a_leak_dies_although_someone_else_replaced_it(small_world, cli, openai, command):
    stop_after(cli, "issued", "rotate")
    by_hand = openai.create()
    cli.deploy(by_hand)
    assert "revoked" in cli.run(*command, "--json", expect=0).states
    assert openai.live_count(small_world.old) == 0 and openai.works(cli.deployed())
    cli.run("status", expect=0)


@pytest.mark.parametrize("event", ["delivering", "delivered"])
def test_a_successor_whose_password_was_changed_by_hand_stays(app, cli, event):
    cli.amend(
        stores=[cli.dotenv(reload=["sh", "-c", "test -e once || { touch once; kill -9 $PPID; }"])]
    )
    if event == "delivering":
        cli.rotate(expect=-9)
    else:
        (cli.folder / "once").touch()
        cli.rotate("--grace", "1h", expect=3)
    app.server.set_password(app.user, "changed-by-hand-77")
    cli.deploy({URL: app.server.url(app.user, "changed-by-hand-77")})
    cli.rotate(expect=0)
    assert accepts(app.url) and not accepts(app.first)


def test_a_login_that_was_restored_during_the_grace(app, cli):
    cli.rotate("--grace", "1h", expect=3)
    restore_by_hand(app)
    restored = app.url
    assert cli.run("rotate", "--variable", URL, "--yes", "--json", expect=0).states == ["rotated"]
    assert accepts(app.url) and not accepts(restored)
    cli.run("status", expect=0)


def test_a_schedule_still_waits_for_users_of_what_someone_else_replaced(world, cli, postgres):
    cli.amend(rules=[{"max_age": "1s"}])
    wait_until(lambda: cli.run("status", "--json").states.count("overdue") == 2, "the keys' age")
    assert cli.run("rotate", "--due", "--grace", "1s", "--yes", "--json").states == ["pending"] * 3
    by_hand = {k: v for service in world.services for k, v in service.create().items()}
    cli.deploy(by_hand)
    with psycopg.connect(world.old[URL]):
        wait_until(lambda: "revoked" in cli.run("resume", "--json").states, "the grace")
        assert postgres.works(world.old)
    wait_until(lambda: "pending" not in cli.run("resume", "--json").states, "the users")
    assert not any(service.works(world.old) for service in world.services)
    assert all(service.works(by_hand) for service in world.services)


def test_what_an_interrupted_issue_left_is_listed(small_world, cli, openai):
    running = []
    openai.after = lambda request: request.changes and running and running.pop().kill()
    running.append(process := cli.start("rotate", cli.report, "--yes"))
    cli.finish(process, expect=-9)
    openai.key(small_world.old).deleted_at = openai.now()
    cli.deploy(openai.create())
    assert "interrupted run" in cli.run("resume", "--json", expect=3).credential(KEY)["next"]
    assert openai.works(cli.deployed())
