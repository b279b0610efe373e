"""The commands and their flags."""

import os
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import Any

from viewer import limits
from viewer.version import __version__

COMMANDS = ("serve", "demo", "show", "check", "search", "export", "scratchpad")
_PATHS_HELP = "log files or folders (default: the agents' own)"
_RULES_HELP = "rule file or folder, in place of the built-in rules"


def parse(argv: list[str]) -> Namespace:
    if not argv or argv[0] not in (*COMMANDS, "-h", "--help", "--version"):
        argv = ["serve", *argv]
    arguments, rest = parser().parse_known_args(argv)
    # argparse takes no more paths once a flag has followed the first.
    if "paths" in arguments and not any(word.startswith("-") for word in rest):
        arguments.paths += rest
        return arguments
    return parser().parse_args(argv)


def parser() -> ArgumentParser:
    root = ArgumentParser(
        prog="session-viewer", description="Watch coding agents' sessions live. With no command, runs `serve`."
    )
    root.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, help: str) -> ArgumentParser:
        return commands.add_parser(name, help=help, description=f"{help[0].upper()}{help[1:]}.")

    serve = command("serve", "show sessions in the browser")
    serve.add_argument("paths", nargs="*", metavar="PATH", help=_PATHS_HELP)
    _serving_flags(serve, limits.SCRATCHPAD_BUDGET)
    _serving_flags(command("demo", "serve a scripted story, written live into a temporary folder"), limits.DEMO_BUDGET)
    _reading_flags(command("show", "print sessions"))
    _check_flags(command("check", "print rule hits"))
    _search_flags(command("search", "print the blocks that hold some words, newest first"))
    _export_flags(command("export", "write a session, a part of it or a hit as one HTML or Markdown file"))
    _scratchpad_commands(command("scratchpad", "write or print an agent's working memory"))
    return root


def _serving_flags(command: ArgumentParser, budget: int) -> None:
    def flag(name: str, help: str, default: object = None, **options: Any) -> None:
        variable = f"SESSION_VIEWER_{name[2:].upper().replace('-', '_')}"
        preset: object = os.environ.get(variable) or default
        if options.get("action"):
            preset = str(preset).lower() in ("1", "true", "yes", "on")
        shown = f"default: {default}; " if default else ""
        command.add_argument(name, default=preset, help=f"{help} ({shown}${variable})", **options)

    flag("--host", "address to listen on; beyond loopback a token is required", "127.0.0.1")
    flag("--port", f"port; without this flag, the first free one from {limits.PORT}", type=_whole(0, 65535))
    flag("--no-open", "do not open the browser", action="store_true")
    flag("--state-dir", "folder for the index; without this flag, the user's state folder", metavar="DIR")
    flag("--rules", _RULES_HELP, metavar="FILE")
    flag("--token", "secret that every request must carry")
    flag("--replay-events", "events kept for replay", limits.REPLAY_EVENTS, type=_whole(1, 10_000), metavar="N")
    flag("--history", "tool calls in the rolling history", limits.HISTORY_CALLS, type=_whole(1, 100_000), metavar="N")
    flag("--budget", "scratchpad budget in characters", budget, type=_whole(0, 10**9), metavar="N")
    flag("--keep-all", "keep a copy of every log, which outlives the original", action="store_true")
    flag("--poll", "follow logs by polling alone, with no file notifications", action="store_true")


def _reading_flags(command: ArgumentParser) -> None:
    command.add_argument("paths", nargs="+", metavar="PATH", help="log files or folders")
    command.add_argument("--json", action="store_true", help="print JSON")


def _check_flags(command: ArgumentParser) -> None:
    _reading_flags(command)
    command.add_argument("--rules", metavar="FILE", help=_RULES_HELP)
    command.add_argument(
        "--fail-on",
        type=str.lower,
        choices=("low", "medium", "high", "critical"),
        help="exit with 1 if a hit has this severity or a higher one",
    )
    command.add_argument(
        "--history", type=_whole(1, 100_000), default=limits.HISTORY_CALLS, metavar="N", help="calls that a chain sees"
    )


def _search_flags(command: ArgumentParser) -> None:
    command.add_argument("query", metavar="QUERY", help='words, and "phrases" in quotes; all must be in one block')
    command.add_argument("paths", nargs="*", metavar="PATH", help=_PATHS_HELP)
    for name, metavar, help in (
        ("--project", "NAME", "a project's folder name or path"),
        ("--agent", "NAME", "claude, codex, gemini, ouroboros or policyshield"),
        ("--tool", "NAME", "a tool's name, or a kind such as shell"),
        ("--outcome", "OUTCOME", "ok, error, denied, interrupted or unfinished"),
        ("--since", "DATE", "from this day or time on, such as 2026-03-02"),
        ("--until", "DATE", "up to the end of this day, or to this time"),
        ("--session", "ID", "one session and its sub-agents"),
    ):
        command.add_argument(name, metavar=metavar, default="", help=f"only this: {help}")
    command.add_argument("--limit", type=_whole(1, 100_000), default=50, metavar="N", help="results (default: 50)")
    command.add_argument("--json", action="store_true", help="print JSON")
    _state_flag(command, "the index")


def _state_flag(command: ArgumentParser, what: str) -> None:
    preset = os.environ.get("SESSION_VIEWER_STATE_DIR")
    command.add_argument("--state-dir", metavar="DIR", default=preset, help=f"the folder with {what}, as for serve")


def _export_flags(command: ArgumentParser) -> None:
    command.add_argument("path", metavar="PATH", help="a log file or folder")
    command.add_argument("-o", "--output", required=True, metavar="FILE", help="ends in .html or .md")
    command.add_argument("--session", default="", metavar="ID", help="which, if PATH holds several")
    command.add_argument("--from", dest="first", default="", metavar="BLOCK", help="the first block")
    command.add_argument("--to", dest="last", default="", metavar="BLOCK", help="the last block")
    command.add_argument("--hit", default="", metavar="BLOCK", help="only the hits on this call, with their evidence")
    command.add_argument("--rules", metavar="FILE", help=_RULES_HELP)
    command.add_argument("--reveal-secrets", action="store_true", help="do not mask secrets")
    _state_flag(command, "kept logs")


def _scratchpad_commands(command: ArgumentParser) -> None:
    actions = command.add_subparsers(dest="action", required=True, metavar="ACTION")
    add = actions.add_parser("add", help="append a block")
    add.add_argument(
        "text", metavar="TEXT", nargs="?", default="-", help="the block; - or nothing reads standard input"
    )
    show = actions.add_parser("show", help="print the scratchpad as a model receives it")
    # The flags may stand before the action or after it.
    command.set_defaults(dir=".scratchpad", source="task", budget=limits.SCRATCHPAD_BUDGET)
    for one in (command, add, show):
        unset: dict[str, Any] = {} if one is command else {"default": SUPPRESS}
        one.add_argument("--dir", help="the folder that holds memory/ (default: .scratchpad)", **unset)
        one.add_argument("--source", help="who writes the block (default: task)", **unset)
        one.add_argument("--budget", type=_whole(0, 10**9), metavar="N", help="budget in characters", **unset)


def _whole(least: int, most: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        try:
            if least <= (number := int(text)) <= most:
                return number
        except ValueError:
            pass
        raise ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")

    return convert
