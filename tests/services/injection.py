"""Which requests a service's double spoils. The double's FAULTS say how."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Fault:
    operation: str | None  # None: any
    kind: str
    times: int | None = 1  # None: for good
    skip: int = 0  # matching requests to let through first
    when: Callable[[Any], object] | None = None
    status: int = 500
    code: str | None = None
    body: Any = None
    retry_after: str = "1"
    hits: int = 0

    def takes(self, request: Any) -> bool:
        if self.operation not in (None, request.operation) or self.hits == self.times:
            return False
        if self.when and not self.when(request):
            return False
        if self.skip:
            self.skip -= 1
            return False
        self.hits += 1
        return True
