"""Appends to a scratchpad with the same lock and file formats as Ouroboros, so that both can write to it."""

import json
import os
import secrets
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import filelock

from viewer.follow.tail import open_plain
from viewer.limits import SCRATCHPAD_FILE_BYTES
from viewer.scratchpad.format import MAX_BLOCKS, MAX_CONTENT_CHARS, RawBlock, content_of, render, size_of, source_of
from viewer.scratchpad.memory import BLOCKS, JOURNAL, MARKDOWN, Memory, ScratchpadError

LOCK_WAIT_S = 30
_JOURNAL_REF = {
    "read": {"tool": "read_file", "arguments": {"root": "runtime_data", "path": f"memory/{JOURNAL}", "start_line": 1}}
}


class Appended(NamedTuple):
    """The scratchpad's blocks afterwards, oldest first, and those that were evicted."""

    blocks: list[RawBlock]
    evicted: list[RawBlock]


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


def _append(memory: Memory, block: RawBlock) -> Appended:
    scratchpad = memory.read()
    if scratchpad.generation == "flat":
        raise ScratchpadError(f"{memory.path / MARKDOWN} is a flat scratchpad, which adding a block would overwrite")
    blocks, evicted = [*(scratchpad.blocks or []), block], []
    style = scratchpad.style._replace(journal=True)
    # Nothing is evicted from the "fold" generation, which has no caps.
    while not style.folds and len(blocks) > 1 and _is_over_a_cap(blocks):
        evicted.append(blocks.pop(0))
    files = {BLOCKS: json.dumps(blocks, indent=2, ensure_ascii=False), MARKDOWN: render(blocks, style)}
    row = {"type": "block_appended", "content_len": size_of(blocks), "source": block["source"], "metadata": {}}
    _commit(memory, files, before=[_eviction_row(old) for old in evicted], after=[row | {"block": block}])
    return Appended(blocks, evicted)


def _is_over_a_cap(blocks: list[RawBlock]) -> bool:
    return len(blocks) > MAX_BLOCKS or size_of(blocks) > MAX_CONTENT_CHARS


def _commit(memory: Memory, files: dict[str, str], before: list[RawBlock], after: list[RawBlock]) -> None:
    """Journal `before`, replace the files, and journal `after`, in Ouroboros's order. A failure undoes every step."""
    with ExitStack() as cleanup:
        replacements = [cleanup.enter_context(_staged(memory.path / name, text)) for name, text in files.items()]
        journal = cleanup.enter_context(closing(_JournalWriter(memory.path / JOURNAL)))
        applied: list[_Replacement] = []
        try:
            journal.append(before)
            for replacement in replacements:
                replacement.apply()
                applied.append(replacement)
            journal.append(after)
        except OSError:
            for replacement in applied:
                replacement.undo()
            # This is skipped if a file cannot be restored, as the journal may then hold a block's only copy.
            journal.undo()
            raise


class _Replacement(NamedTuple):
    path: Path
    new: Path
    # None if `path` did not exist.
    backup: Path | None

    def apply(self) -> None:
        self.new.replace(self.path)

    def undo(self) -> None:
        if self.backup:
            self.backup.replace(self.path)
        else:
            self.path.unlink()


@contextmanager
def _staged(path: Path, text: str) -> Iterator[_Replacement]:
    """Write the new content and a backup of the old beside `path`, so that neither rename needs free space."""
    new, backup = _temporary_path(path), _temporary_path(path) if path.exists() else None
    try:
        _write(new, text.encode(), like=path)
        if backup:
            _write(backup, path.read_bytes(), like=path)
        yield _Replacement(path, new, backup)
    finally:
        # This also removes what a killed writer left. No live writer has such files, since we hold the lock.
        for temporary in path.parent.glob(f".{path.name}.tmp.*"):
            temporary.unlink(missing_ok=True)


class _JournalWriter:
    def __init__(self, path: Path) -> None:
        self._path, self._created, self._written = path, False, 0
        with suppress(FileExistsError):
            open(path, "xb", opener=_opener_with_mode(_mode_of(path))).close()
            self._created = True
        # Unbuffered, or closing would try again to write a row that has been undone.
        self._file = open(path, "a+b", buffering=0, opener=open_plain)  # noqa: SIM115
        self._start = self._size()

    def append(self, rows: list[RawBlock]) -> None:
        if not rows:
            return
        data = "".join(json.dumps({"ts": _now()} | row, ensure_ascii=False) + "\n" for row in rows).encode()
        if self._size():
            # A killed writer may have left half a row, so ours must start on a new line.
            self._file.seek(-1, os.SEEK_END)
            data = data if self._file.read(1) == b"\n" else b"\n" + data
        while data:
            count = self._file.write(data)
            self._written, data = self._written + count, data[count:]
        os.fsync(self._file.fileno())

    def undo(self) -> None:
        """Remove what was appended, unless Ouroboros, which has another lock for the journal, has appended too."""
        if self._size() != self._start + self._written:
            return
        self._file.truncate(self._start)
        if self._created and not self._start:
            self.close()
            self._path.unlink()

    def close(self) -> None:
        self._file.close()

    def _size(self) -> int:
        return self._file.seek(0, os.SEEK_END)


def _eviction_row(block: RawBlock) -> RawBlock:
    return {
        "type": "block_evicted",
        "evicted_block_ts": block.get("ts", ""),
        "evicted_block_source": source_of(block),
        "evicted_block_content": content_of(block),
        "source_ref": _JOURNAL_REF,
    }


def _write(path: Path, data: bytes, like: Path) -> None:
    mode = _mode_of(like)
    with open(path, "xb", opener=_opener_with_mode(mode)) as file:
        if mode is not None:
            # The umask may have cleared some of the mode's bits.
            path.chmod(mode)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _mode_of(path: Path) -> int | None:
    """The file's permissions. A new file takes those of the scratchpad's other files, as it holds the same text."""
    for one in (path, path.with_name(BLOCKS), path.with_name(MARKDOWN)):
        with suppress(FileNotFoundError):
            return stat.S_IMODE(one.stat().st_mode)
    return None


def _opener_with_mode(mode: int | None) -> Callable[[str, int], int]:
    return lambda path, flags: os.open(path, flags, 0o666 if mode is None else mode)


def _temporary_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.tmp.{os.getpid()}.{threading.get_ident()}.{secrets.token_hex(4)}")


def _now() -> str:
    return datetime.now(UTC).isoformat()
