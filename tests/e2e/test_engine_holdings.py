"""One credential under several names, in several stores and at several servers."""

import signal
import time
from pathlib import Path

import pytest
from dotenv import dotenv_values
from services.command import script
from services.openai import OpenAI
from services.postgres import accepts, part

KEY = "OPENAI_API_KEY"
pytestmark = pytest.mark.sanitized


def leak_fingerprints(cli):
    cli.run("resume", expect=0)  # fingerprints last only once there is a state
    cli.report.write_text(cli.run("scan", cli.env_file, "--json", expect=3).out)


def test_a_fingerprint_stands_for_its_login_at_every_server(cli, postgres, postgres_limited):
    first = postgres.create()["DATABASE_URL"]
    user, password = part(first, "user"), part(first, "password")
    postgres_limited.create_roles([user])
    postgres_limited.set_password(user, password)
    old = {"MAIN_URL": first, "JOBS_URL": postgres_limited.url(user, password)}
    cli.env["JOBS_ADMIN"] = postgres_limited.admin_url
    cli.configure(
        [postgres, postgres_limited.config(admin={"env": "JOBS_ADMIN"})],
        [cli.dotenv(reload="none")],
    )
    cli.deploy(old)
    leak_fingerprints(cli)
    assert cli.rotate(expect=0).states == ["rotated"] * 2
    assert not any(map(accepts, old.values()))
    assert all(map(accepts, cli.deployed().values()))


def test_a_fingerprint_stands_for_every_reading_of_its_text(cli, postgres):
    user = part(postgres.create()["DATABASE_URL"], "user")
    postgres.set_password(user, "kept%41as-typed")
    cli.configure([postgres], [cli.dotenv(reload="none")])
    cli.deploy({"DATABASE_URL": postgres.url(user, "HERE").replace("HERE", "kept%41as-typed")})
    leak_fingerprints(cli)
    assert cli.rotate(expect=0).states == ["rotated"]
    assert not accepts(postgres.url(user, "kept%41as-typed"))
    assert postgres.works(cli.deployed())


def second_store(cli):
    path = cli.folder / "second.env"
    path.write_text(cli.env_file.read_text())
    return path, {"type": "dotenv", "path": str(path), "reload": "none"}


def write_only(cli, *names):
    write = ["tee", str(cli.folder / "written")]
    return {"type": "command", "write": write, "variables": names, "reload": "none"}


def test_a_rule_knows_a_credential_by_its_name_in_the_store(small_world, cli):
    small_world.configure(rules=[{"variable": KEY, "privileges": "read-only"}])
    cli.leak({"RENAMED": small_world.old[KEY]})
    assert cli.rotate(expect=0).credential("RENAMED")["privileges"]["profile"] == "read-only"


def test_an_unreachable_store_is_matched_by_the_name_in_other_stores(small_world, cli):
    down = {"type": "command", "read": ["false"], "write": ["false"], "variables": [KEY]}
    small_world.configure(stores=[down])
    cli.leak({"RENAMED": small_world.old[KEY]})
    assert "may hold it" in cli.rotate(expect=1).credential("RENAMED")["error"]
    small_world.assert_untouched()


def test_reissue_spares_the_password_that_another_store_holds(cli, postgres):
    old = postgres.create()
    cli.deploy(old)
    cli.leak(old)
    forgotten, store = second_store(cli)
    cli.configure([postgres], [cli.dotenv(reload="none")])
    cli.rotate("--strategy", "in-place", expect=0)
    cli.configure([postgres], [cli.dotenv(reload="none"), store])
    assert (
        f"{cli.env_file} holds another" in cli.rotate(expect=3).credential("DATABASE_URL")["next"]
    )
    assert cli.rotate("--reissue", expect=3).states == ["refused"]
    assert postgres.works(cli.deployed())
    forgotten.write_text(cli.env_file.read_text())
    assert cli.rotate(expect=0).states == ["already-dead"]


def test_two_credentials_of_one_name_do_not_share_a_write_only_store(cli, openai):
    first, second = openai.create(), openai.create()
    cli.configure([openai], [write_only(cli, KEY)])
    other = cli.leak(second).rename(cli.folder / "other.txt")
    cli.leak(first)
    assert cli.rotate(other, expect=3).states == ["refused"] * 2
    assert not openai.changes
    assert cli.rotate(expect=0).states == ["rotated"]


def test_two_roles_with_one_password_are_not_each_others_leftovers(cli, postgres):
    first, second = (postgres.create()["DATABASE_URL"] for _ in range(2))
    postgres.set_password(part(second, "user"), part(first, "password"))
    old = {"A_URL": first, "B_URL": postgres.url(part(second, "user"), part(first, "password"))}
    cli.configure([postgres], [cli.dotenv(reload="none")])
    cli.deploy(old)
    cli.leak(old)
    alone = cli.run("plan", cli.report, "--json", "--variable", "A_URL", expect=3)
    assert "B_URL" in alone.credential("A_URL")["warnings"][0]
    assert [c["warnings"] for c in cli.rotate(expect=0).json["credentials"]] == [[], []]
    assert not any(map(accepts, old.values()))
    assert all(map(accepts, cli.deployed().values()))


def test_a_key_id_and_its_secret_in_two_stores(cli, aws):
    old = aws.create()
    cli.deploy({"AWS_ACCESS_KEY_ID": old["AWS_ACCESS_KEY_ID"]})
    ids, store = second_store(cli)
    cli.deploy({"AWS_SECRET_ACCESS_KEY": old["AWS_SECRET_ACCESS_KEY"]})
    cli.configure([aws], [cli.dotenv(reload="none"), store])
    cli.leak(old)
    assert cli.rotate(expect=0).credential("AWS_ACCESS_KEY_ID")["warnings"] == []
    assert aws.works(cli.deployed() | dotenv_values(ids))


def test_output_takes_the_key_id_that_no_store_holds(cli, aws):
    old = aws.create()
    cli.deploy({"AWS_SECRET_ACCESS_KEY": old["AWS_SECRET_ACCESS_KEY"]})
    cli.configure([aws], [cli.dotenv(reload="none")])
    cli.leak(old)
    assert "--output" in cli.rotate(expect=3).credential("AWS_ACCESS_KEY_ID")["next"]
    cli.rotate("--output", "new.env", expect=0)
    new = dict(dotenv_values(cli.folder / "new.env"))
    assert aws.works(new) and cli.deployed().items() < new.items()


def test_a_key_that_one_endpoint_refuses_is_tried_at_the_next(cli, openai):
    with OpenAI() as second:
        old = second.create()
        (cli.env["SECOND_ADMIN"],) = [v for k, v in second.admin_env().items() if "ADMIN" in k]
        cli.configure(
            [openai, second.config() | {"admin": {"env": "SECOND_ADMIN"}}],
            [cli.dotenv(reload="none")],
        )
        cli.deploy(old)
        cli.leak(old)
        assert cli.run("revoke", cli.report, "--yes", "--json", expect=3).states == ["revoked"]
        assert not second.works(old)
        assert cli.rotate("--reissue", expect=0).states == ["rotated"]
        assert second.works(cli.deployed()) and not openai.changes


@pytest.mark.parametrize(("reload", "after"), [("none", 1), (["true"], 2)])
def test_a_store_is_read_only_where_that_guards_something(
    cli, incident, openai, command_store, reload, after
):
    """For the plan, ahead of the write and as its guard; then back, and again after a hook."""
    leak = incident([openai], [command_store], reload=reload)
    script(Path(command_store.read), "echo read >>calls; exec cat secrets.json")
    script(Path(command_store.write), "echo write >>calls; exec cat >secrets.json")
    leak.assert_rotated(cli.rotate(expect=0))
    calls = (command_store.folder / "calls").read_text().split()
    assert calls == ["read"] * 3 + ["write"] + ["read"] * after


def crash_after_writing(cli, world, *flags, stores=()):
    kill = ["sh", "-c", "test -e killed || { touch killed; kill -9 $PPID; }"]
    world.configure({"reload": kill}, stores)
    cli.rotate(*flags, expect=-signal.SIGKILL)


@pytest.mark.parametrize("flags", [[], ["--revoke-first"]])
def test_a_rotation_goes_on_without_a_store_that_is_gone(small_world, cli, flags):
    path, second = second_store(cli)
    crash_after_writing(cli, small_world, *flags, stores=[second])
    forget = "resume", "--json", "--forget-store"
    assert "still configured" in cli.run(*forget, path, expect=2).err
    assert "names no store" in cli.run(*forget, "mistyped.env", expect=2).err
    path.unlink()
    stuck = cli.run("resume", "--json", expect=1).credential(KEY)
    assert stuck["unfinished"] and f"`--forget-store {path}`" in stuck["next"]

    done = cli.run(*forget, path.name, expect=0).credential(KEY)
    assert done["stores"] == [str(cli.env_file)]
    small_world.assert_rotated()
    assert f"{path} was forgotten" in cli.run("log", "--json").out


def test_forgetting_the_only_store_withdraws_the_replacement(small_world, cli, openai):
    crash_after_writing(cli, small_world)
    cli.configure([openai])
    cli.env_file.unlink()
    left = cli.run("resume", "--json", "--forget-store", cli.env_file, expect=1).credential(KEY)
    assert left["old_live"] is True and not left["unfinished"]
    assert openai.works(small_world.old) and openai.live_count(small_world.old) == 1
    assert cli.run("status", "--json", expect=3).states == ["exposed"]


def test_forgetting_the_only_store_never_loses_the_last_credential(small_world, cli, openai):
    crash_after_writing(cli, small_world, "--revoke-first")
    cli.env_file.unlink()
    kept = cli.run("resume", "--json", "--forget-store", cli.env_file, expect=1).credential(KEY)
    assert kept["unfinished"] and "--output" in kept["next"]
    assert cli.run("resume", "--json", "--output", "new.env", expect=0).states == ["rotated"]
    (value,) = dotenv_values(cli.folder / "new.env").values()
    assert openai.accepts(value)


@pytest.mark.parametrize("output", [[], ["--output", "new.env"]])
def test_a_delivery_to_a_forgotten_store_does_not_count(small_world, cli, openai, output):
    cli.rotate("--grace", "1s", expect=3)
    cli.env_file.unlink()
    time.sleep(2)
    cli.run("resume", "--forget-store", cli.env_file, *output)
    time.sleep(2)  # a delivery to --output has its own grace period
    cli.run("resume", expect=0)
    assert openai.live_count(small_world.old) == 1
    if output:
        (value,) = dotenv_values(cli.folder / "new.env").values()
        assert openai.accepts(value) and not openai.works(small_world.old)
    else:
        assert openai.works(small_world.old)


def test_a_store_is_not_forgotten_in_silence_during_a_grace_period(small_world, cli, openai):
    cli.rotate("--grace", "1h", expect=3)
    cli.env_file.unlink()
    result = cli.run("resume", "--json", "--forget-store", cli.env_file, expect=3)
    assert any("not forgotten" in text for text in result.credential(KEY)["warnings"])
    assert result.states == ["pending"] and openai.works(small_world.old)


@pytest.mark.parametrize("output", [[], ["--output", "new.env"]])
def test_a_key_id_alone_is_no_delivery(cli, aws, output):
    old = aws.create()
    cli.deploy({"AWS_ACCESS_KEY_ID": old["AWS_ACCESS_KEY_ID"]})
    ids, store = second_store(cli)
    cli.deploy({"AWS_SECRET_ACCESS_KEY": old["AWS_SECRET_ACCESS_KEY"]})
    cli.configure([aws], [cli.dotenv(reload="none"), store])
    cli.leak(old)
    cli.rotate("--grace", "1s", expect=3)
    cli.env_file.unlink()
    time.sleep(2)
    cli.run("resume", "--forget-store", cli.env_file, *output)
    time.sleep(2)
    cli.run("resume", expect=0)
    assert aws.live_count(old) == 1
    secret = old["AWS_SECRET_ACCESS_KEY"]
    if output:
        secret = dotenv_values(cli.folder / "new.env")["AWS_ACCESS_KEY_ID_SECRET"]
    assert aws.works({**dotenv_values(ids), "AWS_SECRET_ACCESS_KEY": secret})
