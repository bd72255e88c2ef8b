"""Each benchmark runs at a small size, and its contenders do the work. No time is judged."""

import subprocess
import sys

import pytest
from bench import roles
from bench.measure import NotDone, Sample
from services.common import ROOT


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "call",
    [
        "incident.three_credentials(1)",
        "incident.beside_a_script(1)",
        "roles.beside_peers(1, 3)",
        "cloud.measure(1, 2, '0s')",
        "scan.measure(1, 1000)",
        "search.measure(1, 1)",
        "trail.measure(1, 100)",
    ],
)
def test_a_benchmark_runs(call):
    """In a process of its own, since one can hold only one moto."""
    code = f"from bench.run import *; print(*{call})"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT / "tests", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "holds" in done.stdout or "MISSED" in done.stdout


def test_a_contender_that_does_nothing_gets_no_time():
    with pytest.raises(NotDone):
        roles.replace(2, lambda place: Sample(0))
