"""What a leak reaches beyond its own variables: key files, other logins, comments, stored data."""

import json
import os

import pytest
from fixtures.reports import SECRETS, Login, exposed
from services.postgres import accepts

POINTERS = ["GOOGLE_APPLICATION_CREDENTIALS", "PGPASSFILE", "KUBECONFIG", "TLS_KEY_PATH"]


@pytest.mark.parametrize("name", POINTERS)
def test_a_key_file_is_open_until_acknowledged(cli, name):
    file = cli.folder / "key"
    file.write_text("what-the-file-holds\n")
    cli.secrets.add("what-the-file-holds")
    cli.leak({"PATH": "/bin", name: file})
    result = cli.rotate(expect=3)
    assert (result.credential(name)["state"], result.json["ignored"]) == ("manual", [])
    assert cli.run("status", "--json", "--store", cli.report, expect=3).credential(name)["open"]

    cli.run("ack", name, "--note", "only root can read it", expect=0)
    cli.run("status", "--store", cli.report, expect=0)
    cli.leak({"PATH": "/usr/bin", name: file})
    cli.rotate(expect=0)
    file.write_text("another key\n")
    cli.rotate(expect=3)


def test_a_key_file_is_found_as_its_program_finds_it(cli, scan):
    for folder in ("app", "work", "home/.kube"):
        (cli.folder / folder).mkdir()
    for file in ("app/sa.json", "app/.env", "work/pass", "home/.kube/config"):
        (cli.folder / file).write_text(f"A={file}\n")
    pointers = {
        "GOOGLE_APPLICATION_CREDENTIALS": "./sa.json",
        "PGPASSFILE": "pass",
        "KUBECONFIG": f"{cli.folder}/none:~/.kube/config",
    }
    report = json.dumps(pointers | {"PWD": str(cli.folder / "work")})
    assert exposed(scan(report, "--store", cli.folder / "app/.env")) == set(pointers)


def test_a_pointer_to_no_file_is_ignored(cli):
    os.mkfifo(cli.folder / "pipe")  # opening it would hang
    (cli.folder / "empty").touch()
    paths = [cli.folder / name for name in ("missing", "pipe", "empty", "home")]
    cli.leak(dict(zip(POINTERS, paths, strict=True)))
    assert [each["variable"] for each in cli.rotate(expect=0).json["ignored"]] == POINTERS


def add_twin(login):
    """Makes another login with the same password, and gives its URL."""
    twin = f"reports_{login.user}"
    login.server.create_roles([twin], tables=False)
    login.server.set_password(twin, login.password)
    return login.server.url(twin, login.password)


@pytest.mark.parametrize("password", [None, "postgres"])
def test_a_second_stored_login_with_the_same_password_is_rotated(cli, postgres, password):
    login = Login(cli, postgres, password)
    other = add_twin(login)
    cli.deploy(login.variables | {"REPORTS_URL": other})
    for state in ("rotated", "already-dead"):
        assert login.rotate(f"DATABASE_URL={login.url}\n", expect=0).states == [state, state]
        login.assert_rotated()
        assert not accepts(other)
        assert accepts(cli.deployed()["REPORTS_URL"])


def test_a_second_login_that_variable_leaves_out_is_open(cli, postgres):
    login = Login(cli, postgres)
    other = add_twin(login)
    cli.deploy(login.variables | {"REPORTS_URL": other})
    result = cli.run("rotate", "--variable", "PGPASSWORD", "--yes", "--json", expect=3)
    assert result.states == ["rotated", "refused"]
    login.assert_rotated()
    assert accepts(other)
    assert cli.run("status", "--json", expect=3).credential("REPORTS_URL")["open"]
    cli.run("rotate", "--variable", "REPORTS_URL", "--yes", expect=0)
    assert not accepts(other)
    cli.run("status", expect=0)


def test_another_services_stored_login_with_the_same_password_is_open(cli, postgres):
    login = Login(cli, postgres)
    cli.deploy(login.variables | {"SMTP_USER": "mailer", "SMTP_PASSWORD": login.password})
    assert login.rotate(f"DATABASE_URL={login.url}\n", expect=3).states == ["rotated", "manual"]
    login.assert_rotated()
    assert cli.run("status", "--json", expect=3).credential("SMTP_PASSWORD")["open"]


def test_a_variable_that_a_login_refers_to_is_no_second_login(cli, postgres):
    login = Login(cli, postgres)
    url = login.url.replace(login.password, "${BILLING_SECRET}")
    cli.deploy({"BILLING_SECRET": login.password, "DATABASE_URL": url})
    assert login.rotate(f"DATABASE_URL={login.url}\n", expect=0).states == ["rotated"]
    assert not accepts(login.url)
    assert accepts(cli.deployed()["DATABASE_URL"])


def test_a_second_login_that_no_store_holds_is_not_taken_for_a_misreading(cli, postgres):
    login = Login(cli, postgres)
    other = add_twin(login)
    for _ in range(2):
        result = login.rotate(f"REPORTS_URL={other}\n", expect=3)
        assert result.credential("REPORTS_URL")["old_live"] is True
        login.assert_rotated()


def test_a_live_key_in_a_comment_is_open_until_it_is_revoked(small_world, openai):
    cli, former = small_world.cli, openai.create()
    (key,) = openai.secrets(former)
    cli.secrets.add(key)
    for file in (cli.env_file, cli.report):
        file.write_text(f"# OPENAI_API_KEY={key}\n" + file.read_text())
    commented = cli.rotate(expect=3).credential("commented OPENAI_API_KEY")
    assert (commented["state"], commented["old_live"]) == ("refused", True)
    assert not openai.works(small_world.old)
    assert openai.works(cli.deployed())
    cli.run("status", expect=3)
    cli.run("revoke", cli.report, "--yes", expect=0)
    assert not openai.works(former)
    cli.rotate(expect=0)
    cli.run("status", expect=0)


def test_a_stored_key_in_a_comment_is_rotated(small_world, openai):
    (key,) = openai.secrets(small_world.old)
    small_world.cli.report.write_text(f"MODE=test\nDEBUG=1 # was {key}\n")
    assert small_world.cli.rotate(expect=0).states == ["rotated"]
    small_world.assert_rotated()


@pytest.mark.parametrize(
    "line", ["# DATABASE_URL={}", "# it was {}", 'B="a" # {}', "B=a # {}\nC='x'"]
)
def test_a_login_in_a_comment_counts_if_it_works(cli, postgres, line):
    login = Login(cli, postgres, "tiger")
    cli.deploy({"A": "1"})
    example = postgres.url("user", "password")
    assert login.rotate(f"A=1\n{line.format(example)}\n", expect=0).states == []
    (found,) = login.rotate(f"A=1\n{line.format(login.url)}\n", expect=3).json["credentials"]
    assert (found["principal"], found["old_live"]) == (login.user, True)


def test_a_pair_in_a_comment_is_tried_and_an_id_alone_is_no_secret(cli, aws):
    stored, former = aws.create(), aws.create()
    cli.secrets |= {*aws.secrets(stored), *aws.secrets(former)}
    cli.deploy(stored)
    cli.configure([aws], [cli.dotenv(reload="none")])
    comments = "".join(f"# {name.lower()} = {value}\n" for name, value in former.items())
    cli.report.write_text(f"A=1\n# now {stored['AWS_ACCESS_KEY_ID']}\n{comments}")
    (found,) = cli.rotate(expect=3).json["credentials"]
    assert (found["state"], found["old_live"]) == ("refused", True)
    assert cli.deployed() == stored
    assert aws.works(stored)


def test_only_a_real_looking_key_in_a_comment_is_left_to_a_person(scan):
    examples = "# SMTP_PASSWORD=changeme\n# REDIS_URL=redis://:secret@cache\n# API_KEY=sk-...\n"
    assert scan("A=1\n" + examples, expect=0).states == []
    key = SECRETS["ANTHROPIC_API_KEY"]
    assert exposed(scan(f"A=1\n{examples}# old: {key}\n")) == {"comment on line 5"}


KEY = "Vb8Qx1Zt6Lm9Rk4Wc7Yd2Pf5Sg0JaHn3"
DATA_KEYS = {
    "APP_KEY": (f"base64:{KEY}Tq2Lx9Mw4Rb=", "APP_PREVIOUS_KEYS"),
    "AIRFLOW__CORE__FERNET_KEY": (f"{KEY}Tq2Lx9Mw4Rb=", "MultiFernet.rotate"),
    "VAULT_KEY": (f"{KEY}Tq2-x9Mw_Rb=", "MultiFernet.rotate"),
    "RAILS_MASTER_KEY": (KEY + "1", "credentials:edit"),
    "BETTER_AUTH_SECRET": (KEY + "2", "BETTER_AUTH_SECRETS"),
    "LITELLM_MASTER_KEY": ("sk-" + KEY, "own key rotation"),
    "FIELD_AES_KEY": ("changethis", "own key rotation"),
    "N8N_ENCRYPTION_KEY": (KEY + "3", "own key rotation"),
    "LITELLM_SALT_KEY": (KEY + "4", "own migration"),
    "HASH_SALT": (KEY + "5", "own migration"),
}


def test_a_key_that_data_depends_on_is_not_simply_changed(cli):
    issued = {"CRYPTO_API_KEY": KEY + "6", "DD_APP_KEY": KEY + "7"}
    cli.leak({name: value for name, (value, _) in DATA_KEYS.items()} | issued)
    result = cli.rotate(expect=3)
    for name, (_, way) in DATA_KEYS.items():
        assert result.credential(name)["next"].startswith("re-encrypt first"), name
        assert way in result.credential(name)["next"], name
    for name in issued:
        assert not result.credential(name)["next"].startswith("re-encrypt"), name
