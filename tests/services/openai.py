"""A double of OpenAI's Admin API on a loopback port, with faults on demand.

    with OpenAI() as openai:
        variables = openai.create()
        openai.inject("create_key", "lose_reply")
        openai.after = lambda request: request.changes and process.kill()

Operations are named in openai_api.ROUTES; variants of behaviour in openai_model.Behaviour.
"""

import contextlib
import http.client
import json
import socket
import struct
import threading
import time
from collections.abc import Callable
from email.utils import formatdate
from typing import Any, BinaryIO
from urllib.parse import parse_qs

from services.common import Variables
from services.injection import Fault
from services.openai_api import ROUTES, Api, Request, error_body
from services.openai_model import Key, World, random_text

VARIABLE = "OPENAI_API_KEY"
FAULTS = {
    "lose_reply": "takes effect, then the connection closes",
    "error_after": "takes effect, then answers 500",
    "reset": "the connection is reset first",
    "hang": "no effect and no answer until the client gives up",
    "throttle": "429 with Retry-After",
    "error": "`status`, with `body` if given",
    "garbage": "200 with a body that is not JSON",
    "ignore": "a delete answers 200 and does nothing",
    "keep_alive": "a deleted key leaves the listing but still authenticates",
    "endless": "a listing always has another page",
}


class OpenAI(World):
    def __init__(self, latency: float = 0) -> None:
        self.clock_offset = 0.0
        super().__init__()
        self.latency = latency  # seconds, for each request
        self.requests: list[Request] = []
        self.faults: list[Fault] = []
        # Called on the connection's thread: before a request takes effect, and after that but
        # before its reply is sent.
        self.before: Callable[[Request], object] | None = None
        self.after: Callable[[Request], object] | None = None
        self.lock = threading.RLock()
        self._api = Api(self)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port: int = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self._connections: set[socket.socket] = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> "OpenAI":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        for connection in [self._listener, *self._connections]:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def now(self) -> int:
        return int(time.time() + self.clock_offset)

    def set_time(self, unix_seconds: float) -> None:
        """The clock runs on from there."""
        self.clock_offset = unix_seconds - time.time()

    def inject(self, operation: str | None, kind: str, **more: Any) -> Fault:
        """Spoil the next request of one operation, or of any for None. See Fault and FAULTS."""
        assert kind in FAULTS and (operation is None or operation in ROUTES)
        self.faults.append(Fault(operation, kind, **more))
        return self.faults[-1]

    def seen(self, operation: str) -> list[Request]:
        return [request for request in self.requests if request.operation == operation]

    @property
    def changes(self) -> list[Request]:
        return [request for request in self.requests if request.changes]

    def config(self) -> dict[str, Any]:
        admin = {"env": "OPENAI_ADMIN_KEY"}
        return {"type": "openai", "admin": admin, "base_url": self.url, "settle": "0s"}

    def admin_env(self) -> Variables:
        return {"OPENAI_ADMIN_KEY": self.admin.value, "CREDTURN_OPENAI_BASE_URL": self.url}

    def create(self, prefix: str = "") -> Variables:
        """An unrestricted service-account key, alone in a new project."""
        with self.lock:
            return {prefix + VARIABLE: self.add_key().value}

    def create_many(self, count: int) -> Variables:
        """Keys of one service account, under the prefixes K0_, K1_ and so on."""
        with self.lock:
            project = self.add_project()
            account = self.add_account(project)
            return {f"K{n}_{VARIABLE}": self.add_key(project, account).value for n in range(count)}

    def key(self, variables: Variables, prefix: str = "") -> Key:
        return self.keys[variables[prefix + VARIABLE]]

    def works(self, variables: Variables, prefix: str = "") -> bool:
        return self.accepts(variables[prefix + VARIABLE])

    def secrets(self, variables: Variables, prefix: str = "") -> list[str]:
        return [variables[prefix + VARIABLE]]

    def live_count(self, created: Variables, prefix: str = "") -> int:
        return len(self.live_keys(self.key(created, prefix).project))

    def call(self, value: str, operation: str) -> tuple[int, Any]:
        """Try a key over HTTP: unrecorded, past faults and callbacks, and not as its last use."""
        method, path, _ = ROUTES[operation]
        body = None if method == "GET" else json.dumps({"model": "gpt-4o"})
        headers = {"Authorization": f"Bearer {value}", "X-Observer": "1"}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 60)) as client:
            client.request(method, "/v1" + path, body, headers)
            reply = client.getresponse()
            return reply.status, json.load(reply)

    def use(self, value: str) -> None:
        """Use a key as an application would."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 60)) as client:
            client.request("GET", "/v1/models", None, {"Authorization": f"Bearer {value}"})
            client.getresponse().read()

    def accepts(self, value: str) -> bool:
        status, reply = self.call(value, "list_models")
        if status == 200 or "Missing scopes" in reply["error"]["message"]:
            return True
        if reply["error"]["code"] not in ("invalid_api_key", "expired_secret_key"):
            raise RuntimeError(f"neither accepted nor refused: {reply}")
        return False

    def allows(self, value: str, operation: str) -> bool:
        status, reply = self.call(value, operation)
        if status != 200 and "Missing scopes" not in reply["error"]["message"]:
            raise RuntimeError(f"neither allowed nor denied: {reply}")
        return status == 200

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._connections.add(connection)
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as stream, contextlib.suppress(OSError):
            while (request := read_request(stream)) and self._handle(connection, request):
                pass
        self._connections.discard(connection)

    def _handle(self, connection: socket.socket, request: Request) -> bool:
        """False closes the connection."""
        if "x-observer" in request.headers:
            with self.lock:
                self._api.answer(request)
            connection.sendall(self._encode(request))
            return True
        self.requests.append(request)
        if self.before:
            self.before(request)
        with self.lock:
            fault = next((fault for fault in self.faults if fault.takes(request)), None)
            if fault:
                self._spoil(request, fault)
            else:
                self._api.answer(request)
        if self.after:
            self.after(request)
        if self.latency:
            time.sleep(self.latency)
        kind = fault.kind if fault else ""
        if kind == "reset":
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if kind == "hang":
            connection.recv(1)
        if kind in ("reset", "hang", "lose_reply"):
            return False
        connection.sendall(self._encode(request))
        return True

    def _spoil(self, request: Request, fault: Fault) -> None:
        live = [key for key in self.keys.values() if key.deleted_at is None]
        if fault.kind in ("lose_reply", "error_after", "keep_alive"):
            self._api.answer(request)
        if fault.kind == "keep_alive":
            for key in live:
                key.undead = key.deleted_at is not None
        elif fault.kind in ("error", "error_after"):
            request.status = fault.status
            request.reply = fault.body or error_body("The server had an error.")
        elif fault.kind == "throttle":
            request.status = 429
            request.reply = error_body("Rate limit reached.", "rate_limit_exceeded")
            request.reply_headers["Retry-After"] = fault.retry_after
        elif fault.kind == "garbage":
            request.status, request.reply = 200, b"<html>It works!</html>"
        elif fault.kind == "ignore":
            request.status, request.reply = 200, {"id": request.ids[-1], "deleted": True}
        elif fault.kind == "endless":
            page = {"object": "list", "data": [{"id": random_text(16)}], "has_more": True}
            request.status, request.reply = 200, page

    def _encode(self, request: Request) -> bytes:
        reply = request.reply
        body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        headers = {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            "Date": formatdate(self.now(), usegmt=True),
            "x-request-id": f"req_{len(self.requests):08x}",
            **request.reply_headers,
        }
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"HTTP/1.1 {request.status} Reply\r\n{lines}\r\n".encode() + body


def read_request(stream: BinaryIO) -> Request | None:
    """None when the client has gone, even halfway through a request."""
    first = stream.readline().decode().split()
    headers = {}
    while (line := stream.readline()) != b"\r\n":
        if not line:
            return None
        name, _, value = line.decode().partition(":")
        headers[name.lower()] = value.strip()
    size = int(headers.get("content-length", 0))
    body = stream.read(size)
    if len(body) < size:
        return None
    path, _, query = first[1].partition("?")
    parsed = json.loads(body) if body else None
    return Request(first[0], path, parse_qs(query), headers, parsed, time.monotonic())
