"""An OpenAI double and a PostgreSQL cluster that can be written down, and brought back later.

A state names its services by address, so these two listen on fixed ports. They lie below the range
that the system hands out, and the users of one checkout take turns by a lock on this file.
"""

import contextlib
import fcntl
import re
import socket
import threading
from collections.abc import Collection, Iterator
from typing import Any

from services.openai import OpenAI
from services.openai_model import MARKER, Key, Owner, Project
from services.postgres import Postgres
from services.server import output

OPENAI_PORT, POSTGRES_PORT = 24410, 24411
# Likewise a store is named by its path. This one is the same in any working folder.
STORES = "/proc/self/cwd"


def disguise(text: str) -> str:
    """Spoils the made-up keys in a text, so that no scanner takes its file for a leak."""
    return text.replace(MARKER, "<marker>")


def reveal(text: str) -> str:
    return text.replace("<marker>", MARKER)


def store(name: str) -> dict[str, Any]:
    """The entry of NAME.env, whose application is unwell while the file `broken` exists."""
    hooks = {"reload": ["true"], "check": ["test", "!", "-e", "broken"]}
    return {"type": "dotenv", "path": f"{STORES}/{name}.env", **hooks}


class FrozenOpenAI(OpenAI):
    def __init__(self) -> None:
        super().__init__()
        first, self._listener = self._listener, socket.create_server(("127.0.0.1", OPENAI_PORT))
        first.shutdown(socket.SHUT_RDWR)
        first.close()
        self.port, self.url = OPENAI_PORT, f"http://127.0.0.1:{OPENAI_PORT}/v1"
        self.organization.id, self.organization.slug = "org-frozen", "team-frozen"
        threading.Thread(target=self._accept, daemon=True).start()

    def freeze(self, project: Project) -> dict[str, Any]:
        def describe(key: Key) -> dict[str, Any]:
            fields = ("id", "name", "value", "scopes", "created_at", "deleted_at")
            return {"owner": key.owner.id} | {field: getattr(key, field) for field in fields}

        return {
            "id": project.id,
            "name": project.name,
            "created_at": project.created_at,
            "accounts": [vars(account) for account in project.accounts.values()],
            "keys": [describe(key) for key in project.keys.values()],
        }

    def thaw(self, frozen: dict[str, Any]) -> None:
        project = Project(frozen["id"], frozen["name"], self.organization, frozen["created_at"])
        self.organization.projects[project.id] = project
        project.accounts = {account["id"]: Owner(**account) for account in frozen["accounts"]}
        for each in frozen["keys"]:
            gone = Owner("service_account", each["owner"], "deleted", "member", 0)
            owner = project.accounts.get(each["owner"], gone)
            key = self.add_key(project, owner, id=each["id"], scopes=each["scopes"])
            self.keys[each["value"]] = self.keys.pop(key.value)
            vars(key).update(each, owner=owner)


class FrozenPostgres(Postgres):
    def make_files(self, primary: Postgres | None, tls: bool) -> None:
        self.port = POSTGRES_PORT
        self.settings["port"] = str(POSTGRES_PORT)
        super().make_files(primary, tls)

    def freeze(self, families: Collection[str]) -> str:
        """SQL that makes the roles whose names start so, with the oids that a journal holds."""
        where = ["-h", str(self.folder), "-p", str(self.port), "-U", "postgres"]
        dump = output(self.bin / "pg_dumpall", *where, "--roles-only")
        oids = dict(self.sql("SELECT rolname, oid FROM pg_authid"))
        lines = []
        for line in dump.splitlines():
            if line.startswith("--") or not any(family in line for family in families):
                continue
            lines.append(re.sub(" GRANTED BY .*", ";", line))
            if made := re.fullmatch(r"CREATE ROLE (\w+);", line):
                lines.append(
                    f"UPDATE pg_authid SET oid = {oids[made[1]]} WHERE rolname = '{made[1]}';"
                )
        return "\n".join(lines) + "\n"


@contextlib.contextmanager
def frozen_services() -> Iterator[tuple[FrozenOpenAI, FrozenPostgres]]:
    with open(__file__, "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with FrozenPostgres() as postgres, FrozenOpenAI() as openai:
            assert isinstance(openai, FrozenOpenAI)
            yield openai, postgres
