"""Every module in fixtures/ is loaded for every test."""

import os
from pathlib import Path

import pytest
from services.common import NeedsConda

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

pytest_plugins = [
    f"fixtures.{path.stem}" for path in sorted(Path(__file__).parent.glob("fixtures/[a-z]*.py"))
]


def skip_without_conda():
    """On a machine with no conda, its programs' tests are skipped. In CI they must run."""
    try:
        return (yield)
    except NeedsConda as missing:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(missing))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from skip_without_conda())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from skip_without_conda())
