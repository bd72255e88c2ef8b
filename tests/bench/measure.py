"""Timing a command, alternating between contenders, and printing what came of it."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from services.common import BINARY, Variables, program

HERE = Path(__file__).parent


@dataclass
class Sample:
    seconds: float
    peak_mib: float = 0  # of the largest process; 0 if not measured
    cpu_seconds: float = 0
    doubles_seconds: float = 0  # this process's CPU time meanwhile, which is the doubles'


class NotDone(Exception):
    """A contender did not do the work, so its time means nothing."""


def require(condition: object, claim: str) -> None:
    if not condition:
        raise NotDone(claim)


class Workplace:
    """A folder for one run, with an environment that holds nothing of the user's."""

    def __init__(self, *more: Variables) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="credturn-bench-")
        self.folder = Path(self._folder.name)
        self.env = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(self.folder),
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_DEFAULT_REGION": "us-east-1",
        }
        for variables in more:
            self.env |= variables

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text)
        (self.folder / name).chmod(0o600)

    def read(self, name: str) -> str:
        return (self.folder / name).read_text()

    def leak(self, variables: Variables) -> None:
        """Put these in the application's file, and in a report."""
        for name in ("app.env", "leak.txt"):
            self.write(name, "".join(f"{key}={value}\n" for key, value in variables.items()))

    def deployed(self) -> Variables:
        return dict(line.split("=", 1) for line in self.read("app.env").splitlines())

    def run(self, *argv: str | Path, output: str = "output", expect: int = 0) -> Sample:
        """GNU time starts it, since a child of ours would inherit our peak memory."""
        timed = [program("time"), "-q", "-f", "%M %U %S", "-o", "usage", *argv]
        with (self.folder / output).open("w") as file:
            own, start = time.process_time(), time.perf_counter()
            done = subprocess.run(
                timed, env=self.env, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=file
            )
            seconds, own = time.perf_counter() - start, time.process_time() - own
        if done.returncode != expect:
            raise NotDone(f"{argv[0]} exited with {done.returncode}:\n{self.read(output)[-2000:]}")
        peak, user, system = map(float, self.read("usage").split())
        return Sample(seconds, peak / 1024, user + system, own)

    def rotate(self, *more: str, build: Path = BINARY) -> Sample:
        store = ["--store", "app.env", "--reload", "none"]
        return self.run(build, "rotate", "leak.txt", "--yes", "--json", *store, *more)


class Series:
    """One contender's samples."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.samples: list[Sample] = []

    @property
    def seconds(self) -> float:
        return statistics.median(sample.seconds for sample in self.samples)

    @property
    def peak_mib(self) -> float:
        return max(sample.peak_mib for sample in self.samples)

    def __str__(self) -> str:
        times = [sample.seconds for sample in self.samples]
        spread = f"{min(times):.3f}-{max(times):.3f}"
        cpu = statistics.median(sample.cpu_seconds for sample in self.samples)
        usage = f"{cpu:7.2f}{self.peak_mib:6.1f}" if self.peak_mib else ""
        return f"  {self.name:30}{len(times):3}{self.seconds:9.3f}{spread:>17}{usage}"


def alternate(
    rounds: int, contenders: Mapping[str, Callable[[], Sample]], slow: Collection[str] = ()
) -> list[Series]:
    """They take turns, so that a bad spell hits them all. The slow run in one round of three."""
    results = [Series(name) for name in contenders]
    for number in range(rounds):
        for series in results:
            if series.name not in slow or number % 3 == min(1, rounds - 1):
                series.samples.append(contenders[series.name]())
    print(f"  {'':29}runs median s       min-max s  CPU s   MiB", *results, sep="\n")
    return results


@dataclass
class Target:
    what: str
    value: float
    limit: float | None = None  # None for a figure that has no target
    is_least: bool = False

    def __str__(self) -> str:
        figure = f"  {self.what:50}{self.value:7.2f}"
        if self.limit is None:
            return figure
        holds = self.value >= self.limit if self.is_least else self.value <= self.limit
        bound = f"{'>=' if self.is_least else '<='} {self.limit:g}"
        return f"{figure}  {bound:9}{'holds' if holds else 'MISSED'}"
