"""What is left for a person gives exit 3, and stays in `status` until it is mended or closed."""

import subprocess

import psycopg
import pytest
from services.postgres import ADMIN_VARIABLE, accepts, part

KEY = "OPENAI_API_KEY"
STRIPE = "sk_" + "live_" + "4eC39HqLyjWDarjtT1zdp7dcQ2w"
pytestmark = pytest.mark.sanitized


def status(cli, *flags, expect):
    return cli.run("status", "--json", *flags, expect=expect)


def ack(cli, name=KEY):
    return cli.run("ack", name, "--note", "done", "--json", expect=0)


def rotate_again(cli, *flags, expect):
    cli.leak(cli.deployed())
    return cli.rotate(*flags, expect=expect)


def test_a_store_with_no_reload_leaves_the_restart_open_each_time(world, cli):
    world.configure({})
    said = cli.run("rotate", cli.report, "--yes", expect=3).out
    world.assert_rotated()
    assert said.count("restart the application") == said.count("credturn ack") == 1
    assert all(c["open_work"] for c in status(cli, expect=3).json["credentials"])
    assert cli.rotate(expect=3).states == ["already-dead"] * 3
    ack(cli, "DATABASE_URL")
    status(cli, expect=0)
    cli.rotate(expect=0)
    rotate_again(cli, expect=3)
    status(cli, expect=3)


def test_a_check_that_passes_after_the_revocation_stands_for_the_restart(small_world, cli):
    small_world.configure({"check": ["true"]})
    cli.rotate(expect=0)
    small_world.configure({})
    rotate_again(cli, expect=3)
    small_world.configure({"check": ["true"]})
    cli.run("resume", expect=0)
    status(cli, expect=0)


def test_a_later_reload_closes_the_restart(small_world, cli):
    small_world.configure({})
    cli.rotate(expect=3)
    small_world.configure({"reload": ["true"]})
    rotate_again(cli, expect=0)
    status(cli, expect=0)


def test_work_on_a_store_of_the_command_line_is_listed_without_it(small_world, cli, openai):
    cli.configure([openai])
    cli.run("revoke", cli.report, "--store", cli.env_file, "--yes", expect=3)
    left = status(cli, expect=3).credential(KEY)
    assert (left["state"], left["old_live"]) == ("revoked", False)
    assert str(cli.env_file) in left["next"]
    cli.deploy({"OTHER": "1"})
    status(cli, expect=0)


def test_a_dead_value_can_be_accepted_or_reissued(small_world, cli, openai):
    cli.run("revoke", cli.report, "--yes", expect=3)
    ack(cli)
    assert status(cli, expect=0).credential(KEY)["acknowledged"]
    cli.rotate("--reissue", expect=0)
    assert openai.works(cli.deployed())


def test_an_administrator_that_was_replaced_is_open_until_credturn_has_it(
    cli, postgres, postgres_app
):
    app = postgres_app(postgres)
    app.sql("ALTER ROLE {role} SUPERUSER")
    app.configure(admin=app.first, store={"reload": "none"})
    assert "next run is locked out" in app.rotate(expect=3)["next"]
    status(cli, expect=3)
    cli.env[ADMIN_VARIABLE] = app.url
    status(cli, expect=0)


def test_an_administrator_that_is_read_from_a_store_needs_nobody(cli, postgres, postgres_app):
    app = postgres_app(postgres)
    app.sql("ALTER ROLE {role} SUPERUSER")
    reads = {"command": ["sed", "s/^DATABASE_URL=//", str(cli.env_file)]}
    app.configure(provider={"admin": reads}, store={"reload": "none"})
    app.rotate(expect=0)
    status(cli, "--verify", expect=0)


def test_a_named_profile_that_is_not_in_force_is_open_and_an_ack_holds(cli, postgres, postgres_app):
    app = postgres_app(postgres)
    app.sql("ALTER TABLE {role}.items ENABLE ROW LEVEL SECURITY")
    app.configure(store={"reload": "none"})
    assert "read-only profile" in app.run("plan", "--privileges", "read-only", expect=3)["next"]
    assert "read-only profile" in app.rotate("--privileges", "read-only", expect=3)["next"]
    assert app.may("INSERT INTO items (note) VALUES ('still')")
    app.rotate("--privileges", "keep", expect=3)
    ack(cli, "DATABASE_URL")
    app.rotate("--privileges", "read-only", expect=0)


def test_a_profile_that_is_applied_later_closes_its_work(cli, postgres, postgres_app):
    app = postgres_app(postgres)
    app.sql("ALTER TABLE {role}.items ENABLE ROW LEVEL SECURITY")
    app.configure(store={"reload": "none"})
    app.rotate("--privileges", "read-only", expect=3)
    app.sql("ALTER TABLE {role}.items DISABLE ROW LEVEL SECURITY")
    app.rotate("--privileges", "read-only", expect=0)
    assert not app.may("INSERT INTO items (note) VALUES ('no')")
    status(cli, expect=0)


def test_status_tells_of_an_acknowledged_value_that_is_still_stored(cli):
    kept = {"STRIPE_KEY": STRIPE, "GITHUB_TOKEN": "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"}
    cli.configure([], [cli.dotenv()])
    cli.deploy(kept)
    cli.leak(kept)
    cli.rotate(expect=3)
    cli.deploy(kept | {"GITHUB_TOKEN": kept["GITHUB_TOKEN"].replace("aB3", "zZ9")})
    assert ack(cli, "STRIPE_KEY").json["closed"][0]["still_in"] == [str(cli.env_file)]
    ack(cli, "GITHUB_TOKEN")
    result = status(cli, expect=0)
    assert "still holds the exposed value" in result.credential("STRIPE_KEY")["warnings"][0]
    replaced = result.credential("GITHUB_TOKEN")
    assert not replaced["warnings"] and not replaced["next"] and "advice" not in replaced


def test_status_advises_rotating_what_is_live_and_verify_sees_through_an_ack(
    small_world, cli, openai
):
    small_world.configure({"check": ["false"]})
    cli.rotate(expect=1)
    advice = status(cli, expect=3).credential(KEY)["next"]
    assert f"`credturn rotate --variable {KEY}`" in advice and "credturn ack" not in advice
    ack(cli)
    seen = status(cli, "--verify", expect=3).credential(KEY)
    assert (seen["state"], seen["old_live"]) == ("exposed", True) and openai.works(small_world.old)
    assert "still holds" in seen["warnings"][0]
    small_world.configure()
    cli.run("rotate", "--variable", KEY, "--yes", expect=0)
    status(cli, "--verify", expect=0)


def test_optional_advice_has_a_heading_of_its_own(small_world, cli, openai):
    cli.configure([openai])
    said = cli.run("rotate", cli.report, "--output", "new.env", "--yes", expect=0).out
    assert "  - hand the replacement" in said.partition("Optional:")[2]


def test_an_exposure_does_not_wait_for_a_login_in_use(cli, postgres, postgres_app):
    app = postgres_app(postgres)
    app.configure(store={"reload": "none"})
    with psycopg.connect(app.first):
        assert cli.run("rotate", "--due", "--yes", "--json", expect=0).states == ["pending"]
        second = app.url
        app.leak()
        assert cli.rotate(expect=0).states == ["rotated", "rotated"]
    assert not accepts(app.first) and not accepts(second) and accepts(app.url)


@pytest.mark.parametrize("text", ["HOME=/root\nLAST=login with {}\n", "the tool said {}\n"])
def test_a_password_in_its_grace_is_searched_for_too(cli, postgres, postgres_app, text):
    app = postgres_app(postgres)
    app.configure(store={"reload": "none"})
    cli.run("rotate", "--due", "--grace", "1h", "--yes", expect=0)
    cli.report.write_text(text.format(part(app.first, "password")))
    assert cli.rotate(expect=0).states == ["rotated"]
    assert not accepts(app.first) and accepts(app.url)
    cli.rotate(expect=0)


def test_free_text_that_an_unread_store_might_explain_is_no_all_clear(cli):
    cli.configure([], [{"type": "command", "read": ["false"], "write": ["true"]}])
    cli.leak({"HOME": "/root", "LAST": "login with Harbor7Kite42x"})
    assert "could not be read" in cli.rotate(expect=3).json["reports"][0]["incomplete"]


def test_advice_names_the_variable_as_the_store_does(small_world, cli):
    cli.report.write_text(f'{{"content": "key {small_world.old[KEY]} and"}}')
    (credential,) = cli.rotate(expect=0).json["credentials"]
    assert f"--variable {KEY} --privileges workload" in credential["advice"][0]


def test_an_output_that_git_tracks_is_refused(small_world, cli, openai):
    cli.rotate("--output", "new.env", expect=0)
    for words in (["init", "-q"], ["add", "new.env"]):
        subprocess.run(["git", *words], cwd=cli.folder, check=True)
    before = cli.deployed()
    refused = rotate_again(cli, "--output", "new.env", expect=2)
    assert "rm --cached" in refused.json["error"]["hint"] and openai.works(before)
