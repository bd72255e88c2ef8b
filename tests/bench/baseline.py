"""Today's build beside an earlier one, which CREDTURN_BASELINE names. Both do the same work."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from services.aws import Aws
from services.common import BINARY
from services.openai import OpenAI

from bench import incident, roles
from bench.cluster import Cluster
from bench.measure import Sample, Target, alternate

EARLIER = os.environ.get("CREDTURN_BASELINE")


def compare(rounds: int, run: Callable[[Path], Sample]) -> list[Target]:
    if not EARLIER:
        print("  left out: there is no earlier build")
        return []
    builds = {"this build": BINARY, "the earlier build": Path(EARLIER)}
    now, then = alternate(rounds, {name: partial(run, build) for name, build in builds.items()})
    return [Target("its time over the earlier build's", now.seconds / then.seconds, 1.1)]


def one_incident(rounds: int) -> list[Target]:
    """PostgreSQL, AWS and OpenAI at settle 0s under workload, beside an earlier build"""
    with Cluster() as cluster, Aws() as aws, OpenAI() as openai:

        def run(build: Path) -> Sample:
            return incident.respond(cluster, [aws, openai], partial(incident.credturn, build=build))

        return compare(rounds, run)


def many_roles(rounds: int, count: int = roles.ROLES) -> list[Target]:
    """1,000 PostgreSQL roles under keep, beside an earlier build"""
    return compare(rounds, lambda build: roles.replace(count, partial(roles.credturn, build=build)))
