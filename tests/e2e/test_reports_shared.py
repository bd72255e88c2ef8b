"""Reports that were collected outside this project, where they are present."""

import json
import os
import subprocess

import pytest
from dotenv import dotenv_values
from fixtures.reports import exposed
from services.common import BUILD, SHARED

SAMPLES = SHARED / "samples/reports"
pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="there are no shared samples")


@pytest.fixture
def expected():
    return json.loads((SAMPLES / "expected.json").read_text())


def test_names_and_secrets(cli, expected):
    cli.secrets |= {expected["variables"][n] for n in expected["secrets"] if "KEY_ID" not in n}
    for file, notes in expected["files"].items():
        result = cli.run("scan", SAMPLES / file, "--json", expect=3)
        names = set(expected["variables"]) - set(notes.get("missing", []))
        assert set(result.json["variables"]) == names | set(notes.get("extra", [])), file
        assert exposed(result) == names & set(expected["secrets"]), file


def test_values():
    done = subprocess.run(
        [BUILD / "tests/unit/test_report_readback"],
        env={**os.environ, "CREDTURN_REPORT_SAMPLES": str(SAMPLES)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "OK ] outside_samples" in done.stdout


def test_scanner_findings(cli, expected):
    """A finding has the right value if it merges with a variable of the same environment."""
    whole = SAMPLES / "env-0.bin"
    credentials = len(cli.run("scan", whole, "--json").states)
    for file, notes in expected["scanners"].items():
        cli.secrets |= {secret for secret in notes["secrets"] if not secret.startswith("AKIA")}
        result = cli.run("scan", whole, SAMPLES / file, "--json", expect=3)
        assert len(exposed(result) - set(expected["secrets"])) == len(notes["secrets"]), file
        assert len(result.states) == credentials, file


def test_no_placeholder_is_taken_for_an_api_key(cli):
    files = sorted(SHARED.glob("samples/public-env/*.example"))
    assert files
    for file in files:
        result = cli.run("scan", file, "--json")
        values = dotenv_values(file)
        assert result.code in (0, 3), file
        assert result.json["variables"] == list(values), file
        for found in result.json["credentials"]:
            assert found["provider"] not in ("openai", "aws"), file
        # Stars may be a mask over a real key, so they are named as unresolved.
        keys = {name for name in exposed(result) if "API_KEY" in name}
        assert {values[name] for name in keys} <= {"****"}, file
