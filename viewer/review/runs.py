"""The last run of each test command, and the edits made since."""

import threading
from collections.abc import Iterable
from typing import NamedTuple

from cachetools import LRUCache, cached

from viewer.model.calls import Call
from viewer.model.touches import full_path
from viewer.render.phrases import counted
from viewer.review.actions import rewrites_files
from viewer.review.paths import is_temporary
from viewer.review.scope import scope_of
from viewer.shell.runners import STATUS_HIDDEN
from viewer.status.turns import Turn
from viewer.store.store import Store


class TestRun(NamedTuple):
    command: str
    call: Call
    # How many calls changed, or may have changed, a project's file after it began.
    edits_since: int

    @property
    def result(self) -> str:
        return self.call.tests or "unknown"

    @property
    def words(self) -> str:
        return self.call.shown_result or {"unknown": "result not known"}.get(self.result, self.result)

    @property
    def since(self) -> str:
        return f"{counted(self.edits_since, 'edit') if self.edits_since else 'no edit'} since"


class TestRuns(NamedTuple):
    # One for each command, latest first.
    runs: list[TestRun]
    edit_count: int

    @property
    def result(self) -> str:
        return self.runs[0].result if self.runs else "none"

    @property
    def also_failing(self) -> int:
        """How many other commands last failed with no edit since. A runner that could not start does not count."""
        return sum(run.result == "failed" and not run.edits_since and "failed" in run.words for run in self.runs[1:])

    @property
    def passed_after_last_edit(self) -> bool:
        return self.result == "passed" and not self.runs[0].edits_since and not self.also_failing

    def __str__(self) -> str:
        if not self.runs:
            return "no test run"
        others = f"; {counted(self.also_failing, 'other test command')} failed" if self.also_failing else ""
        return f"last test run: {self.runs[0].words}; {self.runs[0].since}{others}"


@cached(LRUCache(100), key=lambda store, turn: (turn.session.id, turn.session.cursor), lock=threading.Lock())
def runs_in_turn(store: Store, turn: Turn) -> TestRuns:
    """Cached, since the home page is rendered again after each change."""
    scope = scope_of(store, turn.session, store.blocks.at_order(turn.session.id, turn.order))
    return runs_in(scope.calls(store), scope.cwd)


def runs_in(calls: Iterable[Call], cwd: str | None) -> TestRuns:
    """`calls` are in the order of time."""
    edits = 0
    last: dict[tuple[str, str | None], tuple[Call, int]] = {}
    for call in (call for call in calls if call.outcome != "denied" and not call.plumbing):
        effects = list(zip(call.effects, call.starts or [0] * len(call.effects), strict=True))
        tests = {target.removesuffix(STATUS_HIDDEN): start for (kind, target), start in effects if kind == "test"}
        changes = [start for (kind, target), start in effects if _changes_project(call, kind, target, cwd)]
        edits += bool(changes)
        if tests or call.tests:
            # In one command line, an edit comes after the tests only if it stands after them.
            ends_with_edit = bool(tests and changes) and max(changes) > max(tests.values())
            key = ("; ".join(tests) or call.target, call.folder)
            last.pop(key, None)
            last[key] = (call, edits - ends_with_edit)
    runs = [TestRun(command, call, edits - done) for (command, _), (call, done) in reversed(last.items())]
    return TestRuns(runs, edits)


def _changes_project(call: Call, effect: str, target: str, cwd: str | None) -> bool:
    if rewrites_files(call, effect, target):
        return True
    if effect not in ("write", "delete", "discard") or not (call.kind == "shell" or call.outcome == "ok"):
        return False
    return not is_temporary(full_path(target, call.folder), cwd)
