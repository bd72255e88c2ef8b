"""A real redis-server with ACL users, and the example plugin built outside the tree."""

import os
import secrets
import shutil
import socket
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from services.common import BUILD, ROOT, Variables, free_port, listens, program
from services.server import Server, output

ADMIN_VARIABLE = "REDIS_ADMIN_PASSWORD"
ADMIN_RIGHTS = "+acl|getuser +acl|setuser +acl|save +client|kill +config|rewrite"


def install_credturn(prefix: Path) -> Variables:
    """Run `make install`, and give the environment in which to build a plugin against it."""
    env = {"PATH": os.environ["PATH"]}
    if not (BUILD / "generated").exists():
        output("make", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", "generated", env=env)
    # A build folder of its own, since other tests are using the real one.
    build = prefix / "build"
    build.mkdir()
    for name in ("credturn", "generated"):
        (build / name).symlink_to(BUILD / name)
    as_built = ["--assume-old=all", "--assume-old=generated", f"BUILD={build}"]
    output("make", "-C", ROOT, *as_built, f"PREFIX={prefix}", "install", env=env)
    return {**env, "PKG_CONFIG_PATH": str(prefix / "share/pkgconfig")}


def build_plugin(folder: Path, env: Variables) -> Path:
    shutil.copytree(ROOT / "examples/redis", folder, ignore=shutil.ignore_patterns("*.so"))
    output("make", "-C", folder, "CFLAGS=-g -Wall -Wextra -Wconversion -Werror", env=env)
    return folder / "redis.so"


class Redis(Server):
    """credturn's administrator has the smallest rights. Users are saved as `keeps` says."""

    def __init__(self, plugin: Path, keeps: Literal["aclfile", "config", "nothing"] = "aclfile"):
        super().__init__()
        self.plugins = [str(plugin)]
        self.port = free_port()
        self.root_password, self.admin_password = secrets.token_hex(16), secrets.token_hex(16)
        users = [
            "user default off",
            f"user root on >{self.root_password} ~* &* +@all",
            f"user rotator on >{self.admin_password} {ADMIN_RIGHTS}",
        ]
        lines = ["bind 127.0.0.1", f"port {self.port}"]
        lines += [f"aclfile {self.folder}/users.acl"] if keeps == "aclfile" else users
        (self.folder / "users.acl").write_text("\n".join(users) + "\n")
        (self.folder / "redis.conf").write_text("\n".join(lines) + "\n")
        flags = [word for line in lines for word in f"--{line}".split()]
        self.arguments = flags if keeps == "nothing" else [str(self.folder / "redis.conf")]

    def start(self) -> None:
        self.launch([program("redis-server"), *self.arguments], lambda: listens(self.port))

    def url(self, user: str, password: str) -> str:
        return f"redis://{user}:{password}@127.0.0.1:{self.port}/0"

    def client(self, user: str, password: str, *command: str) -> str:
        """Log in with redis-cli, and give the replies to AUTH and to the command."""
        lines = f'AUTH "{user}" "{password}"\n{" ".join(command)}\n'
        return output(program("redis-cli"), "-h", "127.0.0.1", "-p", str(self.port), stdin=lines)

    def root(self, *command: str) -> str:
        return self.client("root", self.root_password, *command).removeprefix("OK\n")

    def connect(self, variables: Variables, prefix: str = "") -> socket.socket:
        """A connection that has logged in and stays open."""
        connection = socket.create_connection(("127.0.0.1", self.port), 30)
        connection.sendall("AUTH {} {}\r\n".format(*self.login(variables, prefix)).encode())
        if connection.recv(100) != b"+OK\r\n":
            raise PermissionError("the login was refused")
        return connection

    def login(self, variables: Variables, prefix: str = "") -> tuple[str, str]:
        url = urlsplit(variables[f"{prefix}REDIS_URL"])
        return unquote(url.username or "default"), unquote(url.password or "")

    def config(self) -> dict[str, Any]:
        return {
            "type": "redis",
            "host": "127.0.0.1",
            "port": self.port,
            "user": "rotator",
            "password": {"env": ADMIN_VARIABLE},
        }

    def admin_env(self) -> Variables:
        return {ADMIN_VARIABLE: self.admin_password}

    def create(self, prefix: str = "") -> Variables:
        user, password = f"app_{secrets.token_hex(4)}", secrets.token_hex(12)
        self.root("ACL SETUSER", user, f"on >{password} ~* +@read +@write +ping")
        return {f"{prefix}REDIS_URL": self.url(user, password)}

    def works(self, variables: Variables, prefix: str = "") -> bool:
        replies = self.client(*self.login(variables, prefix), "PING")
        if replies != "OK\nPONG\n" and not replies.startswith("WRONGPASS"):
            raise RuntimeError(f"neither accepted nor refused: {replies}")
        return replies.startswith("OK")

    def secrets(self, variables: Variables, prefix: str = "") -> list[str]:
        return [self.login(variables, prefix)[1]]

    def live_count(self, created: Variables, prefix: str = "") -> int:
        user = self.login(created, prefix)[0]
        listed = self.root("ACL LIST").splitlines()
        return sum(line.count(" #") for line in listed if line.startswith(f"user {user} on "))
