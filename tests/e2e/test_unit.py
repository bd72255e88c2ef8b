"""Runs each cmocka program, so that one command runs and counts everything."""

import subprocess

import pytest
from services.common import BUILD, ROOT

PROGRAMS = sorted(path.stem for path in ROOT.glob("tests/unit/test_*.c"))


@pytest.mark.sanitized
@pytest.mark.parametrize("name", PROGRAMS)
def test_unit(name, tmp_path):
    done = subprocess.run(
        [BUILD / "tests/unit" / name], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
