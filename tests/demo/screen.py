"""All that the demo prints passes through here, and is searched for secrets first."""

import contextlib
import os
import pty
import sys
import termios
import textwrap
import tty
from collections.abc import Iterator

WIDTH = 80
INDENT = "  "


class Untrue(Exception):
    """Something is not as the demo says."""


def require(condition: object, claim: str) -> None:
    if not condition:
        raise Untrue(claim)


class Screen:
    def __init__(self) -> None:
        self.secrets: set[str] = set()
        self.has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        self.steps = 0

    def show(self, text: str, bold: bool = False) -> None:
        require(not any(secret in text for secret in self.secrets), "no output holds a secret")
        print(f"\033[1m{text}\033[0m" if bold and self.has_colour else text, flush=True)

    def step(self, title: str) -> None:
        self.steps += 1
        self.show(f"\n== {self.steps}. {title} ".ljust(WIDTH, "="), bold=True)

    def say(self, paragraph: str) -> None:
        self.show("\n" + textwrap.fill(paragraph, WIDTH - 1, break_on_hyphens=False))

    def command(self, line: str) -> None:
        self.show(f"\n$ {line}", bold=True)

    def quote(self, text: str) -> None:
        self.show(textwrap.indent(text.rstrip(), INDENT))


@contextlib.contextmanager
def terminal() -> Iterator[tuple[int, int]]:
    """Our end and a program's end of a terminal, on which it wraps lines to fit a quote."""
    ours, theirs = pty.openpty()
    try:
        tty.setraw(theirs)
        termios.tcsetwinsize(theirs, (24, WIDTH - len(INDENT) - 1))
        yield ours, theirs
    finally:
        os.close(ours)


def read_to_end(descriptor: int) -> str:
    data = b""
    with contextlib.suppress(OSError):  # a terminal ends with EIO
        while chunk := os.read(descriptor, 1 << 16):
            data += chunk
    return data.decode()
