"""Loopback HTTP servers through which a test acts in the middle of a run."""

import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from services.common import program
from services.server import exchange

Reply = tuple[int, bytes]


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes


class Listener:
    """Gives each request to answer(). An answer of None closes the connection unanswered."""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.faults: list[Exception] = []
        listener = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(self.command, self.path, dict(self.headers), body)
                listener.requests.append(request)
                try:
                    reply = listener.answer(request)
                except Exception as fault:
                    listener.faults.append(fault)
                    reply = 500, b""
                if reply is not None:
                    self.send_response(reply[0])
                    self.send_header("Content-Length", str(len(reply[1])))
                    self.end_headers()
                    self.wfile.write(reply[1])

            do_GET = do_POST = do_PATCH = serve

            def log_message(self, format: str, *args: object) -> None:
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def answer(self, request: Request) -> Reply | None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.server.shutdown()
        self.server.server_close()
        if self.faults:
            raise self.faults[0]


class Relay(Listener):
    """Stands before a real server. Set `intercept` to act around its writes."""

    def __init__(
        self, upstream: str, is_write: Callable[[Request], bool], tls: ssl.SSLContext | None = None
    ) -> None:
        super().__init__()
        self.upstream, self.is_write, self.tls = upstream, is_write, tls
        self.intercept: Callable[[Request], Reply | None] = self.forward

    @property
    def writes(self) -> list[Request]:
        return [request for request in self.requests if self.is_write(request)]

    def forward(self, request: Request) -> Reply:
        headers = {name: value for name, value in request.headers.items() if name != "Host"}
        url = self.upstream + request.path
        return exchange(request.method, url, headers, request.body or None, self.tls)

    def answer(self, request: Request) -> Reply | None:
        return self.intercept(request) if self.is_write(request) else self.forward(request)


class Hooks(Listener):
    """Makes `reload` and `check` commands out of a test's functions."""

    def __init__(self) -> None:
        super().__init__()
        self.functions: list[Callable[[], object]] = []

    def command(self, function: Callable[[], object]) -> list[str]:
        """A command that calls `function`, and fails if that returns False."""
        self.functions.append(function)
        return [program("curl"), "-fs", "--noproxy", "*", f"{self.url}/{len(self.functions) - 1}"]

    def answer(self, request: Request) -> Reply:
        return 500 if self.functions[int(request.path[1:])]() is False else 200, b""
