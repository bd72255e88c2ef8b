"""An AWS endpoint as its users see it, through boto3."""

import json
import os
import secrets
import threading
from collections.abc import Callable
from typing import Any

import boto3
import botocore.session
from botocore.config import Config
from botocore.exceptions import ClientError

from services.common import Variables

ID, SECRET, TOKEN = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"
REFUSALS = {"InvalidClientTokenId", "SignatureDoesNotMatch"}

# The developer's own profile and files play no part.
_core = botocore.session.Session(
    {
        "profile": (None, None, None, None),
        "config_file": (None, None, os.devnull, None),
        "credentials_file": (None, None, os.devnull, None),
    }
)
_session = boto3.Session(botocore_session=_core)
_session_lock = threading.Lock()
_config = Config(
    retries={"total_max_attempts": 1}, proxies={}, request_checksum_calculation="when_required"
)


def key_variables(
    key_id: str, secret: str, token: str | None = None, prefix: str = ""
) -> Variables:
    parts = {ID: key_id, SECRET: secret, TOKEN: token}
    return {prefix + name: value for name, value in parts.items() if value}


def policy(actions: list[str], effect: str = "Allow", resource: str = "*") -> dict[str, Any]:
    statement = {"Effect": effect, "Action": actions, "Resource": resource}
    return {"Version": "2012-10-17", "Statement": [statement]}


class AwsClients:
    endpoint: str
    admin: Variables

    def config(self) -> dict[str, Any]:
        return {"type": "aws", "endpoint": self.endpoint, "settle": "0s"}

    def admin_env(self) -> Variables:
        return {**self.admin, "AWS_ENDPOINT_URL": self.endpoint}

    def secrets(self, variables: Variables, prefix: str = "") -> list[str]:
        return [variables[prefix + name] for name in (SECRET, TOKEN) if prefix + name in variables]

    def client(
        self,
        service: str,
        variables: Variables | None = None,
        prefix: str = "",
        region: str = "us-east-1",
    ) -> Any:
        """A client with this key; by default, the administrator's."""
        key = variables or self.admin
        with _session_lock:
            return _session.client(
                service,
                endpoint_url=self.endpoint,
                region_name=region,
                aws_access_key_id=key[prefix + ID],
                aws_secret_access_key=key[prefix + SECRET],
                aws_session_token=key.get(prefix + TOKEN),
                config=_config,
            )

    def works(self, variables: Variables, prefix: str = "", region: str = "us-east-1") -> bool:
        try:
            self.client("sts", variables, prefix, region).get_caller_identity()
        except ClientError as error:
            if error.response["Error"]["Code"] in REFUSALS:
                return False
            raise
        return True

    def allows(self, variables: Variables, action: str, prefix: str = "") -> bool:
        """Try one of the actions below, on something made for the purpose."""
        name = f"t{secrets.token_hex(6)}"
        client = self.client(action.split(":")[0], variables, prefix)
        calls: dict[str, Callable[[], object]] = {
            "s3:GetObject": lambda: client.get_object(Bucket=name, Key="k")["Body"].read(),
            "s3:PutObject": lambda: client.put_object(Bucket=name, Key="k", Body=b""),
            "s3:DeleteObject": lambda: client.delete_object(Bucket=name, Key="k"),
            "s3:DeleteBucket": lambda: client.delete_bucket(Bucket=name),
            "sqs:PurgeQueue": lambda: client.purge_queue(
                QueueUrl=self.client("sqs").create_queue(QueueName=name)["QueueUrl"]
            ),
            "iam:CreateUser": lambda: client.create_user(UserName=name),
            "iam:GetUser": lambda: client.get_user(UserName=name),
            "iam:ListUsers": lambda: client.list_users(),
        }
        if action.startswith("s3:"):
            owner = self.client("s3")
            owner.create_bucket(Bucket=name)
            if action != "s3:DeleteBucket":
                owner.put_object(Bucket=name, Key="k", Body=b"")
        try:
            calls[action]()
        except ClientError as error:
            if "AccessDenied" in str(error):  # moto says it in XML to JSON services too
                return False
            if error.response["Error"]["Code"] != "NoSuchEntity":
                raise
        return True

    def create_role(self, trusts: str, actions: list[str]) -> str:
        """A role that this ARN may assume. Gives the role's ARN."""
        name = f"role{secrets.token_hex(6)}"
        trust = {"Effect": "Allow", "Principal": {"AWS": trusts}, "Action": "sts:AssumeRole"}
        iam = self.client("iam")
        document = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
        arn = iam.create_role(RoleName=name, AssumeRolePolicyDocument=document)["Role"]["Arn"]
        iam.put_role_policy(
            RoleName=name, PolicyName="base", PolicyDocument=json.dumps(policy(actions))
        )
        return str(arn)

    def assume(self, variables: Variables, role: str, region: str = "us-east-1") -> Variables:
        sts = self.client("sts", variables, region=region)
        reply = sts.assume_role(RoleArn=role, RoleSessionName="test")
        key = reply["Credentials"]
        return key_variables(key["AccessKeyId"], key["SecretAccessKey"], key["SessionToken"])
