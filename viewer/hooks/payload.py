"""The JSON that an agent gives its hook. The three agents use the same names for what they have in common."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from viewer.agents.records import first_object
from viewer.errors import InputError

Name = Annotated[str, Field(min_length=1, max_length=1_000)]


class Payload(BaseModel):
    model_config = ConfigDict(defer_build=True, frozen=True, strict=True)

    session_id: Name
    hook_event_name: Name
    cwd: str | None = None
    agent_id: Name | None = None
    # Why a session starts, such as "compact".
    source: str | None = None

    tool_name: Name | None = None
    tool_input: Any = None
    tool_use_id: Name | None = None
    tool_response: Any = None
    error: Any = None
    is_interrupt: bool | None = None

    notification_type: str | None = None
    details: dict[str, Any] | None = None

    @classmethod
    def parse(cls, data: bytes) -> Self:
        """Decoded as leniently as a log, so that one odd character in a command cannot get it past the rules."""
        try:
            fields, _ = first_object(data.decode("utf-8-sig", errors="replace").strip().encode())
        except ValueError as cause:
            raise InputError(f"it is not a JSON object that can be read: {cause}") from None
        try:
            return cls.model_validate(fields)
        except ValidationError as errors:
            error = errors.errors()[0]
            raise InputError(f"its {error['loc'][0]} is not valid: {error['msg'].lower()}") from None
