"""Freezes the public contract. Each file in tests/contract/ lists facts that must stay true.

An addition passes; a removal or a change fails. Before a release, add the new facts with:
    CREDTURN_FREEZE=1 make test PYTEST_FLAGS='-k test_contract'
"""

import os
import re
import subprocess

from services.common import BINARY, ROOT

# These are laid out in arrays, embedded or made by plugins, so even a new last member breaks one.
FIXED_SIZE = """ct_version ct_text ct_error ct_login ct_place ct_setting ct_edit ct_timestamp
ct_command ct_http_request ct_http_reply"""


def hold(name, facts):
    path = ROOT / "tests/contract" / f"{name}.txt"
    if os.environ.get("CREDTURN_FREEZE"):
        earlier = path.read_text().splitlines() if path.exists() else []
        path.write_text("".join(f"{fact}\n" for fact in sorted({*earlier, *facts})))
    frozen = set(path.read_text().splitlines())
    assert frozen
    # A field that was frozen as null may have gained a value.
    now = {*facts, *(fact.partition(" is ")[0] for fact in facts)}
    assert sorted(frozen - now) == []


def choices(subject, about):
    return [
        f"{subject} accepts {choice}" for choice in (about["choices"] or "").split("|") if choice
    ]


def test_commands_and_flags(tables):
    facts = []
    for name, command in {**tables["commands"], "COMMAND": tables}.items():
        facts.append(f"credturn {name}")
        facts += [f"credturn {name} takes arguments"] * bool(command.get("operands"))
        for flag, about in command["options"].items():
            subject = f"credturn {name} --{flag}"
            facts.append(f"{subject} {'takes a value' if about['value'] else 'is a switch'}")
            facts += [f"{subject} repeats"] * about["repeats"] + choices(subject, about)
    hold("commands", facts)


def test_configuration_keys(tables):
    facts = []
    for table, keys in tables["keys"].items():
        required = sorted(key for key, about in keys.items() if about["required"])
        facts.append(f"{table} requires [{', '.join(required)}]")
        for key, about in keys.items():
            facts += [f"{table}: {key} is {about['type']}", *choices(f"{table}: {key}", about)]
    hold("configuration", facts)


def fields(value, path):
    """Only named fields count, since whether a list has items is no part of the contract."""
    if isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, member in value.items():
            kind = "" if member is None else f" is {type(member).__name__}"
            yield f"{path}.{key}{kind}"
            yield from fields(member, f"{path}.{key}")


def test_json_fields_states_and_exit_codes(cli, openai):
    facts = []

    def note(title, *arguments):
        result = cli.run("--json", *arguments)
        facts.append(f"{title}: exit {result.code}")
        command = "error" if "error" in result.json else arguments[0]
        facts.extend(fields(result.json, f"{command}: "))
        facts.extend(f"{title}: state {c['state']}" for c in result.json.get("credentials", []))

    created = openai.create()
    cli.deploy(created)
    report = cli.leak(created)
    note("bad usage", "scan", "--jsno")
    note("init", "init", report, "--config", "new.yaml")
    note("doctor with a failure", "doctor")
    note("plan with no provider", "plan", report)
    cli.configure([openai], [cli.dotenv(reload="none", check=["false"])])
    note("rotate with a failed check", "rotate", report, "--yes")
    cli.configure([openai], [cli.dotenv(reload="none")])
    note("doctor", "doctor")
    note("scan", "scan", report)
    note("plan", "plan", report)
    note("rotate", "rotate", report, "--yes")
    note("rotate again", "rotate", report, "--yes")
    note("status", "status")
    note("resume", "resume")
    note("audit of a runner that runs nothing", "audit", "--", "true")
    note("log verify", "log", "verify")
    note("revoke", "revoke", cli.leak(openai.create()), "--yes")
    cli.leak({"GITHUB_TOKEN": "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"})
    note("rotate by hand", "rotate", report, "--yes")
    note("ack", "ack", "GITHUB_TOKEN", "--note", "done")
    note("rotate with grace", "rotate", cli.leak(cli.deployed()), "--yes", "--grace", "1h")
    hold("output", facts)


def split(text, separator):
    """At each separator outside braces and parentheses."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "({") - (character in ")}")
        if character == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def abi(source):
    source = re.sub(r"/\*.*?\*/", " ", source, flags=re.DOTALL).replace("\\\n", " ")
    yield from (f"macro {name}" for name in re.findall(r"^#define (CT_\w+)", source, re.M))
    source = re.sub(r"^#.*|^static inline[^}]*}", "", source, flags=re.MULTILINE)
    for declaration in split(" ".join(source.split()), ";"):
        parts = re.fullmatch(r"(?:typedef )?(struct|enum)[\w ]*{(.*)} ?(\w*)", declaration)
        if not parts:
            yield re.sub(r" (__attribute__|CT_PRINTF)\(.*", "", declaration)
            continue
        kind, body, name = parts.groups()
        members = split(body, ";" if kind == "struct" else ",")
        for index, member in enumerate(members):
            if name:
                yield f"{kind} {name} [{index:02}] {member}"
            elif not member.startswith("CT_ABI_MINOR"):
                yield f"constant {member}"
        if name in FIXED_SIZE.split():
            yield f"struct {name} ends after {len(members)}"


def test_plugin_abi():
    source = "".join(path.read_text() for path in sorted(ROOT.glob("include/credturn/*.h")))
    facts = list(abi(source))
    hold("abi", facts)
    declared = {re.search(r"(\w+)\(", fact)[1] for fact in facts if fact.startswith("CT_API")}
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", BINARY], text=True)
    assert set(re.findall(r" (ct_\w+)", symbols)) == declared


def test_only_an_addition_keeps_the_abi():
    def keeps(before, after):
        return set(abi(before)) <= set(abi(after))

    table = "typedef struct { int a; void (*b)(int x); } ct_table;"
    assert keeps(table, table.replace("}", "int c; /* new */ }"))
    assert not keeps(table, table.replace("{", "{ int c;"))
    assert not keeps(table, table.replace("int x", "long x"))
    fixed = table.replace("ct_table", "ct_error")
    assert not keeps(fixed, fixed.replace("}", "int c; }"))
    assert keeps("typedef enum { A, B } e;", "typedef enum { A, B, C } e;")
    assert not keeps("typedef enum { A, B } e;", "typedef enum { A, C, B } e;")
