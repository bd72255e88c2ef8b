"""No copy of a login is left dead in silence, however its store spells it."""

import base64
import configparser
import hmac
import json
import re
import shlex
import signal
import subprocess
from urllib.parse import quote, unquote, urlsplit

import pytest
import yaml
from dotenv import dotenv_values
from services.postgres import accepts, connect, part
from test_files import Login

pytestmark = pytest.mark.sanitized

SERVER = "{host}:{port}/{database}"
URL = "postgresql://{user}:{password}@" + SERVER
EXPORTS = "export PGHOST={host}\nexport PGPORT={port}\nexport PGDATABASE={database}\n"
SCRIPT = EXPORTS + "export PGUSER={user}\nexport PGPASSWORD=%s\n"
SPRING = "spring.datasource.url=jdbc\\:postgresql\\://{host}\\:{port}/{database}\n"
RAILS = (
    "production:\n  adapter: postgresql\n  host: {host}\n  port: {port}\n  database: {database}\n"
)


# Each reader gives the user and the password as the file's own program would.


def in_url(url):
    return unquote(urlsplit(url).username), unquote(urlsplit(url).password)


def shell(path):
    script = 'set -e; . "$0"; printf "%s\\n" "$PGUSER" "$PGPASSWORD" "$DATABASE_URL"'
    printed = subprocess.check_output(["/bin/sh", "-c", script, path], env={}, text=True)
    user, password, url = printed.split("\n")[:3]
    return in_url(url) if url else (user, password)


def java(path):
    text = re.sub(r"(?<!\\)\\\n\s*", "", path.read_text())
    found = dict(re.findall(r"^spring\.datasource\.(\w+)\s*[=: ]\s*(.*)", text, re.MULTILINE))
    password = re.sub(r"\\u(\w{4})", lambda code: chr(int(code[1], 16)), found["password"])
    return found["username"], re.sub(r"\\(.)", r"\1", password)


def systemd(path):
    text = path.read_text().replace("\\\n", " ").replace("%%", "%")
    words = shlex.split(" ".join(re.findall(r"^Environment=(.*)", text, re.MULTILINE)))
    found = dict(word.split("=", 1) for word in words)
    return found["PGUSER"], found["PGPASSWORD"]


def ini(path):
    parser = configparser.ConfigParser()
    parser.read(path)
    if "alembic" in parser:
        return in_url(parser["alembic"]["sqlalchemy.url"])
    found = dict(re.findall(r'(\w+)="([^"]*)"', parser["program:web"]["environment"]))
    return found["PGUSER"], found["PGPASSWORD"]


def interpolated(text, variables=None):
    def value(found):
        return "$" if found[0] == "$$" else (variables or {}).get(found[1], found[2])

    return re.sub(r"\$\$|\$\{?(\w+)(?::[-?]?([^}]*))?\}?", value, text)


def compose(path, variables=None):
    found = yaml.safe_load(path.read_text())["services"]["web"]["environment"]
    if isinstance(found, list):
        found = dict(item.split("=", 1) for item in found)
    found = {name: interpolated(str(value), variables) for name, value in found.items()}
    if "DATABASE_URL" in found:
        return in_url(found["DATABASE_URL"])
    return found["DB_USER"], found["DB_PASSWORD"]


def spring(path):
    found = yaml.safe_load(path.read_text())["spring"]["datasource"]
    return interpolated(found["username"]), interpolated(found["password"])


def rails(path):
    text = re.sub(r'<%= ENV.fetch\("\w+"\) { "?(.*?)"? } %>', r"\1", path.read_text())
    found = yaml.safe_load(re.sub(r"<%.*?%>", "", text, flags=re.DOTALL))["production"]
    return found["username"], found["password"]


def bare(path):
    found = yaml.safe_load(path.read_text())
    return found["username"], found["password"]


def in_compose(*lines):
    start = "services:\n  web:\n    image: web\n    environment:\n"
    return start + "".join(f"      {line}\n" for line in lines)


# The password, the file's name and text, and its reader.
SPELLINGS = {
    "shell backslash": ("Quay'4Gull", "job.env", SCRIPT % r"'Quay'\''4Gull'", shell),
    "shell double quotes": (
        "Quay'4 #Gull",
        "job.env",
        SCRIPT % """'Quay'"'"'4 #Gull' # x""",
        shell,
    ),
    "shell final quote": ("Quay4Gull'", "job.env", SCRIPT % """'Quay4Gull'"'\"""", shell),
    "shell first quote": (
        "'Quay4Gull'",
        "job",
        "set -a\n" + SCRIPT % r"''\''Quay4Gull'\'''",
        shell,
    ),
    "shell url": (
        "Quay'4Gull",
        "job.sh",
        "export DATABASE_URL='postgresql://{user}:Quay'\\''4Gull@" + SERVER + "'\n",
        shell,
    ),
    "shell url in parts": (
        "Quay$4Gull",
        "job.sh",
        "DATABASE_URL=postgresql://{user}:'Quay$4Gull'@" + SERVER + "; export DATABASE_URL\n",
        shell,
    ),
    "properties": (
        "Qu:ay#4=Gull\\",
        "application.properties",
        "! the shop\n" + SPRING + "spring.datasource.username = {user}\n"
        "spring.datasource.password=Qu\\:ay\\#4\\=Gull\\\\\nserver.port=80\n",
        java,
    ),
    "properties on two lines": (
        "Quay4Gull",
        "application.properties",
        SPRING + "spring.datasource.username {user}\n"
        "spring.datasource.password: Qu\\u0061y\\\n   4Gull\n",
        java,
    ),
    "unit": (
        "Quay%4 Gull",
        "override.conf",
        '[Service]\nEnvironment="PGHOST={host}"\nEnvironment="PGPORT={port}"\n'
        'Environment="PGDATABASE={database}"\nEnvironment="PGUSER={user}"\n'
        'Environment="PGPASSWORD=Quay%%4 Gull"\n',
        systemd,
    ),
    "unit on one line": (
        'Quay"4Gull',
        "shop.service",
        "[Unit]\nDescription=Shop\n[Service]\nEnvironment=PGHOST={host} PGPORT={port} \\\n"
        '  PGPASSWORD="Quay\\"4Gull" PGUSER={user} PGDATABASE={database}\nExecStart=/bin/true\n',
        systemd,
    ),
    "supervisor": (
        "Quay%4,Gull",
        "web.conf",
        '[program:web]\nenvironment=PGHOST="{host}",PGPORT="{port}",PGUSER="{user}",\n'
        '    PGPASSWORD="Quay%%4,Gull",PGDATABASE="{database}"\ncommand=web\n',
        ini,
    ),
    "ini": (
        "Quay@4Gull",
        "alembic.ini",
        "[alembic]\nsqlalchemy.url = postgresql://{user}:Quay%%404Gull@" + SERVER + "\n",
        ini,
    ),
    "compose url": ("Quay4Gull", "compose.yaml", in_compose("- DATABASE_URL=" + URL), compose),
    "compose dollars": (
        "Quay$4Gull$",
        "compose.yaml",
        in_compose("DB_USER: {user}", 'DB_PASSWORD: "Quay$$4Gull$$"'),
        compose,
    ),
    "compose anchor": (
        "Quay$4Gull",
        "compose.yaml",
        "x-url: &url postgresql://{user}:Quay$$4Gull@"
        + SERVER
        + "\n"
        + in_compose("DATABASE_URL: *url"),
        compose,
    ),
    "compose default": (
        "Quay4Gull",
        "compose.yaml",
        in_compose("DATABASE_URL: postgresql://${{WHO:-{user}}}:${{PW:-{password}}}@" + SERVER),
        compose,
    ),
    "spring default": (
        "Quay4Gull",
        "application.yml",
        "spring:\n  datasource:\n    url: jdbc:postgresql://" + SERVER + "\n"
        "    username: ${{DB_USER:{user}}}\n    password: ${{DB_PASS:{password}}}\n",
        spring,
    ),
    "erb": (
        "Quay4Gull",
        "database.yml",
        '<% if ENV["CI"] %>\ntest:\n  adapter: sqlite3\n<% end %>\n'
        + RAILS
        + '  pool: <%= ENV.fetch("THREADS") {{ 5 }} %>\n  ssl: "<%= ENV["É"] ? "a" : "b" %>"\n'
        "  username: {user}\n  password: {password}\n  <%# the\n  end %>\n",
        rails,
    ),
    "erb default": (
        "Quay4Gull",
        "database.yml",
        RAILS + '  username: {user}\n  password: <%= ENV.fetch("PW") {{ "{password}" }} %>\n',
        rails,
    ),
    "bare login": ("Quay4Gull", "db-creds", "password: {password}\nusername: {user}\n", bare),
}


def put(cli, name, text):
    path = cli.folder / name
    path.write_text(text)
    return path


def leaked(cli, postgres, password=None):
    login = Login(postgres, password)
    cli.leak({"DATABASE_URL": login.url})
    cli.secrets.add(login.password)
    cli.configure([postgres])
    return login


def rotate(cli, *stores, expect=0):
    options = [word for store in stores for word in ("--store", store)]
    return cli.rotate(*options, "--reload", "none", expect=expect).credential("DATABASE_URL")


def assert_rolls_back(cli, postgres, login, *paths):
    """A failed check, which saw every file changed, leaves each as it was."""
    before = [path.read_bytes() for path in paths]
    keep = ["sh", "-c", 'for f; do cp -n "$f" "$f.seen"; done; false', "sh", *map(str, paths)]
    stores = [{"type": "file", "path": str(path), "reload": "none"} for path in paths]
    cli.configure([postgres], [*stores[:-1], stores[-1] | {"check": keep}])
    cli.rotate("--privileges", "keep", expect=1)
    for path, text in zip(paths, before, strict=True):
        assert path.with_name(path.name + ".seen").read_bytes() != text
        assert path.read_bytes() == text
    assert accepts(login.url)
    cli.configure([postgres])


def assert_replaced(postgres, login, user, password):
    assert accepts(postgres.url(user, password, login.database))
    assert not accepts(login.url)


@pytest.mark.parametrize("case", SPELLINGS)
def test_a_spelling_is_rolled_back_and_rotated(cli, postgres, case):
    password, name, template, read = SPELLINGS[case]
    login = leaked(cli, postgres, password)
    path = put(cli, name, login.fill(template))
    assert read(path) == (login.user, password)
    tags = re.findall("<%[^=].*?%>", path.read_text(), re.DOTALL)
    assert_rolls_back(cli, postgres, login, path)

    assert rotate(cli, path)["warnings"] == []

    assert_replaced(postgres, login, *read(path))
    assert re.findall("<%[^=].*?%>", path.read_text(), re.DOTALL) == tags


def test_an_escaped_copy_changes_beside_a_plain_one(cli, postgres):
    password, name, template, read = SPELLINGS["shell backslash"]
    login = leaked(cli, postgres, password)
    cli.deploy({"DATABASE_URL": login.url})
    path = put(cli, name, login.fill(template))
    rotate(cli, cli.env_file, path)
    assert read(path) == in_url(cli.deployed()["DATABASE_URL"])
    assert_replaced(postgres, login, *read(path))


def test_a_bare_login_is_no_credential_of_its_own(cli, postgres):
    login = leaked(cli, postgres)
    path = put(cli, "creds.yaml", login.fill(SPELLINGS["bare login"][2]))
    cli.leak({"username": login.user, "password": login.password})
    assert cli.rotate("--store", path, "--reload", "none", expect=3).states == ["manual"]
    assert accepts(login.url)


def test_a_socket_folder_in_a_url_selects_its_port(cli, postgres):
    login = Login(postgres)
    cli.deploy({"DATABASE_URL": login.fill(URL, host=quote("/run/postgresql", safe=""))})
    cli.leak(cli.deployed())
    cli.configure([postgres])
    rotate(cli, cli.env_file)
    assert "@%2Frun%2Fpostgresql:" in cli.deployed()["DATABASE_URL"]
    assert_replaced(postgres, login, *in_url(cli.deployed()["DATABASE_URL"]))


@pytest.mark.parametrize("field", ["pgpass", "lookup"])
def test_a_pgpass_line_in_a_field(cli, postgres, field):
    login = leaked(cli, postgres, "Quay:4Gull")
    line = login.fill("{host}:{port}:{database}:{user}:{password}\n", password="Quay\\:4Gull")
    fields = {"host": login.host, "port": login.port, "dbname": login.database}
    fields |= {"username": login.user, "password": login.password, "uri": login.url, field: line}
    path = put(cli, "secret.json", json.dumps(fields))

    rotate(cli, path)

    now = json.loads(path.read_text())
    assert_replaced(postgres, login, now["username"], now["password"])
    assert accepts(now["uri"])
    passfile = put(cli, "passfile", now[field])
    passfile.chmod(0o600)
    url = login.fill("postgresql://{user}@" + SERVER, user=now["username"])
    connect(url, passfile=str(passfile)).close()


IMAGE = "POSTGRES_USER={user}\nPOSTGRES_PASSWORD={password}\nPOSTGRES_DB={database}\n"
# The lines of a Compose file, and whether the user can change there.
REFERENCES = {
    "url": (["DATABASE_URL: postgresql://{user}:${{POSTGRES_PASSWORD}}@" + SERVER], True),
    "no braces": (["- DATABASE_URL=postgresql://{user}:$POSTGRES_PASSWORD@" + SERVER], True),
    "required": (
        ["DATABASE_URL: postgresql://{user}:${{POSTGRES_PASSWORD:?set it}}@" + SERVER],
        True,
    ),
    "parts": (["DB_USER: {user}", "DB_PASSWORD: ${{POSTGRES_PASSWORD}}"], True),
    "unknown host": (["DATABASE_URL: postgresql://{user}:${{POSTGRES_PASSWORD}}@db/shop"], False),
    "no database": (
        ["DATABASE_URL: postgresql://{user}:${{POSTGRES_PASSWORD}}@{host}:{port}"],
        False,
    ),
}


@pytest.mark.parametrize("case", REFERENCES)
def test_a_user_beside_a_reference_to_another_store(cli, postgres, case):
    lines, changes = REFERENCES[case]
    login = leaked(cli, postgres)
    cli.env_file.write_text(login.fill(IMAGE))
    path = put(cli, "compose.yaml", login.fill(in_compose(*lines)))
    if changes:
        assert_rolls_back(cli, postgres, login, cli.env_file, path)

    rotate(cli, cli.env_file, path)

    user, password = compose(path, cli.deployed())
    assert (user != login.user) == changes
    assert_replaced(postgres, login, user, password)


@pytest.mark.parametrize("line", ["DB_USER={user}", "URL=postgresql://{user}:${{PW}}@" + SERVER])
def test_a_user_whose_password_comes_from_nowhere_stays(cli, postgres, line):
    login = leaked(cli, postgres)
    cli.env_file.write_text(login.fill(IMAGE))
    rotate(cli, cli.env_file, put(cli, "web.env", login.fill(line)))
    assert_replaced(postgres, login, login.user, cli.deployed()["POSTGRES_PASSWORD"])


@pytest.mark.parametrize("case", ["url", "unknown host"])
def test_a_tracked_file_keeps_its_user_and_is_reloaded(cli, postgres, case):
    login = leaked(cli, postgres)
    cli.env_file.write_text(login.fill(IMAGE))
    text = login.fill(in_compose(*REFERENCES[case][0]))
    path = put(cli, "compose.yaml", text)
    subprocess.run(
        ["sh", "-ec", "git init -q; git add compose.yaml"], cwd=cli.folder, env=cli.env, check=True
    )
    store = {"type": "file", "path": str(path), "reload": ["touch", "reloaded"]}
    cli.configure([postgres], [cli.dotenv(reload="none"), store])
    cli.rotate(expect=0)
    assert path.read_text() == text and (cli.folder / "reloaded").exists()
    assert_replaced(postgres, login, *compose(path, cli.deployed()))


def test_another_user_beside_a_reference_is_left_alone(cli, postgres):
    login = leaked(cli, postgres)
    cli.env_file.write_text(login.fill(IMAGE))
    text = login.fill(in_compose(*REFERENCES["url"][0]), user="reports")
    path = put(cli, "compose.yaml", text)
    assert rotate(cli, cli.env_file, path)["stores"] == [str(cli.env_file)]
    assert path.read_text() == text and cli.deployed()["POSTGRES_USER"] != login.user


STRANDED = {
    "BACKUP": 'BACKUP="dump --login {user} --pass {password}"',
    "the text on line 1": "echo {password} | psql -h {host}",
    "SHOP_PASSWORD": "SHOP_USER={user}\nSHOP_PASSWORD={password}",
    "PGPASSWORD": "PGPASSWORD={password} pg_dump shop",
    "DB_SECRET": "DB_SECRET={password}",
    "PASSWORD": "PASSWORD={password}",
    "WORKER_URL": "WORKER_URL=postgresql://{user}:{password}@db/shop",
    "DB_PASS": "DB_HOST=db\nDB_USER={user}\nDB_PASS={password}",
}


@pytest.mark.parametrize("name", STRANDED)
def test_a_copy_that_cannot_be_replaced_is_open(cli, postgres, name):
    login = leaked(cli, postgres)
    cli.deploy({"DATABASE_URL": login.url})
    path = put(cli, "jobs.env", login.fill(STRANDED[name]))

    done = rotate(cli, cli.env_file, path, expect=3)

    (work,) = done["open_work"]
    assert f"{name} in {path}" in work and done["warnings"] == []
    assert_replaced(postgres, login, *in_url(cli.deployed()["DATABASE_URL"]))
    assert path.read_text() == login.fill(STRANDED[name])
    assert work in cli.run("status", "--json", expect=3).out
    cli.run("ack", "DATABASE_URL", "--note", "replaced by hand", expect=0)
    assert work not in cli.run("status", "--json").out


def test_revoke_names_a_copy_that_it_leaves_dead(cli, postgres):
    login = leaked(cli, postgres)
    path = put(cli, "jobs.env", login.fill(STRANDED["BACKUP"]))
    done = cli.run("revoke", cli.report, "--store", path, "--yes", "--json", expect=3)
    (work,) = done.credential("DATABASE_URL")["open_work"]
    assert f"BACKUP in {path}" in work and not accepts(login.url)


@pytest.mark.parametrize("field", ["data.DATABASE_URL", "stringData.job"])
def test_an_encoded_copy_inside_a_value_is_open(cli, postgres, field):
    login = leaked(cli, postgres, "Quay'4Gull")
    cli.deploy({"DATABASE_URL": login.url})
    outer, inner = field.split(".")
    encoded = base64.b64encode(login.url.encode()).decode()
    script = login.fill(SPELLINGS["shell backslash"][2])
    manifest = {outer: {inner: encoded if outer == "data" else script}}
    path = put(cli, "secret.yaml", yaml.safe_dump(manifest))
    (work,) = rotate(cli, cli.env_file, path, expect=3)["open_work"]
    assert f"{field} in {path}" in work
    assert_replaced(postgres, login, *in_url(cli.deployed()["DATABASE_URL"]))


def test_an_equal_value_of_another_thing_is_a_warning(cli, postgres):
    login = leaked(cli, postgres)
    others = login.fill(
        "REDIS_PASSWORD={password}\nBROKER=amqp://{user}:{password}@queue/\n"
        "SMTP_USER={user}\nSMTP_PASSWORD={password}\n# {user} had {password}\n"
        "REPORTS='host={host} port={port} dbname={user} user=reports password={password}'\n"
    )
    cli.env_file.write_text(f"DATABASE_URL={login.url}\n{others}")
    cli.configure([postgres], [cli.dotenv(reload="none")])
    done = cli.rotate("--variable", "DATABASE_URL").credential("DATABASE_URL")
    (warning,) = done["warnings"]
    assert not done.get("open_work")
    for name in ("REDIS_PASSWORD", "BROKER", "SMTP_PASSWORD", "REPORTS", "a comment on line 6"):
        assert name in warning
    assert cli.env_file.read_text().endswith(others) and not accepts(login.url)


def test_a_key_in_a_line_that_is_no_entry_is_open(cli, openai):
    old = openai.create()
    cli.leak(old)
    cli.deploy(old)
    with cli.env_file.open("a") as file:
        file.write(f"llm keys set openai --value {old['OPENAI_API_KEY']}\n")
    cli.configure([openai], [cli.dotenv(reload="none")])
    (work,) = cli.rotate(expect=3).credential("OPENAI_API_KEY")["open_work"]
    assert f"the text on line 2 in {cli.env_file}" in work
    assert openai.works(cli.deployed()) and not openai.works(old)


def test_store_names_a_listed_file_and_init_gives_the_same_type(cli, postgres):
    login = leaked(cli, postgres)
    path = put(cli, "compose.yaml", login.fill(SPELLINGS["compose url"][2]))
    cli.deploy({"PORT": 80})
    drafted = cli.run("init", "--print", "--store", path, "--store", cli.env_file, expect=0).out
    assert [store["type"] for store in yaml.safe_load(drafted)["stores"]] == ["file", "dotenv"]
    cli.configure([postgres], [{"type": "file", "path": str(path), "format": "yaml"}])
    assert rotate(cli, path)["stores"] == [str(path)]
    assert_replaced(postgres, login, *compose(path))


def test_a_rotation_begun_as_dotenv_is_finished_as_a_file(cli, postgres):
    login = leaked(cli, postgres)
    path = put(cli, "settings", f"DATABASE_URL={login.url}\n")
    kill = ["sh", "-c", "kill -9 $PPID"]
    cli.configure([postgres], [{"type": "dotenv", "path": str(path), "reload": kill}])
    cli.rotate(expect=-signal.SIGKILL)
    written = dotenv_values(path)["DATABASE_URL"]
    cli.configure([postgres])
    rotate(cli, path)
    assert dotenv_values(path)["DATABASE_URL"] == written
    assert_replaced(postgres, login, part(written, "user"), part(written, "password"))


def smtp_password(key, region):
    """As the SES developer guide computes it; with no region, as it did before 2019."""
    secret = key["AWS_SECRET_ACCESS_KEY"]
    signature = (f"AWS4{secret}" if region else secret).encode()
    for word in ["11111111", region, "ses", "aws4_request"] * bool(region) + ["SendRawEmail"]:
        signature = hmac.digest(signature, word.encode(), "sha256")
    return base64.b64encode(bytes([4 if region else 2]) + signature).decode()


def mail(key, region):
    user, password = key["AWS_ACCESS_KEY_ID"], smtp_password(key, region)
    return {"SMTP_USERNAME": user, "SMTP_PASSWORD": password}


def test_an_ses_password_is_derived_again(cli, aws):
    def mailer(key):
        user, password = mail(key, "eu-west-1").values()
        url = f"smtp://{user}:{quote(password, safe='')}@mail.test:587"
        return f"MAILER_DSN={url}\nOLD_STYLE={smtp_password(key, None)}\n"

    old = aws.create()
    cli.deploy(old | mail(old, "us-east-1"))
    cli.leak(cli.deployed())
    cli.secrets.add(smtp_password(old, "us-east-1"))
    path = put(cli, "mailer.env", mailer(old))
    second = {"type": "dotenv", "path": str(path), "reload": "none"}
    cli.configure([aws], [cli.dotenv(reload="none"), second | {"check": ["false"]}])
    cli.rotate("--privileges", "keep", expect=1)
    assert cli.deployed() == old | mail(old, "us-east-1") and path.read_text() == mailer(old)

    cli.configure([aws], [cli.dotenv(reload="none"), second])
    assert cli.rotate("--privileges", "keep", expect=0).states == ["rotated"]

    new = cli.deployed()
    assert aws.works(new) and not aws.works(old)
    assert mail(new, "us-east-1").items() < new.items() and path.read_text() == mailer(new)


def test_an_ses_password_of_an_unknown_region_is_open(cli, aws):
    old = aws.create()
    cli.leak(old)
    cli.deploy(old | mail(old, "xx-moon-1"))
    cli.configure([aws], [cli.dotenv(reload="none")])
    done = cli.rotate("--privileges", "keep", expect=3).credential("AWS_ACCESS_KEY_ID")
    (work,) = done["open_work"]
    assert f"SMTP_PASSWORD in {cli.env_file}" in work
    assert aws.works(cli.deployed()) and not aws.works(old)
