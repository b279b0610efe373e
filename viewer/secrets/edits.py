"""The text that a call puts into a file, and the text that it takes out."""

import re
from typing import NamedTuple

from viewer.model.calls import Call
from viewer.secrets.files import base_name
from viewer.secrets.pipelines import Pipeline
from viewer.secrets.sightings import strings_in

_PATCH = re.compile(r"\*\*\* Begin Patch\r?\n|\A@@")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update) File: (.*)\n", re.MULTILINE)
_SUBSTITUTION = re.compile(r"\bs([/|#@,])(.{0,500}?)\1(.{0,500}?)\1|/([^/]{1,500})/d\b")
# These arguments are not written.
_REMARKS = ("description", "instruction", "justification")


class Edit(NamedTuple):
    added: str
    removed: str = ""
    # Nothing of the earlier content is known to be left.
    replaces: bool = False


def edit_of(call: Call, pipeline: Pipeline, path: str) -> Edit:
    if call.kind == "shell":
        return _by_command(pipeline, path)
    texts = [(name, text) for name, text in strings_in(call.args) if name not in _REMARKS]
    edits = [_by_argument(name, text, path) for name, text in texts]
    added, removed = "\n".join(one.added for one in edits), "\n".join(one.removed for one in edits)
    return Edit(added, removed, replaces="content" in call.args and call.args.get("mode") != "append")


def _by_argument(name: str, text: str, path: str) -> Edit:
    if name.startswith("old"):
        return Edit("", text)
    return _by_patch(text, path) if name != "content" and _PATCH.search(text) else Edit(text)


def _by_command(pipeline: Pipeline, path: str) -> Edit:
    if any(command.startswith(("sed ", "perl ")) for command in pipeline.targets("run")[-1:]):
        found = _SUBSTITUTION.findall(pipeline.text[:5_000])
        # Its pattern may match a secret without spelling it.
        name_only = any(".*" in one[1] or one[3] for one in found)
        return Edit("\n".join(one[2] for one in found), "\n".join(one[1] for one in found), name_only)
    overwrites = re.search(rf"""(?<!>)> ?["']?[^\s>]{{0,300}}{re.escape(base_name(path))}""", pipeline.text[:1_000])
    return Edit(pipeline.expanded, replaces=bool(overwrites))


def _by_patch(patch: str, path: str) -> Edit:
    whole, *rest = _PATCHED_FILE.split(patch)
    own = [text for name, text in zip(rest[::2], rest[1::2], strict=True) if path.endswith(name.strip())]
    lines = "\n".join(own if rest else [whole]).split("\n")
    added, removed = ("\n".join(line[1:] for line in lines if line[:1] == sign) for sign in "+-")
    return Edit(added, removed)
