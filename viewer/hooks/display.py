"""All that a reported call would do, laid out for a person to judge. No argument is left out or cut."""

import json
from typing import Literal, NamedTuple

from viewer.agents.records import mapping, mappings, sequence, text
from viewer.hooks.calls import ReportedCall
from viewer.limits import APPROVAL_CHARS

# The arguments that a diff stands for.
_EDIT_ARGUMENTS = ("file_path", "content", "old_string", "new_string")


class Part(NamedTuple):
    label: str
    text: str
    form: Literal["main", "diff", "argument"]


class Option(NamedTuple):
    label: str
    description: str


class AskedQuestion(NamedTuple):
    text: str
    options: list[Option]
    takes_several: bool


class Display(NamedTuple):
    parts: list[Part]
    questions: list[AskedQuestion]
    is_too_long: bool


def display_of(call: ReportedCall) -> Display:
    block, parts = call.block, list[Part]()
    args = dict(block.args or {})
    questions = [_question(one) for one in mappings(args.pop("questions", None))] if block.type == "question" else []
    if diffs := call.protocol.edits(block):
        parts += [Part(diff.path, diff.text, "diff") for diff in diffs]
        args = {name: value for name, value in args.items() if name not in _EDIT_ARGUMENTS}
    for name, value in args.items():
        shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1)
        if name == "patch":
            parts.append(Part("", shown, "diff"))
        elif shown == block.target or name == "plan":
            parts.insert(0, Part(name, shown, "main"))
        else:
            parts.append(Part(name, shown, "argument"))
    size = sum(len(part.text) for part in parts) + len(str(questions))
    return Display(parts, questions, False) if size <= APPROVAL_CHARS else Display([], [], True)


def _question(asked: dict[str, object]) -> AskedQuestion:
    options = [
        Option(text(one) or text(mapping(one).get("label")), text(mapping(one).get("description")))
        for one in sequence(asked.get("options"))
    ]
    return AskedQuestion(text(asked.get("question") or asked.get("title")), options, asked.get("multiSelect") is True)
