"""One leak, under the workload profile, no settling time, and a state made in the same run."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from services.aws import Aws
from services.common import BINARY, ProviderService, Variables
from services.openai import OpenAI

from bench.cluster import Cluster, sessions_to_end
from bench.measure import HERE, Sample, Target, Workplace, alternate, require


def respond(
    cluster: Cluster, others: list[ProviderService], contender: Callable[[Workplace], Sample]
) -> Sample:
    services = [cluster, *others]
    old: Variables = {}
    for service in services:
        old |= service.create()
    with Workplace(cluster.client_env(), *(service.admin_env() for service in services)) as place:
        place.leak(old)
        place.write("credturn.yaml", json.dumps({"providers": [s.config() for s in services]}))
        with sessions_to_end([old["DATABASE_URL"]]):
            sample = contender(place)
        for service in services:
            require(not service.works(old), "the old credential is refused")
            require(service.works(place.deployed()), "the new credential is accepted")
        return sample


def credturn(place: Workplace, build: Path = BINARY) -> Sample:
    """Names the profile, since the default would keep rights that the other contenders take."""
    return place.rotate("--config", "credturn.yaml", "--privileges", "workload", build=build)


def script(place: Workplace) -> Sample:
    return place.run("bash", HERE / "incident.sh")


def one_call(aws: Aws) -> Sample:
    with Workplace(aws.admin_env()) as place:
        sample = place.run("aws", "sts", "get-caller-identity")
        require(aws.arn(aws.admin) in place.read("output"), "the AWS CLI names its caller")
        return sample


def three_credentials(rounds: int) -> list[Target]:
    """PostgreSQL, AWS and OpenAI at settle 0s, beside one call of the AWS CLI"""
    with Cluster() as cluster, Aws() as aws, OpenAI() as openai:
        ours, theirs = alternate(
            rounds,
            {
                "credturn": partial(respond, cluster, [aws, openai], credturn),
                "aws sts get-caller-identity": partial(one_call, aws),
            },
        )
    return [
        Target("credturn's time over that call's", ours.seconds / theirs.seconds, 1),
        Target("its peak memory, MiB", ours.peak_mib, 30),
    ]


def beside_a_script(rounds: int) -> list[Target]:
    """a PostgreSQL URL and an AWS pair at settle 0s"""
    with Cluster() as cluster, Aws() as aws:
        ours, theirs = alternate(
            rounds,
            {
                "credturn": partial(respond, cluster, [aws], credturn),
                "bash, psql and the AWS CLI": partial(respond, cluster, [aws], script),
            },
        )
    return [Target("times faster than the script", theirs.seconds / ours.seconds, 10, True)]
