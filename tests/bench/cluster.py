"""PostgreSQL as the benchmarks use it: durable, quiet, and quick to fill with roles."""

import base64
import contextlib
import hashlib
import hmac
import os
import random
import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import psycopg
from services.common import Variables
from services.postgres import Postgres, accepts, connect, part

from bench.measure import require

ITERATIONS = 4096
LOGINS_CHECKED = 50
SESSIONS = 10


def verifier(password: str) -> str:
    """The server would take several times as long over each."""
    salt = os.urandom(16)
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, ITERATIONS)
    stored = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    parts = (salt, stored, hmac.digest(salted, b"Server Key", "sha256"))
    return "SCRAM-SHA-256${}:{}${}:{}".format(
        ITERATIONS, *(base64.b64encode(p).decode() for p in parts)
    )


class Cluster(Postgres):
    def __init__(self) -> None:
        super().__init__(settings={"log_statement": "none", "fsync": "on"})

    def client_env(self) -> Variables:
        """For libpq's clients: the administrator's login, with no time spent on negotiating."""
        return {
            "PSQL": str(self.bin / "psql"),  # not Debian's wrapper, which starts Perl
            "PGHOST": "127.0.0.1",
            "PGPORT": str(self.port),
            "PGDATABASE": "appdb",
            "PGUSER": self.admin,
            "PGPASSWORD": self.admin_password,
            "PGSSLMODE": "disable",
            "PGGSSENCMODE": "disable",
        }

    def populate(self, count: int) -> Variables:
        """Roles with passwords of their own, each under a variable."""
        passwords = {f"app{n}": secrets.token_hex(16) for n in range(count)}
        with ThreadPoolExecutor(os.cpu_count()) as pool, self.session() as session:
            session.execute("SET synchronous_commit = off")
            for role, hashed in zip(passwords, pool.map(verifier, passwords.values()), strict=True):
                session.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{hashed}'".encode())
            session.execute("ANALYZE pg_authid; CHECKPOINT")
        return {f"{role.upper()}_URL": self.url(role, word) for role, word in passwords.items()}

    def check_logins(self, old: Variables, new: Variables) -> None:
        require(new.keys() == old.keys(), "every variable is delivered")
        require(not set(new.values()) & set(old.values()), "every value is new")
        for name in random.sample(sorted(old), min(len(old), LOGINS_CHECKED)):
            require(not accepts(old[name]), "the old password is refused")
            require(accepts(new[name]), "the new password is accepted")

    def check_replaced(self, old: Variables, new: Variables) -> None:
        """Every role in the catalog, and a random sample by logging in."""
        rows = self.sql("SELECT rolname, rolcanlogin, rolpassword IS NOT NULL FROM pg_authid")
        roles = {name: (can_log_in, has_password) for name, can_log_in, has_password in rows}
        require(not any(any(roles[part(url, "user")]) for url in old.values()), "all are locked")
        require(all(all(roles[part(url, "user")]) for url in new.values()), "all are replaced")
        self.check_logins(old, new)


@contextlib.contextmanager
def sessions_to_end(urls: list[str]) -> Iterator[None]:
    """Holds sessions open, which must be gone by the end of the block."""
    with contextlib.ExitStack() as stack:
        chosen = random.sample(urls, min(len(urls), SESSIONS))
        sessions = [stack.enter_context(contextlib.closing(connect(url))) for url in chosen]
        yield
        for session in sessions:
            with contextlib.suppress(psycopg.OperationalError):
                session.execute("SELECT 1")
            require(session.closed, "the old sessions are ended")
