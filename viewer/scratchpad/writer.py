"""Appending to a scratchpad as Ouroboros does, so that both can share one."""

import json
import os
import secrets
import stat
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import filelock

from viewer.follow.tail import open_plain
from viewer.limits import SCRATCHPAD_FILE_BYTES
from viewer.scratchpad.format import MAX_BLOCKS, MAX_CONTENT_CHARS, Note, content_of, render, size_of, source_of
from viewer.scratchpad.memory import BLOCKS, JOURNAL, MARKDOWN, Memory, ScratchpadError

LOCK_WAIT_S = 30
_JOURNAL_REF = {
    "read": {"tool": "read_file", "arguments": {"root": "runtime_data", "path": f"memory/{JOURNAL}", "start_line": 1}}
}


class Appended(NamedTuple):
    """The scratchpad's blocks afterwards, oldest first, and those that had to go."""

    blocks: list[Note]
    evicted: list[Note]


def append_block(folder: str | os.PathLike[str], content: str, source: str = "task") -> Appended:
    """Add a block to the scratchpad in `folder`/memory. On `ScratchpadError` the scratchpad is unchanged."""
    memory = Memory(folder)
    if not content.strip():
        raise ScratchpadError("the block is empty")
    try:
        if len(json.dumps([content, source], ensure_ascii=False).encode()) > SCRATCHPAD_FILE_BYTES // 2:
            raise ScratchpadError(f"the block is larger than the limit of {SCRATCHPAD_FILE_BYTES // 2**21} MB")
        memory.path.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(memory.path / f"{BLOCKS}.lock", timeout=LOCK_WAIT_S, preserve_lock_file=True):
            return _append(memory, {"ts": _now(), "source": source, "content": content})
    except UnicodeEncodeError:
        raise ScratchpadError("the block is not valid UTF-8 text") from None
    except filelock.Timeout:
        raise ScratchpadError(f"another writer has held the lock in {memory.path} for {LOCK_WAIT_S} s") from None
    except OSError as error:
        raise ScratchpadError(f"cannot write {error.filename or memory.path}: {error.strerror}") from None


def _append(memory: Memory, block: Note) -> Appended:
    scratchpad = memory.read()
    if scratchpad.generation == "flat":
        raise ScratchpadError(f"{memory.path / MARKDOWN} is a flat scratchpad, which adding a block would overwrite")
    blocks, evicted = [*(scratchpad.blocks or []), block], []
    style = scratchpad.style._replace(journal=True)
    # The generation that folds has no caps, and its agent would not expect a block to go.
    while not style.folds and len(blocks) > 1 and _is_over_a_cap(blocks):
        evicted.append(blocks.pop(0))
    files = {BLOCKS: json.dumps(blocks, indent=2, ensure_ascii=False), MARKDOWN: render(blocks, style)}
    _replace_files(memory, files, evicted)
    row = {"type": "block_appended", "content_len": size_of(blocks), "source": block["source"], "metadata": {}}
    with suppress(OSError):
        # The block is safe in the scratchpad, and its eviction will journal it.
        _journal(memory, [row | {"block": block}])
    return Appended(blocks, evicted)


def _is_over_a_cap(blocks: list[Note]) -> bool:
    return len(blocks) > MAX_BLOCKS or size_of(blocks) > MAX_CONTENT_CHARS


def _replace_files(memory: Memory, files: dict[str, str], evicted: list[Note]) -> None:
    staged = {name: _temporary(memory.path / name) for name in files}
    try:
        for name in files:
            # Only a writer that was killed leaves these, since all hold the lock.
            for left in memory.path.glob(f".{name}.tmp.*"):
                left.unlink(missing_ok=True)
        # All that can fail for want of room or rights comes before the first change to the scratchpad.
        for name, text in files.items():
            _write(staged[name], text.encode(), like=memory.path / name)
        _journal(memory, [_eviction(old) for old in evicted])
        for name in files:
            staged[name].replace(memory.path / name)
    finally:
        for path in staged.values():
            path.unlink(missing_ok=True)


def _eviction(block: Note) -> Note:
    return {
        "type": "block_evicted",
        "evicted_block_ts": block.get("ts", ""),
        "evicted_block_source": source_of(block),
        "evicted_block_content": content_of(block),
        "source_ref": _JOURNAL_REF,
    }


def _journal(memory: Memory, rows: list[Note]) -> None:
    """With no rows, this still proves that the journal can be opened."""
    with suppress(FileExistsError):
        open(memory.path / JOURNAL, "xb", opener=_creating(_mode_of(memory.path / JOURNAL))).close()
    with open(memory.path / JOURNAL, "a+b", opener=open_plain) as file:
        lines = "".join(json.dumps({"ts": _now()} | row, ensure_ascii=False) + "\n" for row in rows).encode()
        if rows and file.seek(0, os.SEEK_END):
            # A writer that was killed may have left half a row, which must not swallow ours.
            file.seek(-1, os.SEEK_END)
            lines = lines if file.read(1) == b"\n" else b"\n" + lines
        file.write(lines)
        file.flush()
        os.fsync(file.fileno())


def _write(path: Path, data: bytes, like: Path) -> None:
    mode = _mode_of(like)
    with open(path, "xb", opener=_creating(mode)) as file:
        if mode is not None:
            # The umask may have taken bits away.
            path.chmod(mode)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _mode_of(path: Path) -> int | None:
    """A new file holds the same notes as the others, so it is as private as they are."""
    for one in (path, path.with_name(BLOCKS), path.with_name(MARKDOWN)):
        with suppress(FileNotFoundError):
            return stat.S_IMODE(one.stat().st_mode)
    return None


def _creating(mode: int | None) -> Callable[[str, int], int]:
    return lambda path, flags: os.open(path, flags, 0o666 if mode is None else mode)


def _temporary(path: Path) -> Path:
    return path.with_name(f".{path.name}.tmp.{os.getpid()}.{threading.get_ident()}.{secrets.token_hex(4)}")


def _now() -> str:
    return datetime.now(UTC).isoformat()
