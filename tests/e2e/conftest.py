"""Every module in fixtures/ is loaded for every test."""

import os
from pathlib import Path

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

pytest_plugins = [
    f"fixtures.{path.stem}" for path in sorted(Path(__file__).parent.glob("fixtures/[a-z]*.py"))
]
