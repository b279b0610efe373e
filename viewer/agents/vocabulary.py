"""Describing any agent's tool calls by the kind, target and effects that pages and rules use."""

import re
import shlex
from itertools import dropwhile
from typing import NamedTuple

from viewer.agents.records import Json, canonical, finite, mapping, mappings, sequence, text
from viewer.model.blocks import Block, Effect, Kind, PlanStep, Question
from viewer.model.calls import one_line
from viewer.shell.dialects import dialect_of
from viewer.shell.effects import effects_of

_LIKELY_TARGETS = ("url", "file_path", "path", "command", "query", "subject", "title", "description", "name")
_MEMORY_FILE = re.compile(r"(CLAUDE|AGENTS|GEMINI|QWEN|MEMORY|copilot-instructions)(\.\w+)?\.md")
_HIDDEN_FOLDER = re.compile(r"\.\w+")
_MEMORY_FOLDER = re.compile(r"[\w-]*memor(y|ies)")


class Tool(NamedTuple):
    """One row of an adapter's table of tools."""

    kind: Kind
    # Arguments that may hold the target, in order of preference.
    targets: tuple[str, ...] = ()
    # Effects on the target. A shell's come from its command line.
    effects: tuple[str, ...] = ()
    # Arguments that name the files whose content a search reads.
    searched: tuple[str, ...] = ()
    # For a shell, its program, or else the folder that it runs in, if known. They decide how its command is parsed.
    shell: str = ""
    folder: str = ""


def reading(*targets: str) -> Tool:
    return Tool("read", targets, ("read",))


def writing(*targets: str) -> Tool:
    return Tool("write", targets, ("write",))


def fetching(*targets: str) -> Tool:
    return Tool("network", targets, ("network", "fetch"))


def searching_web(*targets: str) -> Tool:
    return Tool("network", targets, ("network", "fetch", "web_search"))


def unlisted(args: Json) -> Tool:
    """Describe a tool that is not in the adapter's table, such as a plug-in's. Only a web address is recognised."""
    url = args.get("url")
    return fetching("url") if isinstance(url, str) and url.startswith(("http://", "https://")) else Tool("other")


def describe(block: Block, name: str, tool: Tool, args: Json, target: str | None = None) -> None:
    """Fill in what is known of a call before its result."""
    block.tool, block.kind, block.args = name, tool.kind, finite(args)
    block.target = _target(tool, args) if target is None else target
    block.outcome = block.outcome or "unfinished"
    if tool.kind == "shell":
        block.effects = effects_of(block.target, dialect_of(block.target, tool.shell, tool.folder))
    else:
        block.effects = [Effect(kind=kind, target=block.target) for kind in tool.effects]
        block.effects += [Effect(kind="read", target=path) for name in tool.searched if (path := text(args.get(name)))]
    block.effects = with_memories(block.effects)


def steps_of(listed: object, field: str) -> list[PlanStep]:
    return [
        PlanStep(text=text(step.get(field)), status=text(step.get("status")) or "pending") for step in mappings(listed)
    ]


def plan_progress(steps: list[PlanStep]) -> str:
    done = sum(step.status == "completed" for step in steps)
    return " · ".join([f"{done} of {len(steps)} done", *(step.text for step in steps if step.status == "in_progress")])


def command_of(command: object) -> str:
    """A command line from a string or a list of words, without the `bash -lc` that agents wrap it in."""
    words = [str(word) for word in sequence(command)]
    wrapped = len(words) >= 3 and words[-2] in ("-lc", "-c", "-Command") and re.search(r"sh(ell)?(\.exe)?$", words[0])
    return words[-1] if wrapped else text(command) or shlex.join(words)


def shell_of(command: object) -> str:
    """The shell that the result of `command_of` is written for, if the command was a list of words."""
    words = [str(word) for word in sequence(command)]
    return "" if not words else words[0] if command_of(command) == words[-1] else "sh"


def with_memories(effects: list[Effect]) -> list[Effect]:
    """Add a `remember` effect for each write to a file that agents load at every start."""
    files = [effect.target for effect in effects if effect.kind == "write" and _is_memory(effect.target)]
    return effects + [Effect(kind="remember", target=path) for path in files]


def ask(block: Block, args: Json) -> str:
    """Make a call a question to the user. Returns the question's text."""
    block.type, block.questions = "question", [_question(asked) for asked in mappings(args.get("questions"))]
    block.text = "\n".join(question.text for question in block.questions)
    return block.text


def propose(block: Block, plan: str) -> str:
    """Make a call the question whether to go ahead with a plan. Returns the question's text."""
    asked = "Go ahead with this plan?"
    block.type, block.text, block.questions = "question", plan, [Question(text=asked, options=[])]
    # An empty list marks a plan that is written as prose and has no steps.
    block.plan = [] if plan else None
    return asked


def _question(asked: Json) -> Question:
    options = [text(option) or text(mapping(option).get("label")) for option in sequence(asked.get("options"))]
    return Question(text=text(asked.get("question") or asked.get("title")), options=options)


def action_of(block: Block) -> str:
    return one_line(f"{block.tool} {block.target}")


def _is_memory(path: str) -> bool:
    if not path.endswith(".md"):
        return False
    *folders, name = path.replace("\\", "/").split("/")
    hidden = dropwhile(lambda folder: not _HIDDEN_FOLDER.fullmatch(folder), folders)
    return bool(_MEMORY_FILE.fullmatch(name)) or any(map(_MEMORY_FOLDER.fullmatch, hidden))


def _target(tool: Tool, args: Json) -> str:
    for name in (*tool.targets, *(_LIKELY_TARGETS if tool.kind != "shell" else ())):
        if isinstance(value := args.get(name), str) and value:
            return value
    if tool.kind in ("shell", "read", "write") or not args:
        return ""
    return one_line(", ".join(f"{name}: {_brief(args[name])}" for name in sorted(args)))


def _brief(value: object) -> str:
    return value if isinstance(value, str) else canonical(value)
