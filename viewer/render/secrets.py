"""Masking secrets: those that a text itself gives away, and those that are known from elsewhere in the session.

Before any rendering, a secret is swapped for one private-use character, which neither Markdown nor a highlighter can
split. In the finished HTML that character becomes a mask. The secret itself stays here until the reader asks for it.
"""

import re
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import NamedTuple

from viewer.model.ids import digest
from viewer.secrets.fingerprints import Known
from viewer.secrets.recognise import is_secret_value, secrets_in
from viewer.store.store import Store

MASK = "••••••"

_FIRST, _SLOTS = 0x100000, 0xFFFE
_PLACEHOLDER = re.compile("[\U00100000-\U0010fffd]")
_IN_HTML = re.compile("(<title>.*?</title>|<[^>]*>)|[\U00100000-\U0010fffd]", re.DOTALL)
_MAX_SECRETS, _SECRET_CHARS = 20_000, 4_096


class Masks(NamedTuple):
    """The secrets that are masked wherever they recur. The version changes with them."""

    version: str
    known: Known


NO_MASKS = Masks("", Known())

_by_slot: dict[int, str] = {}
_lock = threading.Lock()
# None while masking is off.
_masks = ContextVar[Callable[[], Masks] | None]("masks", default=lambda: NO_MASKS)


def masks_for(store: Store, session: str | None) -> Masks:
    """Those of a session's family or, for a page about many sessions, of all."""
    if not store.secrets.any():
        return NO_MASKS
    family = store.sessions.family(session) if session else None
    version = store.secrets.version(family)
    return Masks(version, store.secrets.known(family, version))


@contextmanager
def masking(masks: Callable[[], Masks] | None) -> Iterator[None]:
    """Sets what is masked inside. `masks` is called only if something is rendered. None turns all masking off."""
    token = _masks.set(masks and cache(masks))
    try:
        yield
    finally:
        _masks.reset(token)


def current_masks() -> Masks:
    return masks() if (masks := _masks.get()) else NO_MASKS


def with_placeholders(text: str, most: int | None = None) -> str:
    """With `most`, only that many characters are kept, and a secret that crosses the cut is masked whole."""
    if (masks := _masks.get()) is None:
        return text[:most]
    end = len(text) if most is None else most
    text = text[: end + _SECRET_CHARS]
    spans = [one[:2] for one in secrets_in(text)] + [one[:2] for one in masks().known.find(text)]
    parts, at = [], 0
    for start, stop in _merged(spans):
        if start < end:
            parts += [text[at:start], _placeholder(text[start:stop])]
            at = stop
    return "".join([*parts, text[at:end]])


def value_with_placeholders(name: str, value: str) -> str:
    """For a value that is shown apart from its name, which may be all that marks it as a secret."""
    return _placeholder(value) if _masks.get() and is_secret_value(name, value) else value


def masked(text: str) -> str:
    """For plain text, where there is nothing to click."""
    return without_placeholders(with_placeholders(text))


def has_placeholder(text: str) -> bool:
    return not text.isascii() and bool(_PLACEHOLDER.search(text))


def without_placeholders(text: str) -> str:
    return _PLACEHOLDER.sub(MASK, text)


def with_masks(html: str) -> str:
    def mask(match: re.Match[str]) -> str:
        if match[1]:
            return _PLACEHOLDER.sub(MASK, match[1])
        return (
            f'<span class="secret" data-secret="{_key(ord(match[0]) - _FIRST)}" role="button" tabindex="0"'
            f' aria-pressed="false" title="Masked, as best we can. Click to reveal or hide.">{MASK}</span>'
        )

    return _IN_HTML.sub(mask, html) if has_placeholder(html) else html


def revealed(key: str) -> str | None:
    slot = key.partition("-")[0]
    return _by_slot.get(int(slot)) if re.fullmatch("[0-9]{1,5}", slot) and _key(int(slot)) == key else None


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _key(slot: int) -> str:
    # A slot may be given to another secret later, and a page from before must not get that one.
    return f"{slot}-{digest(_by_slot.get(slot, ''))[:6]}"


def _placeholder(secret: str) -> str:
    # Text may pass through masking twice, and a part of this secret may already be a placeholder.
    secret = _PLACEHOLDER.sub(lambda inner: _by_slot.get(ord(inner[0]) - _FIRST, MASK), secret[:_SECRET_CHARS])
    with _lock:
        if len(_by_slot) >= _MAX_SECRETS:
            _by_slot.clear()
        slot = zlib.crc32(secret.encode(errors="replace")) % _SLOTS
        while _by_slot.setdefault(slot, secret) != secret:
            slot = (slot + 1) % _SLOTS
    return chr(_FIRST + slot)
