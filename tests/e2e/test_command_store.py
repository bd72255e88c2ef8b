"""The command store's own behaviour, and the worked examples in configs/stores/."""

import json
import os
import shutil
from pathlib import Path

import pytest
import yaml
from services.command import script
from services.common import ROOT, program
from services.server import output


@pytest.fixture
def leak(incident, openai, command_store):
    return incident([openai], [command_store])


def example(cli, openai, name, replacements):
    """Use a shipped configuration, with the test's provider and these words replaced."""
    folder = shutil.copytree(ROOT / "configs/stores", cli.folder / "example")
    text = (folder / name).read_text()
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    config = {**yaml.safe_load(text), "providers": [openai.config()], "state": str(cli.state)}
    (folder / name).write_text(yaml.dump(config))
    folder.chmod(0o700)
    (folder / name).chmod(0o600)
    cli.env.update(openai.admin_env(), CREDTURN_CONFIG=str(folder / name))


@pytest.mark.sanitized
def test_write_gets_what_read_printed_but_for_the_secret(cli, leak, openai, command_store):
    key = leak.leaked["OPENAI_API_KEY"]
    printed = f'{{ "z": 1.50, "id": {10**30},\n\t"llm": {{"keys": ["\\u00e9", "{key}"]}} }}\n'
    command_store.file.write_text(printed)

    assert cli.rotate(expect=0).states == ["rotated"]

    fresh = command_store.get()["llm"]["keys"][1]
    assert openai.works({"OPENAI_API_KEY": fresh})
    assert command_store.file.read_text() == printed.replace(key, fresh)


def test_commands_see_only_the_secrets_in_pass_env(cli, leak, command_store):
    for path in (command_store.read, command_store.write):
        Path(path).write_text(Path(path).read_text().replace("set -eu", 'env >>"$HOME/seen"'))
    leak.configure(pass_env=["STORE_TOKEN"])
    env = {"STORE_TOKEN": "Zk3v9QmX7pLw2RtY", "OTHER_TOKEN": "Hq8n4VcB6sJd1KfE"}

    leak.assert_rotated(cli.rotate(env=env, expect=0))

    seen = (cli.folder / "home/seen").read_text()
    assert env["STORE_TOKEN"] in seen
    hidden = [env["OTHER_TOKEN"], *cli.secrets, *leak.providers[0].admin_env().values()]
    assert not [secret for secret in hidden if secret in seen and not secret.startswith("http")]


def test_an_edit_between_read_and_write_is_kept(cli, leak, openai, command_store, hooks):
    edits = {}

    def edit_after_each_early_read():
        if openai.changes and len(edits) < 3:
            edits[f"RIVAL_{len(edits)}"] = "first"
            command_store.put(edits)

    tell = hooks.command(edit_after_each_early_read)
    leak.configure(read=["sh", "-c", f'{command_store.read} && "$@"', "sh", *tell])
    assert leak.assert_rotated(cli.rotate(expect=0)).items() >= edits.items()
    assert len(edits) == 3


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("cat secrets.json >&2; exit 4", "exited with status 4"),
        ("echo welcome; cat secrets.json", "it is not valid JSON (line 1)"),
        ("echo '[]'", "it is not a JSON object"),
        ("true", "it is not valid JSON"),
    ],
)
def test_a_failing_read_changes_nothing(cli, leak, openai, command_store, body, words):
    script(Path(command_store.read), body)
    assert words in cli.rotate(expect=1).out
    assert not openai.changes


def test_a_hanging_read_is_ended(cli, leak):
    leak.configure(read=["sleep", "600"], hook_timeout="200ms")
    assert "did not finish in time" in cli.rotate(expect=1).out


def test_a_failing_write_withdraws_the_replacement(cli, leak, command_store):
    script(Path(command_store.write), "cat >&2; exit 5")
    assert "exited with status 5" in cli.rotate(expect=1).out
    leak.assert_untouched()


def test_a_write_only_store_must_name_its_variables(cli, leak, openai):
    cli.configure([openai], [{"type": "command", "write": ["true"]}])
    assert "must name what it holds" in cli.rotate(expect=2).err


@pytest.fixture
def write_only(cli, openai, postgres):
    """A store that declares an OpenAI key and a database URL, and logs what it is given."""
    leaked = {**openai.create(), **postgres.create()}
    write = script(cli.folder / "put", "cat >>written")
    entry = {"type": "command", "write": [write], "variables": [*leaked, "UNRELATED"]}
    entry["reload"] = "none"
    cli.configure([openai, postgres], [entry])
    cli.leak(leaked)
    return entry, leaked


def written(cli):
    return [json.loads(line) for line in (cli.folder / "written").read_text().splitlines()]


@pytest.mark.sanitized
def test_a_write_only_store_gets_whole_changed_values(cli, openai, postgres, write_only):
    _, leaked = write_only
    assert "write-only" in cli.run("plan", cli.report, expect=3).out

    assert cli.rotate(expect=0).states == ["rotated", "rotated"]

    (values,) = written(cli)
    assert values.keys() == leaked.keys()
    for provider in (openai, postgres):
        assert provider.works(values)
        assert not provider.works(leaked)


def test_a_write_only_store_is_rolled_back_by_writing_the_old_values(
    cli, openai, postgres, write_only
):
    entry, leaked = write_only
    cli.configure([openai, postgres], [{**entry, "check": ["false"]}])
    cli.rotate("--privileges", "keep", expect=1)
    assert [values == leaked for values in written(cli)] == [False, True]
    assert openai.works(leaked)
    assert postgres.works(leaked)


def test_a_write_only_store_that_fails_halfway_gets_the_old_values_back(cli, write_only):
    _, leaked = write_only
    script(cli.folder / "put", 'cat >>written; test "$(wc -l <written)" -gt 1')
    assert cli.rotate(expect=1).states == ["failed", "failed"]
    assert [values == leaked for values in written(cli)] == [False, True]


def test_the_sops_example(cli, openai):
    leaked, sops = openai.create(), program("sops", "stores")
    identity, file = cli.folder / "age.key", cli.folder / "secrets.enc.yaml"
    output(program("age-keygen"), "-o", identity)
    recipient = output(program("age-keygen"), "-y", identity).strip()
    plain = f"# the agent's\nport: 8080\nllm:\n    keys:\n        - {leaked['OPENAI_API_KEY']}\n"
    file.write_text(plain)
    output(sops, "encrypt", "--age", recipient, "--in-place", file)
    (port_line,) = [line for line in file.read_text().splitlines() if line.startswith("port:")]
    cli.env["SOPS_AGE_KEY_FILE"] = str(identity)
    cli.env["PATH"] += os.pathsep + str(Path(sops).parent)
    replacements = {"/srv/agent": str(cli.folder), "[systemctl, restart, agent]": "none"}
    example(cli, openai, "sops.yaml", replacements)
    cli.leak(leaked)

    assert cli.rotate(expect=0).states == ["rotated"]

    decrypted = output(sops, "decrypt", file, env=cli.env)
    (fresh,) = yaml.safe_load(decrypted)["llm"]["keys"]
    assert decrypted == plain.replace(leaked["OPENAI_API_KEY"], fresh)
    assert openai.works({"OPENAI_API_KEY": fresh})
    assert not openai.works(leaked)
    assert fresh not in file.read_text()
    assert port_line in file.read_text()
    assert list(cli.folder.glob("secrets.enc*")) == [file]


def test_the_github_example(cli, openai):
    leaked, tools = openai.create(), cli.folder / "bin"
    tools.mkdir()
    script(tools / "gh", 'echo "$GH_TOKEN $*" >>calls; cat >value')
    cli.env["PATH"] = f"{tools}{os.pathsep}{cli.env['PATH']}"
    example(cli, openai, "github-secrets.yaml", {})
    cli.leak(leaked)

    assert cli.rotate(env={"GH_TOKEN": "Zk3v9QmX7pLw2RtY"}, expect=0).states == ["rotated"]

    call = "Zk3v9QmX7pLw2RtY secret set OPENAI_API_KEY --repo example/agent\n"
    assert (tools / "calls").read_text() == call
    assert openai.works({"OPENAI_API_KEY": (tools / "value").read_text()})
    assert not openai.works(leaked)
