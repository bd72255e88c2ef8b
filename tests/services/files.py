"""The dotenv and file stores, written and read by the libraries that applications use."""

import configparser
import io
import json
import tomllib
from pathlib import Path
from typing import Any

import yaml
from dotenv import dotenv_values, set_key

from services.common import Variables

FORMATS = ("json", "yaml", "toml", "ini")
SECTION = "app"


class DotenvStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch(0o600)

    def config(self) -> dict[str, Any]:
        return {"type": "dotenv", "path": str(self.path)}

    def admin_env(self) -> Variables:
        return {}

    def put(self, variables: Variables) -> None:
        for name, value in variables.items():
            set_key(self.path, name, value)

    def get(self) -> Variables:
        return {name: value or "" for name, value in dotenv_values(self.path).items()}


class _Ini(configparser.RawConfigParser):
    def optionxform(self, optionstr: str) -> str:
        return optionstr


class FileStore:
    """A flat file in the one of FORMATS that its suffix names; for INI, one section."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.format = path.suffix[1:]
        path.touch(0o600)
        self._write({})

    def config(self) -> dict[str, Any]:
        return {"type": "file", "path": str(self.path)}

    def admin_env(self) -> Variables:
        return {}

    def put(self, variables: Variables) -> None:
        self._write(self.get() | variables)

    def get(self) -> Variables:
        text = self.path.read_text()
        if self.format == "json":
            return dict(json.loads(text))
        if self.format == "yaml":
            return dict(yaml.safe_load(text))
        if self.format == "toml":
            return tomllib.loads(text)
        parser = _Ini()
        parser.read_string(text)
        return dict(parser[SECTION])

    def _write(self, variables: Variables) -> None:
        out = io.StringIO()
        if self.format == "json":
            json.dump(variables, out, indent=2)
        elif self.format == "yaml":
            yaml.safe_dump(variables, out)
        elif self.format == "toml":
            for pair in variables.items():
                print(*(json.dumps(part, ensure_ascii=False) for part in pair), sep=" = ", file=out)
        else:
            parser = _Ini()
            parser[SECTION] = variables
            parser.write(out)
        self.path.write_text(out.getvalue())
