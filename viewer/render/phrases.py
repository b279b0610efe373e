"""Numbers and facts in words, the same on the page and in the terminal."""

import re

from viewer.model.blocks import Block, Gap
from viewer.model.cost import Cost
from viewer.model.hits import Hit
from viewer.model.search import COLOUR
from viewer.model.sessions import Session
from viewer.model.status import UNREACHABLE, StatusReport

PREVIEW_LINES = 6
PREVIEW_CHARS = 900
CLOSING_CHARS = 300
# Lines that tend to name a failure's cause, the most telling first.
_CAUSES = (
    r"^(FAILED \S+::|E {3}|--- FAIL|panic:|fatal:|● .* › ).*",
    r"^ {0,8}(\w*(Error|Exception)\b.{0,20}:|\S{0,200} ?error(\[\w+\]| TS\d+)?:|\S{1,200}:\d+:\d+: ).*",
)
_SPEAKERS = {"user": "You", "assistant": "Agent", "thinking": "Thinking", "question": "Question", "duration": "Turn"}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 48 * 60:
        return f"{minutes // 1440} d {minutes // 60 % 24} h"
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def compact(number: int) -> str:
    for size, letter in ((10**9, "G"), (10**6, "M"), (10**3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.{1 if number < size * 100 else 0}f}".removesuffix(".0") + letter
    return str(number)


def status_words(report: StatusReport) -> str:
    if report.status == "unknown":
        return "status unknown" if report.reason == UNREACHABLE else "no recent activity"
    return report.status if report.certain else f"probably {report.status}"


def context_use(session: Session) -> str:
    """A percentage if the log gives the window's size, otherwise a count."""
    tokens, window = session.context_tokens or 0, session.context_window
    return f"{tokens / window:.0%} context" if window else f"{compact(tokens)} tokens in context"


def last_lines(output: str) -> str:
    lines = output.rstrip()[-PREVIEW_CHARS:].split("\n")[-PREVIEW_LINES:]
    end = "\n".join(lines)
    return end if len(end) == len(output.rstrip()) else f"…\n{end}"


def outcome_phrase(block: Block) -> str:
    """A row's mark and the words beside it, as text."""
    words = block.shown_result if block.shown_result not in (block.shown_outcome, "failed") else None
    return f"[{block.shown_outcome}] {' · '.join(filter(None, [block.label, words]))}".rstrip()


def failure_reason(output: str, kind: str | None) -> str:
    """The part of a failed call's output that most likely says why."""
    output = COLOUR.sub("", output).strip()
    if kind != "shell":
        # A tool's own message starts with the cause.
        return output
    named = (re.search(cause, output, re.MULTILINE) for cause in _CAUSES)
    return found[0] if (found := next(filter(None, named), None)) else output.rpartition("\n")[2]


def log_damage(sessions: list[Session]) -> str:
    """What is missing from the logs of these sessions, or "" if nothing is."""
    lines = sum(one.problem_count for one in sessions)
    parts = [f"{counted(lines, 'line')} could not be read"] if lines else []
    return "; ".join([*parts, *sorted({f"log {one.rewrite.how}" for one in sessions if one.rewrite})])


def closing_words(reply: str, most: int = CLOSING_CHARS) -> str:
    """The end of a reply, where an agent asks what to do next, on one line. Mask the reply first."""
    # On one line a table is unreadable, and the marks of headings, code blocks and bold text are noise.
    reply = re.sub(r"(?m)(?:^ *\|.*(?:\n|\Z)){2,}", "[table]\n", reply)
    reply = re.sub(r"(?m)^(?:#{2,6} | *```\w*\s)|^ *```\Z", "", reply)
    line = " ".join(re.sub(r"(?<!\S)\*\*(\S[^*\n]*)\*\*", r"\1", reply).split())
    if len(line) <= most:
        return line
    end = line[2 - most :]
    # It starts at a sentence if that costs less than half of it, and otherwise at a word.
    start = re.search(r"[.!?:] (?=\w)", end[: most // 2]) or re.search(" ", end[: most // 2])
    return f"… {end[start.end() if start else 0 :]}"


def gap_summary(gap: Gap) -> str:
    before, after = gap.tokens_before or 0, gap.tokens_after or 0
    lost = [counted(gap.blocks, "block")] if gap.blocks else []
    lost += [f"{compact(before - after)} tokens"] if 0 < after < before else []
    summary = f"{' and '.join(lost)} left the context" if lost else ""
    if not before:
        return summary
    sizes = f"{compact(before)} → {compact(after)} tokens" if after else f"it held {compact(before)} tokens"
    return f"{summary} ({sizes})" if summary else sizes


def verdict_phrase(hit: Hit) -> str:
    """Only the log or a stored decision can say "blocked"."""
    if hit.decision:
        return hit.decision
    if hit.logged_verdict == "block":
        return "blocked"
    if hit.logged_verdict == hit.verdict:
        return "redacted" if hit.verdict == "redact" else "approval asked"
    return {"approve": "would ask for approval", "warn": "warning"}.get(hit.verdict, f"would {hit.verdict}")


def masking_note(masked: bool) -> str:
    return "Secrets are masked, as best we can: read it before you share it." if masked else "Secrets are not masked."


def dollars(amount: float | None) -> str:
    return "no price" if amount is None else "under $0.01" if amount < 0.005 else f"${amount:,.2f}"


def speaker(block: Block) -> str:
    return _SPEAKERS.get(block.type) or block.label or "Note"


def cost_caveat(cost: Cost) -> str:
    """What a reader must know about a total: what it leaves out, and whose figure it is."""
    parts = []
    if cost.unpriced_tokens:
        unpriced = counted(cost.unpriced_tokens, "token")
        parts.append(f"for {unpriced}" if cost.dollars is None else f"without {unpriced} that have no price")
    if cost.logged_dollars:
        share = "" if cost.logged_dollars >= (cost.dollars or 0) * 0.9999 else f"{dollars(cost.logged_dollars)} of it "
        parts.append(f"{share}from the agent's own figure")
    return "; ".join(parts)
