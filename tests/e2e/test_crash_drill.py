"""SIGKILL before and after every outside change and commit of `credturn drill`."""

import signal

import pytest
from fixtures.crash import assert_state_is_clean, at

EXTENTS = [
    pytest.param(False, id="sample"),
    pytest.param(True, id="all", marks=pytest.mark.exhaustive),
]


def crash(ground, faults, moment, step):
    """Kills a drill there, and has `resume` or the next one clean up. False if it ended first."""
    cli = ground.cli
    with at(f"{moment} step {step}"):
        result = cli.run("drill", "--yes", "--json", env=faults.kill(moment, step))
        killed = faults.struck
        with at(f"steps taken: {faults.steps}"):
            assert result.code == (-signal.SIGKILL if killed else 0), result.out
            cli.run("resume" if moment == "after" else "drill", "--yes", expect=0)
            ground.assert_as_found()
            assert "drills" not in cli.run("resume", "--json", expect=0).json
            assert_state_is_clean(cli)
    return killed


@pytest.mark.parametrize("in_full", EXTENTS)
def test_a_killed_drill_is_cleaned_up(cli, ground, faults, chance, tally, in_full):
    cli.run("resume", expect=0)  # makes the state
    cli.run("drill", "--yes", env=faults.watch(), expect=0)
    steps = faults.steps
    changes = [n for n, step in enumerate(steps, 1) if step.startswith("send")]
    assert changes
    if not in_full:
        assert crash(ground, faults, chance.choice(["before", "after"]), chance.choice(changes))
        tally("crash points that `make test-crash` tries", 2 * len(steps))
        return tally("crash points sampled", 1)
    step = 1
    while crash(ground, faults, "before", step) and crash(ground, faults, "after", step):
        step += 1
    assert step > changes[-1]
    return tally("crash points", 2 * (step - 1))


def test_an_interrupted_drill_cleans_up_itself(cli, ground_of, faults):
    ground = ground_of("openai")
    cli.run("drill", "--yes", env=faults.watch(), expect=0)
    first = next(n for n, step in enumerate(faults.steps, 1) if step.startswith("send"))
    for step in (first, first + 12):
        result = cli.run("drill", "--yes", env=faults.kill("after", step, signal.SIGINT))
        assert faults.struck and result.code == 1, result.out
        ground.assert_as_found()
