"""Loading real shared objects: the manual's plugin works, and faulty ones are refused."""

import os
import re
import subprocess
import sys

import pytest
from services.common import ROOT
from services.server import output

MANUAL = (ROOT / "docs/plugins.md").read_text()
ANNOUNCE = '__attribute__((constructor)) static void announce(void) { creat("ran", 0600); }\n'


def block(language):
    """The manual's block of code in this language for the jsonfile plugin."""
    blocks = re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)
    return next(code for code in blocks if "jsonfile" in code)


@pytest.fixture
def build(cli, plugin_environment):
    """Build and configure the manual's plugin as it says, with one piece of text replaced."""

    def build(old="", new=""):
        source = block("c")
        assert old in source
        (cli.folder / "jsonfile.c").write_text(source.replace(old, new, 1) + ANNOUNCE)
        output("sh", "-ec", f"cd '{cli.folder}'\n{block('sh')}", env=plugin_environment)
        cli.configure(plugins=["./jsonfile.so"])
        cli.leak({"EDITOR": "vi"})
        return cli.folder / "jsonfile.so"

    return build


def refusal(cli):
    said = cli.run("scan", cli.report, expect=2).err
    assert "jsonfile.so" in said
    return said


def test_the_manuals_plugin_passes_the_conformance_suite(cli, build):
    build()
    (cli.folder / "my_fixtures.py").write_text(block("python"))
    suite = ["tests/e2e/test_conformance_stores.py", "--store", "jsonfile", "-k", "not three"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "my_fixtures", "-p", "no:cacheprovider", *suite],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": str(cli.folder)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "3 passed" in done.stdout


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("= {CT_VERSION, NULL", "= {{2, 0}, NULL", "version 2 of the plugin ABI"),
        (".version = CT_VERSION", ".version = {0, 9}", "version 0 of the plugin ABI"),
        (".write = write_store,", "", 'lacks the required function "write"'),
        ("CT_PLUGIN(jsonfile)", "const ct_plugin misnamed", "does not export credturn_plugin"),
        ("{&jsonfile, NULL}", "{&jsonfile, &jsonfile, NULL}", 'already a store named "jsonfile"'),
        ("NULL, stores}", "NULL, NULL}", "no provider and no store"),
        ("close(file);", "void ct_future(void); ct_future();", "ct_future"),
        (
            "CT_PLUGIN(jsonfile) = {CT_VERSION, NULL",
            'static const ct_provider empty = {CT_VERSION, "empty"};\n'
            "CT_PLUGIN(jsonfile) = {CT_VERSION, (const ct_provider *const[]){&empty, NULL}",
            'lacks the required function "recognise"',
        ),
    ],
    ids=["major", "table", "function", "symbol", "name", "empty", "host function", "provider"],
)
def test_a_faulty_plugin_is_refused(cli, build, old, new, words):
    build(old, new)
    assert words in refusal(cli)


def test_a_later_minor_version_loads(cli, build):
    build(".version = CT_VERSION", ".version = {CT_ABI_MAJOR, CT_ABI_MINOR + 1}")
    cli.run("scan", cli.report, expect=0)
    assert (cli.folder / "ran").exists()


@pytest.mark.parametrize("mode", [0o757, 0o775], ids=["others", "group"])
def test_a_plugin_that_others_can_write_never_runs(cli, build, mode):
    build().chmod(mode)
    assert "writ" in refusal(cli)
    assert not (cli.folder / "ran").exists()


def test_a_plugin_in_a_folder_that_others_can_write_never_runs(cli, build):
    plugin, folder = build(), cli.folder / "open"
    folder.mkdir()
    folder.chmod(0o777)
    cli.configure(plugins=[str(plugin.rename(folder / plugin.name))])
    assert str(folder) in cli.run("scan", cli.report, expect=2).err
    assert not (cli.folder / "ran").exists()


def test_a_file_that_is_no_plugin_is_refused(cli, build):
    plugin = build()
    plugin.write_text("not a shared object\n")
    refusal(cli)
    plugin.unlink()
    refusal(cli)
