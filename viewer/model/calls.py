"""Tool calls as the history and the rules see them."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from msgspec import to_builtins

from viewer.limits import SUMMARY_CHARS
from viewer.model.blocks import Block
from viewer.model.secrets import FileResult, Hop, Trail
from viewer.model.touches import folder_of

# Text is not cut inside a word up to this length.
UNBROKEN_CHARS = 64
_WORD_CHARS = "".join(map(chr, range(ord("!"), ord("~") + 1)))
_FIELD_CHARS = "".join(char for char in _WORD_CHARS if char not in "?&=,;:\"'")


@dataclass(slots=True)
class Call:
    tool: str
    # Seconds since 1970, in the log's time. If `timed` is false, the call matches no time window.
    at: float
    verdict: str = "allow"
    args: dict[str, Any] = field(default_factory=dict)
    kind: str = "other"
    target: str = ""
    outcome: str = "ok"
    effects: list[tuple[str, str]] = field(default_factory=list)
    session: str = ""
    block: str = ""
    order: int = 0
    timed: bool = True
    shown_outcome: str = "ok"
    sender: str | None = None
    context: dict[str, Any] | None = None
    tests: str | None = None
    shown_result: str = ""
    plumbing: bool = False
    # For a shell call: each effect's `start`, and the branch that the log last named.
    starts: list[int] = field(default_factory=list)
    branch: str | None = None
    # Where it ran.
    folder: str | None = None
    # What its output says of secrets: each `Sighting` as JSON, and the block's `secret_files`.
    secrets: list[Any] = field(default_factory=list)
    secret_files: dict[str, FileResult] = field(default_factory=dict)
    # What it does with secrets. This depends on earlier calls, so the matcher sets it.
    trails: list[Trail] = field(default_factory=list, compare=False)

    def __post_init__(self) -> None:
        self.verdict = self.verdict.lower()

    @property
    def time(self) -> datetime | None:
        return datetime.fromtimestamp(self.at, UTC) if self.timed else None

    @property
    def failed(self) -> bool:
        return self.tests == "failed" or (self.outcome == "error" and self.shown_outcome != "benign")

    @property
    def summary(self) -> str:
        return one_line(self.target or ", ".join(f"{name}={self.args[name]}" for name in sorted(self.args)))

    def only(self, effects: list[int]) -> "Call":
        """A copy with the effects at these positions."""
        starts = [self.starts[at] for at in effects] if self.starts else []
        kept = [self.effects[at] for at in effects]
        trails = [one for one in self.trails if self._effects_in(one) <= {None, *map(tuple, kept)}]
        return replace(self, effects=kept, starts=starts, trails=trails)

    def made(self, hop: Hop) -> bool:
        return (hop.session, hop.block) == (self.session, self.block)

    def _effects_in(self, trail: Trail) -> set[tuple[str, str] | None]:
        return {hop.effect for hop in trail.hops if self.made(hop)}

    def reference(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("session", "block", "time", "tool", "summary")}


def call_of(session: str, block: Block, at: float, cwd: str | None) -> Call:
    return Call(block.tool or "", at, verdict_of(block), block.args or {}, *facts_of(session, block, cwd))


def verdict_of(block: Block) -> str:
    return block.verdict or ("block" if block.outcome == "denied" else "allow")


def facts_of(session: str, block: Block, cwd: str | None) -> tuple[Any, ...]:
    """The fields of `Call` that follow its arguments."""
    effects = [(effect.kind, effect.target) for effect in block.effects or ()]
    where = (session, block.id, block.order, block.time is not None)
    # No log records a sender or a context.
    later = (None, None, block.tests, block.shown_result, bool(block.plumbing))
    starts = [effect.start for effect in block.effects or ()] if block.kind == "shell" else []
    place = (starts, block.branch, folder_of(block, cwd) if effects else None)
    secrets = (to_builtins(block.secrets) if block.secrets else [], block.secret_files or {})
    return block.kind, block.target, block.outcome, effects, *where, block.shown_outcome, *later, *place, *secrets


def one_line(text: str, most: int = SUMMARY_CHARS) -> str:
    line = " ".join(whole_words(text, most * 8).split())
    return line if len(line) <= most and len(text) <= most * 8 else whole_words(line, most - 1).rstrip() + "…"


def whole_words(text: str, most: int) -> str:
    """The start of the text, cut between words, because a part of a secret would not be recognised and masked.

    A longer word, such as an address, is cut after one of its last separators if it has any.
    """
    if len(text) <= most or not "!" <= text[most] <= "~":
        return text[:most]
    end = text[max(0, most - UNBROKEN_CHARS) : most]
    before_word = end.rstrip(_WORD_CHARS) or end.rstrip(_FIELD_CHARS) or end[: end.rfind("/") + 1] or end
    return text[: most - len(end) + len(before_word)]
