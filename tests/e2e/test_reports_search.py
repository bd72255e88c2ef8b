"""The stores' secrets, wherever a report shows them. Each result is judged by logging in."""

import base64
import html
import json
import random
import secrets
import shlex
from urllib.parse import quote, quote_plus

import pytest
from fixtures.reports import SECRETS, Login, exposed
from services.postgres import accepts


@pytest.fixture
def login(cli, postgres):
    return Login(cli, postgres)


def dump(variables):
    return "PATH=/usr/bin\n" + "".join(f"{k}={v}\n" for k, v in variables.items())


def rows(template, variables):
    return "".join(template.format(k, v) + "\n" for k, v in variables.items())


def vault(variables):
    return (
        "== Secret Path ==\nsecret/data/billing\n\n===== Metadata =====\n"
        "Key                Value\n---                -----\n"
        "created_time       2026-05-02T10:00:00Z\ndestroyed          false\n\n"
        "===== Data =====\nKey           Value\n---           -----\n"
    ) + rows("{:14}{}", variables)


def url_of(v, user=None):
    login = f"{user or v['PGUSER']}:{v['PGPASSWORD']}"
    return f"postgresql://{login}@{v['PGHOST']}:{v['PGPORT']}/{v['PGDATABASE']}"


def spring(v, default):
    return (
        f"spring.datasource.url=jdbc:postgresql://{v['PGHOST']}:{v['PGPORT']}/{v['PGDATABASE']}\n"
        f"spring.datasource.username={v['PGUSER']}\n"
        f"spring.datasource.password=${{DB_SECRET{default}{v['PGPASSWORD']}}}\n"
    )


def ini(v):
    return (
        f"[database]\nengine = postgresql\nhost = {v['PGHOST']}\nport = {v['PGPORT']}\n"
        f"name = {v['PGDATABASE']}\nuser = {v['PGUSER']}\npassword = {v['PGPASSWORD']}\n\n"
        "[http]\nhost = 0.0.0.0\nport = 8080\nuser = nobody\n"
    )


def notebook(v):
    output = {"name": "stdout", "output_type": "stream", "text": dump(v).splitlines(True)}
    return json.dumps({"cells": [{"source": ["!env"], "outputs": [output]}]}, indent=1)


REPORTS = {
    "tool result": lambda v: json.dumps({"role": "tool", "content": dump(v)}, indent=1),
    "tool result under any key": lambda v: json.dumps({"step": 4, "observation": dump(v)}),
    "mcp": lambda v: json.dumps({"result": {"content": [{"type": "text", "text": dump(v)}]}}),
    "notebook": notebook,
    "python bytes": lambda v: repr(dump(v).encode()) + "\n",
    "key-value list": lambda v: json.dumps(
        [{"key": k, "value": x} for k, x in v.items()], indent=1
    ),
    "spring default": lambda v: spring(v, ":"),
    "shell default": lambda v: spring(v, ":-"),
    "user by reference": lambda v: f"DATABASE_URL={url_of(v, '${BILLING_USER}')}\n",
    "user with a comment": lambda v: dump(v | {"PGUSER": v["PGUSER"] + " # since May"}),
    "another's user": lambda v: dump(v | {"PGUSER": "nobody"}),
    "diff": lambda v: f"--- a/.env\n+++ b/.env\n@@ -1 +1,2 @@\n A=1\n+DATABASE_URL={url_of(v)}\n",
    "print in a loop": lambda v: rows("{} {}", v),
    "java": lambda v: "{" + ", ".join(f"{k}={x}" for k, x in v.items()) + "}\n",
    "php": lambda v: "Array\n(\n" + rows("    [{}] => {}", v) + ")\n",
    "markdown": lambda v: "| Name | Value |\n|---|---|\n" + rows("| {} | `{}` |", v),
    "vault": vault,
    "sections": ini,
    "sentence": lambda v: f"It logged in with {v['PGPASSWORD']}, twice.\n",
    "binary": lambda v: b"\x7fELF\2\1\1\0\0\0\3\0\1" + v["PGPASSWORD"].encode() + b"\0\1\2\0",
    "utf-16": lambda v: rows("{}\t{}\r", v).encode("utf-16"),
}


@pytest.mark.parametrize("kind", REPORTS)
def test_a_stored_secret_is_rotated_whatever_shows_it(login, kind):
    report = REPORTS[kind](login.variables)
    assert login.rotate(report, expect=0).states == ["rotated"]
    login.assert_rotated()

    stored = login.cli.env_file.read_bytes()
    again = login.rotate(report, expect=0)
    assert [(c["state"], c["old_live"]) for c in again.json["credentials"]] == [
        ("already-dead", False)
    ]
    assert login.cli.env_file.read_bytes() == stored
    login.assert_rotated()


def appsettings(v):
    pairs = (
        "Host={PGHOST};Port={PGPORT};Database={PGDATABASE};Username={PGUSER};Password={PGPASSWORD}"
    )
    logging = {"LogLevel": {"Default": "Information"}}
    return json.dumps(
        {"Logging": logging, "ConnectionStrings": {"Db": pairs.format(**v)}}, indent=2
    )


def application_yml(v):
    return (
        "spring:\n  datasource:\n    url: jdbc:postgresql://{PGHOST}:{PGPORT}/{PGDATABASE}\n"
        "    username: {PGUSER}\n    password: {PGPASSWORD}\n"
    ).format(**v)


def database_yml(v):
    return (
        "production:\n  adapter: postgresql\n  host: {PGHOST}\n  port: {PGPORT}\n"
        "  database: {PGDATABASE}\n  username: {PGUSER}\n  password: {PGPASSWORD}\n"
    ).format(**v)


def escaped(write, old, new):
    return lambda v: write(v | {"PGPASSWORD": v["PGPASSWORD"].replace(old, new)})


def quoted(v):
    return rows('{}="{}"', v)


OWN_FILES = {
    "appsettings": ("appsettings.json", "-", appsettings),
    "application.yml": ("application.yml", "-", application_yml),
    "database.yml": ("database.yml", "-", database_yml),
    "sections": ("app.ini", "-", ini),
    "backslash": ("billing.env", "$", escaped(quoted, "$", "\\$")),
    "two dollars": ("billing.env", "$", escaped(lambda v: rows("{}={}", v), "$", "$$")),
    "two percents": ("app.ini", "%", escaped(ini, "%", "%%")),
}


@pytest.mark.parametrize("kind", OWN_FILES)
def test_a_store_is_a_report_of_itself(cli, postgres, kind):
    name, sign, write = OWN_FILES[kind]
    login = Login(cli, postgres, f"Quay4{secrets.token_hex(3)}{sign}7zLamp")
    file, text = cli.folder / name, write(login.variables)
    file.write_text(text)
    cli.configure([postgres], [{"type": "file", "path": str(file), "reload": "none"}])
    assert login.rotate(text, "--strategy", "in-place", expect=0).states == ["rotated"]
    before, after = text.split("Quay4")[0], text.split("7zLamp")[1]
    fresh = file.read_text().removeprefix(before).removesuffix(after)
    assert not accepts(login.url)
    assert accepts(postgres.url(login.user, fresh))
    assert login.rotate(text, expect=0).states == ["already-dead"]


def test_an_escaped_password_is_found_in_a_store_that_has_it_plain(cli, postgres):
    login = Login(cli, postgres, f"Quay4{secrets.token_hex(3)}%7zLamp")
    assert login.rotate(escaped(ini, "%", "%%")(login.variables), expect=0).states == ["rotated"]
    login.assert_rotated()


def test_one_known_value_does_not_hide_the_others(cli, postgres, openai):
    key = openai.create()
    login = Login(cli, postgres, others=[openai], beside=key)
    report = REPORTS["key-value list"](login.variables | key)
    assert login.rotate(report, expect=0).states == ["rotated", "rotated"]
    login.assert_rotated()
    assert not openai.works(key)
    assert openai.works(cli.deployed())
    assert set(login.rotate(report, expect=0).states) == {"already-dead"}


@pytest.mark.parametrize("kind", ["key-value list", "print in a loop", "php", "markdown"])
def test_unread_text_that_sets_another_secret_is_incomplete(login, kind):
    other = {"MAIL_PASSWORD": "kettle-drum", "ANTHROPIC_API_KEY": SECRETS["ANTHROPIC_API_KEY"]}
    report = REPORTS[kind](login.variables | other)
    for _ in range(2):
        result = login.rotate(report, expect=3)
        assert "to a value that no store holds" in result.json["reports"][0]["incomplete"]
        assert "manual" in result.states
        login.assert_rotated()


@pytest.mark.parametrize(
    "line",
    ["DB_PASSWORD    tiger", "| db_password | tiger |", "<password>tiger</password>"],
)
def test_unread_text_beside_a_dump_is_incomplete(scan, line):
    assert scan(f"{line}\nPATH=/bin\nHOME=/root\nLANG=C\n").json["reports"][0]["incomplete"]


def test_what_was_left_unread_is_named(scan):
    result = scan("| DB_PASSWORD | tiger |\nA=1\nB=2\n")
    assert "seems to set DB_PASSWORD" in result.json["reports"][0]["incomplete"]
    assert "tiger" not in result.out


def test_talk_of_secrets_beside_a_dump_is_not(scan):
    log = (
        "warning: DB_PASSWORD is not set\nchecking password policy\nAPI_KEY missing\n"
        'FATAL: password authentication failed for user "app"\nDB_PASSWORD    ********\n'
    )
    assert scan(log + "PATH=/bin\nHOME=/root\nLANG=C\n", expect=0).json["credentials"] == []


@pytest.mark.parametrize("password", ["postgres", "changethis", "tiger", "admin123"])
def test_a_common_password_counts_only_as_a_variable(cli, postgres, password):
    login = Login(cli, postgres, password)
    assert "not an exposure report" in login.rotate(f"We use {password} here.\n", expect=2).err
    assert not cli.state.exists()
    assert login.rotate(f"PATH=/bin\nIMAGE={password}\nA=1\n", expect=0).states == []
    assert accepts(login.url)
    assert login.rotate(REPORTS["another's user"](login.variables), expect=0).states == ["rotated"]
    login.assert_rotated()


def test_a_misread_user_with_no_store_is_never_exit_0(login):
    login.cli.deploy({"A": "1"})
    for kind in ("user by reference", "user with a comment", "sections", "spring default", "vault"):
        login.rotate(REPORTS[kind](login.variables), expect=3)
    assert accepts(login.url)


@pytest.mark.parametrize("value", ["${SECRET:kettle7}", "${SECRET:-kettle7}", "${a.b-c:kettle7}"])
def test_a_default_is_a_secret_in_any_format(scan, value):
    report = {"MAIL_PASSWORD": value, "OPTIONS": f"-Dmail.password={value}"}
    blank = {"A_PASSWORD": "${A}", "B_PASSWORD": "${B:-}", "C_PASSWORD": "${C:?set it}"}
    assert exposed(scan(json.dumps(report | blank))) == set(report)


def test_a_secret_that_a_person_rotates_is_found_too(cli):
    password = f"Wharf{secrets.token_hex(5)}q"
    cli.secrets.add(password)
    cli.deploy({"CACHE_URL": f"redis://:{password}@cache:6379/0", "OTHER_TOKEN": "Jx81mQp0vLw3"})
    cli.configure([], [cli.dotenv(reload="none")])
    cli.report.write_text(f"127.0.0.1:6379> AUTH {password}\nOK\n")
    result = cli.rotate(expect=3)
    assert (result.states, exposed(result)) == (["manual"], {"CACHE_URL"})
    assert cli.run("status", "--json", expect=3).credential("CACHE_URL")["open"]
    cli.deploy({"CACHE_URL": "redis://:Another0ne9x@cache:6379/0"})
    assert exposed(cli.rotate(expect=3)) == {"CACHE_URL"}
    cli.run("ack", "CACHE_URL", "--note", "changed", expect=0)
    cli.rotate(expect=0)


def test_another_services_variable_with_the_same_password_stays_open(login):
    report = dump(login.variables | {"SMTP_PASSWORD": login.password})
    login.rotate(f"PATH=/bin\nSMTP_PASSWORD={login.password}\nA=1\n", expect=3)
    login.assert_rotated()
    assert login.rotate(report, expect=3).credential("SMTP_PASSWORD")["state"] == "manual"


def test_a_secret_that_was_refused_is_rotated_once_it_has_a_provider(login):
    cli, report = login.cli, REPORTS["sentence"](login.variables)
    cli.configure([], [cli.dotenv(reload="none")])
    assert login.rotate(report, expect=3).states == ["refused"]
    cli.configure([login.server], [cli.dotenv(reload="none")])
    assert login.rotate(report, expect=0).states == ["rotated"]
    assert login.rotate(report, expect=0).states == ["already-dead"]
    login.assert_rotated()
    cli.run("status", expect=0)


def test_text_that_could_not_be_searched_is_not_called_clean(cli):
    down = {"type": "command", "read": ["false"], "write": ["true"], "variables": ["A_KEY"]}
    cli.configure([], [down])
    cli.report.write_text("It sent Pier41c9Gull away.\n")
    assert "its secrets were not looked for" in cli.rotate(expect=2).err
    cli.report.write_text("It sent Pier41c9Gull away.\nA=1\nB=2\n")
    assert "not searched" in cli.rotate(expect=3).json["reports"][0]["incomplete"]


def test_a_secret_that_left_the_store_unrotated_stays_open(login):
    report = REPORTS["sentence"](login.variables)
    login.cli.configure([login.server], [login.cli.dotenv(reload="none", check=["false"])])
    login.rotate(report, expect=1)
    login.cli.deploy({"A": "1"})
    assert login.rotate(report, expect=3).states == ["refused"]
    assert accepts(login.url)


@pytest.mark.parametrize("kind", ["sentence", "another's user", "tool result under any key"])
def test_a_killed_run_is_finished_by_running_it_again(login, kind):
    cli, report = login.cli, REPORTS[kind](login.variables)
    once = f"mkdir {cli.folder}/killed && kill -9 $PPID; true"
    cli.configure([login.server], [cli.dotenv(reload=["sh", "-c", once])])
    login.rotate(report, expect=-9)
    assert accepts(login.url)
    assert login.password not in cli.env_file.read_text()
    assert login.rotate(report, "--variable", "PGPASSWORD", expect=0).states == ["rotated"]
    login.assert_rotated()
    cli.run("status", expect=0)


def test_a_key_id_alone_in_other_text_rotates_nothing(cli, postgres, aws):
    key = aws.create()
    login = Login(cli, postgres, others=[aws], beside=key)
    report = f"As {key['AWS_ACCESS_KEY_ID']} it tried {login.password} too.\n"
    assert login.rotate(report, expect=0).states == ["rotated"]
    assert aws.works(key)


SPELLINGS = [
    lambda s: s,
    shlex.quote,
    lambda s: "'" + s.replace("'", "'\\''") + "'",
    lambda s: "".join("\\" + c if c in ":#=\\ !" else c for c in s),
    lambda s: s.replace("$", "$$"),
    lambda s: s.replace("%", "%%"),
    lambda s: quote(s, safe=""),
    lambda s: quote(s, safe="").replace("%", "%%"),
    quote_plus,
    html.escape,
    lambda s: base64.b64encode(s.encode()).decode(),
]
WRAPPERS = [
    lambda t: json.dumps({"observation": t}),
    lambda t: json.dumps([{"k": "x", "v": t}], indent=1, ensure_ascii=False).replace("/", "\\/"),
    lambda t: json.dumps({"stdout": t}),
    lambda t: repr(t.encode()),
    lambda t: "".join(f"+{line}\n" for line in t.splitlines()),
    lambda t: "".join(f"2026-05-02T10:00:00Z {line}\r\n" for line in t.splitlines()),
    lambda t: f"PATH=/bin\nHOME=/root\nLANG=C\n{t}\nSHLVL=1\n",
    lambda t: f"```\n{t}\n```\n",
    lambda t: "".join(f"# {line}\n" for line in t.splitlines()),
]
FRAMES = ["{}", "X={}", "<td>{}</td>", "-p{}", "| a | {} |", 'say("{}")', "pw: {}", "[{}]"]
WORDS = ["it ran env", "200", "{}", "[1]", "=", ":", "|", "A_B=1", "postgres", "'it'", "\\n", "%"]


def noise(chance):
    return "".join(
        chance.choice(WORDS) + chance.choice("  \n") for _ in range(chance.randrange(20))
    )


@pytest.mark.parametrize("seed", range(4))
def test_planted_secrets_are_rotated_and_no_others(cli, postgres, seed):
    chance = random.Random(seed)
    passwords = {
        f"planted{seed}_{secrets.token_hex(3)}_{n}x": "".join(
            chance.choices("abcdefXYZ0123456789" * 2 + "$%'\"\\:#&<@/ +é", k=14)
        ).strip()
        + f"k{n}Q"
        for n in range(12)
    }
    postgres.create_roles(list(passwords), tables=False)
    for role, password in passwords.items():
        postgres.set_password(role, password)
    urls = {f"DB{n}_URL": postgres.url(*login) for n, login in enumerate(passwords.items())}
    waiting = dict(zip(urls, passwords.values(), strict=True))
    cli.secrets |= set(passwords.values())
    cli.deploy(urls)
    cli.configure([postgres], [cli.dotenv(reload="none")])
    while len(waiting) > 2:
        name, password = waiting.popitem()
        near_miss = chance.choice(list(waiting.values()))[:-1] + "!"
        text = "\n".join(
            noise(chance) + chance.choice(FRAMES).format(chance.choice(SPELLINGS)(planted))
            for planted in (password, near_miss)
        )
        for wrap in chance.choices(WRAPPERS, k=chance.randrange(3)):
            text = wrap(text)
        cli.report.write_text(text + "\n")
        result = cli.rotate("--privileges", "keep")
        stored = cli.deployed()
        assert result.code in (0, 3), (text, result.err)
        assert not accepts(urls[name]), text
        assert accepts(stored[name]), text
        assert {k: stored[k] for k in waiting} == {k: urls[k] for k in waiting}, text
    assert all(accepts(urls[name]) for name in waiting)
