"""moto's IAM in this process, with the rules of AWS that moto lacks.

moto still checks every signature and evaluates every policy. This decides which keys it is shown,
and settles aws:TokenIssueTime conditions before it sees them.
"""

import json
import secrets
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from botocore.credentials import Credentials
from moto import settings
from moto.iam import access_control, models
from moto.sts.models import sts_backends

ACCOUNT = "123456789012"
INLINE_QUOTA = 2048


@dataclass
class Behaviour:
    latency: float = 0  # seconds before each of credturn's requests is handled
    propagation: float = 0  # seconds for which a new key is refused and a deleted one works
    flaps: bool = False  # during that time, two answers in three are the final one
    page_size: int | None = None  # of IAM's lists
    hides_unknown_keys: bool = False  # GetAccessKeyLastUsed answers AccessDenied, as AWS does
    clock_offset: float = 0
    throttles_lookups: bool = False  # CloudTrail answers two calls a second, as AWS does
    calls_a_second: float | None = None  # that IAM, or Parameter Store, takes before it throttles
    limits_iam: bool = True  # else that limit binds the stores alone
    policy_lag: float = 0  # seconds for which GetUserPolicy does not show a policy's first version
    seconds_a_request: float = 0  # by which each of credturn's requests moves the clock on
    drops_boundaries: bool = False  # CreateUser takes a permissions boundary and forgets it
    # If set, credturn's other actions are limited to a path, and so denied for a missing user.
    pathless_actions: list[str] | None = None


@dataclass
class Login:
    """What a key id stands for; moto's access control calls its methods."""

    arn: str
    key_id: str
    secret: str
    token: str | None = None
    issued_at: float | None = None  # of a session
    until: float = float("inf")
    policies: Any = field(default=list)

    def create_credentials(self) -> Credentials:
        return Credentials(self.key_id, self.secret, self.token)

    def collect_policies(self) -> list[str]:
        return [self._settled(policy) for policy in self.policies()]

    def _settled(self, policy: Any) -> str:
        statements = access_control.IAMPolicy(policy)._policy_json["Statement"]
        kept = []
        for statement in statements if isinstance(statements, list) else [statements]:
            before = statement.get("Condition", {}).get("DateLessThan", {})
            cutoff = before.get("aws:TokenIssueTime")
            if cutoff is None:
                kept.append(statement)
            elif self.issued_at and self.issued_at < datetime.fromisoformat(cutoff).timestamp():
                kept.append({k: _as_regex(v) for k, v in statement.items() if k != "Condition"})
        return json.dumps({"Statement": kept})


def _as_regex(value: Any) -> Any:
    """moto reads a pattern as a regular expression. AWS knows only * and ?."""
    if isinstance(value, list):
        return [_as_regex(item) for item in value]
    return value.replace(".", r"\.").replace("?", ".")


def backend(account: str = ACCOUNT, partition: str = "aws") -> Any:
    return models.iam_backends[account][partition]


def _policies_of(user: str, account: str = ACCOUNT, partition: str = "aws") -> Any:
    """A function that gives moto's own collection of a user's policies."""
    holder = object.__new__(access_control.IAMUserAccessKey)
    holder.account_id, holder.partition, holder._owner_user_name = account, partition, user
    return holder.collect_policies


class Model:
    """moto keeps its state in globals, so the newest Model of a process is the one in force."""

    def __init__(self) -> None:
        self.behaviour = Behaviour()
        self.extra: dict[str, Login] = {}  # logins that moto's IAM does not hold
        self.boundaries: dict[str, str] = {}  # by user
        self.unknown_until: dict[str, float] = {}
        self._answers: dict[str, int] = {}
        settings.INITIAL_NO_AUTH_ACTION_COUNT = 0
        setattr(access_control, "create_access_key", self._authenticate)  # noqa: B010
        setattr(models, "utcnow", self._utcnow)  # noqa: B010

    def now(self) -> float:
        return time.time() + self.behaviour.clock_offset

    def _utcnow(self) -> datetime:
        return datetime.fromtimestamp(self.now(), UTC).replace(tzinfo=None)

    def _lags(self, key_id: str, until: float) -> bool:
        if self.now() >= until:
            return False
        self._answers[key_id] = self._answers.get(key_id, 0) + 1
        return not self.behaviour.flaps or self._answers[key_id] % 3 == 0

    def _long_term(self, key_id: str, account: str, partition: str) -> Login | None:
        iam = backend(account, partition)
        key = iam.access_keys.get(key_id)
        if key is None or key.user_name is None or key.status != "Active":
            return None
        policies = _policies_of(key.user_name, account, partition)
        return Login(iam.users[key.user_name].arn, key_id, key.secret_access_key, policies=policies)

    def _find(self, account: str, partition: str, key_id: str, headers: Any) -> Login | None:
        if login := self.extra.get(key_id):
            lasts = login.until == float("inf") or self._lags(key_id, login.until)
            return login if lasts else None
        if self._lags(key_id, self.unknown_until.get(key_id, 0)):
            return None
        role = sts_backends[account][partition].get_assumed_role_from_access_key(key_id)
        if role is None or "X-Amz-Security-Token" not in headers:
            return self._long_term(key_id, account, partition)
        session = access_control.AssumedRoleAccessKey(account, partition, key_id, headers)
        issued_at = role.access_key.create_date.replace(tzinfo=UTC).timestamp()
        login = Login(role.arn, key_id, role.secret_access_key, role.session_token, issued_at)
        login.policies = session.collect_policies
        return login

    def _authenticate(
        self, account_id: str, partition: str, access_key_id: str, headers: Any
    ) -> Login:
        login = self._find(account_id, partition, access_key_id, headers)
        if login is None or login.token != headers.get("X-Amz-Security-Token"):
            raise access_control.CreateAccessKeyFailure(reason="InvalidId")
        return login

    def linger(self, key_id: str, seconds: float) -> None:
        """Let an active key work this long, whatever IAM does to it next."""
        if login := self._long_term(key_id, ACCOUNT, "aws"):
            login.until = self.now() + seconds
            self.extra.setdefault(key_id, login)

    def add_login(self, arn: str, prefix: str) -> Login:
        key = models.AccessKey(None, prefix, ACCOUNT)  # type: ignore[abstract]
        login = self.extra[key.access_key_id] = Login(arn, key.access_key_id, key.secret_access_key)
        return login

    def start_session(self, user: str) -> Login:
        """What GetSessionToken gives on AWS."""
        login = self.add_login(backend().users[user].arn, "ASIA")
        login.token, login.issued_at = "IQoJ" + secrets.token_hex(80), self.now()
        login.policies = _policies_of(user)
        return login

    def is_off_path(self, action: str, user: str | None) -> bool:
        pathless = self.behaviour.pathless_actions
        is_missing = user and action != "CreateUser" and user not in backend().users
        return bool(is_missing and pathless is not None and f"iam:{action}" not in pathless)

    def exceeds_quota(self, user: str, name: str, document: str) -> bool:
        held = backend().users[user].policies if user in backend().users else {}
        return (
            sum(len("".join(d.split())) for d in {**held, name: document}.values()) > INLINE_QUOTA
        )
