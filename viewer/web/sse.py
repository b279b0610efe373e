"""Server-sent events on the wire."""

import json
import re

# Not str.splitlines: a form feed or U+2028 is data. A bare CR would end the line and lose the rest.
_LINE_END = re.compile(r"\r\n|\r|\n")


def message(data: str, event: str | None = None, id: object = None) -> str:
    fields = [f"id: {id}"] if id is not None else []
    fields += [f"event: {event}"] if event else []
    return "\n".join([*fields, *(f"data: {line}" for line in _LINE_END.split(data))]) + "\n\n"


def json_message(event: str, data: object, id: object = None) -> str:
    return message(json.dumps(data, separators=(",", ":")), event, id)
