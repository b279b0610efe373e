"""Masking what looks like a secret. It is best effort: a secret of no known shape is shown.

Before any rendering, a secret is swapped for one private-use character, which neither Markdown nor a highlighter can
split. In the finished HTML that character becomes a mask. The secret itself stays here until the reader asks for it.
"""

import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from viewer.model.ids import digest

MASK = "••••••"

_NAME = r"(?:key|token|secret|password|passwd|passphrase|credentials?)"
_PREFIXES = (
    *("sk-", "sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_"),
    *("github_pat_", "glpat-", "xoxa-", "xoxb-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "AIza", "ya29.", "npm_", "pypi-"),
    *("hf_", "SG.", "dop_v1_", "shpat_"),
)
# Every secret that is matched contains one of these. Most text has none, and looking for them is many times faster.
_KEYWORDS = (
    *(prefix.lower() for prefix in _PREFIXES),
    *("key", "token", "secret", "passw", "passph", "_pass=", "credential", "bearer", "authorization"),
    *("://", "akia", "asia", "eyj"),
)
_PATTERNS = "|".join(
    [
        rf"(?<![\w-])((?:{'|'.join(map(re.escape, _PREFIXES))})(?=[\w.-]{{0,128}}[0-9A-Z])[\w.-]{{16,}}"
        r"|A[KS]IA[0-9A-Z]{16}|eyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]+)?)",
        r"\b(?:Bearer|Authorization: (?:Basic|[Tt]oken)) +((?=[\w.~+/-]*[0-9A-Z_-])[\w.~+/=-]{12,})",
        r"://[^\s/:@]{0,64}:([^\s/@$]{3,200})@",
        rf"(?:{_NAME.upper()}|_PASS)=['\"]?([^\s'\"$({{<\\][^\s'\"(\\]{{5,}})(?![\w(])",
        rf"(?i:(?:api|access|secret|private|auth)[_-]?{_NAME}|password|passwd|\btoken|secret)\\?['\"]? ?[:=] ?"
        r"\\?['\"]([^\s'\"$<{\\][^\s'\"\\]{7,})\\?['\"]",
        rf"(?i:\bx-[\w-]{{0,20}}{_NAME}: |[?&-](?:api[_-]?key|(?:access_)?token|password)=|--(?:password|token) "
        r"|_authToken=|aws_secret_access_key ?= ?)((?![$<-])[\w.~+/=-]{8,})",
        r"(?m:(?i:password|secret|api_key|token): ((?=\S*\d)(?![$<])[\w.~+/=!@#-]{8,})(?=$|, ))",
    ]
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END|\Z)", re.DOTALL)
_KEY_LINE = re.compile(r"([A-Za-z0-9+/=]{16,})")
_FIRST, _SLOTS = 0x100000, 0xFFFE
_PLACEHOLDER = re.compile("[\U00100000-\U0010fffd]")
_IN_HTML = re.compile("(<title>.*?</title>|<[^>]*>)|[\U00100000-\U0010fffd]", re.DOTALL)
_SHORTEST = 10
_MAX_SECRETS, _SECRET_CHARS = 20_000, 4_096

_by_slot: dict[int, str] = {}
_lock = threading.Lock()
_masking = ContextVar("masking", default=True)


def may_hold_one(text: str) -> bool:
    return len(text) >= _SHORTEST and any(map(text.casefold().__contains__, _KEYWORDS))


def with_placeholders(text: str) -> str:
    if not (_masking.get() and may_hold_one(text)):
        return text
    if "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(lambda key: _KEY_LINE.sub(_swap, key[0]), text)
    return _pattern().sub(_swap, text)


def value_with_placeholders(name: str, value: str) -> str:
    """For a value that is shown apart from its name, which may be all that marks it as a secret."""
    prefix = f'{name}: "'
    together = with_placeholders(f'{prefix}{value}"') if len(value) <= _SECRET_CHARS else ""
    return together[len(prefix) : -1] if together.startswith(prefix) and together.endswith('"') else value


def masked(text: str) -> str:
    """For plain text, where there is nothing to click."""
    return without_placeholders(with_placeholders(text))


def without_placeholders(text: str) -> str:
    return _PLACEHOLDER.sub(MASK, text)


@contextmanager
def masking(on: bool) -> Iterator[None]:
    token = _masking.set(on)
    try:
        yield
    finally:
        _masking.reset(token)


def with_masks(html: str) -> str:
    def mask(match: re.Match[str]) -> str:
        if match[1]:
            return _PLACEHOLDER.sub(MASK, match[1])
        key = _key(ord(match[0]) - _FIRST)
        return (
            f'<span class="secret" data-secret="{key}" title="Masked, as best we can. Click to reveal.">{MASK}</span>'
        )

    return _IN_HTML.sub(mask, html) if not html.isascii() and _PLACEHOLDER.search(html) else html


def revealed(key: str) -> str | None:
    slot = key.partition("-")[0]
    return _by_slot.get(int(slot)) if re.fullmatch("[0-9]{1,5}", slot) and _key(int(slot)) == key else None


@cache
def _pattern() -> re.Pattern[str]:
    """Compiled at first use, since compiling it would slow the start."""
    return re.compile(_PATTERNS)


def _key(slot: int) -> str:
    # A slot may be given to another secret later, and a page from before must not get that one.
    return f"{slot}-{digest(_by_slot.get(slot, ''))[:6]}"


def _swap(match: re.Match[str]) -> str:
    start, end = match.span(match.lastindex or 0)
    secret = match.string[start:end][:_SECRET_CHARS]
    with _lock:
        if len(_by_slot) >= _MAX_SECRETS:
            _by_slot.clear()
        slot = zlib.crc32(secret.encode(errors="replace")) % _SLOTS
        while _by_slot.setdefault(slot, secret) != secret:
            slot = (slot + 1) % _SLOTS
    return match.string[match.start() : start] + chr(_FIRST + slot) + match.string[end : match.end()]
