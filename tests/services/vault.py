"""A real Vault in development mode, and secrets in its KV engines."""

import json
import secrets
from typing import Any

from services.common import Variables, free_port, listens, program
from services.relay import Relay
from services.server import Server, call, output

MOUNTS = {1: "team/kv1", 2: "secret"}


class Vault(Server):
    """KV 2 is mounted at secret/, and KV 1 at team/kv1/."""

    def start(self) -> None:
        port = free_port()
        while listens(port + 1):  # it takes the next port too
            port = free_port()
        self.address = f"http://127.0.0.1:{port}"
        self.root_token = secrets.token_hex(16)
        self.launch(
            [program("vault", "stores"), "server", "-dev", "-dev-no-store-token"],
            lambda: self.api("GET", "secret/config"),
            CHECKPOINT_DISABLE="1",
            VAULT_DEV_ROOT_TOKEN_ID=self.root_token,
            VAULT_DEV_LISTEN_ADDRESS=f"127.0.0.1:{port}",
        )
        self.api("POST", f"sys/mounts/{MOUNTS[1]}", {"type": "kv"})

    def api(self, method: str, path: str, body: Any = None) -> Any:
        """A request with the root token."""
        return call(method, f"{self.address}/v1/{path}", {"X-Vault-Token": self.root_token}, body)

    def client(self, *arguments: str) -> str:
        """Run Vault's own client with the root token."""
        env = {"VAULT_ADDR": self.address, "VAULT_TOKEN": self.root_token, "HOME": str(self.folder)}
        return output(program("vault", "stores"), *arguments, env=env)


class VaultStore:
    """A new, empty secret, and a token with the smallest policy for it."""

    def __init__(self, vault: Vault, version: int = 2) -> None:
        self.vault, self.version = vault, version
        self.id = secrets.token_hex(6)
        self.address = vault.address
        self.mount, self.path = MOUNTS[version], f"apps/agent-{self.id}"
        self.api_path = f"{self.mount}/{'data/' if version == 2 else ''}{self.path}"
        self.token_variable = f"VAULT_TOKEN_{self.id.upper()}"
        self.replace({"CREATED_BY": "test"})
        self.allow("read", "update")
        self.issue_token()

    def allow(self, *capabilities: str) -> None:
        policy = f'path "{self.api_path}" {{ capabilities = {json.dumps(capabilities)} }}'
        self.vault.api("PUT", f"sys/policies/acl/{self.id}", {"policy": policy})

    def issue_token(self, default_policy: bool = True) -> None:
        """Without the default policy, a token cannot ask what it may do."""
        request = {"policies": [self.id], "no_default_policy": not default_policy}
        self.token = self.vault.api("POST", "auth/token/create", request)["auth"]["client_token"]

    def relay(self) -> Relay:
        """From now on config() points at the relay that this gives."""
        relay = Relay(self.vault.address, lambda r: r.method == "POST" and "/sys/" not in r.path)
        self.address = relay.url
        return relay

    def config(self) -> dict[str, Any]:
        return {
            "type": "vault-kv",
            "address": self.address,
            "mount": self.mount,
            "path": self.path,
            "token": {"env": self.token_variable},
        }

    def admin_env(self) -> Variables:
        return {self.token_variable: self.token}

    def replace(self, fields: dict[str, Any]) -> None:
        self.vault.api("POST", self.api_path, {"data": fields} if self.version == 2 else fields)

    def fields_in(self, reply: Any) -> dict[str, Any]:
        return dict(reply["data"]["data"] if self.version == 2 else reply["data"])

    def put(self, variables: dict[str, Any]) -> None:
        self.replace({**self.fields_in(self.vault.api("GET", self.api_path)), **variables})

    def get(self) -> dict[str, Any]:
        printed = self.vault.client("read", "-format=json", self.api_path)
        return self.fields_in(json.loads(printed))
