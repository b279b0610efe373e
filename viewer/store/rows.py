"""Encoding blocks as table rows, and decoding them. It needs no database, so worker processes can do the encoding."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any, NamedTuple

import zstandard
from msgspec import DecodeError, json, structs

from viewer.model.blocks import EFFECTS, Block
from viewer.model.calls import facts_of, verdict_of
from viewer.model.changes import Changes
from viewer.model.touches import touches_of
from viewer.secrets.sightings import in_input, names_secret_file

_COMPRESS_FROM_BYTES = 300
# What most blocks have in common, which each would otherwise spell out again. A change here needs a new `FORMAT`.
_DICTIONARY = zstandard.ZstdCompressionDict(
    b'{"command":"","description":"","file_path":"/","old_string":"","new_string":"","content":"","cmd":"","workdir":"'
    b'","yield_time_ms":1000,"max_output_tokens":000}["Bash","allow","shell","","ok",[["run","'
    b'",true,"unknown",null,null,null,"",false,[0,0],"main","/Users/",[],{}]'
    b'"type":"assistant","type":"thinking","type":"system","label":"","text":"","state":"compacted","parent":"b-call_'
    b'","diffs":[{"path":"","text":"@@ -","added":1,"removed":0}],"kind":"write","kind":"other","plumbing":true,'
    b'{"id":"b-toolu_01","type":"tool_call","order":1,"time":"2026-01-01T00:00:00.000000Z","seconds":0.0,"call_id":"'
    b'","tool":"Read","kind":"read","tool":"exec_command","tool":"Bash","kind":"shell","target":"","effects":[{"kind":'
    b'"run","target":""},{"kind":"read","target":"","start":1}],"outcome":"ok","branch":"main","exit_code":0,"output":"'
    b'","records":[[0,1]],"request":"msg_01","appeared":1,"completed":1,"added":1,"changed":1,"revisions":[['
    b'000Z",["seconds","outcome","exit_code","output","records","completed"],'
    b'{"id":"","type":"tool_call","outcome":"unfinished","records":[[0,1]]}]]}'
)
_BLOCKS, _ANYTHING = json.Decoder(Block), json.Decoder()
_EFFECT_BITS = {kind: 1 << number for number, kind in enumerate(EFFECTS)}

Row = tuple[Any, ...]


class Rows(NamedTuple):
    """Rows to insert, in their tables' column order. `bodies[n]` belongs to `blocks[n]`; saving adds their `doc`."""

    blocks: list[Row]
    bodies: list[bytes]
    calls: list[Row]
    touches: list[Row]
    # The orders of the calls that are already stored, whose old rows must be replaced.
    changed_calls: list[int]
    secrets: list[Row]
    # The same for blocks of any type.
    changed_blocks: list[int]
    omitted: list[Row]

    @property
    def block_ids(self) -> list[str]:
        return [block_id for _, block_id, *_ in self.blocks]


class Damaged(sqlite3.DatabaseError):
    """A stored value cannot be decoded. SQLite does not detect that, so this reports it as a corrupt database."""

    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


@contextmanager
def as_damage() -> Iterator[None]:
    """Treat a failure to decode JSON that the viewer stored as damage to the index."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise Damaged(error) from None


class _Codecs(threading.local):
    """One for each thread, because zstandard's objects are not thread-safe."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=3, dict_data=_DICTIONARY, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor(dict_data=_DICTIONARY).decompress


_codecs = _Codecs()


def rows_of(changes: Changes) -> Rows:
    rows, session, cwd = Rows([], [], [], [], [], [], [], []), changes.session.id, changes.session.cwd
    machine = changes.session.machine
    for block in sorted(changes.blocks.values(), key=attrgetter("order")):
        at, own = block.time and block.time.timestamp(), block.shown_state != "inherited"
        last = block.revisions[-1] if block.revisions else None
        revised, revised_at = (last.position, last.time and last.time.timestamp()) if last else (None, None)
        facets = f" {' '.join(block.facets)} "
        rows.blocks.append((
            session, block.id, block.order, block.changed, block.copied, own, block.note, at, facets,
            block.type, block.tool, block.outcome, block.seconds, block.appeared, revised, revised_at,
            None if block.plumbing else block.shown_seconds, block.waits_for,
            effect_bits(effect.kind for effect in block.effects) if block.effects and own else 0,
        ))  # fmt: skip
        rows.bodies.append(_compressed(json.encode(block if block.args is None else structs.replace(block, args=None))))
        if block.added <= changes.stored_to:
            rows.changed_blocks.append(block.order)
        for secret in in_input(block) + (block.secrets or []):
            # A secret with no fingerprint gets a row too, by which the session's list of secrets finds its block.
            fingerprints = [structs.astuple(one) for one in secret.fingerprints] or [(0, 0, 0)]
            rows.secrets.extend([(session, block.order, *one) for one in fingerprints])
        if block.effects and names_secret_file(block):
            # From here on, the arguments of its family's calls matter to following secrets.
            rows.secrets.append((session, block.order, 0, 0, 0))
        if block.is_call:
            facts = json.encode((block.tool, verdict_of(block), *facts_of(session, block, changes.session.logged_cwd)))
            args = _compressed(json.encode(block.args))
            has_target = bool(block.target)
            rows.calls.append(
                (session, block.order, at, own, block.tool, has_target, block.plumbing, _compressed(facts), args)
            )
            if block.added <= changes.stored_to:
                rows.changed_calls.append(block.order)
            if own and block.effects:
                rows.touches.extend([(session, block.order, *touch, at, machine) for touch in touches_of(block, cwd)])
    for (order, part), (text, complete, file) in changes.omitted.items():
        rows.omitted.append((session, order, part, complete, file, _compressed(json.encode(text))))
    return rows


def effect_bits(kinds: Iterable[str]) -> int:
    """A set of effects as one number."""
    return sum({_EFFECT_BITS.get(kind, 0) for kind in kinds})


def block_from(body: bytes, args: bytes | None = None) -> Block:
    block: Block = decoded(body, _BLOCKS)
    block.args = None if args is None else decoded(args)
    return block


def decoded(data: bytes, decoder: json.Decoder[Any] = _ANYTHING) -> Any:
    try:
        return decoder.decode(_codecs.decompress(data) if data[:4] == zstandard.FRAME_HEADER else data)
    except (zstandard.ZstdError, DecodeError, UnicodeError, TypeError) as error:
        raise Damaged(error) from None


def _compressed(data: bytes) -> bytes:
    return data if len(data) < _COMPRESS_FROM_BYTES else _codecs.compress(data)
