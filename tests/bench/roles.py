"""Many PostgreSQL roles. Every run has a new cluster."""

import http.client
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from services.common import BINARY, BUILD, Variables
from services.postgres import part
from services.vault import Vault

from bench.cluster import Cluster, sessions_to_end
from bench.measure import HERE, Sample, Target, Workplace, alternate, require

ROLES = 1000
PARALLEL = 8


def replace(count: int, contender: Callable[[Workplace], Sample]) -> Sample:
    with Cluster() as cluster, Workplace(cluster.admin_env(), cluster.client_env()) as place:
        old = cluster.populate(count)
        place.leak(old)
        # The peers are spared the reading of a report.
        logins = (
            f"{name} {part(url, 'user')} {part(url, 'password')}\n" for name, url in old.items()
        )
        place.write("logins", "".join(logins))
        with sessions_to_end(list(old.values())):
            sample = contender(place)
        cluster.check_replaced(old, place.deployed())
        return sample


def credturn(place: Workplace, build: Path = BINARY) -> Sample:
    return place.rotate("--privileges", "keep", build=build)


def floor(place: Workplace) -> Sample:
    return place.run(BUILD / "tests/bench/floor", "logins", output="app.env")


def psql(at_once: int, place: Workplace) -> Sample:
    return place.run("bash", HERE / "roles.sh", str(at_once), str(PARALLEL))


def ask_vault(vault: Vault, requests: list[tuple[str, str, Any]]) -> list[bytes]:
    """Spreads the requests over connections that stay open, and gives the replies in order."""
    replies = [b""] * len(requests)
    headers = {"X-Vault-Token": vault.root_token}

    def take_share(first: int) -> None:
        with closing(http.client.HTTPConnection(urlsplit(vault.address).netloc)) as client:
            for at in range(first, len(requests), PARALLEL):
                method, path, body = requests[at]
                client.request(method, f"/v1/database/{path}", json.dumps(body).encode(), headers)
                reply = client.getresponse()
                replies[at] = reply.read()
                require(reply.status < 300, f"Vault accepts {path}: {replies[at][:200]!r}")

    with ThreadPoolExecutor(PARALLEL) as pool:
        list(pool.map(take_share, range(PARALLEL)))
    return replies


def enrol(vault: Vault, cluster: Cluster, roles: list[str]) -> None:
    vault.api("POST", "sys/mounts/database", {"type": "database"})
    connection = {
        "plugin_name": "postgresql-database-plugin",
        "connection_url": cluster.admin_url + "?sslmode=disable",
        "allowed_roles": "*",
        "password_authentication": "scram-sha-256",
        "max_open_connections": PARALLEL,
    }
    vault.api("POST", "database/config/cluster", connection)
    role = {"db_name": "cluster", "rotation_period": "24h"}
    ask_vault(
        vault, [("POST", f"static-roles/{name}", role | {"username": name}) for name in roles]
    )


def held_by(vault: Vault, cluster: Cluster, roles: list[str]) -> Variables:
    replies = ask_vault(vault, [("GET", f"static-creds/{name}", {}) for name in roles])
    passwords = (json.loads(reply)["data"]["password"] for reply in replies)
    return {name: cluster.url(name, word) for name, word in zip(roles, passwords, strict=True)}


def vault_rotation(count: int) -> Sample:
    """Only the rotation is timed: not the enrolment, nor fetching the new passwords."""
    with Cluster() as cluster, Vault() as vault:
        roles = [part(url, "user") for url in cluster.populate(count).values()]
        enrol(vault, cluster, roles)
        old = held_by(vault, cluster, roles)
        start = time.perf_counter()
        ask_vault(vault, [("POST", f"rotate-role/{name}", {}) for name in roles])
        seconds = time.perf_counter() - start
        cluster.check_logins(old, held_by(vault, cluster, roles))
        return Sample(seconds)


def beside_peers(rounds: int, count: int = ROLES) -> list[Target]:
    """1,000 PostgreSQL roles under keep: replaced, delivered, sessions ended, proven"""
    ours, least, vault, batched, single = alternate(
        rounds,
        {
            "credturn": partial(replace, count, credturn),
            "the floor, on libpq": partial(replace, count, floor),
            "Vault, passwords only": partial(vault_rotation, count),
            "psql, statements batched": partial(replace, count, partial(psql, 64)),
            "psql, role by role": partial(replace, count, partial(psql, 1)),
        },
        slow=["psql, statements batched", "psql, role by role"],
    )
    return [
        Target("times faster than psql, role by role", single.seconds / ours.seconds, 3, True),
        Target("times faster than psql, statements batched", batched.seconds / ours.seconds),
        Target("credturn's time over Vault's", ours.seconds / vault.seconds, 2),
        Target("credturn's time over the floor's", ours.seconds / least.seconds, 1.25),
        Target("the floor's time over Vault's", least.seconds / vault.seconds),
    ]


def ten_times_as_many(rounds: int, count: int = ROLES) -> list[Target]:
    """10,000 roles beside 1,000"""
    few, many = alternate(
        rounds,
        {f"credturn, {n:,} roles": partial(replace, n, credturn) for n in (count, 10 * count)},
        slow=[f"credturn, {10 * count:,} roles"],
    )
    return [
        Target("ten times the roles, times as long", many.seconds / few.seconds, 11),
        Target("their peak memory, MiB", many.peak_mib, 100),
    ]
