"""Random walks of commands, kills and edits by hand; CREDTURN_SEED chooses others.

fixtures/walk.py says what must hold on the way. Each walk ends by following `Next`. One that fails
is cut down to the moves that matter, which can be added to KNOWN as they are printed.
"""

import itertools

import pytest
from fixtures.cli import Cli
from fixtures.walk import KEY, LAYOUTS, LOGIN, STEPS, Walk, random_moves
from services.openai import OpenAI
from services.relay import Hooks

SHORT_WALKS, LONG_WALKS = 20, 300
# Walks that once went wrong. KILL stands for a kill after each step in turn.
KILL = "kill"
KNOWN = {
    "a login restored in a gap": [
        ("rotate", [LOGIN], "--revoke-first", KILL),
        ("restore_login",),
        ("schedule", 1, None),
        ("schedule", 1, None),
    ],
    "a new password for the successor": [
        ("rotate", [LOGIN], "", KILL),
        ("restore_login",),
        ("schedule", 1, None),
    ],
    "a login restored after revoke": [("revoke", [LOGIN], KILL), ("restore_login",)],
    "a state restored to a rotation in place": [
        ("rotate", [LOGIN], "--strategy in-place", KILL),
        ("resume", None),
        ("restore_state", 1),
        ("schedule", 1, None),
        ("schedule", 1, None),
    ],
    "a key replaced and deleted by hand": [("rotate", [KEY], "", KILL), ("replace_key", True)],
    "a key only replaced by hand": [("rotate", [KEY], "", KILL), ("replace_key", False)],
    "yesterday's file deployed again": [
        ("rotate", [LOGIN, KEY], "", None),
        ("rotate", [LOGIN, KEY], "", KILL),
        ("restore_files", 1),
    ],
    "an unfinished rotation's replacement is revoked": [
        ("schedule", 1, KILL),
        ("revoke", [LOGIN], None),
    ],
    "an unfinished rotation's replacement leaks": [
        ("rotate", [LOGIN], "", KILL),
        ("rotate", [LOGIN, KEY], "", ("SIGINT", 5)),
    ],
}
# Likewise, with no kill.
PLAIN = {
    "a file older than the password that was retired": [
        ("restore_login",),
        ("rotate", [LOGIN], "", None),
        ("restore_files", 2),
    ],
    "a stored login whose role was dropped": [
        ("schedule", 1, None),
        ("rotate", [LOGIN], "", None),
        ("rotate", [LOGIN], "", None),
        ("restore_state", 2),
        ("restore_files", 3),
    ],
    "a retired login that was brought back": [
        ("rotate", [LOGIN], "--privileges keep", None),
        ("restore_files", 2),
        ("restore_login",),
        ("restore_files", 3),
    ],
}


@pytest.fixture
def fault_of(tmp_path, postgres):
    """fault_of(moves, layout, is_checked) walks anew, and tells what went wrong, if anything."""
    numbers = itertools.count()

    def fault_of(moves, *setting):
        folder = tmp_path / str(next(numbers))
        folder.mkdir()
        with OpenAI() as openai, Hooks() as hooks:
            walk = Walk(Cli(folder), postgres, openai, hooks, *setting)
            try:
                walk.take([*moves, ("follow_next",)])
            except AssertionError as fault:
                return "\n".join([str(fault), f"layout and check: {setting}", *walk.story])
        return None

    return fault_of


def walk_at_random(fault_of, chance, length):
    setting = chance.choice(list(LAYOUTS)), chance.random() < 0.5
    moves = random_moves(chance, length)
    if not (fault := fault_of(moves, *setting)):
        return
    for at in reversed(range(length)):
        fewer = moves[:at] + moves[at + 1 :]
        if found := fault_of(fewer, *setting):
            moves, fault = fewer, found
    pytest.fail(fault, pytrace=False)


@pytest.mark.exhaustive
@pytest.mark.parametrize("layout", ["together", "shared"])
@pytest.mark.parametrize("case", KNOWN)
def test_a_known_walk_with_a_kill_after_each_step(fault_of, case, layout):
    for step in range(1, STEPS + 1):
        kill = ("SIGKILL", step)
        moves = [tuple(kill if word == KILL else word for word in move) for move in KNOWN[case]]
        if fault := fault_of(moves, layout, layout == "together"):
            pytest.fail(fault, pytrace=False)


@pytest.mark.parametrize("case", PLAIN)
def test_a_known_walk(fault_of, case):
    if fault := fault_of(PLAIN[case], "apart", True):
        pytest.fail(fault, pytrace=False)


@pytest.mark.parametrize("number", range(SHORT_WALKS))
def test_a_short_walk(fault_of, chance, number):
    walk_at_random(fault_of, chance, 6)


@pytest.mark.exhaustive
@pytest.mark.parametrize("number", range(LONG_WALKS))
def test_a_long_walk(fault_of, chance, number):
    walk_at_random(fault_of, chance, 12)
