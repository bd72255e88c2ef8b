"""A year of daily scheduled runs, with a crash and a two-week outage of the host that runs them."""

import signal
import time
from datetime import datetime

import pytest
from fixtures.crash import assert_state_is_clean, at, footprint
from test_schedule import DAY, later

COMMAND = ["rotate", "--due", "--yes", "--json"]
VARIABLES = ["OPENAI_API_KEY", "AWS_ACCESS_KEY_ID", "DATABASE_URL"]


class Life:
    """The day on which a value was first in the store, and the first on which it was refused."""

    def __init__(self, variables, day):
        self.variables, self.born, self.ended = variables, day, None


class Calendar:
    def __init__(self, world, max_ages):
        self.world, self.cli = world, world.cli
        self.max_ages = dict(zip(VARIABLES, max_ages, strict=True))
        self.services = dict(zip(VARIABLES, world.services, strict=True))
        self.lives = {name: [Life(world.old, 0)] for name in VARIABLES}
        self.start = time.time()
        rules = [{"variable": name, "max_age": f"{days}d"} for name, days in self.max_ages.items()]
        rules[0]["grace"] = "12h"
        world.configure(rules=rules)

    def turn_to(self, day):
        for name in VARIABLES[:2]:  # PostgreSQL keeps no time of a login
            self.services[name].set_time(time.time() + day * DAY)
        return later(day)

    def observe(self, day):
        held = self.cli.deployed()
        self.cli.secrets.update(self.world.secrets(held))
        for name, service in self.services.items():
            lives = self.lives[name]
            assert service.works(held)
            if held[name] != lives[-1].variables[name]:
                lives.append(Life(held, day))
            for life in lives[:-1]:
                if life.ended is None and not service.works(life.variables):
                    life.ended = day
            assert service.live_count(self.world.old) <= 2

    def lapses(self, today):
        """(variable, the day it reached its maximum age, the day it ended), for each that did."""
        return sorted(
            (name, life.born + limit, life.ended)
            for name, limit in self.max_ages.items()
            for life in self.lives[name]
            if (today if life.ended is None else life.ended) > life.born + limit
        )

    def day_of(self, text):
        return round((datetime.fromisoformat(text).timestamp() - self.start) / DAY)


@pytest.mark.parametrize(
    ("days", "max_ages", "crash", "outage"),
    [
        pytest.param(45, (30, 30, 20), 18, range(26, 40), id="45 days"),
        pytest.param(
            365, (30, 90, 60), 81, range(159, 173), id="a year", marks=pytest.mark.exhaustive
        ),
    ],
)
def test_daily_runs(world, cli, faults, days, max_ages, crash, outage):
    calendar = Calendar(world, max_ages)
    for day in range(days + 1):
        with at(f"day {day}"):
            clock = calendar.turn_to(day)
            if day == crash:
                kill = faults.kill("after", 9)
                both = {"LD_PRELOAD": f"{kill['LD_PRELOAD']} {clock['LD_PRELOAD']}"}
                cli.run(*COMMAND, env=kill | clock | both, expect=-signal.SIGKILL)
                assert any(step.startswith("send") for step in faults.steps)
            elif day not in outage:
                cli.run(*COMMAND, env=clock, expect=0)
            elif day == outage[-1]:
                assert "overdue" in cli.run("status", "--json", env=clock, expect=3).states
            calendar.observe(day)

    lapses = calendar.lapses(days)
    assert lapses
    for _, began, ended in lapses:
        assert began in outage and ended <= outage.stop + 1  # a day more where there is a grace
    for name, limit in calendar.max_ages.items():
        assert (
            (days - len(outage)) // limit
            <= len(calendar.lives[name]) - 1
            <= days // (limit * 0.8) + 1
        )

    evidence = cli.run("evidence", "--since", f"{days + 1}d", "--json", env=clock, expect=0).json
    shown = [
        (
            next(name for name in VARIABLES if name in row["variables"]),
            calendar.day_of(row["lapsed_at"]),
            calendar.day_of(row["retired_at"]),
        )
        for row in evidence["credentials"]
        if row["lapsed_at"]
    ]
    assert sorted(shown) == lapses

    cli.run("resume", env=calendar.turn_to(days + 1), expect=0)
    assert [footprint(service, world.old) for service in world.services] == [
        {"live": 1, "empty accounts": 0},
        {"live": 1, "users": 1, "keys": 1, "policies": 1},
        {"live": 1, "roles": 2},
    ]
    assert_state_is_clean(cli)
