"""A large environment, with a secret in every hundredth variable."""

import json
import random
from functools import partial

from services.common import BINARY, Variables

from bench.measure import Sample, Target, Workplace, alternate, require

VARIABLES = 100_000
SECRET_EVERY = 100


def environment(count: int) -> Variables:
    chance = random.Random(count)
    variables = {}
    for n in range(count):
        word = chance.randbytes(16).hex()
        secret = [
            ("DATABASE_URL", f"postgresql://app{n}:{word}@db.internal:5432/app"),
            ("OPENAI_API_KEY", f"sk-proj-{word}{word}T3BlbkFJ{word}{word}"),
            ("WEBHOOK_SECRET", word),
        ]
        plain = [
            ("SERVICE_HOST", f"10.{n % 250}.{n // 250 % 250}.7"),
            ("SERVICE_PORT", str(1024 + n % 60000)),
            ("URL", f"https://app{n}.example.com/api/v1"),
            ("DATA_DIR", f"/var/lib/app{n}/data"),
            ("LOG_LEVEL", "info"),
            ("ENABLED", "true"),
        ]
        name, value = chance.choice(plain if n % SECRET_EVERY else secret)
        variables[f"APP{n}_{name}"] = value
    return variables


def scan(variables: Variables) -> Sample:
    with Workplace() as place:
        place.leak(variables)
        sample = place.run(BINARY, "scan", "leak.txt", "--json", expect=3)
        found = json.loads(place.read("output"))
    require(found["variables"] == list(variables), "every variable is read")
    require(len(found["credentials"]) == len(variables) // SECRET_EVERY, "every secret is found")
    return sample


def measure(rounds: int, count: int = VARIABLES) -> list[Target]:
    """scan of an env dump in which one variable in 100 is a secret"""
    sizes = (count // 10, count)
    few, many = alternate(
        rounds, {f"{n:,} variables": partial(scan, environment(n)) for n in sizes}
    )
    return [
        Target(f"{count:,} variables, s", many.seconds, 1),
        Target("ten times the input, times as long", many.seconds / few.seconds, 11),
    ]
