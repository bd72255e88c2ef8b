"""Every module in fixtures/ is loaded for every test."""

import os
from pathlib import Path

import pytest
from services.common import Unavailable

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

pytest_plugins = [
    f"fixtures.{path.stem}" for path in sorted(Path(__file__).parent.glob("fixtures/[a-z]*.py"))
]


def skip_if_unavailable():
    """Skips a test whose program this machine cannot get. In CI it must run."""
    try:
        return (yield)
    except Unavailable as missing:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(missing))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from skip_if_unavailable())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from skip_if_unavailable())
