"""What a block's row and fold show, beyond what the block itself holds."""

import json
from typing import NamedTuple

from msgspec.structs import replace

from viewer.limits import SHOWN_ARGUMENT_CHARS
from viewer.model.blocks import Block, Diff
from viewer.model.sessions import Session
from viewer.model.touches import touches_of
from viewer.render.ansi import masked_line, masked_start
from viewer.render.secrets import value_with_placeholders

# A fold this small comes with the page, so that it opens offline and the browser's own find sees it.
INLINE_CHARS = 1_500
TARGET_CHARS = 300
LINKED_FILES = 3
# How much of a command or a diff is shown outside its call's fold.
EXCERPT_LINES, EXCERPT_CHARS = 10, 1_000


class Argument(NamedTuple):
    name: str
    text: str
    language: str


def short_target(target: str, cwd: str | None) -> str:
    for separator in "/\\":
        target = target.removeprefix(cwd.rstrip(separator) + separator) if cwd else target
    return masked_line(target, TARGET_CHARS)


def first_lines(text: str) -> tuple[str, int]:
    """The start of a text, and how many characters follow. Secrets are found first, as the cut could split one."""
    whole = masked_start(text, EXCERPT_CHARS * 8)
    start = "\n".join(whole[:EXCERPT_CHARS].split("\n")[:EXCERPT_LINES])
    return start, len(whole) - len(start) + len(text[EXCERPT_CHARS * 8 :])


def diff_start(diff: Diff) -> Diff:
    start, more = first_lines(diff.text)
    omitted = diff.omitted_lines + diff.text.count("\n") - start.count("\n")
    return replace(diff, text=f"{start}…" if more and len(start) == EXCERPT_CHARS else start, omitted_lines=omitted)


def arguments_of(block: Block) -> list[Argument]:
    shown = [Argument("$", block.target, "bash")] if block.kind == "shell" and block.target else []
    for name, value in sorted(block.shown_args.items()):
        if isinstance(value, str):
            shown.append(Argument(name, value_with_placeholders(name, value), "javascript" if name == "script" else ""))
        else:
            shown.append(Argument(name, json.dumps(value, indent=2, ensure_ascii=False, sort_keys=True), "json"))
    return shown


def is_small(block: Block) -> bool:
    texts = [block.output or "", *(diff.text for diff in block.diffs or []), *(one.text for one in arguments_of(block))]
    return sum(map(len, texts)) <= INLINE_CHARS


def is_cut(block: Block) -> bool:
    long_argument = any(len(argument.text) > SHOWN_ARGUMENT_CHARS for argument in arguments_of(block))
    return block.is_shortened or long_argument


def added_text(block: Block) -> str:
    return "\n".join(line[1:] for diff in block.diffs or [] for line in diff.text.split("\n") if line.startswith("+"))


def files_of(session: Session, block: Block) -> list[str]:
    """The first few files that a call touched, with changed files before read ones."""
    if block.kind == "search":
        return []
    touches = sorted(touches_of(block, session.cwd), key=lambda touch: touch.how == "read")
    return list(dict.fromkeys(touch.path for touch in touches if not touch.pattern))[:LINKED_FILES]
