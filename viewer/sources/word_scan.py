"""Telling from a log's bytes, without parsing it, whether its blocks may hold some words. In doubt, they may."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from viewer.agents.own_words import is_own
from viewer.agents.registry import ADAPTERS
from viewer.follow.tail import READ_ERRORS, open_tail
from viewer.model.search import COLOUR
from viewer.model.words import fold
from viewer.sources.catalog import Source
from viewer.sources.formats import reader_for
from viewer.sources.line_reader import TextReader

CHUNK_BYTES = 256 * 1024
# A word with all its letters escaped, and colours between them, still fits in this many bytes for each letter.
_BYTES_PER_LETTER = 64
_ASCII = bytes(range(128))
# JSON inside a JSON string has more than one backslash. The patterns start with plain text, which makes them quick.
_ESCAPES = re.compile(rb"\\u([0-9a-f]{4}(?:\\+u[0-9a-f]{4})*)")


def scan_for(words: Iterable[bytes], source: Source) -> Iterator[bool]:
    """Yields False after each chunk, and True as soon as the source may have all the folded words, even as parts.

    Only the source's own files are opened, which the catalog has found to be logs.
    """
    adapter, missing = ADAPTERS[source.agent], {word for word in words if not is_own(word)}
    readers = (reader_for(adapter, source.claim, path, 0, None) for path in source.files)
    # A database's bytes may split a text anywhere.
    if not missing or not all(isinstance(reader, TextReader) for reader in readers):
        yield True
        return
    # A log that names the folder of its saved outputs may match in one of those.
    saved = adapter.output_path(Path(source.files[0]), source.claim.native_id, "name")
    folder = saved.parent.name.lower().encode() if saved and saved.parent.is_dir() else None
    try:
        for chunk in _chunks(source.files, _BYTES_PER_LETTER * max(map(len, missing))):
            missing = {word for word in missing if word not in chunk}
            if missing and (decoded := _decoded(chunk, missing)):
                missing = {word for word in missing if word not in decoded}
            yield not missing or bool(folder and folder in chunk)
    except READ_ERRORS:
        yield True


def _chunks(paths: Iterable[str], overlap: int) -> Iterator[bytes]:
    """Decompressed, with ASCII in lower case. Each repeats the end of the one before."""
    for path in paths:
        with open_tail(path) as tail:
            end = b""
            while data := tail.read(CHUNK_BYTES):
                yield (chunk := end + data.lower())
                end = chunk[-overlap:]


def _decoded(chunk: bytes, words: set[bytes]) -> bytes:
    """Those of the chunk's lines in which decoding and folding may bring out one of the words, decoded and folded."""
    letters = set(b"".join(words).decode())

    def matters(char: str) -> bool:
        # An accent folds to nothing, and so can stand inside a word, as a colour can.
        return char == "\x1b" or not (folded := fold(char)) or not letters.isdisjoint(folded.decode())

    signs = [char.encode() for char in set(chunk.translate(None, _ASCII).decode(errors="ignore")) if matters(char)]
    if any(map(matters, set("".join(map(_characters, set(_ESCAPES.findall(chunk))))))):
        signs.append(b"\\u")
    lines = [line for line in chunk.split(b"\n") if any(map(line.__contains__, signs))] if signs else []
    pieces = _ESCAPES.split(b"\n".join(lines))
    pieces[:-1:2] = [piece.rstrip(b"\\") for piece in pieces[:-1:2]]
    pieces[1::2] = [_characters(codes).encode() for codes in pieces[1::2]]
    return fold(COLOUR.sub("", b"".join(pieces).decode(errors="replace")))


def _characters(codes: bytes) -> str:
    return bytes.fromhex(codes.translate(None, b"\\u").decode()).decode("utf-16-be", errors="replace")
