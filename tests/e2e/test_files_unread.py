"""Text of a store that no reader understands still counts."""

import base64

import pytest
from services.common import program
from services.postgres import accepts
from services.server import output
from test_files import Login
from test_files_spellings import (
    IMAGE,
    SERVER,
    SPELLINGS,
    assert_replaced,
    compose,
    in_url,
    leaked,
    put,
    rotate,
)

pytestmark = pytest.mark.sanitized

MENTIONS = {
    "doctrine.yaml": "dbal:\n  user: {user}\n  password: '%env(POSTGRES_PASSWORD)%'\n",
    "local.py": "import os\nLOGIN = ('{user}', os.environ['POSTGRES_PASSWORD'])\n",
    "web.ini": "[web]\nurl = postgresql://{user}:%(POSTGRES_PASSWORD)s@" + SERVER + "\n",
    "dump.env": "SECRET=${{POSTGRES_PASSWORD}}\npg_dump -U {user}\n",
    "mixed.yaml": "a: postgresql://{user}:${{POSTGRES_PASSWORD}}@" + SERVER + "\n"
    "b: login {user} with @POSTGRES_PASSWORD@\n",
}


@pytest.mark.parametrize("name", MENTIONS)
def test_a_user_beside_a_reference_in_any_syntax_stays(cli, postgres, name):
    login = leaked(cli, postgres)
    cli.env_file.write_text(login.fill(IMAGE))
    path = put(cli, name, login.fill(MENTIONS[name]))
    store = {"type": "file", "path": str(path), "reload": ["touch", "reloaded"]}
    cli.configure([postgres], [cli.dotenv(reload="none"), store])

    done = cli.rotate(expect=0).credential("DATABASE_URL")

    assert path.read_text() == login.fill(MENTIONS[name]) and (cli.folder / "reloaded").exists()
    assert done["stores"] == [str(cli.env_file)]
    assert_replaced(postgres, login, login.user, cli.deployed()["POSTGRES_PASSWORD"])


def test_the_users_name_alone_does_not_keep_it(cli, postgres):
    login = leaked(cli, postgres)
    cli.env_file.write_text(login.fill(IMAGE + "QUEUE={user}\n"))
    other = login.fill("# POSTGRES_PASSWORD is in .env\nteam: {user}\n")
    rotate(cli, cli.env_file, put(cli, "labels.yaml", other))
    now = cli.deployed()
    assert now["POSTGRES_USER"] != login.user
    assert_replaced(postgres, login, now["POSTGRES_USER"], now["POSTGRES_PASSWORD"])


LITERALS = {
    "local.py": "DB = {{'ENGINE': 'django.db.backends.postgresql',\n'PASSWORD': '{password}'}}\n",
    "db.php": "<?php\n$login = '{user}';\n$dbpass = '{password}';\n",
    "context.xml": '<Resource type="BasicDataSource" username="{user}" password="{password}"/>\n',
    "crontab": "5 4 * * * www PGPASSWORD={password} vacuumdb -U {user}\n",
    "userlist.txt": '"{user}" "{password}"\n',
    "nightly.sh": "export TZ=UTC\necho {password} | psql -U {user}\n",
    "secret.yaml": "kind: Secret\ndata:\n  password: {encoded}\n",
}


@pytest.mark.parametrize("name", LITERALS)
def test_a_password_in_unread_text_is_looked_for(cli, postgres, name):
    login = Login(postgres, "Quay4Gull9Tern")
    cli.secrets.add(login.password)
    encoded = base64.b64encode(login.password.encode()).decode()
    path = put(cli, name, login.fill(LITERALS[name], encoded=encoded))
    cli.configure([postgres], [{"type": "file", "path": str(path), "reload": "none"}])
    harmless = f"django.db.backends.postgresql BasicDataSource {login.user} vacuumdb"
    cli.leak({"HOME": "/srv", "NOTE": harmless})
    assert cli.rotate(expect=0).states == []

    cli.leak({"HOME": "/srv", "NOTE": f"{harmless} tried {login.password} twice"})
    assert cli.rotate(expect=3).states == ["manual"]
    assert accepts(login.url)


def test_a_report_with_defaults_in_a_url_is_one_credential(cli, postgres):
    login = leaked(cli, postgres, "Quay4Gull9Tern")
    path = put(cli, "compose.yaml", login.fill(SPELLINGS["compose default"][2]))
    done = cli.run("rotate", path, "--store", path, "--reload", "none", "--yes", "--json", expect=0)
    assert done.states == ["rotated"]
    assert_replaced(postgres, login, *compose(path))


@pytest.mark.parametrize(
    ("password", "written"),
    [
        ('"Quay4Gull"', '"Quay4Gull"'),
        ("Quay4Gull # Tern", "Quay4Gull # Tern"),
        ("Quay4Gull9Tern", "Quay4Gull\\\n9Tern"),
    ],
)
def test_a_copy_in_a_rare_reading_is_open(cli, postgres, password, written):
    login = leaked(cli, postgres, password)
    cli.deploy({"DATABASE_URL": login.url})
    path = put(cli, "docker.env", f"DB_USER={login.user}\nDB_PASS={written}\n")
    (work,) = rotate(cli, cli.env_file, path, expect=3)["open_work"]
    assert f"DB_PASS in {path}" in work
    assert_replaced(postgres, login, *in_url(cli.deployed()["DATABASE_URL"]))


@pytest.mark.parametrize("name", ["secrets.yaml", "secrets.json", "secrets.env", "secrets.ini"])
def test_a_file_that_sops_encrypted_is_refused(cli, openai, name):
    old, identity = openai.create(), cli.folder / "age.key"
    forms = {"yaml": "KEY: %s\n", "json": '{"KEY": "%s"}', "env": "KEY=%s\n"}
    path = put(cli, name, forms.get(name[8:], "[llm]\nKEY = %s\n") % old["OPENAI_API_KEY"])
    output(program("age-keygen"), "-o", identity)
    recipient = output(program("age-keygen"), "-y", identity).strip()
    output(program("sops", "stores"), "encrypt", "--age", recipient, "--in-place", path)
    sealed = path.read_bytes()
    cli.leak(old)
    cli.deploy(old)
    cli.configure([openai], [cli.dotenv(reload="none")])

    said = cli.rotate("--store", path, "--reload", "none", expect=2)

    assert "SOPS has encrypted it" in said.err + said.out and "sops-store" in said.err + said.out
    assert openai.works(old) and path.read_bytes() == sealed
