"""A loopback relay in front of a test's PostgreSQL, through which a test delays, cuts or spoils
what passes. It reads the protocol, so it works without TLS only."""

import re
import select
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from services.postgres import ADMIN_VARIABLE, Postgres

CHANGE = re.compile(rb"\b(CREATE|ALTER|DROP) (ROLE|DEFAULT)|\b(GRANT|REVOKE) |pg_terminate_backend")
STARTUP = struct.pack("!I", 3 << 16)


@dataclass
class Message:
    """What a client sent at once."""

    user: str
    data: bytes

    @property
    def is_login(self) -> bool:
        return self.data[4:8] == STARTUP

    @property
    def is_proof(self) -> bool:
        """The last message of SCRAM: the server has read the verifier, and not yet LOGIN."""
        return self.data[:1] == b"p" and b",p=" in self.data

    @property
    def changes(self) -> bool:
        return self.data[:1] in b"QP" and bool(CHANGE.search(self.data))


# None lets it pass. Bytes are sent to the client in place of the reply, and the connection is cut.
Hook = Callable[[Message], bytes | None]


def fatal(state: str, text: str) -> bytes:
    """An error as the server sends it."""
    body = f"SFATAL\0VFATAL\0C{state}\0M{text}\0\0".encode()
    return b"E" + struct.pack("!I", len(body) + 4) + body


class Relay:
    """`before` sees a message before the server does, and `after` once the server has replied."""

    def __init__(self, server: Postgres) -> None:
        self.server = server
        self.before: Hook = lambda message: None
        self.after: Hook = lambda message: None
        self.suffix = ""  # taken off user names, as a shared pooler does
        self.messages: list[Message] = []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"

    def through(self, url: str) -> str:
        return url.replace(self.server.address, self.address)

    def direct(self, url: str) -> str:
        return url.replace(self.address, self.server.address)

    def config(self, **more: Any) -> dict[str, Any]:
        return self.server.config(**more)

    def admin_env(self) -> dict[str, str]:
        return {ADMIN_VARIABLE: self.through(self.server.admin_url)}

    def accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self.serve, args=(client,), daemon=True).start()

    def serve(self, client: socket.socket) -> None:
        target = ("127.0.0.1", self.server.port)
        with suppress(OSError), client, socket.create_connection(target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.sendall(self.relay(client, server))

    def relay(self, client: socket.socket, server: socket.socket) -> bytes:
        user, unanswered = "", None
        while True:
            source = select.select([client, server], [], [])[0][0]
            data = source.recv(1 << 20)
            if not data:
                return b""
            if source is client:
                unanswered = Message(user, data)
                if unanswered.is_login:
                    fields = data[8:].split(b"\0")
                    user = unanswered.user = fields[fields.index(b"user") + 1].decode()
                    data = self.without_suffix(data)
                self.messages.append(unanswered)
                instead = self.before(unanswered)
            else:
                instead = self.after(unanswered) if unanswered else None
                unanswered = None
                data = self.rewrite(data)
            if instead is not None:
                return instead
            (server if source is client else client).sendall(data)

    def rewrite(self, reply: bytes) -> bytes:
        """What the client gets of the server's reply."""
        return reply

    def without_suffix(self, startup: bytes) -> bytes:
        body = startup[4:].replace(self.suffix.encode() + b"\0", b"\0")
        return struct.pack("!I", len(body) + 4) + body

    def __enter__(self) -> Self:
        threading.Thread(target=self.accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
