"""What Codex's calls mean."""

import re

from msgspec.structs import replace

from viewer.agents.patches import describe_patch
from viewer.agents.records import Json, embedded, mapping, mappings, sequence, text
from viewer.agents.vocabulary import (
    Tool,
    ask,
    command_of,
    describe,
    fetching,
    plan_progress,
    reading,
    searching_web,
    shell_of,
    steps_of,
    unlisted,
    writing,
)
from viewer.model.blocks import Block, Effect, Question

SHELL = Tool("shell")
TOOLS = {
    **dict.fromkeys(("shell", "exec_command", "shell_command", "local_shell", "container.exec"), SHELL),
    "apply_patch": writing(),
    "view_image": reading("path"),
    "read_file": reading("file_path"),
    "grep_files": Tool("search", ("pattern",), searched=("path", "include")),
    "list_dir": Tool("search", ("dir_path",)),
    "web_search": searching_web("query"),
    "spawn_agent": Tool("agent", ("task_name", "message")),
    **dict.fromkeys(("send_input", "send_message", "followup_task", "close_agent"), Tool("other", ("target",))),
}

# A script calls it by the second name.
_WEB_TOOLS = ("web.run", "web__run")
_WEB_SEARCHES = ("search_query", "image_query")
_PATCH = re.compile(r"(?>.*?(?=\*\*\* Begin Patch))(.*\*\*\* End Patch)", re.DOTALL)
_RUNS_PATCH = re.compile(r"\s*(cd \S+ && )?apply_?patch\b")


def arguments_of(name: str, given: object) -> Json:
    """A call's arguments are an object, JSON in a string, or free text."""
    if isinstance(given, str) and not given.lstrip().startswith("{"):
        return {{"apply_patch": "patch", "exec": "script"}.get(name, "input"): given} if given else {}
    return embedded(given) or ({"input": given} if isinstance(given, str) and given.strip() != "{}" else {})


def describe_call(block: Block, name: str, args: Json, cwd: str | None) -> None:
    bare = name.removeprefix("collaboration.").removeprefix("functions.")
    tool, target = TOOLS.get(bare) or unlisted(args), None
    block.cwd = text(args.get("workdir")) or None
    if patch := patch_in(bare, args):
        describe_patch(block, name, args, patch)
        return
    if tool is SHELL:
        command = args.get("cmd") or args.get("command")
        target = command_of(command)
        tool = Tool("shell", shell=shell_of(command) or text(args.get("shell")), folder=block.cwd or cwd or "")
    elif bare in _WEB_TOOLS:
        _describe_web(block, name, args)
        return
    elif bare == "web_search" and args.get("url"):
        tool = fetching("query", "url")
    elif bare == "write_stdin":
        typed = text(args.get("chars"))
        if any(key > " " for key in typed):
            tool, target = SHELL, typed
        else:
            sent = f"send {' '.join(map(_key_name, typed))} to" if typed else "wait for"
            target = f"{sent} process {args.get('session_id')}"
    elif bare == "wait" and "cell_id" in args:
        target = f"for script {args['cell_id']}"
    elif bare == "update_plan":
        block.plan = steps_of(args.get("plan"), "step")
        target = plan_progress(block.plan)
    elif bare.startswith("request_user_input"):
        target = ask(block, args)
    describe(block, name, tool, args, target)


def answered(block: Block, output: str) -> list[Question]:
    answers = mapping(embedded(output).get("answers"))
    asked = mappings((block.args or {}).get("questions"))
    given = [sequence(mapping(answers.get(text(one.get("id")))).get("answers")) for one in asked]
    return [
        replace(question, answer=", ".join(map(str, answer)) or None)
        for question, answer in zip(block.questions or [], given, strict=True)
    ]


def is_accepted_question(block: Block, output: str) -> bool:
    """Whether the output only confirms that a question was shown. Codex goes on, and any answer comes as a prompt."""
    return block.type == "question" and embedded(output).get("accepted") is True


def patch_in(name: str, args: Json) -> str:
    if name == "apply_patch":
        return text(args.get("patch") or args.get("input"))
    command = args.get("cmd") or args.get("command")
    line = command_of(command) if TOOLS.get(name) is SHELL else ""
    found = _RUNS_PATCH.match(line) and _PATCH.match(text(sequence(command)[-1]) if sequence(command) else line)
    return found[1] if found else ""


def _describe_web(block: Block, name: str, args: Json) -> None:
    """One call holds lists of searches and of pages. A page is named by its address, or by the id of a result."""
    queries = [text(one.get("q")) for key in _WEB_SEARCHES for one in mappings(args.get(key))]
    pages = [text(one.get("ref_id")) for listed in args.values() for one in mappings(listed)]
    named = {target: searching_web() if target in queries else fetching() for target in queries + pages if target}
    describe(block, name, searching_web(), args, ", ".join(named) or None)
    if named:
        block.effects = [Effect(kind, target) for target, tool in named.items() for kind in tool.effects]


def _key_name(key: str) -> str:
    """Of a blank or a control character."""
    return {" ": "Space", "\n": "Enter", "\r": "Enter", "\t": "Tab", "\x1b": "Esc"}.get(
        key, f"Ctrl-{chr(ord(key) ^ 64)}"
    )
