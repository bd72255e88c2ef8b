"""Stand-ins for hosted PostgreSQL, on real servers. No live service was tried."""

import re
import secrets
import struct
from collections.abc import Sequence

from services.postgres import DATABASE, Postgres, name, query
from services.postgres_relay import Message, Relay, fatal

LSN_FUNCTIONS = "pg_current_wal_lsn(), pg_last_wal_replay_lsn()"


class Hosted(Postgres):
    """A cluster whose superuser credturn never sees. Its administrator is the master user, who
    makes the applications' roles."""

    def __init__(self, version: int | None = None, tls: bool = False, **settings: str) -> None:
        super().__init__(version, tls=tls, settings=settings)
        self.sql(f"GRANT CREATE ON DATABASE {DATABASE} TO PUBLIC")

    def make_admin(self, superuser: bool) -> None:
        self.admin, self.admin_password = self.make_master()

    def make_master(self) -> tuple[str, str]:
        """Make a master user, and give its name and password."""
        role, password = f"master_{secrets.token_hex(4)}", secrets.token_hex(16)
        self.sql(
            f"CREATE ROLE {role} LOGIN CREATEROLE CREATEDB PASSWORD '{password}'"
            " IN ROLE pg_signal_backend, pg_monitor",
            database="postgres",
        )
        return role, password

    def create_roles(
        self, roles: Sequence[str], database: str = DATABASE, tables: bool = True
    ) -> list[str]:
        urls = []
        for role in roles:
            password, quoted = secrets.token_hex(16), name(role)
            query(self.admin_url, f"CREATE ROLE {quoted} LOGIN PASSWORD '{password}'")
            urls.append(self.url(role, password, database))
            if tables:
                script = f"""
                    CREATE SCHEMA {quoted};
                    CREATE TABLE items (id serial PRIMARY KEY, note text);
                    INSERT INTO items (note) VALUES ('first')"""
                query(urls[-1], script)
        return urls


class Reader(Postgres):
    """A reader as Aurora's are: it does not stream, and nobody may ask for a place in the log. The
    primary must archive to `archive`, and gets there only what `catch_up` makes it."""

    def __init__(self, primary: Postgres, archive: str) -> None:
        primary.sql(f"REVOKE EXECUTE ON FUNCTION {LSN_FUNCTIONS} FROM PUBLIC", database="postgres")
        self.primary = primary
        settings = {
            "primary_conninfo": "",
            "restore_command": f"cp {archive}/%f %p",
            "wal_retrieve_retry_interval": "20ms",
        }
        super().__init__(primary=primary, settings=settings)
        self.admin = primary.admin

    def catch_up(self) -> None:
        self.primary.sql("SELECT pg_switch_wal()")


class Neon(Relay):
    """Neon's proxy: it sends a backend key of its own, gives each failed login SQLSTATE XX000, and
    takes no verifier."""

    def __init__(self, server: Postgres) -> None:
        super().__init__(server)
        self.before = self.refuse_verifiers

    def refuse_verifiers(self, message: Message) -> bytes | None:
        if b"'SCRAM-SHA-256$" not in message.data:
            return None
        return fatal("XX000", "Neon only supports being given plaintext passwords")

    def rewrite(self, reply: bytes) -> bytes:
        key = b"K" + struct.pack("!I", 12)
        reply = re.sub(
            re.escape(key) + b".{8}(?=Z)", lambda _: key + secrets.token_bytes(8), reply, flags=re.S
        )
        return re.sub(b"\0C28(P01|000)\0", b"\0CXX000\0", reply)
