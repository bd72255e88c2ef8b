"""The dotenv and file stores, through the binary."""

import configparser
import json
import os
import subprocess

import pytest
import yaml
from services.common import BINARY, program
from services.files import FORMATS, FileStore
from services.postgres import accepts, connect, part

KEY = "OPENAI_API_KEY"
APP_USER = 54321
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


@pytest.fixture
def key(cli, openai):
    """A leaked OpenAI key, with the application's dotenv file as the store."""
    leaked = openai.create()
    cli.leak(leaked)
    cli.deploy(leaked)
    cli.secrets.add(leaked[KEY])
    cli.configure([openai], [cli.dotenv(reload="none")])
    return leaked[KEY]


class Login:
    """A PostgreSQL login in parts, for use in a template."""

    def __init__(self, postgres, password=None):
        url = postgres.create()["DATABASE_URL"]
        self.user, self.database = part(url, "user"), part(url, "dbname")
        self.host, self.port = part(url, "host"), part(url, "port")
        self.password = password or part(url, "password")
        if password:
            postgres.sql(f"ALTER ROLE {self.user} PASSWORD $quoted${password}$quoted$")
        self.url = postgres.url(self.user, self.password, self.database)

    def fill(self, template, **more):
        return template.format(**vars(self) | more)


@pytest.mark.sanitized
def test_everything_around_the_secret_survives(cli, openai, key):
    template = (
        "\ufeff# settings\r\n\r\n"
        "export OPENAI_API_KEY = '{key}'  # production\r\n"
        'NOTE="two\r\nLINES=here"\r\n'
        "OPENAI_API_KEY={key}\r\n"
        "COPY=${{OPENAI_API_KEY}}\r\n"
        'LAST="{key}"'
    )
    cli.env_file.write_bytes(template.format(key=key).encode())
    cli.env_file.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(cli.env_file, APP_USER, APP_USER)
    before = cli.env_file.stat()

    cli.rotate(expect=0)

    fresh = cli.deployed()[KEY]
    assert openai.accepts(fresh) and not openai.accepts(key)
    assert cli.env_file.read_bytes() == template.format(key=fresh).encode()
    after = cli.env_file.stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (
        before.st_mode,
        before.st_uid,
        before.st_gid,
    )
    assert not list(cli.folder.glob(".*credturn*"))


def test_a_copy_in_a_comment_is_reported_and_left(cli, key):
    cli.env_file.write_text(f"{KEY}={key}\n# was {key}\n")
    result = cli.rotate(expect=0)
    assert cli.env_file.read_text() == f"{KEY}={cli.deployed()[KEY]}\n# was {key}\n"
    assert "a comment on line 2" in " ".join(result.credential(KEY)["warnings"])


@pytest.mark.sanitized
def test_a_reference_is_changed_at_its_source(cli, postgres):
    login = Login(postgres)
    template = (
        "WHO={user}\nPHRASE='{password}'\n"
        'DATABASE_URL="postgresql://${{WHO}}:${{PHRASE}}@{host}:{port}/{database}"\n'
    )
    cli.env_file.write_text(login.fill(template))
    cli.leak({"DATABASE_URL": login.url})
    cli.configure([postgres], [cli.dotenv(reload="none")])

    cli.rotate(expect=0)

    now = cli.deployed()
    assert now["WHO"] != login.user
    assert accepts(now["DATABASE_URL"]) and not accepts(login.url)
    assert cli.env_file.read_text() == login.fill(template, user=now["WHO"], password=now["PHRASE"])


PARTS = (
    "PGHOST={host}\nPGPORT={port}\nPGDATABASE={database}\nPGUSER={user}\nPGPASSWORD={password}\n"
)


def test_a_user_name_that_another_value_shares_stays(cli, postgres):
    login = Login(postgres)
    template = PARTS + "SCHEMA=${{PGUSER}}\n"
    cli.env_file.write_text(login.fill(template))
    cli.leak({"DATABASE_URL": login.url})
    cli.configure([postgres], [cli.dotenv(reload="none")])

    cli.rotate(expect=0)

    fresh = cli.deployed()["PGPASSWORD"]
    assert cli.env_file.read_text() == login.fill(template, password=fresh)
    assert accepts(postgres.url(login.user, fresh, login.database)) and not accepts(login.url)


SPELLINGS = [
    ("pa#ssword1", "pa#ssword1"),
    ("pa$$ssword1", "pa$ssword1"),
    ("pa$ssword1", "pa$ssword1"),
    (
        'pa$$ssword1\nPGPASSWORD="pa\\$ssword1"\n'
        "URL=postgresql://${PGUSER}:${PGPASSWORD}@${PGHOST}:${PGPORT}/${PGDATABASE} #main",
        "pa$ssword1",
    ),
    ("'pa${PGPORT}ssword1'", "pa${PGPORT}ssword1"),
    ('"pa\\"ss\\\\word1"', 'pa"ss\\word1'),
]


@pytest.mark.parametrize(("written", "password"), SPELLINGS, ids=range(len(SPELLINGS)))
def test_any_reading_of_a_password_is_rolled_back_and_rotated(cli, postgres, written, password):
    login = Login(postgres, password)
    before = login.fill(PARTS, password=written)
    cli.env_file.write_text(before)
    cli.leak({"DATABASE_URL": login.url})

    cli.configure([postgres], [cli.dotenv(check=["false"])])
    cli.rotate("--privileges", "keep", expect=1)
    assert cli.env_file.read_text() == before
    assert accepts(login.url)

    cli.configure([postgres], [cli.dotenv(reload="none")])
    cli.rotate(expect=0)
    now = cli.deployed()
    assert accepts(postgres.url(now["PGUSER"], now["PGPASSWORD"], login.database))
    assert not accepts(login.url)


@pytest.mark.parametrize("written", ["pa$ssword1", "pa$$ssword1"])
def test_the_readings_of_a_password_are_one_credential(cli, postgres, written):
    login = Login(postgres, "pa$ssword1")
    cli.env_file.write_text(login.fill(PARTS, password=written))
    cli.configure([postgres], [cli.dotenv(reload="none")])
    assert cli.run("status", "--json", expect=0).states == ["due"]


def test_a_password_made_of_parts_is_refused(cli, postgres):
    login = Login(postgres)
    before = f"HALF={login.password[:4]}\n" + login.fill(
        PARTS, password="${HALF}" + login.password[4:]
    )
    cli.env_file.write_text(before)
    cli.leak({"DATABASE_URL": login.url})
    cli.configure([postgres], [cli.dotenv(reload="none")])

    result = cli.rotate(expect=3)

    assert result.states == ["refused"]
    assert "several places" in result.out
    assert cli.env_file.read_text() == before and accepts(login.url)


def test_an_edit_made_during_the_run_is_kept(cli, openai, key):
    def add_a_line(request):
        if request.changes and "ADDED" not in cli.deployed():
            with cli.env_file.open("a") as file:
                file.write("ADDED=meanwhile\n")

    openai.before = add_a_line
    cli.rotate(expect=0)
    now = cli.deployed()
    assert now["ADDED"] == "meanwhile"
    assert openai.accepts(now[KEY]) and not openai.accepts(key)


def test_processes_that_share_a_file_keep_each_others_work(cli, openai):
    leaked = {name: value for n in range(4) for name, value in openai.create(f"K{n}_").items()}
    cli.deploy(leaked)
    cli.configure([openai], [cli.dotenv(reload="none")])
    running = []
    for name, value in leaked.items():
        (cli.folder / name).write_text(f"{name}={value}\n")
        running.append(cli.start("rotate", name, "--yes", "--state", cli.folder / f"{name}.state"))
    for process in running:
        cli.finish(process, expect=0)
    for name, value in leaked.items():
        assert openai.accepts(cli.deployed()[name]) and not openai.accepts(value)


def test_a_symlink_stays_one(cli, openai, key):
    target = cli.env_file.rename(cli.folder / "real.env")
    cli.env_file.symlink_to(target.name)
    cli.rotate(expect=0)
    assert cli.env_file.is_symlink()
    assert openai.accepts(cli.deployed()[KEY]) and not openai.accepts(key)


def assert_nothing_changed(cli, openai, key, result, reason):
    assert result.code != 0
    assert reason in result.out + result.err
    assert str(cli.env_file) in result.out + result.err
    assert openai.accepts(key) and openai.live_count({KEY: key}) == 1


@needs_root
def test_a_symlink_to_another_owners_file_is_not_followed(cli, openai, key):
    target = cli.env_file.rename(cli.folder / "real.env")
    cli.env_file.symlink_to(target)
    os.lchown(cli.env_file, APP_USER, APP_USER)
    assert_nothing_changed(cli, openai, key, cli.rotate(), "so it is not followed")
    assert cli.deployed() == {KEY: key}


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: (path.unlink(), os.mkfifo(path)), "not a regular file"),
        (lambda path: os.truncate(path, 1 << 32), "larger than 16 MiB"),
        (lambda path: path.write_text(path.read_text(), "utf-16"), "UTF-16"),
        (lambda path: os.link(path, path.with_name("twin")), "hard links"),
    ],
    ids=["missing", "pipe", "huge", "utf-16", "hard link"],
)
def test_an_unfit_file_is_named_and_nothing_changes(cli, openai, key, spoil, reason):
    spoil(cli.env_file)
    assert_nothing_changed(cli, openai, key, cli.rotate(), reason)


def rotate_with_mounts(cli, *mounts, first="true"):
    """Rotate in a mount namespace of its own, after the shell command `first`."""
    sandbox = [program("bwrap"), "--dev-bind", "/", "/", *mounts]
    if subprocess.run([*sandbox, "true"], capture_output=True).returncode != 0:
        pytest.skip("bubblewrap cannot make a mount namespace here")
    command = ["sh", "-c", f'{first}; exec "$@"', "sh", BINARY, "rotate", cli.report, "--yes"]
    pipe = subprocess.PIPE
    return cli.finish(
        subprocess.Popen(
            [*sandbox, *command], env=cli.env, cwd=cli.folder, stdout=pipe, stderr=pipe
        )
    )


def test_a_file_mounted_by_itself_is_refused(cli, openai, key):
    result = rotate_with_mounts(cli, "--bind", cli.env_file, cli.env_file)
    assert_nothing_changed(cli, openai, key, result, "mounted by itself")
    assert cli.deployed() == {KEY: key}


@pytest.mark.parametrize("disk", ["read-only", "full"])
def test_a_disk_that_cannot_be_written_changes_nothing(cli, openai, key, disk):
    volume = cli.folder / "volume"
    volume.mkdir()
    cli.env_file = volume / ".env"
    cli.deploy({KEY: key})
    cli.configure([openai], [cli.dotenv(reload="none")])
    if disk == "read-only":
        result, reason = rotate_with_mounts(cli, "--ro-bind", volume, volume), "Read-only"
        assert "ReadWritePaths" in result.out + result.err
    else:
        fill = "cp leak.txt volume/.env; cat /dev/zero >volume/filler"
        result = rotate_with_mounts(cli, "--size", "65536", "--tmpfs", volume, first=fill)
        reason = "no room for the new file"
    assert_nothing_changed(cli, openai, key, result, reason)


@pytest.mark.sanitized
@pytest.mark.parametrize("suffix", FORMATS)
def test_each_format_takes_all_three_providers(cli, openai, aws, postgres, suffix):
    services = [openai, aws, postgres]
    leaked = {name: value for service in services for name, value in service.create().items()}
    others = {"GREETING": "héllo: 'you' # there", "PORT": "0800"}
    store = FileStore(cli.folder / f"settings.{suffix}")
    store.put(others | leaked)
    cli.leak(leaked)
    cli.configure(services, [store.config() | {"reload": "none"}])

    assert cli.rotate(expect=0).states == ["rotated"] * 3

    now = store.get()
    assert now.keys() == (others | leaked).keys() and others.items() <= now.items()
    for service in services:
        assert service.works(now) and not service.works(leaked)


@pytest.mark.parametrize("ending", ["", "\n", "\r\n"])
def test_a_whole_file_secret_keeps_its_line_end(cli, openai, key, ending):
    path = cli.folder / "openai_key"
    path.write_bytes((key + ending).encode())
    path.chmod(0o400)
    cli.configure([openai], [{"type": "file", "path": str(path), "reload": "none"}])
    cli.rotate(expect=0)
    fresh = path.read_text().strip()
    assert path.read_bytes() == (fresh + ending).encode()
    assert openai.accepts(fresh) and not openai.accepts(key)


def test_pgpass_is_rotated_in_place_and_libpq_reads_it(cli, postgres):
    login = Login(postgres, "pa:ss\\word1")
    template = "# servers\nother:5432:*:x:y\n{host}:{port}:*:{user}:{password}\n"
    path = cli.folder / ".pgpass"
    path.write_text(login.fill(template, password="pa\\:ss\\\\word1"))
    path.chmod(0o600)
    cli.leak({"DATABASE_URL": login.url})
    cli.configure([postgres], [{"type": "file", "path": str(path), "reload": "none"}])

    cli.rotate(expect=0)

    fresh = path.read_text().rsplit(":", 1)[1].strip()
    assert path.read_text() == login.fill(template, password=fresh)
    assert not accepts(login.url)
    connect(login.fill("postgresql://{user}@{host}:{port}/{database}"), passfile=str(path)).close()


def test_an_aws_credentials_file_keeps_its_other_profiles(cli, aws):
    leaked, other = aws.create(), aws.create()
    profile = (
        "aws_access_key_id = {AWS_ACCESS_KEY_ID}\naws_secret_access_key={AWS_SECRET_ACCESS_KEY}\n"
    )
    start = "[default]\n" + profile.format(**other) + "\n; the agent\n[agent]\n"
    path = cli.folder / "credentials"
    path.write_text(start + profile.format(**leaked))
    cli.leak(leaked)
    cli.configure([aws], [{"type": "file", "path": str(path), "reload": "none"}])

    cli.rotate(expect=0)

    parser = configparser.ConfigParser()
    parser.read(path)
    now = {name.upper(): value for name, value in parser["agent"].items()}
    assert path.read_text() == start + profile.format(**now)
    assert aws.works(now) and aws.works(other) and not aws.works(leaked)


def test_an_ini_url_keeps_in_step_with_the_password_that_it_refers_to(cli, postgres):
    login = Login(postgres)
    template = (
        "[db]\nhost = {host}\nport = {port}\nuser = {user}\npassword = {password}\n"
        "name = {database}\n"
        "url = postgresql://{user}:%(password)s@%(host)s:%(port)s/%(name)s\n"
    )
    path = cli.folder / "app.ini"
    path.write_text(login.fill(template))
    cli.leak({"DATABASE_URL": login.url})
    cli.configure([postgres], [{"type": "file", "path": str(path), "reload": "none"}])

    cli.rotate(expect=0)

    parser = configparser.ConfigParser()
    parser.read(path)
    now = parser["db"]
    assert accepts(now["url"]) and not accepts(login.url)
    assert path.read_text() == login.fill(template, user=now["user"], password=now["password"])


NESTED = {
    "database.yml": (
        "default: &default\n  adapter: postgresql\n  host: {host}\n  port: {port}\n"
        "  username: {user}  # the agent\n  password: '{password}'\n"
        "production:\n  <<: *default\n  database: {database}\n",
        lambda text: yaml.safe_load(text)["production"],
    ),
    "config.json": (
        '{{"n": 1.50, "db": {{"engine": "postgres", "host": "{host}", "port": {port},\n'
        '\t"database": "{database}", "username":"{user}" , "password": "{password}"}}}}',
        lambda text: json.loads(text)["db"],
    ),
}


@pytest.mark.parametrize("name", NESTED)
def test_a_nested_login_in_parts(cli, postgres, name):
    template, load = NESTED[name]
    login = Login(postgres)
    path = cli.folder / name
    path.write_text(login.fill(template))
    cli.leak({"DATABASE_URL": login.url})
    cli.configure([postgres], [{"type": "file", "path": str(path), "reload": "none"}])

    cli.rotate(expect=0)

    now = load(path.read_text())
    assert path.read_text() == login.fill(template, user=now["username"], password=now["password"])
    assert accepts(postgres.url(now["username"], now["password"], login.database))
    assert not accepts(login.url)
