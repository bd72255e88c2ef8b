"""Scheduled rotation, grace, `status`, `ack` and `notify`."""

import glob
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from services.postgres import part

KEY = "OPENAI_API_KEY"
DAY = 86400
STRIPE = {"STRIPE_SECRET_KEY": "sk_" + "live_" + "4eC39HqLyjWDarjtT1zdp7dcQ2w"}


def later(days):
    """The environment of a process whose clock is this many days ahead."""
    (library,) = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    return {"LD_PRELOAD": library, "FAKETIME": f"+{int(days * DAY)}"}


def due(cli, days=0, *flags, expect=0):
    return cli.run("rotate", "--due", "--yes", "--json", *flags, env=later(days), expect=expect)


def status(cli, days=0, *flags, expect=0):
    return cli.run("status", "--json", *flags, env=later(days), expect=expect)


def test_ages_go_from_current_to_due_to_overdue(small_world, cli, openai):
    cli.deploy(small_world.old | STRIPE)
    assert status(cli, 80).states == ["current", "manual"]
    assert status(cli, 82).states == ["due", "manual"]
    late = status(cli, 91, expect=3)
    assert late.states == ["overdue", "manual"]
    assert late.credential(KEY)["age_seconds"] // DAY == 91
    assert "overdue" in cli.run("status", env=later(91), expect=3).out
    assert not cli.state.exists()
    assert "rotated" not in due(cli, 80).states and not openai.changes
    credential = due(cli, 82).credential(KEY)
    assert (credential["state"], credential["privileges"]["profile"]) == ("rotated", "keep")
    small_world.assert_rotated()
    requests = len(openai.requests)
    assert status(cli, 100).states == ["current", "manual"]
    assert "rotated" not in due(cli, 100).states
    assert len(openai.requests) == requests


def test_an_unknown_age_is_due(cli, postgres):
    old = postgres.create()
    cli.configure([postgres], [cli.dotenv(reload="none")])
    cli.deploy(old)
    assert status(cli).states == ["due"]
    assert cli.run("plan", "--due", "--json", expect=3).states == ["planned"]
    assert due(cli).states == ["rotated"]
    assert status(cli).states == ["current"]


@pytest.mark.sanitized
@pytest.mark.parametrize("password", ["pa$sword12", "pass#word12"])
def test_an_entry_with_several_readings_is_one_credential(cli, postgres, password):
    role = part(postgres.create()["DATABASE_URL"], "user")
    postgres.set_password(role, password)
    database = part(postgres.admin_url, "dbname")
    cli.configure([postgres], [cli.dotenv(reload="none")])
    login = {"PGHOST": "127.0.0.1", "PGPORT": postgres.port, "PGDATABASE": database}
    cli.deploy({**login, "PGUSER": role, "PGPASSWORD": password, "SECRET_KEY": "ab$cd#ef"})
    assert cli.run("status", "--json", expect=0).states == ["due", "manual"]
    assert cli.run("rotate", "--due", "--yes", "--json", expect=0).states == ["rotated", "manual"]


def test_a_schedule_refuses_a_store_that_nothing_reloads(small_world, cli):
    small_world.configure({})
    credential = due(cli, 85, expect=3).credential(KEY)
    assert credential["state"] == "refused" and "grace" in credential["next"]
    small_world.assert_untouched()


def test_a_schedule_fails_when_it_cannot_read_a_store(small_world, cli):
    small_world.configure(stores=[{"type": "command", "read": ["false"], "write": ["false"]}])
    assert due(cli, expect=1).json["errors"]


@pytest.fixture
def pending(small_world, cli, openai):
    small_world.configure({}, rules=[{"variable": "OPENAI_*", "max_age": "30d", "grace": "1d"}])
    assert status(cli, 25.9).states == ["current"]
    credential = due(cli, 26.1).credential(KEY)
    assert (credential["state"], credential["old_live"]) == ("pending", True)
    assert openai.works(small_world.old) and openai.works(cli.deployed())
    return small_world


@pytest.mark.parametrize("command", [["rotate", "--due", "--yes"], ["resume"]])
def test_grace_ends_in_a_later_run(pending, cli, openai, command):
    assert sorted(status(cli, 26.5).states) == ["current", "pending"]
    assert cli.run(*command, "--json", env=later(26.5), expect=0).states == ["pending"]
    assert openai.works(pending.old)
    assert cli.run(*command, "--json", env=later(27.2), expect=0).states == ["rotated"]
    pending.assert_rotated()


def test_a_store_that_was_set_back_during_the_grace_is_written_again(pending, cli):
    new = cli.deployed()
    cli.deploy(pending.old)
    assert cli.run("resume", "--json", env=later(27.2), expect=0).states == ["pending"]
    assert cli.deployed() == new
    assert cli.run("resume", "--json", env=later(28.3), expect=0).states == ["rotated"]
    pending.assert_rotated()


def test_a_replacement_that_died_in_the_grace_is_rolled_back(pending, cli, openai):
    outage = openai.inject(None, "error", times=None, status=503)
    assert cli.run("resume", "--json", env=later(27.2), expect=1).credential(KEY)["unfinished"]
    outage.times = outage.hits
    openai.key(cli.deployed()).deleted_at = openai.now()
    assert cli.run("resume", "--json", env=later(27.2), expect=1).credential(KEY)["old_live"]
    pending.assert_untouched()


def test_an_exposure_ends_the_grace_at_once(pending, cli):
    pending.configure()
    assert cli.rotate(env=later(26.2), expect=0).states == ["rotated"]
    pending.assert_rotated()


def test_an_exposure_of_the_replacement_ends_both(pending, cli, openai):
    second = cli.deployed()
    cli.leak(second)
    pending.configure()
    assert cli.rotate(env=later(26.2), expect=0).states == ["rotated", "rotated"]
    pending.assert_rotated()
    assert not openai.works(second)


@pytest.mark.sanitized
def test_a_leaked_credential_waits_only_on_request(small_world, cli):
    small_world.configure(rules=[{"variable": KEY, "grace": "1d"}])
    assert cli.rotate(expect=0).states == ["rotated"]
    cli.leak(cli.deployed())
    assert cli.rotate("--grace", "1s", expect=3).states == ["pending"]
    time.sleep(2)
    assert cli.run("resume", "--json", expect=0).states == ["rotated"]


@pytest.mark.sanitized
def test_manual_work_counts_until_it_is_acknowledged(small_world, cli):
    name = "STRIPE_SECRET_KEY"
    cli.secrets.add(STRIPE[name])
    cli.deploy(small_world.old | STRIPE)
    cli.leak(small_world.old | STRIPE)
    assert "stripe.com" in cli.rotate(expect=3).credential(name)["next"]
    assert cli.run("status", "--json", expect=3).credential(name)["open"]
    assert "note" in cli.run("ack", name, expect=2).err
    assert "no open work" in cli.run("ack", "OTHER", "--note", "x", expect=2).err
    assert "still holds the exposed value" in cli.run("ack", name, "--note", "rolled", expect=0).out
    assert cli.rotate(expect=0).credential(name)["acknowledged"]
    cli.run("status", expect=0)
    records = cli.run("log", "--json", expect=0).json["records"]
    assert [r["note"] for r in records if r["event"] == "ack"] == ["rolled"]
    cli.leak({name: STRIPE[name][:-1] + "X"})
    cli.rotate(expect=3)
    assert cli.run("status", "--json", expect=3).states.count("manual") == 2
    assert not cli.run("ack", name, "--note", "again", "--json", expect=0).json["warnings"]


@pytest.mark.sanitized
def test_a_routine_note_does_not_excuse_a_later_leak(small_world, cli):
    cli.deploy(STRIPE)
    cli.run("ack", "STRIPE_SECRET_KEY", "--note", "yearly rotation", expect=0)
    cli.leak(STRIPE)
    cli.rotate(expect=3)


@pytest.mark.sanitized
def test_verify_finds_a_dead_store_and_a_credential_that_came_back(cli, postgres):
    old = postgres.create()
    cli.configure([postgres], [cli.dotenv(reload="none")])
    cli.deploy(old)
    cli.leak(old)
    role = cli.rotate(expect=0).credential("DATABASE_URL")["principal"]
    assert cli.run("status", "--verify", "--json", expect=0).states == ["current"]
    postgres.sql(f'ALTER ROLE "{role}" LOGIN')
    postgres.set_password(role, "back-again-1234")
    back = cli.run("status", "--verify", "--json", expect=1).json["credentials"][1]
    assert back["state"] == "failed" and "can be used again" in back["error"]
    postgres.sql(f'ALTER ROLE "{role}" NOLOGIN PASSWORD NULL')
    cli.deploy(old)
    assert cli.run("status", "--json", expect=3).states == ["already-dead", "exposed"]
    assert cli.run("status", "--verify", "--json", expect=1).states == ["failed", "exposed"]


def test_metrics_for_the_textfile_collector(small_world, cli):
    text = cli.run("status", "--format", "prometheus", env=later(91), expect=3).out
    samples = dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    labels = f'{{variable="{KEY}",provider="openai",store="{cli.env_file}"}}'
    assert int(samples["credturn_credential_age_seconds" + labels]) // DAY == 91
    assert int(samples["credturn_credential_max_age_seconds" + labels]) == 90 * DAY
    assert samples['credturn_credentials{state="overdue"}'] == "1"
    assert samples['credturn_credentials{state="due"}'] == "0"


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status = [], 200
        server.url = f"http://127.0.0.1:{server.server_port}/services/T0/B0/hook-token-123"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.sanitized
@pytest.mark.parametrize("answer", [200, 500])
def test_notify_posts_the_outcome_and_never_blocks(small_world, cli, webhook, answer):
    webhook.status = answer
    small_world.configure(notify=[{"url": {"env": "HOOK"}}])
    cli.secrets.add("hook-token-123")
    cli.report.write_text(json.dumps({"<!channel>": small_world.old[KEY]}))
    result = cli.rotate(env={"HOOK": webhook.url}, expect=0)
    small_world.assert_rotated()
    (post,) = webhook.posts
    message = json.loads(post)
    assert "&lt;!channel&gt;: rotated" in message["text"]
    assert message["checkpoint"] == json.loads(cli.run("log", "checkpoint", expect=0).out)
    assert message["checkpoint"]["signature"] in message["text"]
    assert small_world.old[KEY] not in post and cli.deployed()[KEY] not in post
    assert any("HTTP 500" in warning for warning in result.json["warnings"]) == (answer == 500)


def test_grace_does_not_stand_in_for_a_reload_where_there_is_a_gap(cli, postgres):
    old = postgres.create()
    cli.deploy(old)
    rule = {"variable": "*", "strategy": "in-place", "grace": "1h"}
    cli.configure([postgres], [cli.dotenv()], rules=[rule])
    assert "no reload hook" in due(cli, expect=3).credential("DATABASE_URL")["error"]
    assert cli.deployed() == old and postgres.works(old)


def test_a_pending_credential_that_nothing_revokes_becomes_overdue(small_world, cli):
    assert due(cli, 82, "--grace", "1h").states == ["pending"]
    assert status(cli, 89).states == ["current", "pending"]
    late = status(cli, 91, expect=3)
    assert late.states == ["current", "overdue"]
    assert "credturn resume" in late.json["credentials"][1]["next"]
    cli.run("resume", env=later(91), expect=0)
    assert status(cli, 91).states == ["current"]


@pytest.mark.parametrize("first", [["resume"], ["rotate", "leak.txt", "--reissue", "--yes"]])
def test_a_pending_rotation_ends_although_its_replacement_was_revoked(world, cli, first):
    cli.rotate("--grace", "1h", expect=3)
    cli.leak(cli.deployed())
    assert cli.run("revoke", cli.report, "--yes", "--json", expect=3).states == ["revoked"] * 3
    # The replacement could have set the password of its predecessor, which still logged in.
    cli.run("ack", "DATABASE_URL", "--note", "it is ended next", expect=0)
    cli.run(*first, env=later(0.1), expect=0)
    cli.rotate("--reissue", expect=0)
    world.assert_rotated()
