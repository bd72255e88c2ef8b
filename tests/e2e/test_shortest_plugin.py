"""The plugin with which docs/plugins.md opens, built and configured as it says."""

import re

import yaml
from services.common import ROOT
from services.server import output


def first_block(language):
    manual = (ROOT / "docs/plugins.md").read_text()
    return re.search(rf"```{language}\n(.*?)```", manual, re.DOTALL)[1]


def test_the_shortest_plugin_takes_a_rotation(cli, postgres, plugin_environment):
    (cli.folder / "folder.c").write_text(first_block("c"))
    output("sh", "-ec", f"cd '{cli.folder}'\n{first_block('sh')}", env=plugin_environment)
    secrets = cli.folder / "secrets"
    secrets.mkdir()
    config = yaml.safe_load(first_block("yaml"))
    store = {**config["stores"][0], "path": str(secrets), "reload": "none"}
    cli.configure([postgres], [store], plugins=config["plugins"])
    leaked = postgres.create()
    cli.leak(leaked)

    assert cli.rotate(expect=0).states == ["rotated"]

    assert postgres.works({file.name: file.read_text() for file in secrets.iterdir()})
    assert not postgres.works(leaked)
    assert (secrets / "DATABASE_URL").stat().st_mode & 0o777 == 0o600
    cli.run("doctor", expect=0)
