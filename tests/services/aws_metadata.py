"""A loopback double of the services that give a container or an instance its role."""

import json
import secrets
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any, Self

from services.aws_client import ID, SECRET, TOKEN
from services.common import Variables

ROLES = "/latest/meta-data/iam/security-credentials/"


class Metadata(HTTPServer):
    def __init__(self, mint: Callable[[], Variables], lifetime: float = 3600) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.token = secrets.token_hex(16)
        self.mint, self.lifetime = mint, lifetime
        self.given: list[Variables] = []
        self.paths: list[str] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def credentials(self) -> str:
        self.given.append(key := self.mint())
        expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + self.lifetime))
        names = {"AccessKeyId": ID, "SecretAccessKey": SECRET, "Token": TOKEN}
        return json.dumps({"Expiration": expiry, **{k: key[v] for k, v in names.items()}})


class Handler(BaseHTTPRequestHandler):
    server: Metadata

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _send(self, body: str | None) -> None:
        self.server.paths.append(self.path)
        self.send_response(401 if body is None else 200)
        self.end_headers()
        self.wfile.write((body or "").encode())

    def do_PUT(self) -> None:
        asks = self.path == "/latest/api/token"
        has_lifetime = "X-aws-ec2-metadata-token-ttl-seconds" in self.headers
        self._send(self.server.token if asks and has_lifetime else None)

    def do_GET(self) -> None:
        header = "Authorization" if self.path == "/container" else "X-aws-ec2-metadata-token"
        if self.headers.get(header) != self.server.token:
            self._send(None)
        elif self.path in ("/container", ROLES + "worker"):
            self._send(self.server.credentials())
        else:
            self._send("worker\n" if self.path == ROLES else None)
