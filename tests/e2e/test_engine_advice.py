"""What credturn says is true, and its advice works when it is followed to the letter."""

import json
import re
import subprocess

import pytest
from services.common import BINARY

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
    said = cli.run("revoke", cli.report, "--variable", KEY, "--yes", expect=0).out
    assert "leaves out 1 other" in said and "Nothing exposed" not in said
    assert "carries this out" not in cli.run("plan", cli.report, "--variable", KEY, expect=3).out
    assert "`rotate --reissue` in place of `revoke`" in said
    assert cli.rotate("--reissue", "--variable", KEY, expect=0).json["left_out"] == 1
    assert openai.works(cli.deployed())
