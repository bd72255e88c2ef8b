"""Freezes a state with a rotation stopped at every stage, and the services as they were then.

Run as root, with the build of the release to freeze. Never replace the fixture of a released one.

    CREDTURN_BUILD=/path/to/its/build scripts/python tests/e2e/data/make_unfinished.py FOLDER

That build needs tests/crash/faults.so. Each command is killed after its first step, its second and
so on. A run is kept if it left a row unlike those before it; any other is undone. The rows are
set aside until the end, since each run would finish those before it.
"""

import base64
import itertools
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from services.common import BINARY
from services.faults import Faults
from services.frozen import disguise, frozen_services, store
from services.trail import derive

BITS = """identified planned issued verified delivering delivered revoking revoked proven reviewed
    undoing start_over urgent default_profile fallen_back check_failed""".split()  # noqa: SIM905
KEEP = ["--privileges", "keep"]
# Each command, and whether the application's check fails.
COMMANDS = {
    "rotate": (["rotate", *KEEP], False),
    "grace": (["rotate", *KEEP, "--grace", "1h"], False),
    "rollback": (["rotate", *KEEP], True),
    "default": (["rotate"], True),
    "gap": (["rotate", *KEEP, "--revoke-first"], False),
    "inplace": (["rotate", *KEEP, "--strategy", "in-place"], False),
    "unwell": (["rotate", *KEEP, "--revoke-first"], True),
    "revoke": (["revoke"], False),
}


def lines(variables):
    return "".join(f"{name}={value}\n" for name, value in variables.items())


class Freezer:
    def __init__(self, folder, openai, postgres):
        self.folder, self.openai, self.postgres = folder, openai, postgres
        self.state, self.faults = folder / "state", Faults(folder / "faults.log")
        self.set_aside = []
        self.numbers = itertools.count(1)
        self.seen, self.cases, self.projects, self.families = set(), [], [], []
        (folder / "passwd").write_text("oncall:x:0:0::/srv:/bin/sh\n")

    def credturn(self, *arguments, stores=(), env=None):
        """Under bubblewrap, so that no path, user or host name of this machine is recorded."""
        services = [self.openai, self.postgres]
        config = {"state": "/srv/state", "stores": [store(name) for name in stores]}
        config["providers"] = [service.config() for service in services]
        (self.folder / "credturn.yaml").write_text(json.dumps(config))
        sandbox = ["bwrap", "--bind", "/", "/", "--dev", "/dev", "--bind", self.folder, "/srv"]
        sandbox += ["--bind", self.folder / "passwd", "/etc/passwd", "--chdir", "/srv"]
        sandbox += ["--unshare-uts", "--hostname", "web-1"]
        for name, value in (env or {}).items():
            sandbox += ["--setenv", name, value]
        own = {"PATH": "/usr/bin:/bin", "CREDTURN_CONFIG": "/srv/credturn.yaml"}
        own |= self.openai.admin_env() | self.postgres.admin_env()
        return subprocess.run([*sandbox, BINARY, *arguments], env=own, capture_output=True).stdout

    def sql(self, statement, *parameters):
        with closing(sqlite3.connect(self.state / "state.db")) as state, state:
            return state.execute(statement, parameters).fetchall()

    def unseal(self, id, resource, run, sealed):
        cipher = AESGCM(derive((self.state / "key").read_text().strip(), "sealing"))
        box = base64.b64decode(sealed)
        return json.loads(cipher.decrypt(box[:12], box[12:], id.encode()))

    def leak(self, provider, name):
        """A new credential, in a report and in a store of its own."""
        if provider == "openai":
            old = self.openai.create(f"{name.upper()}_")
        else:
            old = {
                f"{name.upper()}_DATABASE_URL": self.postgres.create_roles([name], tables=False)[0]
            }
        for file in ("leak.txt", f"{name}.env"):
            (self.folder / file).write_text(lines(old))
        return old

    def keep(self, provider, name, old, **more):
        held = (self.folder / f"{name}.env").read_text()
        self.cases.append({"name": name, "provider": provider, "old": old, "store": held, **more})
        if provider == "openai":
            self.projects.append(self.openai.key(old, f"{name.upper()}_").project)
        else:
            self.families.append(name)

    def open_work(self):
        """A way back in, a live key that no store holds, and a secret that has no provider."""
        old = self.leak("postgres", "review")
        self.postgres.sql("ALTER ROLE review SUPERUSER; CREATE ROLE review_intruder LOGIN")
        self.credturn("rotate", "leak.txt", "--yes", "--reason", "INC-1", stores=["review"])
        self.keep("postgres", "review", old)
        old = self.leak("openai", "exposed")
        (self.folder / "leak.txt").write_text(
            lines(old | {"SMTP_PASSWORD": "only-in-this-fixture"})
        )
        self.credturn("rotate", "leak.txt", "--yes", stores=["review"])
        self.keep("openai", "exposed", old)

    def kill_at_each_step(self, provider, command):
        (verb, *flags), is_broken = COMMANDS[command]
        if is_broken:
            (self.folder / "broken").touch()
        for step in itertools.count(1):
            name = f"{command}{next(self.numbers):03}"
            old = self.leak(provider, name)
            before = shutil.copytree(self.state, self.folder / "before")
            env = self.faults.kill("after", step)
            self.credturn(verb, "leak.txt", "--yes", *flags, stores=[name], env=env)
            left = self.sql("DELETE FROM credturn_rotations RETURNING id, resource, run, sealed")
            if left and self.is_new(provider, row := self.unseal(*left[0])):
                self.set_aside += left
                stages = [bit for at, bit in enumerate(BITS) if row["progress"] >> at & 1]
                self.keep(provider, name, old, command=command, progress=" ".join(stages))
                shutil.rmtree(before)
                print(name, provider, *stages)
            else:
                shutil.rmtree(self.state)
                before.rename(self.state)
            if not self.faults.struck:
                break
        (self.folder / "broken").unlink(missing_ok=True)

    def is_new(self, provider, row):
        traits = [row.get(trait) for trait in ("progress", "replace", "revoke_first", "strategy")]
        likeness = (provider, *traits, "revoke_after" in row)
        is_new = likeness not in self.seen
        self.seen.add(likeness)
        return is_new

    def write(self, target):
        for row in self.set_aside:
            self.sql("INSERT INTO credturn_rotations VALUES (NULL, ?, ?, ?, ?)", *row)
        (target / "state").mkdir(parents=True)
        (target / "trail.pem").write_bytes(self.credturn("log", "key"))
        shutil.copy(self.state / "key", target / "state")
        with (
            closing(sqlite3.connect(self.state / "state.db")) as state,
            closing(sqlite3.connect(target / "state/state.db")) as copy,
        ):
            state.backup(copy)
        (target / "roles.sql").write_text(self.postgres.freeze(self.families))
        projects = [self.openai.freeze(project) for project in self.projects]
        for file, items in {"cases": self.cases, "projects": projects}.items():
            text = "".join(json.dumps(item) + "\n" for item in items)
            (target / f"{file}.jsonl").write_text(disguise(text))
        (target / "time").write_text(f"{time.time():.0f}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, frozen_services() as services:
        freezer = Freezer(Path(scratch), *services)
        freezer.open_work()
        for provider, command in itertools.product(("openai", "postgres"), COMMANDS):
            if (provider, command) != ("openai", "inplace"):
                freezer.kill_at_each_step(provider, command)
        freezer.write(Path(sys.argv[1]))
