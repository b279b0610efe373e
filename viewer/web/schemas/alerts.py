"""The addresses that alerts are sent to."""

from datetime import datetime
from typing import Literal

from viewer.web.schemas.base import Answer


class AddressJson(Answer):
    number: int
    name: str
    error: str | None
    failing_since: datetime | None
    last_sent: datetime | None
    pending: int
    test: Literal["sending", "sent", "failed"] | None


class AlertsJson(Answer):
    addresses: list[AddressJson]
    trouble: str | None
