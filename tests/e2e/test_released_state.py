"""Today's credturn finishes what the first release left: data/make_unfinished.py froze that."""

import glob
import io
import json
import shutil
import time

import pytest
from dotenv import dotenv_values
from services.common import ROOT
from services.frozen import frozen_services, reveal, store

FROZEN = ROOT / "tests/e2e/data/unfinished-1"


def read(name):
    return [json.loads(line) for line in reveal((FROZEN / name).read_text()).splitlines()]


class Case:
    """One credential, with a store of its own."""

    def __init__(self, cli, services, name, provider, old, store, command=None, progress=""):
        self.name, self.old, self.command, self.progress = name, old, command, progress.split()
        self.service, self.prefix = services[provider], f"{name.upper()}_"
        (self.variable,) = old
        self.file = cli.folder / f"{name}.env"
        self.file.write_text(store)
        for variables in (old, dotenv_values(stream=io.StringIO(store))):
            cli.secrets.update(self.service.secrets(variables, self.prefix))

    def outcome(self):
        """Whether the leak works, whether the store's does, and how many logins there are."""
        logins = (self.old, dotenv_values(self.file))
        works = [self.service.works(variables, self.prefix) for variables in logins]
        return (*works, self.service.live_count(self.old, self.prefix))


@pytest.fixture
def cases(cli):
    """The state, the stores and the services, two hours after they were frozen."""
    moment = int((FROZEN / "time").read_text()) + 2 * 3600
    (library,) = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    cli.env |= {"LD_PRELOAD": library, "FAKETIME": f"{moment - int(time.time()):+}"}
    shutil.copytree(FROZEN / "state", cli.state).chmod(0o700)
    with frozen_services() as (openai, postgres):
        openai.set_time(moment)
        for project in read("projects.jsonl"):
            openai.thaw(project)
        for statement in (FROZEN / "roles.sql").read_text().splitlines():
            postgres.sql(statement)
        services = {"openai": openai, "postgres": postgres}
        found = [Case(cli, services, **case) for case in read("cases.jsonl")]
        cli.configure(services.values(), [store(case.name) for case in found])
        yield found


def test_the_frozen_rows_cover_the_machine():
    rows = [case for case in read("cases.jsonl") if "progress" in case]
    for provider in ("openai", "postgres"):
        own = [row["progress"].split() for row in rows if row["provider"] == provider]
        steps = "planned issued verified delivering delivered revoking revoked proven undoing"
        assert {stages[-1] for stages in own} >= {*steps.split(), "check_failed"}


@pytest.mark.sanitized
def test_every_unfinished_rotation_and_all_open_work_is_listed_and_can_be_finished(cli, cases):
    rows = [case for case in cases if case.command]
    work = {"REVIEW_DATABASE_URL", "EXPOSED_OPENAI_API_KEY", "SMTP_PASSWORD"}
    verify = ["log", "verify", "--key", FROZEN / "trail.pem"]

    def listed(field):
        credentials = cli.run("status", "--json", expect=3).json["credentials"]
        return {name for each in credentials if each[field] for name in each["variables"]}

    def in_evidence():
        report = cli.run("evidence", "--since", "3650d", "--json", expect=0).json
        return json.dumps(report["open_work"])

    cli.run(*verify, expect=0)
    assert listed("unfinished") == {row.variable for row in rows}
    assert listed("open") >= work | {row.variable for row in rows}
    shown = in_evidence()
    # Evidence reads the trail, in which that release wrote nothing until it had made the row.
    trail = cli.run("log", "export", expect=0).out
    recorded = {row.variable for row in rows if "issued" in row.progress or row.variable in trail}
    assert [name for name in work | recorded if name not in shown] == []

    # 3, since what `revoke` ended is still in its store.
    resumed = cli.run("resume", "--json", expect=3)
    revoked = [row for row in rows if row.command == "revoke"]
    assert {row.name: row.outcome() for row in rows} == {
        row.name: (False, False, 0) if row in revoked else (False, True, 1) for row in rows
    }
    assert {row.name: resumed.credential(row.variable)["state"] for row in rows} == {
        row.name: "revoked" if row in revoked else "rotated" for row in rows
    }
    assert not listed("unfinished")
    assert listed("open") == work | {row.variable for row in revoked}

    for row in revoked:
        row.file.write_text("")
    (exposed,) = [case for case in cases if case.name == "exposed"]
    cli.leak(exposed.old)
    cli.rotate("--privileges", "keep", expect=0)
    assert exposed.outcome() == (False, True, 1)
    for name in ("REVIEW_DATABASE_URL", "SMTP_PASSWORD"):
        cli.run("ack", name, "--note", "done by hand", expect=0)
    cli.run("resume", expect=0)
    cli.run("status", expect=0)
    assert in_evidence() == "[]"
    cli.run(*verify, expect=0)
