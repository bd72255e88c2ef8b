"""Where the configuration is found, whom it must belong to, and how each mistake is named."""

import os
import pwd
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from services.common import BINARY

pytestmark = pytest.mark.sanitized

SECRET = "hunter2Zq8vK1xw"


def check(cli, text, expect=2):
    """Nothing is contacted. The mistake's message and hint come back, less the file's name."""
    path = cli.folder / "credturn.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    cli.secrets.add(SECRET)
    result = cli.run("doctor", "--offline", expect=expect)
    return result.err.replace(f"credturn: {path}, ", "")


def used(cli, *arguments, **more):
    return cli.run("doctor", "--offline", "--json", *arguments, **more).json["checks"]


def rule(text):
    return f"rules:\n  - {{{text}}}\n"


def store(text):
    return f"stores:\n  - {{type: dotenv, path: a, {text}}}\n"


def admin(text):
    return f"providers:\n  - type: postgres\n    admin: {text}\n"


MISTAKES = [
    ("syslog: true\nstore: []\n", 'line 2: unknown key "store"', 'did you mean "stores"?'),
    ("banana: 1\n", 'line 1: unknown key "banana"', "use one of: plugins, state,"),
    ('{\n"state": "a",\n"ruls": []}', 'line 3: unknown key "ruls"', '"rules"'),
    ("state: a\n\nstate: b\n", 'line 3: "state" is given twice, first on line 1', "keep one"),
    (store("relaod: [a]"), 'line 2: unknown key "relaod"', '"reload"'),
    ("stores:\n  - {type: dotnev}\n", 'line 2: unknown store type "dotnev"', '"dotenv"'),
    ("providers: [{type: postgresql}]", 'line 1: unknown provider type "postgresql"', '"postgres"'),
    ("providers:\n  - admin: {env: A}\n", 'line 2: an entry of providers needs "type"', "aws"),
    ("stores:\n  - type: dotenv\n", 'line 2: the dotenv store needs "path"', "path:"),
    ("stores: {type: dotenv}\n", "line 1: stores must be a list", '"- "'),
    ("- a\n", "line 1: the configuration must be a mapping", "key: value"),
    ("syslog: maybe\n", "line 1: syslog must be true or false", ""),
    ("state:\n", "line 1: state has no value", "folder's path"),
    ("state: [a]\n", "line 1: state must be text", "folder's path"),
    ("state: {postgres: {env: A}}\n", 'line 1: a state in PostgreSQL needs "state_key"', "add"),
    (store("reload: systemctl restart a"), "line 2: reload must be a list of a program", "[sh, -c"),
    (store("check: []"), "line 2: check must be a list of a program", "systemctl"),
    (store("check: [[a]]"), "line 2: an entry of check must be text", "quotes"),
    (store("pass_env: [$A]"), "line 2: an entry of pass_env must be the name of", "no $"),
    (
        store("check: [a]") + "  - {type: dotenv, path: ./a, check: [b]}",
        "line 3: this store",
        "one",
    ),
    (rule("max_age: 90"), "line 2: max_age is not a duration", "90d"),
    (rule("grace: 1 week"), "line 2: grace is not a duration", "12h"),
    (rule("grace: -1h"), "line 2: grace is not a duration", "12h"),
    (rule("max_age: 99999999999999999999d"), "line 2: max_age is not a duration", "90d"),
    (rule("max_age: 0d"), "line 2: max_age cannot be zero", "a long one"),
    (store("hook_timeout: 0s"), "line 2: hook_timeout cannot be zero", "a long one"),
    (rule("max_age: 10d, grace: 9d"), "line 2: grace is so long that a new", "nine tenths"),
    (rule("grace: 81d"), "line 2: grace is so long", "nine tenths"),
    ("state: $HOME/state\n", "line 1: state starts with $, but variables are not", "folder's path"),
    (admin("{file: $SECRETS/url}"), "line 3: file starts with $", "~/"),
    ("protect:\n  - a\n    - b\n", "line 2: an entry of protect runs on into the next", "indent"),
    (store("variables: [A\n    B]"), "line 2: an entry of variables runs on into", "comma"),
    ("protect: [\u201cadmin\u201d]\n", "line 1: an entry of protect is not a valid glob: its", '"'),
    (rule('variable: "DB_[A"'), "line 2: variable is not a valid glob: a [ is never", "app_[0-9]"),
    ("protect:\n  - a\n  - 'b\\'\n", "line 3: an entry of protect is not a valid glob", "*"),
    (rule("variable: *_URL"), "line 2: this alias names no finished anchor", "quotes"),
    (rule("provider: postgress"), 'line 2: unknown provider "postgress"', '"postgres"'),
    (rule("strategy: inplace"), "line 2: strategy must be auto, successor or in-place", ""),
    (rule("privileges: readonly"), "line 2: privileges must be workload, read-only,", "explicit"),
    (rule("privileges: {}"), "line 2: privileges must be workload", "explicit"),
    (rule("privileges: {scope: [a]}"), 'line 2: unknown key "scope"', '"scopes"'),
    (rule("privileges: {scopes: [a], policy: p}"), 'line 2: unknown key "policy"', "expires"),
    (rule("provider: aws, privileges: {scopes: [a]}"), 'line 2: unknown key "scopes"', "policy"),
    (rule("privileges: {spend_limit: 1.5}"), "line 2: spend_limit must be a whole number", "100"),
    (rule("privileges: {grants: [a]}"), "line 2: grants must be a mapping", "{key: value}"),
    (admin("{env: A, file: b}"), "line 3: admin needs exactly one source", "{env: NAME}"),
    (admin("{}"), "line 3: admin needs exactly one source", "{env: NAME}"),
    (admin("{env: A, pass_env: [B]}"), "line 3: pass_env goes only with command", ""),
    ("providers: [{type: openai, base_url: 'http://a.test'}]", "line 1: base_url: ", ""),
    ("state: a\n\tsyslog: true\n", "line 2: not valid YAML", "line 1"),
    ("protect: [a,\n  b\n", "line 3: not valid YAML", "as early as line 1"),
    (b"state: a\n# \xff\n", "line 2: not valid YAML", ""),
    ('state: "a\\0b"\n', "line 1: a value holds a NUL character", ""),
    ("state: a\n---\nstate: b\n", "line 2: a second document starts here", ""),
    ("? [a]\n: b\n", "line 1: a key must be a name", ""),
    ("<<: a\n", "line 1: << takes a mapping", ""),
    ("protect: &a [*a]\n", "line 1: this alias names no finished anchor", ""),
    ("plugins: [none.so]\n", "line 1: cannot load the plugin: cannot open", ""),
]


@pytest.mark.parametrize(("text", "message", "hint"), MISTAKES, ids=[m[1] for m in MISTAKES])
def test_a_mistake_is_named_with_its_line(cli, text, message, hint):
    first, _, rest = check(cli, text).partition("\n")
    assert first.startswith(message)
    assert hint in rest
    assert not cli.state.exists()


@pytest.mark.parametrize(
    "text",
    [
        admin(f"postgres://root:{SECRET}@db/app"),
        admin(f"{{env: 'postgres://root:{SECRET}@db/app'}}"),
        admin(f"{{file: 'postgres://root:{SECRET}@db/app'}}"),
        admin(f"{{value: {SECRET}}}"),
        admin(f"{{{SECRET}}}"),
        admin(f"[{SECRET}]"),
        admin(f"*{SECRET}"),
        admin(f'"{SECRET}'),
        f"{SECRET}: a\n",
        f"{SECRET}: a\n{SECRET}: b\n",
        f"OPENAI_ADMIN_KEY={SECRET}\n",
        f"state: postgres://root:{SECRET}@db/app\n",
        f"notify: [{{url: 'https://hooks.test/{SECRET}'}}]\n",
        f"providers: [{{type: openai, base_url: 'https://me:{SECRET}@a.test'}}]\n",
        f"providers: [{{type: {SECRET}}}]\n",
    ],
)
def test_an_inline_secret_is_refused_and_not_repeated(cli, text):
    assert check(cli, text).startswith("line ")


def test_aliases_cannot_multiply(cli):
    lines = ["a0: &a0 [x, x, x, x, x, x, x, x, x]"]
    lines += [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30)]
    assert "too many values" in check(cli, "\n".join(lines))
    assert "too many values" in check(cli, f"protect: [&a {'x' * 100_000}{', *a' * 1000}]")


def test_nesting_and_size_are_bounded(cli):
    assert "nested too deeply" in check(cli, "[" * 100_000)
    chain = ["a0: &a0 [x]"] + [f"a{n}: &a{n} [*a{n - 1}]" for n in range(1, 50)]
    assert "nested too deeply" in check(cli, "\n".join(chain))
    assert "larger than the limit of 4 MiB" in check(cli, "#" * (5 << 20))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_read(cli, encoding):
    text = "providers:\r\n  - type: openai\r\nstores:\r\n  - type: dotenv\r\n    path: é\r\n"
    (cli.folder / "credturn.yaml").write_bytes(text.encode(encoding))
    assert str(cli.folder / "é") in [check["subject"] for check in used(cli)]


def plant(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{}")
    path.chmod(0o644)
    return str(path)


def test_search_order(cli):
    named = cli.env.pop("CREDTURN_CONFIG")
    plant(cli.folder / "relative/credturn/credturn.yaml")
    home = plant(cli.folder / "home/.config/credturn/credturn.yaml")
    xdg = plant(cli.folder / "xdg/credturn/credturn.yaml")
    assert used(cli)[0]["subject"] == home
    assert used(cli, env={"XDG_CONFIG_HOME": "relative"})[0]["subject"] == home
    cli.env["XDG_CONFIG_HOME"] = str(cli.folder / "xdg")
    assert used(cli)[0]["subject"] == xdg
    cli.env["CREDTURN_CONFIG"] = named
    assert used(cli)[0]["subject"] == named
    assert used(cli, "--config", "home/.config/credturn/credturn.yaml")[0]["subject"] == home


@pytest.mark.skipif(os.path.exists("/etc/credturn"), reason="this machine has a configuration")
def test_the_environment_gives_providers_only_without_a_file(cli):
    cli.env |= {"OPENAI_ADMIN_KEY": "sk-admin-a", "CREDTURN_OPENAI_BASE_URL": "http://127.0.0.1:1"}
    assert [c for c in used(cli) if c["check"] == "provider"] == []
    del cli.env["CREDTURN_CONFIG"]  # credturn.yaml is still in the working directory
    checks = used(cli)
    assert checks[0]["subject"] == "the environment"
    assert len([c for c in checks if c["check"] == "provider"]) == 1


def test_a_named_file_must_exist(cli):
    assert "No such file" in cli.run("status", "--config", "none.yaml", expect=2).err
    assert "No such file" in cli.run("status", env={"CREDTURN_CONFIG": "none"}, expect=2).err
    assert "directory" in cli.run("status", "--config", "home", expect=2).err


def test_a_pipe_may_hold_it(cli):
    script = f"'{BINARY}' doctor --offline --config <(echo 'banana: 1')"
    done = subprocess.run(["bash", "-c", script], env=cli.env, capture_output=True, text=True)
    assert 'line 1: unknown key "banana"' in done.stderr


def test_a_file_that_others_can_write_is_refused(cli):
    path = cli.folder / "credturn.yaml"
    path.chmod(0o646)
    assert f"chmod go-w {path}" in cli.run("status", expect=2).err


def test_a_folder_that_others_can_write_is_refused_unless_sticky(cli):
    folder = cli.folder / "open"
    inside = plant(folder / "below/credturn.yaml")
    (cli.folder / "to-open.yaml").symlink_to("open/below/credturn.yaml")
    (folder / "from-open.yaml").symlink_to(cli.folder / "credturn.yaml")
    for path in (inside, "to-open.yaml", "open/from-open.yaml"):
        folder.chmod(0o777)
        result = cli.run("status", "--config", path, expect=2)
        assert f"other users can write to the folder {folder}" in result.err
        folder.chmod(0o1777)
        cli.run("status", "--config", path, expect=0)


def test_a_loop_of_links_is_refused(cli):
    (cli.folder / "loop").symlink_to("loop")
    assert "symbolic links" in cli.run("status", "--config", "loop", expect=2).err


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_or_groups_file_is_refused(cli):
    path = cli.folder / "credturn.yaml"
    os.chown(path, 0, 65534)
    path.chmod(0o660)
    assert "other users can write" in cli.run("status", expect=2).err
    path.chmod(0o600)
    os.chown(path, 65534, 0)
    assert "belongs to another user" in cli.run("status", expect=2).err


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_private_group_may_write_unless_an_access_list_adds_others():
    user = pwd.getpwnam("daemon")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        path = plant(Path(folder, "credturn.yaml"))
        os.chown(path, user.pw_uid, user.pw_gid)
        os.chmod(path, 0o660)
        argv = [shutil.copy(BINARY, folder), "doctor", "--offline", "--config", path]

        def errors():
            return subprocess.run(argv, user=user.pw_uid, capture_output=True, text=True).stderr

        assert "cannot use the configuration" not in errors()
        # As `setfacl -m u:65534:rw` leaves it: owner, that user, group, mask and others.
        entries = [(1, 6, -1), (2, 6, 65534), (4, 6, -1), (16, 6, -1), (32, 0, -1)]
        acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
        try:
            os.setxattr(path, "system.posix_acl_access", acl)
        except OSError:
            pytest.skip("this file system has no access control lists")
        assert f"other users can write to {path}" in errors()


@pytest.mark.parametrize("hook", ["--reload", "--check"])
def test_a_hook_option_needs_a_store_option(cli, hook):
    cli.configure(stores=[cli.dotenv()])
    assert "add --store PATH" in cli.run("status", hook, "true", expect=2).err


def test_a_store_reached_by_a_link_is_the_same_store(cli):
    cli.deploy({"A": "1"})
    (cli.folder / "link.env").symlink_to(cli.env_file)
    cli.configure(stores=[cli.dotenv()])
    checks = used(cli, "--store", "link.env", "--store", "app.env", "--reload", "none")
    assert [c["check"] for c in checks] == ["configuration", "store"]
