"""Writes a SQLite state as docs/state.md and docs/audit-trail.md describe it.

It shares no code with credturn, so it checks those pages, and it can make a year's history or a
million records in moments.
"""

import hashlib
import hmac
import json
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

MASTER = "0123456789abcdef0123456789abcdef"
SCHEMA = """
PRAGMA journal_mode=WAL;
CREATE TABLE credturn_meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE credturn_rotations (place INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
  resource TEXT NOT NULL UNIQUE, run TEXT NOT NULL, sealed TEXT NOT NULL);
CREATE TABLE credturn_credentials (name TEXT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE credturn_trail (seq INTEGER PRIMARY KEY, line TEXT NOT NULL);
CREATE TABLE credturn_checkpoints (seq INTEGER PRIMARY KEY, line TEXT NOT NULL);
"""


def derive(master: str, purpose: str) -> bytes:
    return HKDF(SHA256(), 32, None, f"credturn {purpose} 1".encode()).derive(master.encode())


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def members(time: float, run: str, event: str, **fields: Any) -> str:
    who = {"time": stamp(time), "run": run, "user": "oncall", "host": "web-1", "event": event}
    return compact(who | fields)[1:-1]


class Chain:
    def __init__(self, master: str = MASTER) -> None:
        self.seq = 0
        self.hash = "0" * 64
        self.signer = Ed25519PrivateKey.from_private_bytes(derive(master, "signing"))
        self.key_id = hashlib.sha256(self.signer.public_key().public_bytes_raw()).hexdigest()[:16]

    def extend(self, text: str) -> str:
        self.seq += 1
        body = f'{{"seq":{self.seq},{text}'
        self.hash = hashlib.sha256((self.hash + body).encode()).hexdigest()
        return f'{body},"hash":"{self.hash}"}}'

    def checkpoint(self, time: str = "2025-01-01T00:00:00Z") -> str:
        message = f"credturn checkpoint 1\n{self.seq}\n{self.hash}\n{time}\n{self.key_id}\n"
        signed = {"checkpoint": 1, "seq": self.seq, "hash": self.hash, "time": time}
        signature = self.signer.sign(message.encode()).hex()
        return compact(signed | {"key": self.key_id, "signature": signature})


class Trail:
    def __init__(self, folder: Path, master: str = MASTER) -> None:
        self.folder = folder
        self.chain = Chain(master)
        self.head_key = derive(master, "head")
        folder.mkdir(mode=0o700)
        (folder / "key").write_text(master + "\n")
        (folder / "key").chmod(0o600)
        with closing(sqlite3.connect(folder / "state.db")) as db:
            db.executescript(SCHEMA)
        self.sql("INSERT INTO credturn_meta VALUES ('version', '1'), ('key', ?)", self.chain.key_id)
        self.append([])

    def sql(self, statement: str, *parameters: Any) -> list[Any]:
        with closing(sqlite3.connect(self.folder / "state.db")) as db, db:
            return db.execute(statement, parameters).fetchall()

    def append(self, records: Iterable[str]) -> None:
        """Add records, each as `members` gives it."""
        with closing(sqlite3.connect(self.folder / "state.db")) as db, db:
            db.execute("PRAGMA synchronous=OFF")
            lines = ((self.chain.extend(record),) for record in records)
            db.executemany("INSERT INTO credturn_trail (line) VALUES (?)", lines)
            claim = f"{self.chain.seq} {self.chain.hash}"
            mac = hmac.new(self.head_key, claim.encode(), "sha256").hexdigest()
            db.execute("REPLACE INTO credturn_meta VALUES ('head', ?)", (f"{claim} {mac}",))

    def run(
        self,
        run: str,
        time: float,
        events: Iterable[tuple[float, str, Mapping[str, Any]]] = (),
        finish: bool = True,
        **details: Any,
    ) -> None:
        """Add a run. An event is (seconds after the start, name, fields)."""
        steps = [(0.0, "run-started", {"command": "rotate", **details}), *events]
        steps.sort(key=lambda step: step[0])
        if finish:
            steps.append((steps[-1][0], "run-finished", {"exit": 0}))
        self.append(members(time + after, run, name, **fields) for after, name, fields in steps)
        if finish:
            line = self.chain.checkpoint()
            self.sql("INSERT INTO credturn_checkpoints VALUES (?, ?)", self.chain.seq, line)

    def document(self, **fields: Any) -> None:
        self.sql(
            "REPLACE INTO credturn_credentials VALUES (?, ?)",
            fields["fingerprint"],
            compact(fields),
        )

    def past_rotations(self, count: int, until: float, names: int = 100) -> None:
        """Add one run that rotated `names` passwords in turn, over the 300 days before `until`."""
        step = 300 * 86400 / count

        def value(number: int) -> dict[str, Any]:
            return {
                "variables": [f"PAST_{number % names}_URL"],
                "provider": "postgres",
                "service": "db.internal:5432",
                "principal": f"past_{number}",
                "fingerprint": hashlib.sha256(str(number).encode()).hexdigest()[:32],
            }

        def when(number: int) -> float:
            return until - (count - number) * step

        def records() -> Iterable[str]:
            for number in range(count):
                new = value(number + names)
                about = value(number) | {f"new_{k}": new[k] for k in ("fingerprint", "principal")}
                for event in ("planned", "issued", "verified", "delivered", "revoked", "proven"):
                    yield members(when(number), "past", event, **about)
                yield members(when(number), "past", "outcome", state="rotated", **about)

        def documents() -> Iterable[tuple[str, str]]:
            for number in range(count + names):
                fields = value(number)
                if number >= names:
                    fields["created_at"] = int(when(number - names))
                    fields["replaces"] = value(number - names)["fingerprint"]
                if number < count:
                    fields |= {"retired_at": int(when(number)), "memory": {}}
                yield f"{fields['fingerprint']}@{fields['service']}", compact(fields)

        self.append(records())
        with closing(sqlite3.connect(self.folder / "state.db")) as db, db:
            db.executemany("INSERT INTO credturn_credentials VALUES (?, ?)", documents())
