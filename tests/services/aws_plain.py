"""moto's own server with authentication on, and nothing of ours in front of it."""

import json
import os
import secrets
import subprocess
import sys
from typing import Self

from services.aws_client import AwsClients, key_variables, policy
from services.common import Variables, free_port, listens, wait_until

CALLS_TO_MAKE_A_USER = 3


class PlainMoto(AwsClients):
    def __enter__(self) -> Self:
        port = free_port()
        self.endpoint = f"http://127.0.0.1:{port}"
        self._server = subprocess.Popen(
            [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)],
            env={**os.environ, "INITIAL_NO_AUTH_ACTION_COUNT": str(CALLS_TO_MAKE_A_USER)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            wait_until(lambda: listens(port), "moto to listen")
            self.admin = key_variables("UNCHECKED", "unchecked")
            self.admin = self.create(["*"])
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._server.kill()
        self._server.wait()

    def create(self, actions: list[str]) -> Variables:
        name = f"app{secrets.token_hex(6)}"
        iam = self.client("iam")
        iam.create_user(UserName=name)
        document = json.dumps(policy(actions))
        iam.put_user_policy(UserName=name, PolicyName="base", PolicyDocument=document)
        key = iam.create_access_key(UserName=name)["AccessKey"]
        return key_variables(key["AccessKeyId"], key["SecretAccessKey"])
