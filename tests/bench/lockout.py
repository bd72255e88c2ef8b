"""How long a healthy PostgreSQL login outlives its report, beside slow or stuck neighbours.

The login is tried from outside until it is refused. The run is then killed, however much it has
left to do.
"""

import contextlib
import json
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import psycopg
from services.common import BINARY, Variables
from services.openai import OpenAI
from services.postgres import accepts
from services.relay import Hooks

from bench.cluster import Cluster
from bench.measure import Sample, Target, Workplace, alternate, require

POLL_SECONDS = 0.05
PATIENCE_SECONDS = 15  # a row that takes longer is given this time
ALLOWANCE_SECONDS = 2


class Scene(contextlib.ExitStack):
    """A leaked login in a store of its own. Each public method adds a neighbour to the report."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__()
        self.cluster = cluster
        self.place = self.enter_context(Workplace(cluster.admin_env()))
        self.config: dict[str, Any] = {"providers": [cluster.config()], "stores": []}
        self.leaked: Variables = {}
        self._store(cluster.create(), "app.env")

    def _store(self, variables: Variables, file: str = "", **hooks: Any) -> None:
        path = self.place.folder / (file or f"{len(self.leaked)}.env")
        if not path.exists():
            self.config["stores"] += [
                {"type": "dotenv", "path": str(path), "reload": "none"} | hooks
            ]
            path.touch(0o600)
        with path.open("a") as store:
            store.writelines(f"{name}={value}\n" for name, value in variables.items())
        self.leaked |= variables

    def _mute_address(self) -> str:
        """Takes connections, and never says a word."""
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        return f"127.0.0.1:{listener.getsockname()[1]}"

    def _slow_hook(self, seconds: float | None) -> list[str]:
        """A command that takes this long, or until the scene ends."""
        hooks, ended = self.enter_context(Hooks()), threading.Event()
        self.callback(ended.set)
        return hooks.command(lambda: ended.wait(seconds) or True)

    def alone(self) -> None:
        pass

    def openai(self, fault: str = "", file: str = "") -> None:
        openai = self.enter_context(OpenAI())
        if fault:
            openai.inject(None, fault, times=None, retry_after="60")
        self.place.env |= openai.admin_env()
        self.config["providers"] += [{k: v for k, v in openai.config().items() if k != "settle"}]
        self._store(openai.create(), file)

    def mute_postgres(self) -> None:
        address = self._mute_address()
        self.place.env["MUTE_ADMIN"] = f"postgresql://admin:made-up-1@{address}/postgres"
        self.config["providers"] += [{"type": "postgres", "admin": {"env": "MUTE_ADMIN"}}]
        self._store({"MUTE_URL": f"postgresql://other:made-up-2@{address}/other"})

    def slow_checks(self) -> None:
        for n in range(3):
            self._store(self.cluster.create(f"SLOW{n}_"), check=self._slow_hook(20))

    def hanging_reload(self) -> None:
        self._store(self.cluster.create("STUCK_"), reload=self._slow_hook(None))

    def mute_store(self) -> None:
        self.place.env["VAULT_TOKEN"] = "made-up-token"
        vault = {"type": "vault-kv", "address": f"http://{self._mute_address()}", "path": "app"}
        self.config["stores"] += [vault]


Neighbour = Callable[[Scene], None]
HANGS: Neighbour = partial(Scene.openai, fault="hang")
THROTTLES: Neighbour = partial(Scene.openai, fault="throttle")
SHARES_STORE: Neighbour = partial(Scene.openai, file="app.env")
# The first of each is the undisturbed run, which sets the target of the others.
NEIGHBOURS: dict[str, dict[str, Neighbour]] = {
    "rotate": {
        "none": Scene.alone,
        "an OpenAI key": Scene.openai,
        "OpenAI hangs": HANGS,
        "PostgreSQL is mute": Scene.mute_postgres,
        "three checks of 20 s": Scene.slow_checks,
        "a reload hangs": Scene.hanging_reload,
        "OpenAI answers 429": THROTTLES,
    },
    "revoke": {
        "none": Scene.alone,
        "OpenAI hangs": HANGS,
        "PostgreSQL is mute": Scene.mute_postgres,
        "OpenAI answers 429": THROTTLES,
        "a store is mute": Scene.mute_store,
    },
    "gap": {
        "none": Scene.alone,
        "an OpenAI key": Scene.openai,
        "a key in its own store": SHARES_STORE,
    },
}


def poll(
    run: subprocess.Popen[bytes], condition: Callable[[], bool], claim: str
) -> tuple[float, float]:
    """The moments between which the condition came true, or patience ran out."""
    start = not_yet = time.perf_counter()
    while (now := time.perf_counter()) - start < PATIENCE_SECONDS:
        has_ended = run.poll() is not None
        with contextlib.suppress(psycopg.OperationalError):  # the lock-out ended this very login
            if condition():
                break
            require(not has_ended, claim)
            not_yet = now
        time.sleep(POLL_SECONDS)
    return not_yet, time.perf_counter()


def watch(cluster: Cluster, kind: str, neighbour: Neighbour) -> Sample:
    """The time until the login is refused; or for a gap, from then until the stored one works."""
    with Scene(cluster) as scene:
        neighbour(scene)
        place, old = scene.place, scene.leaked["DATABASE_URL"]
        if kind == "gap":
            scene.config["rules"] = [{"variable": "DATABASE_URL", "strategy": "in-place"}]
        place.write("credturn.yaml", json.dumps(scene.config))
        # The healthy login comes last, so that no order of work favours it.
        place.write("leak.txt", "".join(f"{k}={v}\n" for k, v in reversed(scene.leaked.items())))
        verb = "revoke" if kind == "revoke" else "rotate"
        start = time.perf_counter()
        run = subprocess.Popen(
            [BINARY, verb, "leak.txt", "--yes", "--config", "credturn.yaml"],
            env=place.env,
            cwd=place.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        scene.callback(run.wait)
        scene.callback(run.kill)

        def stored_works() -> bool:
            stored = place.deployed()["DATABASE_URL"]
            return stored != old and accepts(stored)

        last_live, dead = poll(run, lambda: not accepts(old), "the old login is refused")
        if dead - start >= PATIENCE_SECONDS:
            return Sample(PATIENCE_SECONDS)
        if kind == "gap":
            return Sample(poll(run, stored_works, "the new login is accepted")[1] - last_live)
        require(kind == "revoke" or stored_works(), "the new login was delivered first")
        return Sample(dead - start)


def measure(rounds: int) -> list[Target]:
    """seconds until a healthy PostgreSQL login is dead, and the length of a gap, by neighbour"""
    targets = []
    with Cluster() as cluster:
        for kind, rows in NEIGHBOURS.items():
            runs = {f"{kind}: {n}": partial(watch, cluster, kind, row) for n, row in rows.items()}
            alone, *others = alternate(rounds, runs)
            limit = round(2 * alone.seconds + ALLOWANCE_SECONDS, 2)
            targets += [Target(alone.name, alone.seconds)]
            targets += [Target(other.name, other.seconds, limit) for other in others]
    return targets
