"""Throwaway PostgreSQL clusters with SCRAM on loopback, with a standby, TLS or PgBouncer."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from services.common import ROOT, Variables, free_port, listens, program, wait_until

ADMIN_VARIABLE = "CREDTURN_POSTGRES_ADMIN_URL"
DATABASE = "appdb"
# The server will not run as root.
OWNER = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
AS_OWNER: dict[str, Any] = (
    {"user": OWNER.pw_uid, "group": OWNER.pw_gid, "extra_groups": []} if OWNER else {}
)
REFUSALS = ("password authentication failed", "is not permitted to log in")


def bin_folder(version: int | None = None) -> Path:
    """The programs of PostgreSQL 18, or by default those of the system's server."""
    if version == 18:
        return Path(program("initdb", "postgres18")).parent
    packaged = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return (packaged[-1] if packaged else Path(program("initdb"))).parent


def name(identifier: str) -> str:
    """An identifier, quoted for SQL."""
    return '"' + identifier.replace('"', '""') + '"'


def part(url: str, key: str) -> str:
    """The user, password, host, port or dbname of a URL."""
    return str(conninfo_to_dict(url)[key])


def connect(url: str, **more: Any) -> psycopg.Connection[Any]:
    """A session that commits each statement."""
    return psycopg.connect(url, autocommit=True, connect_timeout=30, prepare_threshold=None, **more)


def query(url: str, statement: str) -> list[tuple[Any, ...]]:
    """Run SQL in a new session, and give its rows."""
    with connect(url) as session:
        cursor = session.execute(statement.encode())
        return cursor.fetchall() if cursor.description else []


def accepts(url: str) -> bool:
    """Whether this login works. Only a refusal is False; other faults raise."""
    try:
        return query(url, "SELECT 1") == [(1,)]
    except psycopg.OperationalError as error:
        if any(refusal in str(error) for refusal in REFUSALS):
            return False
        raise


class Daemon:
    """A server process on a free port, with a folder of its own."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="credturn-pg-"))
        self.port = free_port()
        self.process: subprocess.Popen[bytes] | None = None
        self.hand_over(self.folder)

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    def hand_over(self, path: Path) -> None:
        if OWNER:
            os.chown(path, OWNER.pw_uid, OWNER.pw_gid)

    def write(self, relative: str, text: str) -> Path:
        path = self.folder / relative
        path.write_text(text)
        path.chmod(0o600)
        self.hand_over(path)
        return path

    def run(self, *argv: str | Path) -> None:
        done = subprocess.run(argv, cwd=self.folder, capture_output=True, text=True, **AS_OWNER)
        if done.returncode != 0:
            raise RuntimeError(f"{argv[0]} failed: {done.stderr}")

    def launch(self, *argv: str | Path) -> None:
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                argv, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **AS_OWNER
            )
        wait_until(self.has_started, f"{argv[0]} to start")

    def has_started(self) -> bool:
        if self.process is None or self.process.poll() is not None:
            raise RuntimeError(f"the server exited:\n{self.log()[-2000:]}")
        return self.is_ready()

    def is_ready(self) -> bool:
        return listens(self.port)

    def halt(self, how: signal.Signals = signal.SIGINT) -> None:
        """Stop the process and keep its files."""
        if self.process is not None:
            self.process.send_signal(how)
            self.process.wait(120)
            self.process = None

    def stop(self) -> None:
        """Stop the process and remove its files."""
        self.halt(signal.SIGQUIT)
        shutil.rmtree(self.folder, ignore_errors=True)

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def make_certificate(self) -> tuple[Path, Path]:
        """A self-signed certificate for localhost, and its key."""
        certificate, key = self.folder / "server.crt", self.folder / "server.key"
        self.run(
            *[program("openssl"), "req", "-x509", "-nodes", "-subj", "/CN=localhost"],
            *["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"],
            *["-addext", "subjectAltName=DNS:localhost"],
            *["-keyout", str(key), "-out", str(certificate)],
        )
        return certificate, key

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Postgres(Daemon):
    """A running cluster that logs every statement. Use it in `with`, or call stop().

    credturn's administrator is a superuser, or with `superuser=False` the role that
    configs/postgres-admin.sql makes. With `primary`, this is a streaming standby of that cluster.
    """

    def __init__(
        self,
        version: int | None = None,
        *,
        superuser: bool = True,
        tls: bool = False,
        primary: "Postgres | None" = None,
        settings: dict[str, str] | None = None,
    ) -> None:
        super().__init__()
        self.bin: Path = primary.bin if primary else bin_folder(version)
        self.admin = "credturn"
        self.admin_password: str = primary.admin_password if primary else secrets.token_hex(16)
        self.certificate = self.folder / "server.crt"
        self.settings = {
            "port": str(self.port),
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": str(self.folder),
            "log_statement": "all",
            "fsync": "off",
            "shared_buffers": "32MB",
            "max_prepared_transactions": "10",
            "autovacuum": "off",
            "jit": "off",
            **(settings or {}),
        }
        try:
            self.make_files(primary, tls)
            self.start()
            if primary is None:
                self.make_admin(superuser)
                self.sql(f"CREATE DATABASE {DATABASE}", database="postgres")
        except BaseException:
            self.stop()
            raise

    def make_files(self, primary: "Postgres | None", tls: bool) -> None:
        if primary:
            source = ["-h", str(primary.folder), "-p", str(primary.port), "-U", "postgres"]
            self.run(self.bin / "pg_basebackup", *source, "-D", "data", "-R", "-N", "-c", "fast")
        else:
            options = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
            self.run(self.bin / "initdb", "-D", "data", *options)
        if tls:
            _, key = self.make_certificate()
            self.settings.update(
                ssl="on", ssl_cert_file=str(self.certificate), ssl_key_file=str(key)
            )
        self.hba()

    def make_admin(self, superuser: bool) -> None:
        if superuser:
            self.sql(f"CREATE ROLE {self.admin} LOGIN SUPERUSER", database="postgres")
        else:
            self.sql((ROOT / "configs/postgres-admin.sql").read_text(), database="postgres")
        self.set_password(self.admin, self.admin_password)

    def hba(self, *first_lines: str) -> None:
        """Write pg_hba.conf, with these lines before the usual ones, and reload it."""
        host = "hostssl" if "ssl" in self.settings else "host"
        lines = [
            *first_lines,
            "local all postgres trust",
            "local replication postgres trust",
            f"{host} all all 127.0.0.1/32 scram-sha-256",
        ]
        self.write("data/pg_hba.conf", "\n".join(lines) + "\n")
        if self.process is not None:
            loaded = self.sql("SELECT pg_conf_load_time()")
            self.process.send_signal(signal.SIGHUP)
            wait_until(lambda: self.sql("SELECT pg_conf_load_time()") != loaded, "the reload")

    def start(self) -> None:
        options = [f"--{key}={value}" for key, value in self.settings.items()]
        self.launch(self.bin / "postgres", "-D", "data", *options)

    def restart(self) -> None:
        """End every session, and come back on the same port."""
        self.halt()
        self.start()

    def is_ready(self) -> bool:
        try:
            return bool(self.sql("SELECT 1", database="postgres"))
        except psycopg.OperationalError:
            return False

    def session(self, database: str = DATABASE) -> psycopg.Connection[Any]:
        """A superuser's session that is kept out of the log and owes nothing to credturn's."""
        quiet = "-c log_statement=none -c log_min_error_statement=panic -c role=none"
        where = {"host": str(self.folder), "port": self.port, "dbname": database}
        return connect("", user="postgres", options=quiet, **where)

    def sql(
        self, statement: str, *parameters: object, database: str = DATABASE
    ) -> list[tuple[Any, ...]]:
        """Run SQL as a superuser, and give its rows."""
        with self.session(database) as session:
            cursor = session.execute(statement.encode(), parameters or None)
            return cursor.fetchall() if cursor.description else []

    def set_password(self, role: str, password: str) -> None:
        with self.session("postgres") as session:
            change = sql.SQL("ALTER ROLE {} PASSWORD {}")
            session.execute(change.format(sql.Identifier(role), password))

    def url(self, user: str, password: str, database: str = DATABASE) -> str:
        login = f"{quote(user, safe='')}:{quote(password, safe='')}"
        return f"postgresql://{login}@{self.address}/{quote(database, safe='')}"

    @property
    def admin_url(self) -> str:
        return self.url(self.admin, self.admin_password, "postgres")

    def database(self) -> str:
        """Make an empty database, and give its name."""
        database = f"db_{secrets.token_hex(4)}"
        self.sql(f"CREATE DATABASE {database}")
        return database

    def create_roles(
        self, roles: Sequence[str], database: str = DATABASE, tables: bool = True
    ) -> list[str]:
        """Make logins and give their URLs. Each owns a schema of its name, with a table `items`."""
        urls = []
        with self.session(database) as session:
            found = session.execute(
                "SELECT rolsuper FROM pg_roles WHERE rolname = %s", [self.admin]
            )
            needs_grant = session.info.server_version >= 160000 and found.fetchone() == (False,)
            for role in roles:
                password, quoted = secrets.token_hex(16), name(role)
                script = f"CREATE ROLE {quoted} LOGIN PASSWORD '{password}';"
                if needs_grant:
                    script += f"GRANT {quoted} TO {self.admin}"
                    script += " WITH ADMIN TRUE, INHERIT FALSE, SET FALSE;"
                if tables:
                    script += f"""
                        CREATE SCHEMA {quoted} AUTHORIZATION {quoted};
                        SET ROLE {quoted};
                        CREATE TABLE {quoted}.items (id serial PRIMARY KEY, note text);
                        INSERT INTO {quoted}.items (note) VALUES ('first');
                        RESET ROLE;"""
                session.execute(script.encode())
                urls.append(self.url(role, password, database))
        return urls

    def family(self, role: str) -> list[str]:
        """This role, and every role named after it."""
        rows = self.sql("SELECT rolname FROM pg_roles WHERE starts_with(rolname, %s)", role)
        return sorted(row[0] for row in rows)

    # ProviderService

    def config(self, **more: Any) -> dict[str, Any]:
        return {"type": "postgres", "admin": {"env": ADMIN_VARIABLE}, **more}

    def admin_env(self) -> Variables:
        return {ADMIN_VARIABLE: self.admin_url}

    def create(self, prefix: str = "") -> Variables:
        (url,) = self.create_roles([f"app_{secrets.token_hex(4)}"])
        return {prefix + "DATABASE_URL": url}

    def works(self, variables: Variables, prefix: str = "") -> bool:
        return accepts(variables[prefix + "DATABASE_URL"])

    def secrets(self, variables: Variables, prefix: str = "") -> list[str]:
        return [part(variables[prefix + "DATABASE_URL"], "password")]

    def live_count(self, created: Variables, prefix: str = "") -> int:
        rows = self.sql(
            "SELECT 1 FROM pg_authid"
            " WHERE starts_with(rolname, %s) AND rolcanlogin AND rolpassword IS NOT NULL",
            part(created[prefix + "DATABASE_URL"], "user"),
        )
        return len(rows)


class PgBouncer(Daemon):
    """A running pooler, which asks `server` for each user's verifier.

    With `listed`, it knows those users and passwords alone. With `forced`, it connects for every
    client as itself.
    """

    def __init__(
        self,
        server: Postgres,
        listed: dict[str, str] | None = None,
        forced: bool = False,
        *,
        mode: str = "transaction",
        tls: bool = False,
    ) -> None:
        super().__init__()
        self.server = server
        role, password = f"pooler_{secrets.token_hex(4)}", secrets.token_hex(16)
        try:
            server.sql(f"CREATE ROLE {role} LOGIN SUPERUSER PASSWORD '{password}'")
            known = {role: password, **(listed or {})}
            users = self.write("users.txt", "".join(f'"{u}" "{p}"\n' for u, p in known.items()))
            logins = f" auth_user={role}" * (not listed) + f" user={role}" * forced
            lines = [
                "[databases]",
                f"* = host=127.0.0.1 port={server.port}{logins}",
                "[pgbouncer]",
                "listen_addr = 127.0.0.1",
                f"listen_port = {self.port}",
                "unix_socket_dir =",
                f"pool_mode = {mode}",
                "auth_type = scram-sha-256",
                f"auth_file = {users}",
                "query_wait_timeout = 30",
            ]
            if tls:
                self.certificate, key = self.make_certificate()
                lines += [
                    "client_tls_sslmode = require",
                    f"client_tls_cert_file = {self.certificate}",
                    f"client_tls_key_file = {key}",
                    "server_tls_sslmode = prefer",
                ]
            self.launch(program("pgbouncer"), self.write("pgbouncer.ini", "\n".join(lines) + "\n"))
        except BaseException:
            self.stop()
            raise

    def halt(self, how: signal.Signals = signal.SIGINT) -> None:
        """It has no handler for SIGQUIT, which a shell's background job inherits as ignored."""
        super().halt(signal.SIGKILL if how == signal.SIGQUIT else how)

    def through(self, url: str) -> str:
        """The same login, at the pooler's address."""
        return url.replace(self.server.address, self.address)
