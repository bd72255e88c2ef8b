"""Exit 0 means that the application works: the looks before and after the revocation."""

import re
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from services.common import wait_until
from services.postgres import accepts, part

KEY = "OPENAI_API_KEY"
STRIPE = "sk_" + "live_" + "4eC39HqLyjWDarjtT1zdp7dcQ2w"
pytestmark = pytest.mark.sanitized


class Running:
    """An application that keeps the values that it started with until a reload that works."""

    def __init__(self, world, hooks):
        self.world, self.values = world, dict(world.old)
        self.reloads = self.checks = 0
        self.ignored_reloads = 0
        self.hooks = {"reload": hooks.command(self.reload), "check": hooks.command(self.check)}
        world.configure(self.hooks)

    def reload(self):
        self.reloads += 1
        if self.reloads > self.ignored_reloads:
            self.values = self.world.cli.deployed()

    def check(self):
        self.checks += 1
        return self.works

    @property
    def works(self):
        return all(service.works(self.values) for service in self.world.services)


@pytest.fixture
def app(small_world, hooks):
    return Running(small_world, hooks)


def script(cli, body):
    return ["sh", "-c", f"cd {cli.folder}; {body}"]


@pytest.mark.parametrize(
    "damage", ["rm app.env", "sed -i /OPENAI/d app.env", "sed -i s/=sk-.*/=theirs/ app.env"]
)
def test_a_store_that_lost_the_new_secret_stops_the_revocation(small_world, cli, openai, damage):
    small_world.configure(
        {"reload": script(cli, f"test -e once || {{ cp app.env once; {damage}; }}")}
    )
    stopped = cli.rotate(expect=1).credential(KEY)
    written = re.search(f"{KEY}=(.*)", (cli.folder / "once").read_text())[1]
    assert (stopped["state"], stopped["old_live"], stopped["unfinished"]) == ("failed", True, True)
    cli.run("resume", expect=1)
    assert cli.run("status").code != 0
    assert openai.works(small_world.old) and openai.accepts(written)

    cli.deploy(small_world.old)
    assert cli.run("resume", "--json", expect=0).states == ["rotated"]
    assert cli.deployed()[KEY] == written
    small_world.assert_rotated()


def test_each_store_must_hold_its_half_of_a_key_pair(cli, aws):
    old = aws.create()
    second = cli.folder / "second.env"
    cli.deploy(old)
    second.write_text(cli.env_file.read_text())
    cli.leak(old)
    lose_secret = script(cli, "sed -i /SECRET/d second.env")
    cli.configure(
        [aws],
        [cli.dotenv(reload="none"), {"type": "dotenv", "path": str(second), "reload": lose_secret}],
    )
    stopped = cli.rotate(expect=1).credential("AWS_ACCESS_KEY_ID")
    assert "second.env does not hold" in stopped["error"] and aws.works(old)
    assert f"--forget-store {second}" in stopped["next"]
    cli.run("resume", "--forget-store", second, expect=0)
    assert not aws.works(old) and aws.works(cli.deployed())


def test_a_store_that_is_lost_during_the_grace_stops_the_revocation(small_world, cli, openai):
    cli.rotate("--grace", "1h", expect=3)
    new = cli.deployed()
    cli.deploy({"OTHER": "1"})
    assert cli.rotate(expect=1).credential(KEY)["old_live"]
    assert openai.works(small_world.old) and openai.works(new)
    cli.run("resume", "--output", "new.env", expect=0)
    assert new[KEY] in (cli.folder / "new.env").read_text() and not openai.works(small_world.old)


def test_a_reload_that_did_not_take_is_repeated_after_the_revocation(app, small_world, cli):
    app.ignored_reloads = 1
    assert cli.rotate(expect=0).states == ["rotated"]
    assert app.works and (app.reloads, app.checks) == (2, 3)
    small_world.assert_rotated()


def test_an_application_that_never_takes_the_replacement_is_a_failure(app, small_world, cli):
    app.ignored_reloads = 99
    failed = cli.rotate(expect=1).credential(KEY)
    assert (failed["state"], failed["old_live"], app.reloads) == ("failed", False, 2)
    assert not app.works
    small_world.assert_rotated()
    assert "not well" in cli.run("status", "--json", expect=3).credential(KEY)["next"]
    assert "Nothing exposed" not in cli.run("rotate", cli.report, "--yes", expect=3).out
    assert cli.run("resume", "--json", expect=1).states == ["failed"]

    app.values = cli.deployed()
    cli.run("resume", expect=0)
    cli.run("status", expect=0)


def test_a_run_killed_in_the_last_check_is_checked_again(app, small_world, cli, hooks, openai):
    app.ignored_reloads = 1
    running = []

    def check():
        if running and not openai.works(small_world.old):
            running.pop().kill()
        return app.check()

    small_world.configure(app.hooks | {"check": hooks.command(check)})
    running.append(process := cli.start("rotate", cli.report, "--yes"))
    assert cli.finish(process).code == -9
    assert cli.run("resume", "--json", expect=0).states == ["rotated"]
    assert app.works


def test_check_is_repeated_while_the_application_starts(small_world, cli):
    slow = script(cli, "echo >> tries; test $(wc -l < tries) -gt 3")
    small_world.configure({"reload": ["true"], "check": slow, "ready_within": None})
    credential = cli.rotate("--privileges", "workload", expect=0).credential(KEY)
    assert credential["privileges"]["profile"] == "workload"
    small_world.assert_rotated()


@pytest.mark.parametrize(("within", "repeated"), [("0s", False), ("2s", True)])
def test_ready_within_bounds_the_tries(small_world, cli, within, repeated):
    never = script(cli, "echo >> tries; false")
    small_world.configure({"reload": ["true"], "check": never, "ready_within": within})
    cli.rotate("--privileges", "keep", expect=1)
    assert (len((cli.folder / "tries").read_text()) > 1) == repeated
    small_world.assert_untouched()


def test_a_failed_hooks_output_is_kept_without_secrets(small_world, cli, openai):
    others = {"STRIPE_KEY": STRIPE, "MAIL_PASSWORD": "hunter22", "CACHE": "redis://u:p4ss@c/0"}
    cli.deploy(small_world.old | others)
    talk = r"cat app.env leak.txt; echo $PASSED; printf 'no table\033[2J\n' >&2; false"
    small_world.configure({"check": script(cli, talk), "pass_env": ["PASSED"]})
    result = cli.rotate("--privileges", "keep", env={"PASSED": "passed-on"}, expect=1)
    log = Path(re.search(r"output is in (\S+)", result.credential(KEY)["error"])[1])
    text = log.read_text()
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
    assert "no table\\x1b[2J" in text and "MAX_TOKENS=4096" in text and "no table" not in result.out
    assert not [s for s in (*openai.keys, STRIPE, "hunter22", "p4ss", "passed-on") if s in text]


def test_a_daemon_that_reload_starts_can_still_print_afterwards(small_world, cli):
    (cli.folder / "daemon.py").write_text(
        "import os, time\n"
        "for _ in range(3000):\n"
        "    if os.path.exists('go'): break\n"
        "    time.sleep(0.01)\n"
        "for _ in range(100): print('x' * 9999, flush=True)\n"
        "open('survived', 'w')\n"
    )
    small_world.configure({"reload": script(cli, f"{sys.executable} daemon.py &")})
    cli.rotate(expect=0)
    (cli.folder / "go").touch()
    wait_until((cli.folder / "survived").exists, "the daemon")


def test_a_superuser_application_gets_a_second_try_with_its_rights(
    cli, postgres, postgres_app, hooks
):
    app = postgres_app(postgres)
    app.sql("ALTER ROLE {role} SUPERUSER")
    app.configure(store={"check": hooks.command(lambda: app.may("TABLE pg_authid"))})
    credential = app.rotate()
    assert app.may("TABLE pg_authid") and credential["new_principal"] == app.user
    assert credential["privileges"]["profile"] == "keep" and not credential["privileges"]["dropped"]
    assert postgres.live_count({"DATABASE_URL": app.first}) == 1
    assert cli.run("status", "--json", expect=0).states == ["current"]
    assert cli.rotate(expect=0).states == ["already-dead"]


def test_a_superuser_application_that_stays_down_is_open_work(cli, postgres, postgres_app):
    app = postgres_app(postgres)
    app.sql("ALTER ROLE {role} SUPERUSER")
    app.configure(store={"check": ["false"]})
    credential = app.run("rotate", expect=1)
    assert credential["old_live"] is False and not accepts(app.first) and accepts(app.url)
    assert part(app.url, "user") == credential["new_principal"]
    assert "not well" in cli.run("status", expect=3).out


@pytest.mark.parametrize(
    ("reload", "counts"),
    [
        ("docker restart agent", False),
        ("docker compose restart", False),
        ("cd /tmp && docker compose -f a.yml --profile x restart web", False),
        ("docker-compose restart web", False),
        ("docker container restart agent", False),
        ("docker compose up -d", True),
        ("docker compose up -d web && docker compose restart proxy", True),
        ("docker exec agent supervisorctl restart all", True),
    ],
)
def test_restarting_a_container_is_no_reload(small_world, cli, reload, counts):
    for name in ("docker", "docker-compose"):
        (cli.folder / name).write_text("#!/bin/sh\n")
        (cli.folder / name).chmod(0o755)
    cli.env["PATH"] = f"{cli.folder}:{cli.env['PATH']}"
    small_world.configure({"reload": ["sh", "-c", reload]})
    credential = cli.rotate(expect=0 if counts else 3).credential(KEY)
    assert counts or "`docker compose up -d`" in credential["next"]
    small_world.assert_rotated()


def test_two_entries_for_one_store_are_refused(small_world, cli):
    as_file = {"type": "file", "path": str(cli.env_file), "reload": ["true"]}
    writer = {"type": "command", "write": ["true"], "reload": "none"}
    for stores in ([as_file], [writer | {"read": ["cat", name]} for name in ("a", "b")]):
        small_world.configure(stores=stores)
        assert "two different entries" in cli.rotate(expect=2).json["error"]["message"]
    small_world.assert_untouched()


def test_a_full_disk_is_not_told_as_nothing_changed(small_world, cli, hooks):
    """The state may grow no more once the old key is gone."""
    running = []

    def fill():
        if not small_world.services[0].works(small_world.old):
            subprocess.run(["prlimit", "--pid", str(running[0].pid), "--fsize=1"], check=True)

    small_world.configure({"check": hooks.command(fill)})
    running.append(cli.start("rotate", cli.report, "--yes"))
    said = cli.finish(running[0], expect=1).out
    assert "Nothing was changed" not in said and "credturn resume" in said
    small_world.configure()
    cli.run("resume", expect=0)
    small_world.assert_rotated()


@pytest.mark.parametrize("back", [False, True])
def test_a_second_reload_that_rewrites_the_store_loses_nothing(app, small_world, cli, hooks, back):
    def reload():
        app.reload()
        if app.reloads == 2:
            cli.deploy(small_world.old if back else {"OTHER": "1"})

    app.ignored_reloads = 1
    small_world.configure(app.hooks | {"reload": hooks.command(reload)})
    assert cli.rotate(expect=1).credential(KEY)["unfinished"]
    cli.deploy(small_world.old)
    cli.run("resume", expect=0)
    small_world.assert_rotated()
    assert app.values == cli.deployed()
