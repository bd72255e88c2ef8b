"""Runs the benchmarks. A missed target is printed; only work that was not done is an error."""

import argparse
import os
import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from bench import cloud, incident, roles, scan, search, trail
from bench.measure import NotDone, Target

# What each row measures, and its rounds unless --rounds is given.
ROWS: dict[str, tuple[Callable[[int], list[Target]], int]] = {
    "three": (incident.three_credentials, 7),
    "incident": (incident.beside_a_script, 3),
    "scan": (scan.measure, 9),
    "search": (search.measure, 3),
    "roles": (roles.beside_peers, 3),
    "scale": (roles.ten_times_as_many, 2),
    "cloud": (cloud.measure, 1),
    "trail": (trail.measure, 3),
}


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores, {model[1] if model else 'unknown model'}, load {os.getloadavg()[0]:.1f}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--rounds", type=int)
    options = parser.parse_args()
    if not set(options.rows) <= set(ROWS):
        parser.error(f"the rows are: {', '.join(ROWS)}")
    if options.rounds is not None and options.rounds < 1:
        parser.error("it takes at least one round")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(describe_machine())
    for name in options.rows or ROWS:
        measure, rounds = ROWS[name]
        print(f"\n{name}: {measure.__doc__}", flush=True)
        try:
            print("", *measure(options.rounds or rounds), sep="\n", flush=True)
        except NotDone as claim:
            print(f"the work was not done; expected: {claim}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
