"""Generates an export in pieces, so that a long session never has to fit in memory."""

from collections.abc import Callable, Iterator
from types import ModuleType
from typing import TypeVar

from viewer.errors import InputError
from viewer.export import html, markdown
from viewer.export.selection import Selection
from viewer.render.secrets import masking, masks_for

T = TypeVar("T")


def format_for(ending: str) -> ModuleType:
    for known in (html, markdown):
        if ending.lower() in known.ENDINGS:
            return known
    raise InputError("An export is HTML (.html) or Markdown (.md).")


def pieces(selection: Selection, format: ModuleType, *, masked: bool) -> Iterator[str]:
    masks = masks_for(selection.store, selection.session.id)

    def rendered(render: Callable[..., T], *arguments: object) -> T:
        # Masking is set for each piece, because a streamed response may ask for each from a different thread.
        with masking((lambda: masks) if masked else None):
            return render(*arguments)

    yield rendered(format.opening, selection, masked)
    for part in selection.parts:
        yield rendered(format.heading, selection, part)
        for entry in selection.entries(part):
            if isinstance(entry, int):
                yield format.left_out(entry)
            else:
                yield from rendered(format.entry, selection, part, entry)
    yield format.closing()
