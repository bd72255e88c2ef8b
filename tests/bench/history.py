"""Cost against the length of the history, and against the number of stores."""

import json
import time
from functools import partial

from services.common import BINARY
from services.trail import Trail

from bench.cluster import Cluster
from bench.measure import Sample, Series, Target, Workplace, alternate, require

ROTATIONS = 100_000
STORES = 300
RUNS_PER_ROUND = 5


def configure(place: Workplace, cluster: Cluster, variables: dict[str, str]) -> None:
    """A file for each variable."""
    for name, value in variables.items():
        place.write(f"{name}.env", f"{name}={value}\n")
    stores = [{"type": "dotenv", "path": f"{name}.env", "reload": "none"} for name in variables]
    place.write("config.yaml", json.dumps({"providers": [cluster.config()], "stores": stores}))


def credturn(place: Workplace, state: str, *arguments: str, expect: int = 0) -> Sample:
    return place.run(BINARY, *arguments, "--config", "config.yaml", "--state", state, expect=expect)


def status(place: Workplace, state: str, count: int) -> Sample:
    sample = credturn(place, state, "status", "--json")
    states = [each["state"] for each in json.loads(place.read("output"))["credentials"]]
    require(states == ["current"] * count, "every credential is current")
    return sample


def evidence(place: Workplace, count: int) -> Sample:
    sample = credturn(place, "long", "evidence", "--since", "365d", "--format", "csv", "--quiet")
    require(place.read("output").count(',"rotated",') > count, "every rotation is reported")
    return sample


def recent_log(place: Workplace, state: str) -> Sample:
    sample = credturn(place, state, "log", "--since", "1h")
    require(place.read("output").count("  proven ") == 1, "only today's rotation is shown")
    return sample


def long_history(rounds: int, count: int = ROTATIONS) -> list[Target]:
    """100,000 past rotations, in a state as release 1 wrote it, after one more rotation"""
    with Cluster() as cluster, Workplace(cluster.admin_env()) as place:
        configure(place, cluster, cluster.populate(1))
        for state, rotations in (("short", 100), ("long", count)):
            Trail(place.folder / state).past_rotations(rotations, time.time() - 86400)
        series: dict[str, list[Series]] = {}
        for state in ("short", "long"):
            credturn(place, state, "rotate", "--variable", "APP0_URL", "--yes", "--quiet")
            series[state] = alternate(
                rounds * RUNS_PER_ROUND,
                {
                    f"status, {state} history": partial(status, place, state, 1),
                    f"log --since, {state} history": partial(recent_log, place, state),
                },
            )
        (report,) = alternate(1, {"evidence --since 365d": partial(evidence, place, count)})
    (status_short, log_short), (status_long, log_long) = series.values()
    return [
        Target("status, MiB", status_long.peak_mib, 50),
        Target("status, times as long as with 100", status_long.seconds / status_short.seconds, 2),
        Target("log --since, times as long", log_long.seconds / log_short.seconds, 2),
        Target("evidence, MiB", report.peak_mib, 50),
    ]


def with_stores(rounds: int, count: int) -> list[Series]:
    with Cluster() as cluster, Workplace(cluster.admin_env()) as place:
        old = cluster.populate(count)
        configure(place, cluster, old)
        place.write("leak.txt", "".join(f"{name}={url}\n" for name, url in old.items()))
        run = partial(credturn, place, "state")
        plan = partial(run, "plan", "leak.txt", "--json", expect=3)
        rotate = partial(run, "rotate", "leak.txt", "--yes", "--json")
        once = alternate(1, {f"plan, {count} stores": plan, f"rotate, {count} stores": rotate})
        new = dict(place.read(f"{name}.env").strip().split("=", 1) for name in old)
        cluster.check_replaced(old, new)
        look = partial(status, place, "state", count)
        return once + alternate(rounds, {f"status, {count} stores": look})


def many_stores(rounds: int, count: int = STORES) -> list[Target]:
    """300 and 3,000 stores, with a credential each"""
    few, many = with_stores(rounds, count), with_stores(rounds, 10 * count)
    return [
        Target(f"{a.name.split(',')[0]}, times as long", b.seconds / a.seconds, 12)
        for a, b in zip(few, many, strict=True)
    ]
