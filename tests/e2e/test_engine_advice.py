"""What credturn says is true, and its advice works when it is followed to the letter."""

import json
import re
import subprocess

import pytest
from services.common import BINARY
from services.postgres import accepts, part

KEY = "OPENAI_API_KEY"
pytestmark = pytest.mark.sanitized


def paste(cli, credential, more=""):
    """Run the last command of its advice in a shell."""
    command = re.findall(r"`credturn ([^`]*)`", credential["next"])[-1]
    line = f'"$0" {command} {more}'
    subprocess.run(["sh", "-c", line, BINARY], env=cli.env, cwd=cli.folder, check=True)


@pytest.mark.parametrize("name", ["api key logs/a b.txt:3 TOKEN", "it's; touch ran; $(X)_TOKEN"])
def test_a_name_stays_one_word_in_advice(cli, name):
    cli.report.write_text(json.dumps({name: "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"}))
    told = cli.rotate(expect=3).credential(name)
    reminded = cli.run("status", "--json", expect=3).credential(name)
    assert told["next"].split("`")[-2] == reminded["next"].split("`")[-2]
    paste(cli, told)
    cli.run("status", expect=0)
    assert not (cli.folder / "ran").exists()


def test_rights_come_back_as_advised(small_world, cli, openai):
    small_world.configure({"check": ["false"]})
    credential = cli.rotate("--revoke-first", expect=1).credential(KEY)
    assert not openai.allows(cli.deployed()[KEY], "list_files")
    small_world.configure()
    paste(cli, credential, "--yes")
    assert openai.allows(cli.deployed()[KEY], "list_files")


def test_what_variable_leaves_out_is_not_called_dead(small_world, cli, openai):
    cli.leak(small_world.old | openai.create("B_"))
    assert cli.run("scan", cli.report, "--json", expect=3).json["left_out"] == 0
    said = cli.run("revoke", cli.report, "--variable", KEY, "--yes", expect=3).out
    assert "leaves out 1 other" in said and "Nothing exposed" not in said
    assert "carries this out" not in cli.run("plan", cli.report, "--variable", KEY, expect=3).out
    assert "`rotate --reissue` in place of `revoke`" in " ".join(said.split())
    assert cli.rotate("--reissue", "--variable", KEY, expect=0).json["left_out"] == 1
    assert openai.works(cli.deployed())


def test_configuring_the_provider_as_advised_closes_the_work(cli, postgres):
    old = postgres.create()
    cli.deploy(old)
    cli.leak(old)
    cli.configure([], [cli.dotenv(reload="none")])
    assert cli.rotate(expect=3).states == ["refused"]
    cli.configure([postgres], [cli.dotenv(reload="none")])
    cli.rotate(expect=0)
    assert cli.run("status", "--json", expect=0).states == ["current"]


def test_a_masked_report_is_settled_once_its_store_is_named(small_world, cli, openai):
    key = small_world.old[KEY]
    cli.leak({"PATH": "/bin", KEY: f"{key[:12]}****{key[-4:]}"})
    cli.configure([openai])
    assert cli.rotate(expect=3).states == ["refused"]
    assert cli.run("status", "--json", expect=3).credential(KEY)["next"].count("ack") == 1
    small_world.configure()
    assert cli.rotate(expect=0).states == ["rotated"]
    assert cli.rotate(expect=0).states == ["already-dead"]
    assert cli.run("status", "--json", expect=0).states == ["current"]
    assert cli.run("evidence", "--since", "2020-01-01", "--format", "csv").out.count("\n") == 3
    small_world.assert_rotated()


def test_a_report_that_shows_nothing_of_a_value_may_be_a_new_leak(small_world, cli, openai):
    cli.leak({"PATH": "/bin", KEY: "***"})
    assert cli.rotate(expect=0).states == ["rotated"]
    cli.configure([openai])
    assert cli.rotate(expect=3).states == ["refused"]


def test_a_thief_is_locked_out_as_advised_where_no_store_holds_the_login(cli, postgres):
    old = postgres.create()
    user = part(old["DATABASE_URL"], "user")
    postgres.set_password(user, "the-thief's-own")
    cli.configure([postgres])
    cli.leak(old)
    told = cli.run("revoke", cli.report, "--yes", "--json", expect=3).credential("DATABASE_URL")
    assert "`rotate --reissue --output FILE`" in told["next"]
    assert "revoke" not in cli.rotate("--reissue", expect=3).credential("DATABASE_URL")["next"]
    cli.rotate("--reissue", "--output", "new.env", expect=0)
    assert not accepts(postgres.url(user, "the-thief's-own"))


def test_an_outage_is_the_first_thing_said(small_world, cli, openai):
    openai.inject(None, "error", times=None, status=403, when=lambda r: r.method == "POST")
    assert "no working" not in cli.rotate(expect=1).credential(KEY)["next"]
    advice = cli.rotate("--revoke-first", expect=1).credential(KEY)["next"]
    assert advice.startswith("the application has no working credential")
