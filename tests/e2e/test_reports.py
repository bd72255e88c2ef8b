"""Reports through `credturn scan`. tests/unit/test_report_*.c compare the values themselves."""

import json
import os

import pytest
from fixtures.reports import ENVIRONMENT, PRODUCERS, SECRETS, exposed, produce

MIB = 1 << 20


def each_line(prefix):
    return lambda dump: b"".join(prefix + line for line in dump.splitlines(keepends=True))


DRESSINGS = {
    "title": lambda dump: b"Environment of the agent (2026-01-15):\n\n" + dump + b"\nDone.\n",
    "blank lines": lambda dump: dump.replace(b"\n", b"\n\n"),
    "crlf": lambda dump: dump.replace(b"\n", b"\r\n"),
    "bom": lambda dump: b"\xef\xbb\xbf" + dump,
    "utf-16": lambda dump: dump.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16be": lambda dump: ("\ufeff" + dump.decode()).encode("utf-16-be"),
    "utf-16 and a byte": lambda dump: dump.decode().encode("utf-16") + b"\n",
    "timestamps": each_line(b"2026-01-15T10:00:01.1000548Z "),
    "compose": each_line(b"\x1b[36magent-1  | \x1b[0m"),
    "runner result": lambda dump: json.dumps({"stdout": dump.decode(), "return_code": 0}),
}


def fingerprints(result):
    return {tuple(sorted(c["variables"])): c["fingerprint"] for c in result.json["credentials"]}


@pytest.fixture
def keyed(cli):
    """A state, so that scan's fingerprints are equal from run to run for equal values."""
    cli.run("rotate", cli.leak({"PATH": "/bin"}), "--yes", expect=0)


@pytest.mark.sanitized
@pytest.mark.parametrize("producer", PRODUCERS)
def test_every_producer_gives_the_same_credentials(scan, keyed, producer):
    expected = fingerprints(scan(json.dumps(ENVIRONMENT)))
    result = scan(produce(producer))
    assert all(expected.values())
    assert fingerprints(result) == expected
    assert exposed(result) == set(SECRETS)
    assert set(result.json["variables"]) >= set(ENVIRONMENT)


@pytest.mark.parametrize("producer", ["env", "bash-export", "pprint", "json"])
def test_dressing_changes_nothing(scan, keyed, producer):
    dump = produce(producer)
    plain = scan(dump)
    for name, dress in DRESSINGS.items():
        result = scan(dress(dump))
        assert result.json["variables"] == plain.json["variables"], name
        assert result.json["credentials"] == plain.json["credentials"], name
        assert result.json["reports"][0]["incomplete"] is None, name


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("tail", "why"),
    [(b"A", "middle of a character"), (b"\x00\xdcA\x00", "not valid UTF-16")],
)
def test_broken_utf16_is_incomplete(scan, tail, why):
    result = scan(produce("env").decode().encode("utf-16") + tail)
    assert exposed(result) == set(SECRETS)
    assert why in result.json["reports"][0]["incomplete"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_its_mark_is_refused_by_name(cli, encoding):
    (cli.folder / "dump").write_text(produce("env").decode(), encoding)
    assert "UTF-16" in cli.run("scan", "dump", expect=2).err


def test_several_reports_are_merged(cli, scan):
    other = cli.folder / "other.json"
    other.write_text(json.dumps({"COPY": SECRETS["ANTHROPIC_API_KEY"], "B_TOKEN": "opensesame"}))
    result = scan(produce("env"), other)
    assert result.credential("COPY")["variables"] == ["ANTHROPIC_API_KEY", "COPY"]
    assert exposed(result) == {*SECRETS, "COPY", "B_TOKEN"}


def test_standard_input(cli):
    result = cli.run("scan", "-", "--json", input=produce("environ"), expect=3)
    assert exposed(result) == set(SECRETS)
    assert result.json["reports"][0]["format"] == "nul"


def test_format_overrides_detection(scan, keyed):
    quoted = 'DB_PASSWORD="tiger"\n'
    assert fingerprints(scan(quoted)) == fingerprints(scan("DB_PASSWORD=tiger\n"))
    assert fingerprints(scan(quoted, "--format", "env")) != fingerprints(scan(quoted))
    assert "not a report in the format docker" in scan(quoted, "--format", "docker", expect=2).err
    assert "gitleaks" in scan(quoted, "--format", "csv", expect=2).err


@pytest.mark.sanitized
@pytest.mark.parametrize("shown", ["{name}", "{name}=***", "{name}={start}..."])
def test_hidden_values_come_from_the_store(cli, scan, keyed, shown):
    secrets = {k: v for k, v in SECRETS.items() if k not in ("SMTP_PASSWORD", "CUSTOM")}
    report = "".join(shown.format(name=k, start=v[:6]) + "\n" for k, v in secrets.items())
    cli.deploy(secrets)
    unresolved = scan(report)
    assert exposed(unresolved) == set(secrets)
    assert "--store" in unresolved.credential("DATABASE_URL")["warnings"][0]

    result = scan(report, "--store", cli.env_file)
    assert result.json["reports"][0]["resolved"] == list(secrets)
    text = cli.run("scan", cli.report, "--store", cli.env_file, expect=3)
    assert "from the store" in text.out + text.err
    assert fingerprints(result) == fingerprints(scan(json.dumps(secrets)))


def test_a_file_variable_is_never_opened(cli, scan):
    pipe = cli.folder / "db_password"
    os.mkfifo(pipe)  # opening it would hang
    result = scan(f"POSTGRES_PASSWORD_FILE={pipe}\n")
    assert "add that file as a store" in result.credential("POSTGRES_PASSWORD_FILE")["warnings"][0]


# zsh sorts its names, so what is left before PATH is a dotenv file, which needs no last line end.
@pytest.mark.parametrize("producer", [name for name in PRODUCERS if name != "zsh-export"])
def test_a_cut_report_never_exits_0(cli, scan, producer):
    dump = produce(producer)
    result = scan(dump[: dump.index(b"9f86d0") + 9])
    assert result.json["reports"][0]["incomplete"]
    text = cli.run("scan", cli.report, expect=3)
    assert "incomplete" in text.out + text.err


def test_scanner_findings_are_paired_and_never_plain(scan):
    findings = [
        {"RuleID": rule, "File": ".env", "StartLine": line, "Secret": secret}
        for line, (rule, secret) in enumerate(
            [
                ("aws-access-token", SECRETS["AWS_ACCESS_KEY_ID"]),
                ("generic-api-key", SECRETS["AWS_SECRET_ACCESS_KEY"]),
                ("house-rule", "dull"),
            ]
        )
    ]
    credentials = scan(json.dumps(findings)).json["credentials"]
    assert [(c["provider"], len(c["variables"])) for c in credentials] == [("aws", 2), (None, 1)]


def test_its_own_output_is_a_report(cli, scan, keyed):
    secrets = {"ANTHROPIC_API_KEY": SECRETS["ANTHROPIC_API_KEY"]}
    cli.deploy(secrets)
    first = scan(json.dumps(secrets))
    assert scan(first.out, "--store", cli.env_file).json["credentials"] == first.json["credentials"]
    cli.deploy({"ANTHROPIC_API_KEY": secrets["ANTHROPIC_API_KEY"] + "2"})
    assert "differs" in scan(first.out, "--store", cli.env_file).out
    assert scan(scan('{"PATH": "/b').out).json["reports"][0]["incomplete"]


@pytest.mark.parametrize("report", ["[]\n", "PATH=/bin\nAPI_KEY=your-api-key\n"])
def test_a_report_may_hold_no_secret(scan, report):
    assert scan(report, expect=0).json["credentials"] == []


NOT_REPORTS = {
    "prose": "The agent ran some code.\nSet DEBUG=1 to see more.\nWe think nothing leaked.\n",
    "prose with a key": f"The key was {SECRETS['ANTHROPIC_API_KEY']}, I think.\n",
    "one key": SECRETS["ANTHROPIC_API_KEY"] + "\n",
    "image": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)) * 8,
    "package.json": '{"name": "app", "version": "1.0.0", "scripts": {"test": "CI=1 jest"}}',
    "lint configuration": '{"env": {"node": true}}',
    "numbers": "[1, 2, 3]",
    "empty object": "{}",
    "error reply": '{"message": "Not Found", "status": "404"}',
    "source code": "import os\n\nlimit = 3\n\ndef main():\n    print(os.environ)\n",
    "dockerfile": "FROM debian\nUSER app\nRUN env PATH=/bin A=1 B=2 make\n",
    "ini": "[server]\nport = 80\n",
    "html": '<html>\n<a href="/x">X</a>\n</html>\n',
    "comments": "# A=1\n# B=2\n",
}


@pytest.mark.sanitized
@pytest.mark.parametrize("name", NOT_REPORTS)
def test_other_text_is_refused(scan, name):
    result = scan(NOT_REPORTS[name], expect=2)
    assert "not an exposure report; formats tried: env, nul, dotenv" in result.err


def test_a_bad_path_says_what_is_wrong(cli, scan):
    assert "is empty" in scan(" \n", expect=2).err
    assert "is empty" in cli.run("scan", "-", input="", expect=2).err
    assert "No such file" in cli.run("scan", "missing.txt", expect=2).err
    assert "directory" in cli.run("scan", cli.folder, expect=2).err
    pod = {"apiVersion": "v1", "kind": "Secret", "data": {}}
    assert "holds no variables" in scan(json.dumps(pod), expect=2).err
    assert "another version" in scan('{"schema": 2, "credentials": []}', expect=2).err


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read every file")
def test_an_unreadable_report_says_so(cli):
    cli.leak({"A": "1"}).chmod(0)
    assert "Permission denied" in cli.run("scan", cli.report, expect=2).err


DOUBLING = "A0='xx'\n" + "".join(f"A{i + 1}=${{A{i}}}${{A{i}}}\n" for i in range(40))
PAST_A_LIMIT = {
    "value": (lambda: "A=" + "x" * (MIB + 1), "a value longer than the limit of 1 MiB"),
    "json value": (lambda: json.dumps({"A": "x" * (MIB + 1)}), "limit of 1 MiB"),
    "expansion": (lambda: DOUBLING, "limit of 1 MiB"),
    "copies": (lambda: f"A='{'x' * MIB}'\n" + "B=${A}\n" * 200, "limit of 128 MiB"),
    "name": (lambda: "A" * 1025 + "=1\n", "a name longer than the limit of 1024 bytes"),
    "nesting": (lambda: "[" * 100_000, "limit of 64 levels"),
    "yaml nesting": (lambda: "apiVersion: v1\nx: " + "[" * 1000, "limit of 64 levels"),
    "directives": (lambda: "apiVersion: v1\n" + "%TAG\n" * 1001, "limit of 1000 %TAG"),
    "lines": (lambda: "A=\n" * 2_000_001, "limit of 2000000 lines"),
    "entries": (lambda: "[" + "1," * 2_000_001, "limit of 2000000 entries"),
    "wrapping": (
        lambda: json.dumps({"log": json.dumps({"log": json.dumps({"log": "A=1"})})}),
        "limit of 3 layers",
    ),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_limit_is_named(scan, name):
    report, message = PAST_A_LIMIT[name]
    assert message in scan(report(), expect=2).err


def test_the_limit_on_secrets_is_named(scan):
    report = "".join(f"S{i}_PASSWORD=tiger{i}\n" for i in range(50_001))
    assert "50001 secrets, more than the limit of 50000" in scan(report, expect=2).err


def test_the_size_limit_is_named(cli):
    with cli.report.open("wb") as report:
        report.truncate(64 * MIB + 1)
    assert "64 MiB" in cli.run("scan", cli.report, expect=2).err


def test_a_large_report_is_read_whole(scan):
    lines = [f"SETTING_{i}=value-{i}\n" for i in range(100_000)]
    lines.insert(77_777, "DB_PASSWORD=tiger\n")
    result = scan("".join(lines))
    assert len(result.json["variables"]) == 100_001
    assert exposed(result) == {"DB_PASSWORD"}


@pytest.mark.sanitized
def test_control_characters_do_not_reach_the_terminal(cli):
    hostile = "\x1b[2J\x1b]0;x\x07\r\x08\x9b\u202e"
    finding = {"RuleID": hostile, "File": hostile, "Secret": "s"}
    for report in (f"A=1\0X{hostile}_PASSWORD=tiger{hostile}\0", json.dumps([finding])):
        cli.report.write_text(report)
        for mode in ([], ["--json"]):
            result = cli.run("scan", cli.report, *mode, expect=3)
            assert not set(result.out + result.err) & set("\x1b\x07\r\x08\x9b\u202e")
