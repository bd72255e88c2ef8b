"""Makes the fixture of a new state format. Never replace that of a released one.

Run as root: scripts/python tests/e2e/data/make_state.py tests/e2e/data/state-N

credturn runs under bubblewrap, so that no path, user or host name of this machine is recorded.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from services.common import BINARY
from services.postgres import Postgres


def make(target: Path, folder: Path, server: Postgres) -> None:
    (folder / "passwd").write_text("oncall:x:0:0::/srv:/bin/sh\n")
    sandbox = ["bwrap", "--bind", "/", "/", "--dev", "/dev", "--bind", str(folder), "/srv"]
    sandbox += ["--bind", str(folder / "passwd"), "/etc/passwd", "--chdir", "/srv"]
    sandbox += ["--unshare-uts", "--hostname", "web-1", str(BINARY)]
    env = {"PATH": "/usr/bin:/bin", "CREDTURN_CONFIG": "/srv/credturn.yaml", **server.admin_env()}

    def credturn(*arguments: str) -> bytes:
        return subprocess.run([*sandbox, *arguments], env=env, stdout=subprocess.PIPE).stdout

    config = {
        "state": "/srv/state",
        "providers": [server.config()],
        "stores": [{"type": "dotenv", "path": "/srv/agent.env", "reload": "none"}],
        "rules": [{"variable": "REPORTS_URL", "grace": "1h"}],
    }
    (folder / "credturn.yaml").write_text(json.dumps(config))
    app, reports = server.create_roles(["app", "reports"])
    leak = f"DATABASE_URL={app}\nSMTP_PASSWORD=only-in-this-fixture\n"
    (folder / "leak.txt").write_text(leak)
    (folder / "agent.env").write_text(f"{leak}REPORTS_URL={reports}\n")
    credturn("rotate", "leak.txt", "--yes", "--reason", "INC-1")
    credturn("rotate", "--due", "--yes")
    key, checkpoint = credturn("log", "key"), credturn("log", "checkpoint")
    shutil.copytree(folder / "state", target, ignore=shutil.ignore_patterns("runs.lock"))
    (target / "trail.pem").write_bytes(key)
    (target / "checkpoint.json").write_bytes(checkpoint)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        make(Path(sys.argv[1]), Path(scratch), postgres)
