"""`log` and its subcommands, on histories written by an independent implementation."""

import json
import os
import re
import subprocess
import sys

import pytest
from services.common import BINARY, ROOT
from services.trail import Chain, Trail, members

DAY = 86400
START = 1735689600  # 2025-01-01
OTHER_KEY = "another key that is long enough to be one"


@pytest.fixture
def history(trail):
    for day, name in enumerate(["DATABASE_URL", "OPENAI_API_KEY", "DATABASE_URL"]):
        about = {"variables": [name], "fingerprint": f"f{day}"}
        events = [(1, "planned", about), (2, "proven", about | {"proof": "401 twice"})]
        trail.run(f"run-{day}", START + day * DAY + 3600, events, reason="quarterly")
    return trail


@pytest.fixture
def export(cli, history):
    (cli.folder / "key.pem").write_text(cli.run("log", "key", expect=0).out)
    return cli.run("log", "export", expect=0).out.splitlines()


def verify(cli, lines, *more):
    """Verify as an auditor would, with no state and no configuration."""
    (cli.folder / "export.jsonl").write_text("".join(line + "\n" for line in lines))
    arguments = ["log", "verify", "export.jsonl", "--key", "key.pem", "--json", *more]
    result = cli.run(*arguments, env={"CREDTURN_CONFIG": "/nonexistent"})
    assert result.code == (0 if result.json["intact"] else 1)
    return result.json


def rechained(lines, chain):
    bodies = [re.fullmatch(r'\{"seq":\d+,(.*),"hash":"\w+"\}', line)[1] for line in lines]
    return [chain.extend(body) for body in bodies]


def forgeries(export):
    """Each forged export, with the first record that cannot be trusted."""
    records, checkpoint = export[:-1], export[-1]
    for at in range(len(records)):
        yield [*export[:at], export[at].replace("oncall", "intern"), *export[at + 1 :]], at + 1
        yield export[:at] + export[at + 1 :], at + 1
        yield [*export[:at], export[at + 1], export[at], *export[at + 2 :]], at + 1
        yield export[:at], at + 1
    yield records, len(records) + 1
    yield [*export, records[-1]], len(records) + 1
    yield [*rechained([*records, records[-1]], Chain()), checkpoint], len(records) + 1
    edited = [line.replace("401 twice", "never tried") for line in records]
    yield [*rechained(edited, Chain()), checkpoint], 1
    stranger = Chain(OTHER_KEY)
    yield [*rechained(edited, stranger), stranger.checkpoint()], 1
    stranger.key_id = Chain().key_id
    yield [*rechained(edited, Chain()), stranger.checkpoint()], 1


@pytest.mark.sanitized
def test_filters(cli, history):
    def shown(*arguments):
        return [r["seq"] for r in cli.run("log", "--json", *arguments, expect=0).json["records"]]

    assert shown() == list(range(1, 13))
    assert shown("--run", "run-1") == [5, 6, 7, 8]
    assert shown("--run", "run") == []
    assert shown("--variable", "DATABASE_URL") == [2, 3, 10, 11]
    assert shown("--since", "2025-01-02", "--until", "2025-01-02") == [5, 6, 7, 8]
    assert shown("--until", "2025-01-01T02:00:01+01:00") == [1, 2]
    assert shown("--since", "1h") == []


@pytest.mark.sanitized
def test_text_is_grouped_by_run_and_printable(cli, trail):
    about = {"variables": ["A\x1b[2J\nB"], "state": "failed", "error": "no\rway"}
    trail.run("run-0", START, [(1, "outcome", about)], reason="INC-7")
    lines = cli.run("log", expect=0).out.splitlines()
    assert lines[0] == "run run-0 by oncall on web-1"
    assert lines[1] == "2025-01-01T00:00:00Z  run-started   rotate; reason: INC-7"
    assert len(lines) == 4
    assert all(line.isprintable() for line in lines)
    trail.run("run-1", START, sudo_user="ada")
    assert "run run-1 by ada as oncall on web-1\n" in cli.run("log", expect=0).out


@pytest.mark.parametrize(
    "arguments",
    [
        ["log", "--since", "yesterday"],
        ["log", "--until", "2025-02-30"],
        ["evidence", "--since", "2025-02-01", "--until", "2025-01-01"],
    ],
)
def test_a_bad_date_gets_an_example(cli, history, arguments):
    assert "2026-01-" in cli.run(*arguments, expect=2).err


@pytest.mark.sanitized
def test_no_state_is_not_an_intact_one(cli):
    assert cli.run("log", "--json", expect=0).json["records"] == []
    for command in ["log verify", "log export", "log key", "log checkpoint", "evidence"]:
        assert "there is no state in" in cli.run(*command.split(), expect=2).err
    assert not cli.state.exists()


@pytest.mark.sanitized
def test_an_intact_trail_says_what_was_not_checked(cli, export):
    text = cli.run("log", "verify", expect=0).out
    assert text.startswith("intact: 12 records, signed up to record 12")
    assert "original key" in text
    assert "rolled back" in text
    (cli.folder / "kept.json").write_text(json.dumps(json.loads(export[-1]), indent=2), "utf-8-sig")
    assert verify(cli, export, "--checkpoint", "kept.json")["not_checked"] == []
    cli.run("log", "verify", "-", input="\n".join(export), expect=0)


def test_every_forgery_of_an_export_is_named(cli, export):
    for lines, first_bad in forgeries(export):
        verdict = verify(cli, lines)
        assert verdict["first_bad"] == first_bad, verdict
        assert f"record {first_bad}" in verdict["problem"]
    assert "carriage return" in verify(cli, [line + "\r" for line in export])["problem"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_export_saved_by_windows_is_told_from_a_forgery(cli, export, encoding):
    saved = cli.run("log", "export", expect=0).out.encode(encoding)
    result = cli.run("log", "verify", "-", input=saved, expect=1)
    assert "record 1 starts with a byte-order mark" in result.out


def test_the_documented_verifier_agrees(cli, export):
    page = (ROOT / "docs/audit-trail.md").read_text()
    (cli.folder / "verify.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])

    def accepts(lines):
        (cli.folder / "export.jsonl").write_text("".join(line + "\n" for line in lines))
        argv = [sys.executable, "verify.py", "export.jsonl", "key.pem"]
        return subprocess.run(argv, cwd=cli.folder, capture_output=True).returncode == 0

    assert accepts(export)
    forged = [lines for lines, _ in forgeries(export)]
    assert not any(accepts(lines) for lines in forged[4:8] + forged[-6:])


@pytest.mark.sanitized
def test_a_rollback_shows_against_a_kept_checkpoint(cli, history, export):
    backup = (cli.state / "state.db").read_bytes()
    (cli.folder / "early.json").write_text(cli.run("log", "checkpoint", expect=0).out)
    end = history.chain.seq, history.chain.hash
    history.run("run-3", START + 3 * DAY)
    (cli.folder / "late.json").write_text(cli.run("log", "checkpoint", expect=0).out)
    assert "after 12" in cli.run("log", "verify", "--checkpoint", "early.json", expect=0).out

    (cli.state / "state.db").write_bytes(backup)
    cli.run("log", "verify", expect=0)
    assert verify(cli, export, "--checkpoint", "late.json")["first_bad"] == 13
    kept = ["log", "verify", "--checkpoint", "late.json"]
    assert "record 13 is missing: the trail was rolled back" in cli.run(*kept, expect=1).out

    history.chain.seq, history.chain.hash = end
    history.run("run-4", START + 4 * DAY)
    assert "rolled back or replaced" in cli.run(*kept, expect=1).out
    (cli.folder / "late.json").write_text(Chain(OTHER_KEY).checkpoint())
    assert "did not sign the kept checkpoint" in cli.run(*kept, expect=1).out


@pytest.mark.sanitized
def test_the_tail_of_a_killed_run_is_reported_and_exported(cli, history, export):
    history.run("run-3", START + 3 * DAY, [(1, "planned", {})], finish=False)
    assert "records 13 to 14 have no signature yet" in cli.run("log", "verify", expect=0).out
    assert cli.run("log", "checkpoint", expect=0).json["seq"] == 12
    assert verify(cli, cli.run("log", "export", expect=0).out.splitlines())["signed"] == 14


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("statement", "first_bad"),
    [
        ("UPDATE credturn_trail SET line = replace(line, '401', '200') WHERE seq = 7", 7),
        ("UPDATE credturn_trail SET line = 'x' WHERE seq = 7", 7),
        ("DELETE FROM credturn_trail WHERE seq = 2", 2),
        ("DELETE FROM credturn_trail WHERE seq > 8", 9),
        ("INSERT INTO credturn_trail SELECT -1, line FROM credturn_trail WHERE seq = 3", 1),
        ("UPDATE credturn_checkpoints SET line = replace(line, '2025', '2024')", 1),
        ("DELETE FROM credturn_meta WHERE name = 'head'", 13),
    ],
)
def test_an_edited_state_is_named(cli, history, export, statement, first_bad):
    history.sql(statement)
    assert cli.run("log", "verify", "--json", expect=1).json["first_bad"] == first_bad
    assert "tampered with" in cli.run("log", "export", expect=1).err
    assert cli.run("evidence", expect=1).out == ""


@pytest.mark.sanitized
def test_a_replaced_state_shows_against_a_kept_key(cli, export):
    Trail(cli.folder / "other", OTHER_KEY).run("run-0", START)
    other = ["log", "verify", "--state", cli.folder / "other"]
    cli.run(*other, expect=0)
    assert "the state signs with key" in cli.run(*other, "--key", "key.pem", expect=1).out


@pytest.mark.sanitized
def test_unusable_files_are_bad_input(cli, export):
    (cli.folder / "junk").write_text("{}")
    assert "not an Ed25519 public key" in cli.run("log", "verify", "--key", "junk", expect=2).err
    assert "not a checkpoint" in cli.run("log", "verify", "--checkpoint", "junk", expect=2).err
    for unreadable in ["missing", "."]:
        assert "cannot read" in cli.run("log", "verify", unreadable, expect=2).err


def test_an_export_to_a_full_disk_fails(cli, history):
    with open("/dev/full", "w") as full:
        argv = [BINARY, "log", "export"]
        done = subprocess.run(argv, env=cli.env, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert "No space left" in done.stderr


def test_a_long_trail_verifies_in_little_memory(cli, trail):
    record = members(START, "run-0", "progress", padding="x" * 600)
    trail.append(record for _ in range(60_000))
    trail.run("run-1", START)
    limited = ["prlimit", f"--data={24 << 20}", BINARY, "log", "verify", "--json"]
    done = subprocess.run(limited, env=cli.env, capture_output=True, check=True)
    assert json.loads(done.stdout)["signed"] == 60_002


@pytest.mark.parametrize("command", [["log", "export"], ["evidence", "--format", "html"]])
def test_a_reader_that_has_left_causes_no_message(small_world, cli, command):
    cli.rotate(expect=0)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([BINARY, *command], env=cli.env, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")
