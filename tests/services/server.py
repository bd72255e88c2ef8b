"""Server processes with a folder of their own, and JSON over HTTP to talk to them."""

import json
import shutil
import ssl
import subprocess
import tempfile
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from services.common import wait_until


class Server:
    """Use it in `with`, or call start() and stop()."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix=f"credturn-{type(self).__name__.lower()}-"))
        self.processes: list[subprocess.Popen[bytes]] = []

    def start(self) -> None:
        raise NotImplementedError

    def launch(self, argv: list[str], is_ready: Callable[[], object], **env: str) -> None:
        log = self.folder / "log"
        with log.open("ab") as out:
            process = subprocess.Popen(
                argv,
                cwd=self.folder,
                env={"HOME": str(self.folder), **env},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
            )
        self.processes.append(process)

        def has_started() -> object:
            if process.poll() is not None:
                raise RuntimeError(f"{argv[0]} exited:\n{log.read_text()[-2000:]}")
            try:
                return is_ready()
            except OSError:
                return False

        wait_until(has_started, f"{argv[0]} to start", 240)

    def halt(self) -> None:
        """End the processes and keep their files."""
        while self.processes:
            process = self.processes.pop()
            process.kill()
            process.wait()

    def stop(self) -> None:
        self.halt()
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def exchange(
    method: str, url: str, headers: dict[str, str], body: bytes | None, tls: ssl.SSLContext | None
) -> tuple[int, bytes]:
    """One request, past any proxy. Gives the status and the body."""
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls or NO_ROOTS)
    )
    try:
        with opener.open(urllib.request.Request(url, body, headers, method=method), None, 60) as ok:
            return ok.status, ok.read()
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.code, refusal.read()


def call(
    method: str, url: str, headers: dict[str, str], body: Any, tls: ssl.SSLContext | None = None
) -> Any:
    """JSON in and out. Any status but success raises OSError."""
    data = None if body is None else json.dumps(body).encode()
    status, reply = exchange(method, url, headers, data, tls)
    if status >= 300:
        raise OSError(f"{method} {url}: {status} {reply[:500]!r}")
    return json.loads(reply) if reply.startswith(b"{") else reply


def output(*argv: str | Path, env: dict[str, str] | None = None, stdin: str = "") -> str:
    """What a program prints. A failure raises, with its complaint."""
    done = subprocess.run(argv, env=env, input=stdin, capture_output=True, text=True, timeout=300)
    if done.returncode != 0:
        raise RuntimeError(f"{argv[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


# Loading the system's roots would cost each plain request 20 ms.
NO_ROOTS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
