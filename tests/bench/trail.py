"""Times a long audit trail. Run: scripts/python tests/bench/trail.py [RECORDS]"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from services.common import BINARY
from services.postgres import Postgres
from services.trail import Trail, members

ROUNDS = 9
ABOUT = {
    "variables": ["DATABASE_URL"],
    "provider": "postgres",
    "service": "db.internal:5432",
    "principal": "billing_app",
    "fingerprint": "5f" * 16,
    "admin": "rotator",
    "new_principal": "billing_app_r7k2m9",
    "new_fingerprint": "c3" * 16,
    "rotation": "k2m9x7q4w1z8",
}


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder)}

    def run(self, *arguments: str, output: str = "output") -> tuple[float, float]:
        """Seconds and peak MiB. Started by `time`, since a child of ours inherits our peak."""
        argv = ["time", "-f", "%M", "-o", "peak", str(BINARY), *arguments, "--quiet"]
        with (self.folder / output).open("w") as file:
            start = time.perf_counter()
            subprocess.run(argv, env=self.env, cwd=self.folder, stdout=file, check=True)
            seconds = time.perf_counter() - start
        return seconds, int((self.folder / "peak").read_text()) / 1024

    def show(self, *arguments: str, output: str = "output") -> None:
        seconds, peak = self.run(*arguments, output=output)
        print(f"{' '.join(arguments):45} {seconds:6.2f} s {peak:5.1f} MiB")

    def rotate(self, server: Postgres, state: str) -> float:
        text = "".join(f"{name}={value}\n" for name, value in server.create().items())
        for name in ["app.env", "leak.txt"]:
            (self.folder / name).write_text(text)
        store = ["--store", "app.env", "--reload", "none"]
        return self.run("rotate", "leak.txt", "--yes", *store, "--state", state)[0]


def main(folder: Path, records: int) -> None:
    for name, count in [("short", 0), ("long", records)]:
        trail = Trail(folder / name)
        record = members(time.time(), "20260131-093000-a1b2c3d4", "verified", **ABOUT)
        trail.append(record for _ in range(count))
        trail.run("last", time.time())
    os.sync()
    print(f"{records} records, {(folder / 'long/state.db').stat().st_size >> 20} MiB")
    bench = Bench(folder)
    bench.run("log", "key", "--state", "long", output="key.pem")
    bench.show("log", "verify", "--state", "long")
    bench.show("log", "export", "--state", "long", output="export.jsonl")
    bench.show("log", "verify", "export.jsonl", "--key", "key.pem")
    (folder / "export.jsonl").unlink()
    with Postgres() as server:
        bench.env |= server.admin_env()
        times = [
            [bench.rotate(server, state) for state in ["short", "long"]] for _ in range(ROUNDS)
        ]
    short, long = (statistics.median(column) * 1000 for column in zip(*times, strict=True))
    print(f"one rotation, median of {ROUNDS}: {long:.0f} ms; with a short trail {short:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
