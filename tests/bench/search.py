"""A large log in no known format, searched for the secrets of a small store and of a large one."""

import json
import random
from functools import partial

from services.common import BINARY

from bench.measure import Sample, Target, Workplace, alternate, require

PLANTED = 5


def passwords(count: int) -> list[str]:
    chance = random.Random(0)
    return [f"P{chance.randbytes(6).hex()}$&{chance.randbytes(6).hex()}" for _ in range(count)]


def log(mib: int) -> str:
    """Lines with both kinds of escape, so that each layer of the search has work to do."""
    chance = random.Random(mib)
    lines = [
        f'worker {n % 16} got "/v1/items%2F{chance.randbytes(8).hex()}" in {n % 900} ms and '
        f'said \\"done\\" to request {chance.randbytes(8).hex()}\n'
        for n in range((mib << 20) // 100)
    ]
    for password in passwords(PLANTED):
        lines.insert(chance.randrange(len(lines)), f"it logged in with {password} again\n")
    return "".join(lines)


def scan(report: str, stored: int) -> Sample:
    with Workplace() as place:
        place.write("leak.txt", report)
        entries = (f"APP{n}_PASSWORD='{each}'\n" for n, each in enumerate(passwords(stored)))
        place.write("app.env", "".join(entries))
        sample = place.run(BINARY, "scan", "leak.txt", "--store", "app.env", "--json", expect=3)
        found = [each["variables"] for each in json.loads(place.read("output"))["credentials"]]
    require(found == [[f"APP{n}_PASSWORD"] for n in range(PLANTED)], "just the planted ones")
    return sample


def measure(rounds: int, mib: int = 50) -> list[Target]:
    """scan of a 50 MiB log for the secrets that a store holds"""
    report = log(mib)
    few, many = alternate(
        rounds, {f"{n:,} stored secrets": partial(scan, report, n) for n in (10, 1000)}
    )
    return [Target("100 times the secrets, times as long", many.seconds / few.seconds, 1.2)]
