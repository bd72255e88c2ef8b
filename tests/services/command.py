"""A store behind two real scripts, which keep a JSON object in a file."""

import json
from pathlib import Path
from typing import Any

from services.common import Variables


def script(path: Path, body: str) -> str:
    """Write a shell script that runs in its own folder, and give its path."""
    path.write_text(f'#!/bin/sh\nset -eu\ncd "${{0%/*}}"\n{body}\n')
    path.chmod(0o700)
    return str(path)


class CommandStore:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder, self.file = folder, folder / "secrets.json"
        self.file.write_text("{}")
        self.read = script(folder / "get-secrets", "exec cat secrets.json")
        self.write = script(
            folder / "put-secrets",
            'cat >"next.$$"\njq -e type "next.$$" >/dev/null\nexec mv "next.$$" secrets.json',
        )

    def config(self) -> dict[str, Any]:
        return {"type": "command", "read": [self.read], "write": [self.write]}

    def admin_env(self) -> Variables:
        return {}

    def put(self, variables: Variables) -> None:
        self.file.write_text(json.dumps({**self.get(), **variables}, indent=1))

    def get(self) -> Variables:
        return dict(json.loads(self.file.read_text()))


class WriteOnlyStore(CommandStore):
    """credturn gets only the script that sets names, as with a CI system's secrets."""

    def __init__(self, folder: Path, variables: list[str]) -> None:
        super().__init__(folder)
        self.variables = variables
        script(
            Path(self.write),
            "exec 9>lock\nflock 9\njq -s add secrets.json - >next\nexec mv next secrets.json",
        )

    def config(self) -> dict[str, Any]:
        return {"type": "command", "write": [self.write], "variables": self.variables}
