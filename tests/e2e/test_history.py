"""Commands beside a long history and among many stores: what they read, and that nothing is missed.

tests/bench/history.py has the times.
"""

import base64
import csv
import io
import json
import time

import pytest
from services.postgres import part
from services.trail import MASTER, compact, members

DAY = 86400
START = 1735689600  # 2025-01-01
PAST = 2500  # more values than a report keeps in memory
SPOILT = "UPDATE credturn_credentials SET document = '{' WHERE document LIKE '%\"past_7\"%'"


@pytest.fixture(params=["sqlite", "postgres"])
def settle(request, cli, trail):
    """Call it to configure, once the trail is written. It gives a way to run SQL on the state."""

    def configure(*arguments):
        if request.param == "sqlite":
            cli.configure(*arguments)
            return trail.sql
        shared = request.getfixturevalue("shared_state")
        cli.configure(*arguments, **shared.settings)
        cli.env["KEY"] = MASTER
        cli.run("state", "move", cli.state, expect=0)
        return shared.sql

    return configure


def test_commands_do_not_read_past_documents(cli, postgres, trail, settle):
    trail.past_rotations(20, time.time() - 100 * DAY, names=2)
    variables = postgres.create() | {"STRIPE_SECRET_KEY": "sk_live_" + "a1B2c3D4" * 3}
    sql = settle([postgres], [cli.dotenv(reload="none")])
    sql(SPOILT)
    cli.deploy(variables)
    cli.leak(variables)
    assert sorted(cli.rotate(expect=3).states) == ["manual", "rotated"]
    assert not postgres.works(variables) and postgres.works(cli.deployed())
    assert sorted(cli.run("status", "--json", expect=3).states) == ["current", "manual"]
    cli.run("ack", "STRIPE_SECRET_KEY", "--note", "rolled", expect=0)
    cli.run("status", expect=0)


def test_the_first_run_indexes_an_older_state(cli, trail):
    trail.past_rotations(20, START)
    cli.configure([], [cli.dotenv(reload="none")])
    cli.deploy({"PORT": "80"})
    indexes = "SELECT name FROM sqlite_master WHERE type = 'index' AND name LIKE 'credturn%'"
    before = cli.run("log", "--until", "2024-12-01", "--json", expect=0).json["records"]
    assert before and not trail.sql(indexes)
    cli.run("rotate", "--due", "--yes", expect=0)
    assert len(trail.sql(indexes)) == 5
    assert cli.run("log", "--until", "2024-12-01", "--json", expect=0).json["records"] == before
    assert trail.sql("SELECT value FROM credturn_meta WHERE name = 'version'") == [("1",)]


def test_log_reads_only_its_period_although_a_clock_was_set_back(cli, trail, settle):
    days = [0, 1, 5, 2, 3, 4, 6, 9, 10]
    trail.append(members(START + day * DAY, f"day-{day}", "progress") for day in days)
    sql = settle()
    sql("UPDATE credturn_trail SET line = '{' WHERE seq IN (2, 8)")
    period = ["--since", "2025-01-06", "--until", "2025-01-07", "--json"]
    shown = cli.run("log", *period, expect=0).json["records"]
    assert [record["run"] for record in shown] == ["day-5", "day-6"]
    assert cli.run("log", "--until", "2024-12-31", "--json", expect=0).json["records"] == []
    assert "tampered" in cli.run("log", expect=1).err


def test_verify_asks_about_what_may_come_back(cli, postgres, trail, settle):
    """Each of these roles can log in, so `status` names all that it asked about."""
    cases = {"RECENT": (89, True), "OLD": (91, True), "ORIGINAL": (900, False)}
    urls = {name: postgres.create()["DATABASE_URL"] for name in cases}
    cli.configure([postgres])
    cli.leak(urls)
    service = cli.run("scan", cli.report, "--json").json["credentials"][0]["service"]
    for number, (name, (days, issued)) in enumerate(cases.items()):
        trail.document(
            fingerprint=f"{number:032}",
            variables=[name],
            provider="postgres",
            service=service,
            id=part(urls[name], "user"),
            memory={},
            retired_at=int(time.time()) - days * DAY,
            **({"replaces": "f" * 32} if issued else {}),
        )
    sql = settle([postgres])

    def retired(days_ago):
        return compact({"retired_at": int(time.time()) - days_ago * DAY, "memory": {}})

    def come_back():
        found = cli.run("status", "--verify", "--json").json["credentials"]
        assert all("can be used again" in each["error"] for each in found)
        return {each["variables"][0] for each in found}

    assert come_back() == {"RECENT", "ORIGINAL"}
    rows = ", ".join(f"('a{number:031}', '{retired(800)}')" for number in range(1000))
    sql(f"INSERT INTO credturn_credentials VALUES {rows}")
    assert come_back() == {"RECENT"}
    sql(f"UPDATE credturn_credentials SET document = '{retired(1)}' WHERE name LIKE 'a%'")
    assert come_back() == set()


def test_a_long_report_has_every_value_in_its_lineage(cli, trail, settle):
    leak = {"variables": ["FORGOTTEN"], "fingerprint": "f0"}
    trail.run("first", START, [(1, "exposed", leak)])
    trail.past_rotations(PAST, START + 301 * DAY, names=2)
    trail.run("second", START + 302 * DAY, [(1, "exposed", leak | {"fingerprint": "f1"})])
    settle()
    period = ["evidence", "--since", "2025-01-01", "--until", "2025-11-01"]
    report = cli.run(*period, "--json", expect=0).json
    for name in range(2):
        rows = [row for row in report["credentials"] if row["variables"] == f"PAST_{name}_URL"]
        assert [row["principal"] for row in rows] == [f"past_{n}" for n in range(name, PAST + 2, 2)]
        assert [row["replaces"] for row in rows[1:]] == [row["fingerprint"] for row in rows[:-1]]
        assert [row["state"] for row in rows] == ["rotated"] * (PAST // 2) + ["in use"]
    assert all(row["created_at"] for row in report["credentials"] if row["replaces"])
    assert [work["fingerprint"] for work in report["open_work"]] == ["f0", "f1"]
    sheet = csv.DictReader(io.StringIO(cli.run(*period, "--format", "csv", expect=0).out))
    assert [row["fingerprint"] for row in sheet] == [
        row["fingerprint"] for row in report["credentials"]
    ]
    incident = cli.run("evidence", "--json", expect=0).json
    assert [row["fingerprint"] for row in incident["credentials"]] == ["f1"]
    assert [work["fingerprint"] for work in incident["open_work"]] == ["f0", "f1"]


def test_each_kind_of_copy_is_found_in_a_store_of_its_own(cli, postgres):
    url = postgres.create()["DATABASE_URL"]
    password = part(url, "password")
    files = {
        "own": f"DATABASE_URL={url}\n",
        "again": f"COPY_URL={url}\n",
        "encoded": f"BLOB={base64.b64encode(url.encode()).decode()}\n",
        "comment": f"# was {password}\nPORT=80\n",
        "other": f"OTHER_URL={postgres.create()['DATABASE_URL']}\n",
    }
    for name, text in files.items():
        (cli.folder / f"{name}.env").write_text(text)
        (cli.folder / f"{name}.env").chmod(0o600)
    stores = [cli.dotenv(path=f"{name}.env", reload="none") for name in files]
    cli.configure([postgres], stores)
    cli.leak({"DATABASE_URL": url})
    (credential,) = cli.rotate(expect=3).json["credentials"]
    assert [store.rsplit("/")[-1] for store in credential["stores"]] == ["own.env", "again.env"]
    assert "encoded.env" in json.dumps(credential["open_work"])
    assert "comment.env" in json.dumps(credential["warnings"])
    assert not postgres.works({"DATABASE_URL": url})
    assert (cli.folder / "other.env").read_text() == files["other"]


@pytest.mark.parametrize("how", ["report", "variable"])
def test_manual_work_ends_when_a_new_provider_rotates_it(cli, redis, redis_plugin, how):
    variables = redis.create()
    store = cli.dotenv(reload="none")
    cli.configure([], [store])
    cli.deploy(variables)
    cli.leak(variables)
    assert cli.rotate(expect=3).states == ["manual"]
    cli.configure([redis], [store], plugins=[str(redis_plugin)])
    cli.run("status", expect=3)
    named = [cli.report] if how == "report" else ["--variable", "REDIS_URL"]
    assert cli.run("rotate", *named, "--yes", "--json", expect=0).states == ["rotated"]
    assert not redis.works(variables) and redis.works(cli.deployed())
    assert cli.run("status", "--json", expect=0).states == ["current"]
    assert cli.run("evidence", "--json", expect=0).json["open_work"] == []
