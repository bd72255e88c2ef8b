"""Many keys behind slow APIs, where the waits must overlap."""

import json
import statistics
from functools import partial

from services.aws import Aws
from services.common import ProviderService
from services.openai import OpenAI

from bench.measure import Sample, Target, Workplace, alternate, require

KEYS = 200
LATENCY = 0.1


def rotate(aws: Aws, count: int, settle: str) -> Sample:
    with OpenAI(LATENCY) as openai, Workplace(aws.admin_env(), openai.admin_env()) as place:
        services: list[ProviderService] = [aws, openai]
        old = aws.create_many(count) | openai.create_many(count)
        place.leak(old)
        providers = [service.config() | {"settle": settle} for service in services]
        place.write("credturn.yaml", json.dumps({"providers": providers}))
        sample = place.rotate("--config", "credturn.yaml")
        new = place.deployed()
        for prefix in (f"K{n}_" for n in range(count)):
            for service in services:
                require(not service.works(old, prefix), "the old key is refused")
                require(service.works(new, prefix), "the new key is accepted")
        return sample


def measure(rounds: int, count: int = KEYS, settle: str = "10s") -> list[Target]:
    """200 OpenAI and 200 AWS keys, with 100 ms of latency and settle 10s"""
    with Aws(LATENCY) as aws:
        one, many = alternate(
            rounds, {f"credturn, {n} of each": partial(rotate, aws, n, settle) for n in (1, count)}
        )
    waits = statistics.median(s.seconds - s.cpu_seconds - s.doubles_seconds for s in one.samples)
    doubles = statistics.median(sample.doubles_seconds for sample in many.samples)
    return [
        Target("one credential's waits, s", waits),
        Target("the doubles' own CPU time, s", doubles),
        Target("the time less the doubles', over those waits", (many.seconds - doubles) / waits, 2),
    ]
