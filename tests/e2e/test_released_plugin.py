"""A plugin that was built on the headers of ABI 1.0 works as it did then."""

import secrets

import pytest
from services.common import ROOT
from services.server import output

pytestmark = pytest.mark.sanitized
RELEASED = ROOT / "tests/e2e/data/abi-1.0"


class Tokens:
    """The plugin's service and store, with one token that has leaked."""

    def __init__(self, cli, provider="tokens", store="token-file", check="true"):
        self.folder, self.file = cli.folder / "tokens", cli.folder / "token"
        self.old = f"tok_{secrets.token_hex(16)}"
        self.folder.mkdir()
        (self.folder / self.old).touch()
        self.file.write_text(self.old)
        cli.leak({"SERVICE_TOKEN": self.old})
        cli.secrets.add(self.old)

        plugin = cli.folder / "tokens.so"
        flags = [f'-DPROVIDER="{provider}"', f'-DSTORE="{store}"', f"-I{RELEASED}"]
        output("cc", "-shared", "-fPIC", *flags, "-o", plugin, RELEASED / "tokens.c")
        plugin.chmod(0o755)
        cli.configure(
            [{"type": provider, "path": str(self.folder)}],
            [{"type": store, "path": str(self.file), "reload": "none", "check": [check]}],
            plugins=[str(plugin)],
        )

    @property
    def valid(self):
        return [file.name for file in self.folder.glob("tok_*")]

    def assert_rotated(self):
        assert self.valid == [self.file.read_text()] != [self.old]


def test_it_rotates_after_a_leak(cli):
    tokens = Tokens(cli)
    assert cli.rotate(expect=0).states == ["rotated"]
    tokens.assert_rotated()
    cli.run("status", "--verify", expect=0)
    cli.run("doctor", expect=0)


def test_it_rotates_on_a_schedule(cli):
    tokens = Tokens(cli)
    assert cli.run("rotate", "--due", "--yes", "--json", expect=0).states == ["rotated"]
    tokens.assert_rotated()


def test_it_rolls_back(cli):
    tokens = Tokens(cli, check="false")
    assert cli.rotate(expect=1).states == ["failed"]
    assert tokens.valid == [tokens.file.read_text()] == [tokens.old]


def test_its_way_back_in_stays_open_until_it_is_acknowledged(cli):
    tokens = Tokens(cli)
    (tokens.folder / "intruder").touch()
    assert "someone left a token" in cli.rotate(expect=3).out
    tokens.assert_rotated()
    cli.run("status", expect=3)
    cli.run("ack", "SERVICE_TOKEN", "--note", "removed it", expect=0)
    cli.run("status", expect=0)


def test_it_takes_the_place_of_built_ins_of_its_names(cli):
    tokens = Tokens(cli, provider="openai", store="dotenv")
    assert cli.rotate(expect=0).credential("SERVICE_TOKEN")["provider"] == "openai"
    tokens.assert_rotated()
