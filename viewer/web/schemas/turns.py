"""Marking turns as read."""

from pydantic import Field

from viewer.web.schemas.base import MachineFilter, Params


class ReadParams(Params):
    block: str | None = Field(None, description="The turn's last reply or call. A later turn then stays unread.")


class ReadAllParams(Params):
    until: float | None = Field(None, allow_inf_nan=False, description="a time in seconds since 1970")
    machine: MachineFilter = None
