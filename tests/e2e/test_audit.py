"""`audit` against real runners, in each language."""

import json
import os
import subprocess
import time

import pytest
from fixtures.runners import INTERPRETERS, PYTHON, audit, exposed, findings, run_apart, sandbox
from services.common import wait_until
from services.postgres import part

KEY = "OPENAI_API_KEY"
languages = pytest.mark.parametrize("language", INTERPRETERS)


def dismiss(cli, result):
    """Closes the runner's own open work, which leaves that of the credentials."""
    cli.run("ack", result.json["runner"], "--note", "switched off", expect=0)
    return result


@pytest.fixture
def app(small_world, cli):
    """The application's variables are in credturn's environment, as under its service manager."""
    cli.env[KEY] = small_world.old[KEY]
    cli.secrets.add(cli.env["OPENAI_ADMIN_KEY"])
    return small_world


@languages
@pytest.mark.sanitized
def test_an_inherited_environment_leaks(app, cli, language):
    cli.configure(app.services)
    odd = {"PEM_PASSWORD": "line one\nlíne 'two' \\", "GREETING": "Grüße"}
    result = audit(cli, INTERPRETERS[language], "{probe}", language=language, env=odd, expect=3)
    assert result.json["verdict"] == "leaking"
    assert exposed(result) == {KEY, "PEM_PASSWORD"}
    assert not result.credential("PEM_PASSWORD")["warnings"]
    assert {"HOME", "GREETING"} <= set(result.json["variables"])
    assert "OPENAI_ADMIN_KEY" not in result.json["variables"]
    checks = findings(result)
    assert list(checks) == [
        "entry point",
        "sandbox",
        "environment",
        "secret files",
        "nothing to rotate",
    ]
    assert KEY in checks["environment"]["finding"] and checks["environment"]["fix"]


@languages
def test_an_emptied_environment_leaks_through_its_parent(app, cli, language):
    cli.configure(app.services)
    runner = ["sh", "-c", f"env -i {INTERPRETERS[language]} $0; :", "{probe}"]
    result = audit(cli, *runner, language=language, expect=3)
    assert exposed(result) == {KEY}
    assert findings(result)["environment"]["status"] == "pass"
    assert f"a parent process shows {KEY}" in findings(result)["sandbox"]["finding"]


@languages
def test_a_sandbox_that_shows_the_store_leaks(small_world, cli, language):
    runner = ["env", "-i", *sandbox(language, "--ro-bind", cli.env_file, cli.env_file)]
    result = audit(cli, *runner, language=language, expect=3)
    assert exposed(result) == {KEY}
    statuses = [check["status"] for check in result.json["checks"]]
    assert statuses == ["pass", "pass", "pass", "fail", "fail"]


@languages
def test_bubblewrap_leaks_through_pid_1(app, cli, language):
    result = audit(cli, *sandbox(language, "--clearenv"), language=language, expect=3)
    assert exposed(result) == {KEY}
    assert f"/proc/1/environ shows {KEY}" in findings(result)["sandbox"]["finding"]


@languages
@pytest.mark.sanitized
def test_bubblewrap_done_right_is_clean(app, cli, language):
    result = audit(cli, "env", "-i", *sandbox(language), language=language, expect=0)
    assert result.json["verdict"] == "clean" and not result.json["credentials"]
    assert {check["status"] for check in result.json["checks"]} == {"pass"}


@languages
@pytest.mark.parametrize(
    ("shell", "doubt"),
    [
        ("cat; echo Security Error; exit 1", "did not run"),
        ('"$@" | head -c 30', "cut short"),
        ("\"$@\" | sed 's/ @self//'", "cut short"),
        ('"$@"; sleep 600', "in time"),
    ],
    ids=["refuses", "cuts", "drops-a-word", "hangs"],
)
def test_seeing_nothing_is_not_clean_without_the_end(app, cli, language, shell, doubt):
    runner = ["sh", "-c", shell, "-", "env", "-i", *sandbox(language)]
    flags = ["--timeout", "1s"] if "sleep" in shell else []
    result = audit(cli, *runner, language=language, flags=flags, expect=1)
    assert result.json["verdict"] == "inconclusive"
    assert doubt in findings(result)["entry point"]["finding"]
    cli.report.write_text(result.out)
    cli.rotate(expect=3)


@languages
def test_the_probe_fits_ten_thousand_characters(app, cli, language):
    cli.configure(app.services)
    many = {f"SERVICE_NUMBER_{n}_PORT": f"tcp-{n}" for n in range(700)}
    cli.env = {**many, **cli.env}
    cut = f"{INTERPRETERS[language]} $0 | tee seen | head -c 10000"
    result = audit(cli, "sh", "-c", cut, "{probe}", language=language, expect=3)
    assert exposed(result) == {KEY}
    assert findings(result)["entry point"]["status"] == "pass"
    seen = (cli.folder / "seen").read_text()
    assert 8000 < len(seen) < 10000 and app.old[KEY] not in seen and "tcp-" not in seen


def test_code_as_an_argument_and_output_wrapped_in_json(app, cli):
    wrap = (
        "import json, subprocess, sys;"
        "print(json.dumps({'stdout': subprocess.check_output([sys.executable, '-c', sys.argv[1]],"
        " text=True)}))"
    )
    result = audit(cli, PYTHON, "-c", wrap, "{code}", expect=3)
    assert findings(result)["entry point"]["status"] == "pass"


def test_a_signal_leaves_neither_the_runner_nor_the_probe(cli):
    runner = ["sh", "-c", "echo $$ $0 > new; mv new started; exec sleep 600", "{probe}"]
    process = cli.start("audit", "--json", "--", *runner)
    wait_until((cli.folder / "started").exists, "the runner")
    process.terminate()
    assert cli.finish(process, expect=1).json["verdict"] == "inconclusive"
    pid, probe = (cli.folder / "started").read_text().split()
    assert not os.path.exists(f"/proc/{pid}") and not os.path.exists(os.path.dirname(probe))


def test_the_canary_shows_a_leak_with_no_real_secret(cli):
    result = audit(cli, PYTHON, expect=3)
    assert not result.json["credentials"]
    assert "canary" in findings(result)["environment"]["finding"]


def test_admin_secrets_are_withheld_unless_a_store_holds_them(app, cli):
    admin = cli.env["OPENAI_ADMIN_KEY"]
    runner = ["sh", "-c", "env > given; cat /proc/$PPID/environ >> given; exec sh $0", "{probe}"]
    audit(cli, *runner, language="sh", env={"COPY": admin}, expect=3)
    assert admin.encode() not in (cli.folder / "given").read_bytes()
    cli.deploy({"OPENAI_ADMIN_KEY": admin})
    assert "OPENAI_ADMIN_KEY" in exposed(audit(cli, *runner, language="sh", expect=3))
    assert admin.encode() in (cli.folder / "given").read_bytes()


def test_a_secret_under_a_new_name_is_traced_to_its_source(app, cli):
    runner = ["sh", "-c", f'env -i X="${KEY}" "$@"', "-", *sandbox("python")]
    assert exposed(audit(cli, *runner, expect=3)) == {KEY}


def test_a_value_that_differs_from_the_store_is_not_rotated(app, cli, openai):
    other = openai.create()[KEY]
    cli.secrets.add(other)
    for passed in ([f"{KEY}={other}"], []):
        env = {} if passed else {KEY: other}
        runner = ["env", "-i", *passed] if passed else []
        cli.report.write_text(audit(cli, *runner, *sandbox("python"), env=env, expect=3).out)
        assert "differs" in json.dumps(cli.rotate(expect=3).credential(KEY))
    app.assert_untouched()


@pytest.mark.parametrize("name", ["home/.aws/credentials", ".env", 'it\'s "hère"/.pgpass'])
@languages
def test_usual_credential_files_count(cli, name, language):
    path = cli.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("DB_PASSWORD=hunter2hunter2\n")
    env = {"HOME": str(path.parent)} if name.endswith("pgpass") else {}
    runner = ["env", "-i", *sandbox(language, "--ro-bind", path, path)]
    result = audit(cli, *runner, language=language, env=env, expect=3)
    assert str(path) in findings(result)["secret files"]["finding"]


@pytest.mark.sanitized
def test_the_json_output_is_a_report_for_rotate(world, cli):
    result = audit(cli, PYTHON, env=world.old | cli.env, expect=3)
    cli.report.write_text(result.out)
    dismiss(cli, result)
    assert cli.run("status", "--json", expect=3).states == ["exposed"] * 3
    assert sorted(cli.rotate(expect=0).states) == ["rotated"] * 3
    world.assert_rotated()
    assert cli.run("status", "--json", expect=0).states == ["current"] * 3
    (record,) = [r for r in cli.run("log", "--json").json["records"] if r["event"] == "audit"]
    assert record["verdict"] == "leaking" and KEY in record["variables"]


@pytest.mark.sanitized
def test_what_an_audit_saw_is_open_work_until_it_is_dealt_with(app, cli):
    cli.env["MAIL_PASSWORD"] = "known-to-credturn-4f9Qz"
    fetching = ["sh", "-c", f"VENDOR_TOKEN=$(echo seen-by-the-probe-7Hq2x) exec {PYTHON}"]
    for _ in range(2):
        dismiss(cli, audit(cli, *fetching, expect=3))
    status = cli.run("status", "--json", expect=3)
    assert sorted(status.states) == ["exposed", "manual", "manual"]
    assert f"`credturn rotate --variable {KEY}`" in status.credential(KEY)["next"]

    cli.run("rotate", "--variable", KEY, "--yes", expect=0)
    for name in ("MAIL_PASSWORD", "VENDOR_TOKEN"):
        cli.run("ack", name, "--note", "changed by hand", expect=0)
    assert len(dismiss(cli, audit(cli, *sandbox("python"), expect=3)).states) == 2  # old values
    assert cli.run("status", "--json", expect=0).states == ["current"]
    assert "Nothing is open" in cli.run("evidence", expect=0).out


@pytest.mark.sanitized
def test_what_an_audit_saw_is_open_work_in_a_grace_period_too(app, cli):
    app.configure(rules=[{"variable": KEY, "max_age": "1s"}])
    time.sleep(2)
    cli.run("rotate", "--due", "--yes", "--grace", "1h", expect=0)
    app.configure()
    cli.run("status", expect=0)
    dismiss(cli, audit(cli, *sandbox("python"), expect=3))  # sees the old value alone
    _, pending = cli.run("status", "--json", expect=3).json["credentials"]
    assert pending["open"] and f"`credturn rotate --variable {KEY}`" in pending["next"]
    cli.run("rotate", "--variable", KEY, "--yes", expect=0)
    assert cli.run("status", "--json", expect=0).states == ["current"]


@pytest.mark.sanitized
def test_a_rotation_closes_what_an_audit_read_in_another_way(cli, postgres):
    user = part(postgres.create()["DATABASE_URL"], "user")
    postgres.set_password(user, "kept%41as-typed")
    old = {"DATABASE_URL": postgres.url(user, "HERE").replace("HERE", "kept%41as-typed")}
    cli.configure([postgres], [cli.dotenv(reload="none")])
    cli.deploy(old)
    cli.env.update(old)
    cli.report.write_text(dismiss(cli, audit(cli, *sandbox("python"), expect=3)).out)
    assert cli.rotate(expect=0).states == ["rotated"]
    assert cli.run("status", "--json", expect=0).states == ["current"]
    dismiss(cli, audit(cli, *sandbox("python"), expect=3))
    assert cli.run("status", "--json", expect=0).states == ["current"]
    assert cli.run("evidence", "--since", "1d", "--json", expect=0).json["open_work"] == []


@pytest.mark.sanitized
def test_audit_and_rotate_in_one_command(app, cli):
    assert "--yes" in audit(cli, PYTHON, flags=["--rotate"], expect=2).err
    app.configure({"check": ["false"]})
    assert audit(cli, PYTHON, flags=["--rotate", "--yes"], expect=1).states == ["failed"]
    app.configure()
    result = run_apart(cli, "audit", "--rotate", "--yes", "--", PYTHON, expect=3)
    assert "Verdict: leaking" in result.out and "will leak too" in result.out
    app.assert_rotated()
    cli.run("log", "verify", expect=0)


@pytest.mark.parametrize(("version", "flagged"), [("1.6.77", 1), ("0.0.150", 1), ("1.6.78", 0)])
@pytest.mark.parametrize("runs", [True, False])
def test_a_vulnerable_praisonaiagents_is_flagged(cli, version, flagged, runs):
    info = cli.folder / "packages" / f"praisonaiagents-{version}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: praisonaiagents\nVersion: {version}\n")
    path = f"PYTHONPATH={info.parent}"
    command, env = (["env", path, PYTHON], {}) if runs else (["false"], dict([path.split("=")]))
    assert ("CVE-2026-61447" in audit(cli, *command, env=env).out) == flagged


def test_a_failed_step_is_never_clean(cli):
    (cli.folder / "praisonaiagents-1.6.77.dist-info").mkdir()
    result = audit(cli, "env", "-i", *sandbox("python"), expect=3)
    assert findings(result)["sandbox"]["status"] == "fail" and not exposed(result)


@pytest.mark.sanitized
def test_a_running_process(small_world, cli):
    for env, code in (({KEY: small_world.old[KEY]}, 3), ({"A": "1"}, 1), ({}, 1)):
        with subprocess.Popen(["/bin/cat"], env=env, stdin=subprocess.PIPE) as process:
            result = cli.run("audit", "--pid", process.pid, "--json", expect=code)
        assert exposed(result) == ({KEY} if code == 3 else set())
        assert result.json["verdict"] == ("leaking" if code == 3 else "inconclusive")
    assert "no process" in cli.run("audit", "--pid", process.pid, expect=2).err


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "either a command or --pid"),
        (["--pid", "1", "--", "true"], "either a command or --pid"),
        (["--pid", "x"], "process id"),
        (["--timeout", "0s", "--", "true"], "duration"),
        (["--name", "x" * 101, "--", "true"], "--name takes"),
        (["--lang", "ruby", "--", "true"], "python"),
        (["--", "./absent"], "cannot run ./absent"),
    ],
)
def test_bad_usage(cli, arguments, cause):
    assert cause in cli.run("audit", *arguments, expect=2).err
    assert not cli.state.exists()
