"""A long audit trail: reading it, and rotating beside it."""

import os
import time
from functools import partial

from services.common import BINARY
from services.trail import Trail, members

from bench.cluster import Cluster
from bench.measure import Sample, Target, Workplace, alternate, require

RECORDS = 1_000_000
ROTATIONS_PER_ROUND = 5
ABOUT = {
    "variables": ["DATABASE_URL"],
    "provider": "postgres",
    "service": "db.internal:5432",
    "principal": "billing_app",
    "fingerprint": "5f" * 16,
    "admin": "rotator",
    "new_principal": "billing_app_r7k2m9",
    "new_fingerprint": "c3" * 16,
    "rotation": "k2m9x7q4w1z8",
}


def write_trail(place: Workplace, state: str, count: int) -> None:
    trail = Trail(place.folder / state)
    record = members(time.time(), "20260131-093000-a1b2c3d4", "verified", **ABOUT)
    trail.append(record for _ in range(count))
    trail.run("last", time.time())
    with (place.folder / state / "state.db").open("rb") as file:
        os.fsync(file.fileno())


def verify(place: Workplace, count: int, *arguments: str) -> Sample:
    sample = place.run(BINARY, "log", "verify", *arguments)
    require(f"intact: {count + 2} records" in place.read("output"), "every record is verified")
    return sample


def rotate(place: Workplace, cluster: Cluster, state: str) -> Sample:
    old = cluster.create()
    place.leak(old)
    sample = place.rotate("--state", state)
    cluster.check_replaced(old, place.deployed())
    return sample


def measure(rounds: int, count: int = RECORDS) -> list[Target]:
    """an audit trail of a million records"""
    with Cluster() as cluster, Workplace(cluster.admin_env()) as place:
        write_trail(place, "short", 0)
        write_trail(place, "long", count)
        place.run(BINARY, "log", "key", "--state", "long", output="key.pem")
        place.run(BINARY, "log", "export", "--state", "long", output="export")
        os.sync()
        reading = alternate(
            rounds,
            {
                "log verify": partial(verify, place, count, "--state", "long"),
                "log verify, of an export": partial(
                    verify, place, count, "export", "--key", "key.pem"
                ),
            },
        )
        short, long = alternate(
            rounds * ROTATIONS_PER_ROUND,
            {
                f"one rotation, {s} trail": partial(rotate, place, cluster, s)
                for s in ("short", "long")
            },
        )
    return [
        Target("the slower verification, s", max(series.seconds for series in reading), 10),
        Target("the larger peak memory, MiB", max(series.peak_mib for series in reading), 30),
        Target("a rotation beside it, times as long", long.seconds / short.seconds, 1.1),
    ]
