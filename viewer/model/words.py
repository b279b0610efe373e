"""Folding text into the words that a search compares: lower case, without accents, with spaces for all else.

The index, a query and the check of a candidate all fold with `fold`, so they cannot disagree about what a word is.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache

# Writing systems without spaces between words. Each character is a word, so any run of them is a phrase.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
# Also what people leave out when they type: the soft hyphen, Hebrew's points, and Arabic's vowel signs and tatweel.
_ACCENTS = re.compile("[\u0300-\u036f\xad\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u064b-\u065f\u0670]+")
_NO_LETTER = re.compile(r"\W")
# Bytes are translated many times faster than a string that is not all ASCII.
_FOLD_ASCII = bytes(
    code if code > 127 else ord(chr(code).lower()) if chr(code).isalnum() else 32 for code in range(256)
)
# With its first byte written apart, the pattern can skip ASCII in a tight loop. A run is short enough to be cached.
_BEYOND_ASCII = re.compile(rb"([\xc2-\xf4][\x80-\xf4]{0,600}[\x80-\xbf]*)")


def fold(text: str) -> bytes:
    """The text's words in UTF-8, with one or more spaces between them."""
    data = text.encode(errors="replace").translate(_FOLD_ASCII)
    if text.isascii():
        return data
    pieces = _BEYOND_ASCII.split(data)
    pieces[1::2] = map(_fold_run, pieces[1::2])
    return b"".join(pieces)


def unfolded(text: str, spans: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Where in a text some spans of its folded form came from. They must be in order, and must not overlap."""
    runs = _BEYOND_ASCII.finditer(b"" if text.isascii() else text.encode(errors="replace"))
    # How many more bytes than characters the text has before `run`, as it is and folded.
    run, extra, folded_extra = next(runs, None), 0, 0

    def origin(offset: int, *, is_end: bool) -> int:
        nonlocal run, extra, folded_extra
        while run and (inside := offset - folded_extra - (start := run.start() - extra)) >= 0:
            characters, length = run[0].decode(), len(_fold_run(run[0]))
            if inside < length:
                return start + _characters_in(characters, inside, is_end=is_end)
            extra, folded_extra = extra + len(run[0]) - len(characters), folded_extra + length - len(characters)
            run = next(runs, None)
        return offset - folded_extra

    return ((origin(start, is_end=False), origin(end, is_end=True)) for start, end in spans)


def _characters_in(run: str, folded_bytes: int, *, is_end: bool) -> int:
    def folded_length(count: int) -> int:
        return len(_fold_run(run[:count].encode()))

    counts = range(len(run) + 1)
    if is_end:
        return bisect_left(counts, folded_bytes, key=folded_length)
    return bisect_right(counts, folded_bytes, key=folded_length) - 1


@lru_cache(maxsize=1024)
def _fold_run(run: bytes) -> bytes:
    # The dotless i has the same capital as i, which `casefold` does not know.
    lower = unicodedata.normalize("NFD", run.decode().casefold().replace("\u0131", "i"))
    letters = _NO_LETTER.sub(" ", unicodedata.normalize("NFC", _ACCENTS.sub("", lower)))
    return _UNSPACED_RUN.sub(lambda found: f" {' '.join(found[0])} ", letters).encode().translate(_FOLD_ASCII)
