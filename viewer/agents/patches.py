"""The patches of the `apply_patch` tool, which OpenAI's models use in several agents."""

import re

from viewer.agents import diffs
from viewer.agents.records import Json
from viewer.agents.results import shortened
from viewer.agents.vocabulary import describe, with_memories, writing
from viewer.model.blocks import Block, Diff, Effect

_PATCHED_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.*)\n?(?:\*\*\* Move to: (.*)\n)?", re.MULTILINE)


def describe_patch(block: Block, name: str, args: Json, patch: str) -> None:
    effects = []
    for action, path, moved in _PATCHED_FILE.findall(patch.replace("\r\n", "\n")):
        effects.append(Effect(kind="delete" if action == "Delete" or moved else "write", target=path))
        effects += [Effect(kind="write", target=moved, moved_from=path)] if moved else []
    describe(block, name, writing(), args, ", ".join(dict.fromkeys(effect.target for effect in effects)))
    block.effects, block.diffs = with_memories(effects), shortened(requested_edits(patch))


def requested_edits(patch: str) -> list[Diff]:
    """A patch names its hunks by a line of context, not by number."""
    _, *fields = _PATCHED_FILE.split(patch.replace("\r\n", "\n").partition("\n*** End Patch")[0])
    edits = []
    for action, path, moved, body in zip(*[iter(fields)] * 4, strict=True):
        lines = [line for line in body.rstrip("\n").split("\n") if body and not line.startswith("***")]
        if action == "Add":
            edits.append(diffs.from_new_file(path, "".join(f"{line[1:]}\n" for line in lines)))
        else:
            hunks = ["@@" if line.startswith("@@") else line for line in lines]
            edits.append(diffs.from_unified(moved or path, "\n".join(hunks if hunks[:1] == ["@@"] else ["@@", *hunks])))
    return edits
