"""One secret in Secrets Manager, and one path in Parameter Store."""

import json
import secrets
from typing import Any

from services.aws_client import AwsClients
from services.common import Variables


def _common(aws: AwsClients) -> dict[str, str]:
    return {"endpoint": aws.endpoint, "reload": "none"}


class SecretsManager:
    def __init__(self, aws: AwsClients) -> None:
        self.aws = aws
        self.client = aws.client("secretsmanager")
        self.name = f"test/{secrets.token_hex(6)}/agent"
        self.arn = self.client.create_secret(Name=self.name, SecretString="{}")["ARN"]

    def config(self) -> dict[str, Any]:
        return {"type": "aws-secrets-manager", "secret": self.name, **_common(self.aws)}

    def admin_env(self) -> Variables:
        return self.aws.admin_env()

    def put_text(self, text: str) -> None:
        self.client.put_secret_value(SecretId=self.name, SecretString=text)

    def text(self) -> str:
        return str(self.client.get_secret_value(SecretId=self.name)["SecretString"])

    def put(self, variables: Variables) -> None:
        self.put_text(json.dumps({**self.get(), **variables}))

    def get(self) -> Variables:
        return dict(json.loads(self.text()))


class Ssm:
    def __init__(self, aws: AwsClients) -> None:
        self.aws = aws
        self.client = aws.client("ssm")
        self.path = f"/test/{secrets.token_hex(6)}/"

    def config(self) -> dict[str, Any]:
        return {"type": "aws-ssm", "path": self.path, **_common(self.aws)}

    def admin_env(self) -> Variables:
        return self.aws.admin_env()

    def put(self, variables: Variables, **options: str) -> None:
        options = {"Type": "SecureString", **options}
        for name, value in variables.items():
            self.client.put_parameter(Name=self.path + name, Value=value, Overwrite=True, **options)

    def get(self) -> Variables:
        pages = self.client.get_paginator("get_parameters_by_path").paginate(
            Path=self.path, Recursive=True, WithDecryption=True
        )
        return {p["Name"].removeprefix(self.path): p["Value"] for p in pages.search("Parameters")}
