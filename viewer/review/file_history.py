"""One file through a review: its net diff so far, and the reasons why that may not be all that happened to it."""

from contextlib import suppress
from typing import NamedTuple

from viewer.model.blocks import Diff, EditSource
from viewer.review.composition import Composition, Misfit
from viewer.review.heredocs import Heredoc
from viewer.review.hunks import lines_of

BY_COMMAND = "A command changed it, and the log does not show how."
BY_FAILED = "A command that did not end well may have changed it."
MAYBE_BY_COMMAND = "A later command may have changed it."
BY_OTHER_SESSION = "Another session changed it in the same time."
OUTSIDE = "Something else changed it between two edits. That change is in this diff too."
MISFIT = "An edit does not fit what the earlier ones left, so the diff is in separate parts."
OVERWRITTEN = "It was written whole, and the log does not hold what it replaced."
MAYBE_NEW = "A command wrote it whole, and the log does not say whether that replaced a file."
DELETED_UNSEEN = "The log does not hold what was deleted."
EVERYWHERE = "An edit replaced every match, and the log does not say how many there were."
NO_DIFF = "The log does not show what this call changed."
SHORTENED = "Only the start of a long edit is known, since the log cannot be read."
REWOUND = "The conversation was rewound past an edit, which may have restored the file."
NO_RESULT = "The log has no result for an edit, which is left out."


class Reason(NamedTuple):
    text: str
    # The number of the first call that gave it.
    call: int


class FileHistory:
    def __init__(self, path: str) -> None:
        self.first_path = path
        # More than one if the edits do not fit together.
        self.parts: list[Composition] = []
        self.calls: list[int] = []
        # Whether the file is known to have been there before its first change.
        self.existed = False
        self.created = self.deleted = False
        self._reasons: dict[str, int] = {}
        # These are dropped if a later edit shows that the file is as expected.
        self._doubts: dict[str, int] = {}

    @property
    def reasons(self) -> list[Reason]:
        return [Reason(*pair) for pair in (self._doubts | self._reasons).items()]

    def note(self, reason: str, call: int) -> None:
        self._reasons.setdefault(reason, call)

    def doubt(self, reason: str, call: int) -> None:
        (self._doubts if self.parts else self._reasons).setdefault(reason, call)

    def edit(self, diff: Diff, call: int) -> None:
        source, edits = diff.source or EditSource(), frozenset([call])
        if diff.omitted_lines:
            self.note(SHORTENED, call)
        if not (self.parts or self.calls or self.existed):
            self.created = not source.before and diff.text.startswith("@@ -0,0 ")
        if self.created and not self.parts:
            self.parts.append(Composition(""))
        if source.before is not None:
            self._confirm(source.before, call)
        if source.after is not None:
            if not (self.parts and self.parts[-1].is_whole):
                self.parts = [Composition("")]
                self.note(OVERWRITTEN, call)
            self.parts[-1].overwrite(source.after, edits)
            self._doubts.clear()
        else:
            self._apply(diff, call)
            if source.everywhere and not self.parts[-1].is_whole:
                self.note(EVERYWHERE, call)
        self.calls.append(call)
        self.deleted = False

    def write(self, heredoc: Heredoc, call: int) -> None:
        if heredoc.appends and self.parts and not self.parts[-1].is_whole:
            # The file's end is not known, and lines with no place would cost the other hunks their numbers.
            self.change_unseen(BY_COMMAND, call)
            return
        if heredoc.appends:
            rows = "".join(f"\n+{line.removesuffix(chr(10))}" for line in lines_of(heredoc.text))
            self.edit(Diff(self.first_path, f"@@{rows}", 0, 0), call)
            return
        if not (self.parts or self.calls or self.existed):
            # Unlike an agent's own tool, a shell replaces a file that was never read.
            self.parts.append(Composition(""))
            self.note(MAYBE_NEW, call)
        self.edit(Diff(self.first_path, "", 0, 0, source=EditSource(after=heredoc.text)), call)

    def change_unseen(self, reason: str, call: int) -> None:
        self.doubt(reason, call)
        self.calls.append(call)
        self.deleted = False

    def delete(self, call: int) -> None:
        if self.parts and self.parts[-1].is_whole:
            self.parts[-1].overwrite("", frozenset([call]))
            self._doubts.clear()
        else:
            self.parts, self._reasons, self._doubts = [], {DELETED_UNSEEN: call}, {}
        self.calls.append(call)
        self.deleted = True

    def _confirm(self, content: str, call: int) -> None:
        if not self.parts:
            self.parts.append(Composition(content))
            return
        try:
            self.parts[-1].confirm(content)
        except Misfit:
            if self.parts[-1].is_whole:
                self.parts[-1].overwrite(content, frozenset())
                self.note(OUTSIDE, call)
            else:
                self.parts.append(Composition(content))
                self.note(MISFIT, call)
        self._doubts.clear()

    def _apply(self, diff: Diff, call: int) -> None:
        if self.parts:
            with suppress(Misfit):
                return self.parts[-1].apply(diff, frozenset([call]))
            self.note(MISFIT, call)
        self.parts.append(Composition())
        try:
            self.parts[-1].apply(diff, frozenset([call]))
        except Misfit:
            self.note(NO_DIFF, call)
        return None
