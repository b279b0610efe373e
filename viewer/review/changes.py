"""Follows a review's calls in order, and gives each file that they changed its history."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress

from viewer.model.blocks import FROM_INPUT, Block, Diff
from viewer.model.calls import Call
from viewer.model.touches import Move, full_path, moves_of
from viewer.queries.summary import SessionBlock
from viewer.review import file_history as reasons
from viewer.review.actions import rewrites_files
from viewer.review.file_history import FileHistory
from viewer.review.heredocs import heredocs_in
from viewer.review.paths import is_named_by, is_within
from viewer.review.scope import Scope
from viewer.sources.raw_records import RawRecords, Unavailable
from viewer.store.store import Store

_CHANGES = ("write", "delete", "discard")


class Changes:
    def __init__(self, store: Store, scope: Scope, places: list[str]) -> None:
        """`places` are the folders from which logs may be read."""
        self._store, self._scope, self._places = store, scope, places
        self._records: dict[str, RawRecords] = {}
        self._read: set[str] = set()
        self.files: dict[str, FileHistory] = {}
        # Histories name a call by its index in this list.
        self.calls: list[SessionBlock] = []

    def add(self, call: Call) -> None:
        if call.plumbing or call.outcome == "denied" or (call.kind != "shell" and call.outcome == "error"):
            return
        if any(kind in _CHANGES or rewrites_files(call, kind, target) for kind, target in call.effects):
            number, block = len(self.calls), self._scope.block_of(self._store, call).block
            self.calls.append(SessionBlock(self._scope.family[call.session], block))
            (self._add_command if call.kind == "shell" else self._add_edit)(call, block, number)
        elif call.kind == "read" and call.outcome == "ok":
            self._read.update(full_path(target, call.folder) for _, target in call.effects)

    def mark_other_sessions(self) -> None:
        family, sessions, blocks = list(self._scope.family), self._store.sessions, self._store.blocks
        for path, history in self.files.items():
            times = [time.timestamp() for call in history.calls if (time := self.calls[call].block.time)]
            other = times and self._store.touches.changed_by_others(path, family, min(times), max(times))
            if other and (session := sessions.get(other[0])) and (block := blocks.at_order(*other)):
                history.note(reasons.BY_OTHER_SESSION, len(self.calls))
                self.calls.append(SessionBlock(session, block))

    def _add_edit(self, call: Call, block: Block, number: int) -> None:
        effects = [(kind, full_path(target, call.folder)) for kind, target in call.effects if kind in _CHANGES]
        if call.outcome != "ok":
            # It may have been made, unless the agent is known to have stopped it.
            for _, path in effects if call.outcome == "unfinished" else ():
                self._history(path).note(reasons.NO_RESULT, number)
            return
        diffs: dict[str, list[Diff]] = {}
        for diff in self._whole_diffs(call, block):
            diffs.setdefault(full_path(diff.path, call.folder), []).append(diff)
        if len(effects) == len(diffs) == 1:
            # The result may name the file by another path, such as one without symbolic links.
            diffs = {effects[0][1]: next(iter(diffs.values()))}
        moves = {move.source: move for move in moves_of(block, self._scope.family[call.session].cwd)}
        for kind, path in effects:
            if kind == "delete" and path in moves:
                self._move(moves[path], number)
                continue
            history = self._history(path)
            for diff in diffs.get(path, ()):
                history.edit(diff, number)
            if kind == "delete":
                history.delete(number)
            elif path not in diffs:
                history.change_unseen(reasons.NO_DIFF, number)
            if block.state == "rewound":
                history.doubt(reasons.REWOUND, number)

    def _add_command(self, call: Call, block: Block, number: int) -> None:
        moves = {
            move.source: move for move in moves_of(block, self._scope.family[call.session].cwd) if call.outcome == "ok"
        }
        targets = {move.target for move in moves.values()}
        # A shell goes on after a redirection that failed, and names the file in its message.
        heredocs = heredocs_in(call.target) if call.outcome == "ok" else {}
        heredocs = {name: one for name, one in heredocs.items() if f"{name}: " not in block.last_output}
        for kind, target in call.effects:
            path = full_path(target, call.folder)
            if rewrites_files(call, kind, target):
                for history in self.files.values():
                    history.doubt(reasons.MAYBE_BY_COMMAND, number)
            elif kind not in _CHANGES or target.endswith(FROM_INPUT) or (kind == "write" and path in targets):
                continue
            elif kind == "write" and (heredoc := heredocs.get(posixpath.basename(target))):
                self._history(path).write(heredoc, number)
            elif kind == "delete" and path in moves:
                self._move(moves[path], number)
            elif kind == "delete" and call.outcome == "ok":
                for history in list(self._named_by(path)) or [self._history(path)]:
                    history.delete(number)
            else:
                for history in list(self._named_by(path)) or ([] if kind == "discard" else [self._history(path)]):
                    history.change_unseen(reasons.BY_COMMAND if call.outcome == "ok" else reasons.BY_FAILED, number)

    def _move(self, move: Move, number: int) -> None:
        source, target = move
        if posixpath.splitext(source)[1] and not posixpath.splitext(target)[1]:
            # The target is taken for a folder.
            target = posixpath.join(target, posixpath.basename(source))
        for path in [path for path in self.files if is_within(path, source)] or [source]:
            history, moved = self._history(path), target + path[len(source) :]
            history.calls.append(number)
            history.existed = not history.created
            if (replaced := self.files.get(moved)) and replaced is not history and not replaced.deleted:
                history.note(reasons.OVERWRITTEN, number)
            self.files[moved] = self.files.pop(path)

    def _named_by(self, operand: str) -> Iterator[FileHistory]:
        return (history for path, history in self.files.items() if history.calls and is_named_by(path, operand))

    def _history(self, path: str) -> FileHistory:
        if path not in self.files:
            self.files[path] = FileHistory(path)
            self.files[path].existed = path in self._read
        return self.files[path]

    def _whole_diffs(self, call: Call, block: Block) -> list[Diff]:
        """From the log, which holds more of an edit than the index does."""
        if call.session not in self._records:
            self._records[call.session] = RawRecords(self._store, self._scope.family[call.session], self._places)
        with suppress(Unavailable):
            return self._records[call.session].result(block).diffs or block.diffs or []
        return block.diffs or []
