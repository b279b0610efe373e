"""The review of a session or a turn: what it changed, how its tests went, and what else it did."""

from typing import Literal, NamedTuple

from viewer.model.blocks import Block, PlanStep
from viewer.model.calls import Call
from viewer.model.hits import Hit
from viewer.queries.file_story import Prompt, prompts_behind
from viewer.queries.summary import SessionBlock
from viewer.render.phrases import counted
from viewer.review.actions import Action, action_of, commands_of
from viewer.review.changes import Changes
from viewer.review.file_history import FileHistory
from viewer.review.hunks import Hunk
from viewer.review.paths import is_temporary, relative
from viewer.review.runs import TestRuns, runs_in
from viewer.review.scope import Scope
from viewer.store.hits import HitFilter
from viewer.store.store import Store

LISTED_HITS = 100


class TracedHunk(NamedTuple):
    hunk: Hunk
    calls: list[SessionBlock]
    # Which of the file's separate parts it is in, from 1.
    part: int


class Caveat(NamedTuple):
    text: str
    call: SessionBlock


class FileChange(NamedTuple):
    path: str
    # Relative to the session's folder, if it is in there.
    name: str
    first_name: str
    status: Literal["added", "changed", "deleted", "moved", "created and deleted", "unchanged"]
    hunks: list[TracedHunk]
    caveats: list[Caveat]
    temporary: bool

    @property
    def complete(self) -> bool:
        return not self.caveats

    @property
    def added(self) -> int:
        return sum(one.hunk.size("+") for one in self.hunks)

    @property
    def removed(self) -> int:
        return sum(one.hunk.size("-") for one in self.hunks)

    @property
    def diff(self) -> str:
        """In git's format, with a header for each part. Line ends in a name are escaped, so it cannot forge a line."""
        old, new = (name.lstrip("/").translate({10: "\\n", 13: "\\r"}) for name in (self.first_name, self.name))
        before, after, facts = f"a/{old}", f"b/{new}", ""
        if self.status == "added":
            old, before, facts = new, "/dev/null", "new file mode 100644\n"
        elif self.status == "deleted":
            new, after, facts = old, "/dev/null", "deleted file mode 100644\n"
        elif self.status == "moved":
            facts = f"rename from {old}\nrename to {new}\n"
        header = f"diff --git a/{old} b/{new}\n{facts}"
        if not self.hunks:
            return header if self.status == "moved" or (facts and self.complete) else ""
        parts = dict.fromkeys(one.part for one in self.hunks)
        texts = ("".join(str(one.hunk) for one in self.hunks if one.part == part) for part in parts)
        return header + "".join(f"--- {before}\n+++ {after}\n{text}" for text in texts)


class Review(NamedTuple):
    scope: Scope
    files: list[FileChange]
    # These two are set apart from `files`. The edits of an unchanged file cancel out.
    temporary: list[FileChange]
    unchanged: list[FileChange]
    tests: TestRuns
    actions: list[Action]
    hits: list[Hit]
    hit_count: int
    todos: list[PlanStep]
    closing: Block | None
    # Why the review as a whole may lack something.
    warnings: list[str]

    @property
    def added(self) -> int:
        return sum(file.added for file in self.files)

    @property
    def removed(self) -> int:
        return sum(file.removed for file in self.files)


class Origin(NamedTuple):
    """Why a call was made."""

    call: SessionBlock
    prompts: list[Prompt]
    words: Block | None


def review_of(store: Store, scope: Scope, places: list[str]) -> Review:
    calls, changes, actions = list(scope.calls(store)), Changes(store, scope, places), []
    for call in calls:
        changes.add(call)
        actions += [action_of(*found, *scope.block_of(store, call)) for found in commands_of(call).items()]
    changes.mark_other_sessions()
    files = [_file_change(path, history, changes.calls, scope.cwd) for path, history in sorted(changes.files.items())]
    lasting = [file for file in files if not file.temporary]
    wanted = HitFilter(list(scope.family), dismissed=False, since=scope.since, before=scope.until)
    return Review(
        scope=scope,
        files=[file for file in lasting if file.status != "unchanged"],
        temporary=[file for file in files if file.temporary],
        unchanged=[file for file in lasting if file.status == "unchanged"],
        tests=runs_in(calls, scope.cwd),
        actions=actions,
        hits=store.hits.latest(wanted, LISTED_HITS),
        hit_count=store.hits.count(wanted),
        todos=_unfinished_steps(store, scope),
        closing=_closing_words(store, scope),
        warnings=_warnings(store, scope, calls),
    )


def origin_of(store: Store, call: SessionBlock) -> Origin:
    before = store.blocks.before(call.session.id, call.block.order, 1, "prose")
    words = before[0] if before and before[0].type == "assistant" else None
    return Origin(call, prompts_behind(store, *call), words)


def _file_change(path: str, history: FileHistory, calls: list[SessionBlock], cwd: str | None) -> FileChange:
    hunks = [
        TracedHunk(net.hunk, [calls[number] for number in sorted(net.edits)], part)
        for part, composition in enumerate(history.parts, 1)
        for net in composition.hunks()
    ]
    caveats = [Caveat(reason.text, calls[reason.call]) for reason in history.reasons]
    file = FileChange(
        path, relative(path, cwd), relative(history.first_path, cwd), "changed", hunks, caveats, is_temporary(path, cwd)
    )
    if history.created and history.deleted:
        return file._replace(status="created and deleted", hunks=[], caveats=[], temporary=True)
    if history.created or history.deleted:
        return file._replace(status="added" if history.created else "deleted")
    if path != history.first_path:
        return file._replace(status="moved")
    return file if hunks or caveats else file._replace(status="unchanged")


def _unfinished_steps(store: Store, scope: Scope) -> list[PlanStep]:
    plans = store.blocks.notes(scope.session.id, "plan", scope.last_order, 1)
    return [step for plan in plans for step in plan.plan or () if step.status not in ("completed", "cancelled")]


def _closing_words(store: Store, scope: Scope) -> Block | None:
    """The last reply, unless a prompt or a question came after it."""
    last = store.blocks.before(scope.session.id, scope.last_order + 1, 1, "prose")
    return last[0] if last and last[0].type == "assistant" and last[0].order > scope.first_order else None


def _warnings(store: Store, scope: Scope, calls: list[Call]) -> list[str]:
    family, is_latest = scope.family.values(), scope.next_prompt is None
    started = {(call.session, call.block) for call in calls if call.kind == "agent" and call.outcome == "ok"}
    unseen = len(started - {(one.parent, one.parent_block) for one in family})
    conditions = {
        f"The work of {counted(unseen, 'sub-agent')} is left out, since no log of it was found.": bool(unseen),
        "The log is still being read.": any(one.read_share < 1 for one in family),
        "The agent is still at work.": is_latest and any(one.status in ("working", "waiting") for one in family),
        "Some lines of the log could not be read.": any(one.problem_count for one in family),
        "A rule timed out, so hits may be missing.": bool(store.hits.incomplete(list(scope.family))),
    }
    return [warning for warning, holds in conditions.items() if holds]
