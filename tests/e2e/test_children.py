"""What a child process is left with: a hook's open files, and the example runner's rights."""

import subprocess
import sys

from services.common import ROOT

LIST_FILES = """
import os, sys
files = [n for n in range(3, 1024) if os.path.exists(f"/proc/self/fd/{n}")]
open(sys.argv[1], "w").write(repr(files))
"""


def test_a_hook_inherits_no_connection(aws_app):
    seen = aws_app.cli.folder / "files"
    aws_app.configure(store={"reload": [sys.executable, "-c", LIST_FILES, str(seen)]})
    aws_app.leak()
    aws_app.rotate()
    assert seen.read_text() == "[]"


def test_the_example_runner_leaves_no_capability():
    code = "print(open('/proc/self/status').read())"
    runner = ROOT / "examples/sandbox/run-python"
    done = subprocess.run([runner], input=code, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    status = dict(line.split(":", 1) for line in done.stdout.splitlines() if line)
    sets = ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb")
    assert [int(status[name], 16) for name in sets] == [0] * 5
