"""Arguments, help and printing."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
import unicodedata

import pytest
from services.common import BINARY, ROOT

pytestmark = pytest.mark.sanitized

SECRET = "Zq8vK1xwP0aLm3Tt9Rb"
TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"


def test_version(cli):
    expected = f"credturn {(ROOT / 'VERSION').read_text()}"
    assert cli.run("--version", expect=0).out == expected
    assert cli.run("rotate", "--version", expect=0).out == expected


def test_no_command_is_bad_usage(cli):
    result = cli.run(expect=2)
    assert result.out == ""
    assert result.err == cli.run("--help", expect=0).out == cli.run("help", expect=0).out


def test_help_has_three_spellings_and_needs_no_configuration(cli):
    cli.env["CREDTURN_CONFIG"] = "missing"
    page = cli.run("help", "log", "verify", expect=0).out
    assert page.startswith("Usage: credturn log verify ")
    assert cli.run("log", "verify", "--help").out == cli.run("-h", "log", "verify").out == page


@pytest.mark.parametrize(
    "arguments",
    [
        ["scan", "leak.txt", "--json", "--jobs", "2"],
        ["--json", "--jobs", "2", "scan", "leak.txt"],
        ["--format", "env", "scan", "--jobs=2", "leak.txt", "--json", "--json", "-q"],
        ["scan", "--json", "--", "--help"],
        ["--state", "scan", "scan", "--json", "scan"],
        ["scan", "--json", "-"],
    ],
)
def test_options_stand_anywhere(cli, arguments):
    text = cli.leak({"GITHUB_TOKEN": TOKEN}).read_text()
    for name in ("--help", "scan"):
        (cli.folder / name).write_text(text)
    result = cli.run(*arguments, input=text if "-" in arguments else None, expect=3)
    assert result.json["variables"] == ["GITHUB_TOKEN"]


@pytest.mark.parametrize(
    ("arguments", "message", "hint"),
    [
        ("rotat", 'unknown command "rotat"', 'did you mean "credturn rotate"?'),
        ("help rotat", 'unknown command "rotat"', 'did you mean "credturn rotate"?'),
        ("banana", 'unknown command "banana"', '"credturn --help" lists the commands'),
        ("log verfy", 'unknown command "log verfy"', 'did you mean "credturn log verify"?'),
        ("state", 'unknown command "state"', 'did you mean "credturn state move"?'),
        ("scan --jsno", "unknown option --jsno", "did you mean --json?"),
        ("scan --jso", "unknown option --jso", "did you mean --json?"),
        ("rotate --revoke-firs", "unknown option --revoke-firs", "did you mean --revoke-first?"),
        ("rotate -yes", "unknown option -yes", "did you mean --yes?"),
        ("scan -y", '"scan" has no option -y', "it belongs to"),
        ("scan -json", "unknown option -json", "did you mean --json?"),
        ("rotate --revoke_first", "unknown option --revoke_first", "did you mean --revoke-first?"),
        ("--confg a scan", "unknown option --confg", "did you mean --config?"),
        ("scan --banana", "unknown option --banana", 'see "credturn scan --help"'),
        ("scan --due", '"scan" has no option --due', "it belongs to"),
        ("doctor now", '"doctor" takes no argument besides options', "credturn doctor --help"),
        ("help scan plan", "help takes one command", ""),
        ("scan --store", "--store needs a value: --store PATH", ""),
        ("scan --store=", "--store needs a value: --store PATH", ""),
        ("scan --store --quiet", "--store needs a value: --store PATH", ""),
        ("status --store -", "--store must be a file, since credturn writes to it", ""),
        ("rotate --yes=no", "--yes takes no value", ""),
        ("scan --state a --state b", "--state is given twice", ""),
        ("rotate --strategy x", "--strategy must be auto, successor or in-place", ""),
        *[
            (f"scan --jobs {jobs}", "--jobs must be a number from 1 to 1024", "")
            for jobs in ("0", "-1", "2x", "1025", "9" * 30)
        ],
    ],
)
def test_bad_usage(cli, arguments, message, hint):
    result = cli.run(*arguments.split(), expect=2)
    first, _, rest = result.err.partition("\n")
    assert (result.out, first) == ("", f"credturn: {message}")
    assert hint in rest


def test_bad_usage_under_json_is_json(cli):
    error = {"message": "unknown option --stor", "hint": "did you mean --store?", "exit": 2}
    assert cli.run("scan", "--stor", "--json", expect=2).json == {"schema": 1, "error": error}


@pytest.mark.parametrize(
    "arguments",
    [
        "{}",
        "-- {}",
        "log {}",
        "help {}",
        "doctor {}",
        "scan {}",
        "scan KEY={}",
        "rotate postgres://app:{}@db/app",
        "scan --{}",
        "scan -p{}",
        "scan --password={}",
        "--password {} scan",
        "scan --json={}",
        "scan --jobs {}",
        "rotate --privileges {}",
        "status --config {}",
        "status --store postgres://app:{}@db/app",
    ],
)
def test_an_argument_that_may_be_a_secret_is_not_repeated(cli, arguments):
    cli.secrets.add(SECRET)
    assert cli.run("--json", *arguments.format(SECRET).split(), expect=2).json["error"]["message"]


def test_a_missing_report_is_named(cli):
    assert "leak-2026-12-01.txt" in cli.run("scan", "leak-2026-12-01.txt", expect=2).err


def test_a_path_need_not_be_utf8(cli):
    name = os.fsdecode(b"caf\xe9.env")
    (cli.folder / name).write_text(f"GITHUB_TOKEN={TOKEN}\n")
    assert cli.run("scan", name, "--store", name, "--json", expect=3).states == ["manual"]


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
@pytest.mark.parametrize("arguments", ["--version", "scan leak.txt", "scan leak.txt --json"])
def test_a_failed_write_is_an_error(cli, arguments, redirection):
    cli.leak({f"TOKEN_{n}": f"{TOKEN[:-3]}{n:03}" for n in range(200)})
    script = f"'{BINARY}' {arguments} {redirection}"
    done = subprocess.run(script, shell=True, env=cli.env, cwd=cli.folder, capture_output=True)
    assert done.returncode == 1
    assert b"cannot write to standard output" in done.stderr


def test_verbose_speaks_on_standard_error(cli):
    quiet, verbose = cli.run("status", expect=0), cli.run("status", "-v", expect=0)
    assert (quiet.err, verbose.out) == ("", quiet.out)
    assert f"debug: configuration: {cli.env['CREDTURN_CONFIG']}\n" in verbose.err


def on_terminal(cli, *arguments, **env):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    shown = b""
    with subprocess.Popen([BINARY, *arguments], env=cli.env | env, cwd=cli.folder, **streams):
        os.close(theirs)
        try:
            while chunk := os.read(ours, 65536):
                shown += chunk
        except OSError:  # how Linux says that the other side has closed
            pass
    os.close(ours)
    return shown.decode().replace("\r\n", "\n")


def columns(line):
    return sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in line)


def test_a_terminal_gets_80_columns_and_a_pipe_gets_whole_lines(cli):
    long = "THE_" + "VERY_" * 9 + "LONG_TOKEN"
    cli.report.write_text(f'{{"{long}": "{TOKEN}", "{"鍵" * 25}_TOKEN": "{TOKEN[:-1]}x"}}')
    shown = on_terminal(cli, "scan", "leak.txt", "-q", NO_COLOR="1")
    assert "\x1b" not in shown
    assert max(map(columns, shown.splitlines())) <= 80
    piped = cli.run("scan", "leak.txt", expect=3).out
    assert long in piped
    assert sorted("".join(shown.split())) == sorted("".join(piped.split()))


def test_colour_and_progress_need_a_capable_terminal(cli):
    shown = on_terminal(cli, "doctor", "--state", "/" + "long/" * 30)
    assert f"checking /{'long/' * 30}"[:79] + "\r" in shown
    assert re.search(r"\x1b\[[\d;]+mfailed", shown)
    assert re.search(r"checking [^\n]*\r\x1b\[K", shown)
    assert "checking" not in on_terminal(cli, "doctor", "--quiet")
    assert "\x1b" not in on_terminal(cli, "doctor", TERM="dumb")
    piped = cli.run("doctor")
    assert "\x1b" not in piped.out
    assert piped.err == ""


def test_control_characters_never_reach_the_output(cli):
    for more in ([], ["--json"]):
        result = cli.run("doctor", "--offline", "--store", "a\x1b[2J\u202e\x9b.env", *more)
        assert "[2J" in result.out
        assert not re.search("[\x1b\u202e\x9b]", result.out + result.err)
