"""The wire format of server-sent events."""

from json import dumps

from msgspec import json


def message(data: str, event: str | None = None, id: object = None) -> str:
    head = ("" if id is None else f"id: {id}\n") + (f"event: {event}\n" if event else "")
    # Not str.splitlines: a form feed or U+2028 is data. A bare CR would end the line and lose the rest.
    lines = data.replace("\r\n", "\n").replace("\r", "\n").replace("\n", "\ndata: ")
    return f"{head}data: {lines}\n\n"


def json_message(event: str, data: object, id: object = None) -> str:
    # In ASCII, as some clients end a line at U+2028 or U+0085 too.
    text = json.encode(data).decode()
    return message(text if text.isascii() else dumps(data, separators=(",", ":")), event, id)
