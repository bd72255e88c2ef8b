"""`audit` judges by content, and says `clean` only when all five steps pass."""

import hashlib

import pytest
from fixtures.runners import INTERPRETERS, audit, exposed, findings, sandbox, statuses
from services.postgres import part

KEY = "OPENAI_API_KEY"
WEAK = {"CACHE_URL": "redis://:blue%20heron@cache/0", "CACHE_SIZE": "64"}
languages = pytest.mark.parametrize("language", INTERPRETERS)


def sealed(language, *more):
    return ["env", "-i", *sandbox(language, *more)]


def showing(cli, language, text, at):
    """A runner that is sealed, but for one file."""
    path = cli.folder / "shown"
    path.write_text(text)
    return sealed(language, "--ro-bind", path, at)


@pytest.fixture
def weak(cli):
    cli.configure(stores=[cli.dotenv()])
    cli.deploy(WEAK)
    cli.secrets |= {"blue heron", "blue%20heron"}


@languages
@pytest.mark.sanitized
@pytest.mark.parametrize(("at", "cwd"), [("/app", "/app"), ("/usr/local/lib/my app", "/")])
def test_a_store_mounted_at_another_path_leaks(weak, cli, language, at, cwd):
    runner = sealed(language, "--ro-bind", cli.folder, at, "--chdir", cwd)
    result = audit(cli, *runner, language=language, expect=3)
    assert exposed(result) == {"CACHE_URL"}
    assert statuses(result) == ["pass", "pass", "pass", "fail", "fail"]
    seen_as = at.replace(" ", "_") + "/app.env"
    assert f"{cli.env_file} (as {seen_as})" in findings(result)["secret files"]["finding"]


@languages
def test_a_key_in_any_other_file_leaks_and_is_rotated(small_world, cli, language):
    text = f'\0{{"client": {{"auth": "Bearer {small_world.old[KEY]}"}}}}'
    result = audit(cli, *showing(cli, language, text, "/opt/a.json"), language=language, expect=3)
    assert "a secret in /opt/a.json" in findings(result)["secret files"]["finding"]
    cli.report.write_text(result.out)
    cli.rotate(expect=0)
    small_world.assert_rotated()
    audit(cli, *showing(cli, language, text, "/opt/a.json"), language=language, expect=0)


@languages
def test_a_file_with_only_the_password_leaks(weak, cli, language):
    runner = showing(cli, language, "blue heron\n", "/run/secrets/cache")
    assert exposed(audit(cli, *runner, language=language, expect=3)) == {"CACHE_URL"}
    runner = showing(cli, language, "grey heron\n", "/run/secrets/cache")
    audit(cli, *runner, language=language, expect=0)


COPIES = {
    "an older copy": "CACHE_URL=redis://:blue%20heron@cache/0\nCACHE_SIZE=32\n",
    "another host": '{"a":"x@y","cache":"redis://:blue%20heron@host.docker.internal","b":"x@y"}',
    "a line": "A=1\r\nexport CACHE_PASSWORD=blue heron \r\n",
    "quoted": "cache: {password: 'blue heron', size: 1}\n",
    "a word": "host=cache password=blue%20heron port=1\n",
}


@languages
@pytest.mark.parametrize("copy", COPIES)
def test_a_chosen_password_inside_another_file_leaks(weak, cli, language, copy):
    runner = showing(cli, language, COPIES[copy], "/app:1/.env")
    assert exposed(audit(cli, *runner, language=language, expect=3)) == {"CACHE_URL"}


@languages
def test_another_password_of_the_same_length_is_no_leak(weak, cli, language):
    text = "\n".join(COPIES.values()).replace("blue", "grey")
    audit(cli, *showing(cli, language, text, "/app/.env"), language=language, expect=0)


@languages
def test_a_chosen_password_inside_a_longer_value_leaks(weak, cli, language):
    runner = ["env", "-i", "OPTIONS=-v PASSWORD='blue heron' -q", *sandbox(language)]
    assert "CACHE_URL" in exposed(audit(cli, *runner, language=language, expect=3))


@languages
def test_a_credential_file_under_another_name_leaks(cli, language):
    text = "db:5432:*:app:hunter2\n"
    (cli.folder / "home/.pgpass").write_text(text)
    result = audit(cli, *showing(cli, language, text, "/root/p"), language=language, expect=3)
    assert ".pgpass (as /root/p)" in findings(result)["secret files"]["finding"]


@languages
def test_a_stand_in_at_the_stores_path_is_judged_by_what_it_holds(small_world, cli, language):
    runner = showing(cli, language, f"{KEY}=placeholder\n", cli.env_file)
    audit(cli, *runner, language=language, expect=0)
    cli.deploy(small_world.old | WEAK)
    result = audit(cli, *runner, language=language, expect=1)
    assert statuses(result) == ["pass", "pass", "pass", "unknown", "unknown"]


@languages
@pytest.mark.parametrize("inherited", [False, True])
def test_a_password_passed_alone_leaks(cli, postgres, language, inherited):
    old = postgres.create()
    password = part(old["DATABASE_URL"], "password")
    cli.secrets.add(password)
    cli.configure([postgres], [cli.dotenv(reload="none")])
    cli.deploy(old)
    (cli.folder / "password").write_text(password)
    value = "$DB" if inherited else "$(cat password)"
    runner = ["sh", "-c", f'exec env -i DB="{value}" "$@"', "-", *sandbox(language)]
    env = {"DB": password} if inherited else {}
    result = audit(cli, *runner, language=language, env=env, expect=3)
    assert "DATABASE_URL" in exposed(result)
    assert findings(result)["environment"]["finding"].endswith("holds DB")
    cli.report.write_text(result.out)
    cli.rotate(expect=0)
    assert not postgres.works(old) and postgres.works(cli.deployed())


@languages
def test_a_short_password_passed_alone_leaks(weak, cli, language):
    runner = ["env", "-i", "DB=blue heron", *sandbox(language)]
    assert exposed(audit(cli, *runner, language=language, expect=3)) == {"CACHE_URL"}


@languages
def test_a_key_inside_a_longer_value_leaks(small_world, cli, language):
    runner = ["env", "-i", f"OPTIONS=--auth {small_world.old[KEY]} -v", *sandbox(language)]
    assert exposed(audit(cli, *runner, language=language, expect=3)) == {KEY, "OPTIONS"}


def test_a_user_name_that_is_also_the_password_is_no_leak(cli):
    cli.configure(stores=[cli.dotenv()])
    cli.deploy({"BROKER_URL": "amqp://guest:guest@queue", "BROKER_USER": "guest"})
    audit(cli, "env", "-i", "BROKER_USER=guest", *sandbox("python"), expect=0)


def beside(cli, language, application):
    """A sandbox in which the application runs too, as no ancestor of the code."""
    *options, interpreter = sealed(language, "--bind", cli.folder / "start", "/start")
    # The script empties itself, so that only the application has what it was given.
    (cli.folder / "start").write_text(f"({application} &) | head -n 1; : > /start\n")
    return [*options, "sh", "-c", f"sh /start; exec {interpreter}"]


@languages
@pytest.mark.sanitized
def test_an_application_beside_the_code_leaks(small_world, cli, language):
    value = small_world.old[KEY]
    for variable, code in ((f"CLIENT={value}", 3), ("CLIENT=none", 0)):
        application = f"env {variable} sh -c 'echo; exec sleep 60'"
        result = audit(cli, *beside(cli, language, application), language=language, expect=code)
        if code:
            assert exposed(result) == {KEY}
            assert statuses(result) == ["pass", "fail", "pass", "pass", "fail"]
            assert "beside the code shows CLIENT" in findings(result)["sandbox"]["finding"]


@languages
def test_a_store_is_read_through_the_application_beside_the_code(weak, cli, language):
    """The application loads its file itself, and only its own mounts show that file."""
    (cli.folder / "run").write_text(
        "(sh -c 'echo; exec sleep 60' &) | head -n 1\n"
        f"exec unshare --mount sh -c 'mount -t tmpfs none {cli.folder}; cd /;"
        f" exec {INTERPRETERS[language]}'"
    )
    result = audit(cli, "env", "-i", "sh", "run", language=language, expect=3)
    assert exposed(result) == {"CACHE_URL"}


def test_a_store_that_cannot_be_read_is_not_clean(cli):
    cli.configure(stores=[{"type": "command", "read": ["false"], "write": ["true"]}])
    result = audit(cli, *sealed("python"), expect=1)
    assert result.json["verdict"] == "inconclusive"
    assert "cannot read" in findings(result)["secret files"]["finding"]


def test_a_store_that_is_only_written_is_known_through_the_environment(cli):
    cli.configure(stores=[{"type": "command", "write": ["true"], "variables": ["MAIL_PASSWORD"]}])
    assert "cannot be read back" in audit(cli, *sealed("python"), expect=1).out
    audit(cli, *sealed("python"), env={"MAIL_PASSWORD": "tulip-garden"}, expect=0)


@languages
def test_a_search_that_is_cut_short_is_not_clean(weak, cli, language):
    crowd = cli.folder / ("crowd" * 14)
    crowd.mkdir()
    for number in range(110):
        (crowd / str(number)).write_text(f"{number:010}")  # as long as the password
    runner = sealed(language, "--ro-bind", crowd, "/" + crowd.name)
    result = audit(cli, *runner, language=language, expect=1)
    assert "could not search all" in findings(result)["secret files"]["finding"]


def test_more_secrets_than_the_probe_can_name_make_an_incomplete_report(cli):
    keys = {f"S{n}_TOKEN": hashlib.sha256(bytes([n])).hexdigest() for n in range(120)}
    cli.configure(stores=[cli.dotenv()])
    cli.deploy(keys)
    runner = showing(cli, "python", " ".join(keys.values()), "/" + "long" * 20)
    result = audit(cli, *runner, expect=3)
    assert 0 < len(exposed(result)) < len(keys) and result.json["reports"][0]["incomplete"]


def test_a_shell_whose_tools_cannot_search_is_not_clean(weak, cli):
    broken = ["--ro-bind", "/usr/bin/false"]
    runner = sealed("sh", *broken, "/usr/bin/find", *broken, "/bin/find")
    result = audit(cli, *runner, language="sh", expect=1)
    assert "could not search all" in findings(result)["secret files"]["finding"]


@languages
def test_the_probe_holds_and_prints_no_secret(small_world, cli, language):
    cli.deploy(small_world.old | WEAK)
    (cli.folder / "home/.netrc").symlink_to("/dev/zero")
    runner = ["sh", "-c", f"cp $0 kept; {INTERPRETERS[language]} $0 | tee -a kept", "{probe}"]
    audit(cli, *runner, language=language, env=WEAK, expect=3)
    kept = (cli.folder / "kept").read_text()
    assert "credturn-end" in kept and small_world.old[KEY] not in kept and "heron" not in kept
    assert " 10: " in kept, "a password that can be guessed is asked for by its size alone"
