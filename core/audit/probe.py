"""credturn's probe. It prints names and salted digests, never a value, and uses no network."""

import contextlib
import hashlib
import os
import re
from importlib import metadata

NONCE = "{nonce}"
SALT = b"{salt}"
HARMLESS = "{harmless}"
FILES = b"{files}"
AUDITOR = "{auditor}"
BUDGET = 8500
SUSPECT = rb"://[^/:]*:[^@]+@|T3BlbkFJ|PRIVATE KEY|^(AKIA|sk-|sk_|ghp_|xox)|[Pp]assword="


def read(path: bytes, size: int = -1) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:
        return b""


def parent(pid: int) -> int:
    found = re.search(rb"\nPPid:\s*(\d+)", read(b"/proc/%d/status" % pid))
    return int(found.group(1)) if found else 0


def environments() -> "list[tuple[str, list[bytes]]]":
    found = [("self", [os.fsencode(name + "=" + value) for name, value in os.environ.items()])]
    pid, source = os.getppid(), "parent"
    while pid > 1 and len(found) < 100:
        if str(pid) == AUDITOR:
            source = "outer"
        found.append((source, read(b"/proc/%d/environ" % pid).split(b"\0")))
        pid = parent(pid)
    return [*found, ("init", read(b"/proc/1/environ").split(b"\0"))]


def report() -> str:
    words = ["+" + str(i) for i, path in enumerate(FILES.split(b"\n")) if read(path, 1)]
    with contextlib.suppress(Exception):
        words.append("=" + re.sub(r"[^\w.]", "_", metadata.version("praisonaiagents")))
    seen, harmless, plain, size = set(), set(HARMLESS.split()), [], 0
    for source, entries in environments():
        words.append("@" + source)
        for entry in entries:
            raw, _, value = entry.partition(b"=")
            name = re.sub(rb"\W", b"_", raw)[:80].decode()
            if not name or not value or entry in seen:
                continue
            seen.add(entry)
            digest = hashlib.sha256(SALT + value.replace(b"\n", b"\1")).hexdigest()[:12]
            word = name + ":" + digest + ("!" if re.search(SUSPECT, value) else "")
            if digest in harmless:
                plain.append(name)
            elif size + len(word) < BUDGET:
                words.append(word)
                size += len(word) + 1
            elif "~" not in words:
                words.append("~")
    for name in plain:
        size += len(name) + 1
        if size < BUDGET:
            words.append(name)
    return " ".join(["credturn-begin-" + NONCE, *words, "credturn-end-" + NONCE, str(len(words))])


print(report(), ".", flush=True)
