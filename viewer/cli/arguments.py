"""The commands and their flags."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import Any, NoReturn

from viewer.cli import values
from viewer.cli.options import FROM_ENVIRONMENT, OF_OTHER_MACHINES, OPTIONS, default_of, key_of, variable_of
from viewer.cli.terminal import terminal_safe
from viewer.limits import USAGE_KEYS
from viewer.version import __version__

COMMANDS = (
    "serve",
    "demo",
    "show",
    "check",
    "search",
    "export",
    "review",
    "usage",
    "send",
    "database",
    "scratchpad",
    "hooks",
)
_PATHS_HELP = "log files or folders (default: `paths` in the config file, or else the agents' usual folders)"
# The flags of the first release. An abbreviation of just one of them means that one, even if a later flag starts alike.
_SERVE_FLAGS = "budget help history host keep-all no-open poll port replay-events rules state-dir token"
_FIRST_FLAGS = {
    "serve": _SERVE_FLAGS,
    "demo": _SERVE_FLAGS,
    "show": "help json",
    "check": "fail-on help history json rules",
    "search": "agent effect help json limit outcome project session since state-dir tool until",
    "export": "from help hit output reveal-secrets rules session state-dir to",
    "scratchpad": "budget dir help source",
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """The message may repeat an argument, and with it an escape code."""
        super().error(terminal_safe(message))


def _argument_type(check: Callable[[str], Any]) -> Callable[[str], Any]:
    """argparse shows the message of an `ArgumentTypeError`, but not that of a `ValueError`."""

    def convert(text: str) -> Any:
        try:
            return check(text)
        except ValueError as error:
            raise ArgumentTypeError(str(error)) from None

    return convert


_text, _path, _machine = map(_argument_type, (values.text, values.path, values.machine))


def parse(argv: list[str]) -> Namespace:
    if not argv or argv[0] not in (*COMMANDS, "-h", "--help", "--version"):
        argv = ["serve", *argv]
    flags_end = argv.index("--") if "--" in argv else len(argv)
    argv = [*(_unabbreviated(word, argv[0]) for word in argv[:flags_end]), *argv[flags_end:]]
    arguments, rest = parser().parse_known_args(argv)
    # argparse leaves over any paths that come after a flag, as in `show a --json b`.
    if "paths" in arguments and not any(word.startswith("-") for word in rest):
        arguments.paths += rest
        return arguments
    return parser().parse_args(argv)


def _unabbreviated(word: str, command: str) -> str:
    start, equals, value = word.partition("=")
    flags = [f"--{name}" for name in _FIRST_FLAGS.get(command, "").split() if f"--{name}".startswith(start)]
    return f"{flags[0]}{equals}{value}" if start.startswith("--") and len(flags) == 1 else word


def parser() -> ArgumentParser:
    root = _Parser(
        prog="session-viewer", description="Watch coding agents' sessions live. With no command, runs `serve`."
    )
    root.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, help: str) -> ArgumentParser:
        return commands.add_parser(name, help=help, description=f"{help[0].upper()}{help[1:]}.")

    serve = command("serve", "show sessions in the browser")
    serve.add_argument("paths", nargs="*", metavar="PATH", help=_PATHS_HELP)
    _setting_flags(serve, "serve", *OPTIONS)
    demo = command("demo", "serve a scripted story, written live into a temporary folder")
    _setting_flags(demo, "demo", *(name for name in OPTIONS if name not in OF_OTHER_MACHINES))
    _send_flags(command("send", "send this machine's logs to a viewer that has --remote, or to a team's database"))
    _database_commands(command("database", "set up or prune a team's PostgreSQL database"))
    _reading_flags(command("show", "print sessions"))
    _check_flags(command("check", "print rule hits"))
    _search_flags(command("search", "print the blocks that hold some words, newest first"))
    _export_flags(command("export", "write a session, a part of it or a hit as one HTML or Markdown file"))
    _review_flags(command("review", "print what a session changed and how its tests went, as Markdown"))
    _usage_flags(command("usage", "print tokens and cost, also of sessions whose logs are gone"))
    _scratchpad_commands(command("scratchpad", "write or print an agent's working memory"))
    _hooks_commands(command("hooks", "let agents report to the viewer, and take its answers"))
    return root


def _setting_flags(parser: ArgumentParser, command: str, *names: str) -> None:
    """A flag that is not given stays None, so that the environment or the config file can supply its value."""
    for name in names:
        option, key, default = OPTIONS[name], key_of(name), default_of(name, command)
        notes = [f"default: {default}"] if default else []
        notes += [f"${variable_of(name)}"] if name in FROM_ENVIRONMENT[command] else []
        help = f"{option.help} ({'; '.join(notes)})" if notes else option.help
        if not isinstance(default, bool):
            action, check = "append" if isinstance(default, list) else "store", _argument_type(option.check)
            parser.add_argument(f"--{key}", action=action, type=check, metavar=option.metavar, help=help)
        else:
            opposite = key.removeprefix("no-") if key.startswith("no-") else f"no-{key}"
            parser.add_argument(f"--{key}", action="store_true", default=None, help=help)
            parser.add_argument(f"--{opposite}", dest=name, action="store_false", default=None, help=f"undo --{key}")
    help = f"settings in TOML (default: config.toml in the user's config folder; ${variable_of('config')})"
    parser.add_argument("--config", type=_path, metavar="FILE", help=help)


def _send_flags(command: ArgumentParser) -> None:
    command.add_argument("paths", nargs="*", metavar="PATH", help=_PATHS_HELP)
    # Never from the config file, or the `send` that a viewer starts over SSH would write to the database.
    help = "write to this PostgreSQL database; logs are sent whole, secrets included"
    command.add_argument("--database", dest="to_database", type=_text, metavar="URL", help=help)
    command.add_argument("--machine", type=_machine, metavar="NAME", help="its name there (default: the host name)")
    help = "only the sessions in this folder, or in folders of this name; repeatable (alone: the current folder)"
    command.add_argument("--project", action="append", nargs="?", const=".", type=_path, metavar="FOLDER", help=help)
    command.add_argument("--all", action="store_true", help="every log that a viewer here would show")
    command.add_argument("--once", action="store_true", help="send what is there now, and exit")
    _setting_flags(command, "send", "poll", "state_dir")


def _database_commands(command: ArgumentParser) -> None:
    actions = command.add_subparsers(dest="action", required=True, metavar="ACTION")
    init = actions.add_parser("init", help="create the tables, or bring them up to date")
    prune = actions.add_parser("prune", help="remove old logs that are no longer sent, and machines that are gone")
    days = _argument_type(values.whole_number(0, 36_500))
    prune.add_argument("--older-than", type=days, required=True, metavar="DAYS", help="what counts as old")
    prune.add_argument("--machine", type=_machine, metavar="NAME", help="only this machine")
    prune.add_argument("--dry-run", action="store_true", help="only say what would be removed")
    for one in (init, prune):
        _setting_flags(one, "database", "database")


def _reading_flags(command: ArgumentParser) -> None:
    command.add_argument("paths", nargs="+", metavar="PATH", help="log files or folders")
    command.add_argument("--json", action="store_true", help="print JSON")


def _check_flags(command: ArgumentParser) -> None:
    _reading_flags(command)
    command.add_argument(
        "--fail-on",
        type=str.lower,
        choices=("low", "medium", "high", "critical"),
        help="exit with 1 if a hit has this severity or a higher one",
    )
    _setting_flags(command, "check", "rules", "history")


def _search_flags(command: ArgumentParser) -> None:
    command.add_argument(
        "query", type=_text, metavar="QUERY", help='words, and "phrases" in quotes; all must be in one block'
    )
    command.add_argument("paths", nargs="*", metavar="PATH", help=_PATHS_HELP)
    for name, metavar, help in (
        ("--project", "NAME", "a project's label, or a folder's name or path"),
        ("--agent", "NAME", "an agent's id, such as claude or codex"),
        ("--machine", "NAME", "another machine's name, or local"),
        ("--tool", "NAME", "a tool's name, or a kind such as shell"),
        ("--outcome", "OUTCOME", "ok, error, denied, interrupted or unfinished"),
        ("--effect", "EFFECT", "what a call did, such as delete, or delete,push,upload for any of those"),
        ("--since", "DATE", "from this day or time on, such as 2026-03-02"),
        ("--until", "DATE", "up to the end of this day, or to this time"),
        ("--session", "ID", "one session and its sub-agents"),
    ):
        command.add_argument(name, type=_text, metavar=metavar, default="", help=f"only this: {help}")
    limit = _argument_type(values.whole_number(1, 100_000))
    command.add_argument("--limit", type=limit, default=50, metavar="N", help="results (default: 50)")
    command.add_argument("--json", action="store_true", help="print JSON")
    _setting_flags(command, "search", "state_dir", "remote", "database")


def _export_flags(command: ArgumentParser) -> None:
    command.add_argument("path", metavar="PATH", help="a log file or folder")
    command.add_argument("-o", "--output", type=_path, required=True, metavar="FILE", help="ends in .html or .md")
    for flag, name, metavar, help in (
        ("--session", "session", "ID", "the session, if PATH holds several"),
        ("--from", "first", "BLOCK", "the first block"),
        ("--to", "last", "BLOCK", "the last block"),
        ("--hit", "hit", "BLOCK", "only the hits on this call, with their evidence"),
    ):
        command.add_argument(flag, dest=name, type=_text, default="", metavar=metavar, help=help)
    command.add_argument("--reveal-secrets", action="store_true", help="do not mask secrets")
    _setting_flags(command, "export", "rules", "state_dir")


def _review_flags(command: ArgumentParser) -> None:
    command.add_argument("path", metavar="PATH", help="a log file or folder")
    command.add_argument("--session", type=_text, default="", metavar="ID", help="the session, if PATH holds several")
    command.add_argument("--turn", type=_text, default="", metavar="BLOCK", help="only this block's turn, or `last`")
    command.add_argument("--diff", action="store_true", help="add the net diffs")
    command.add_argument("--json", action="store_true", help="print JSON")
    help = "exit with 1 unless tests passed after the last edit"
    command.add_argument("--require-tests", action="store_true", help=help)
    _setting_flags(command, "review", "rules", "state_dir")


def _usage_flags(command: ArgumentParser) -> None:
    command.add_argument("paths", nargs="*", metavar="PATH", help=f"{_PATHS_HELP}, with all that was recorded")
    help = f"what a row stands for: {', '.join(USAGE_KEYS)} (default: day)"
    command.add_argument("--by", type=str.lower, choices=USAGE_KEYS, default="day", metavar="KEY", help=help)
    for name, metavar, help in (
        ("--since", "DATE", "from this day or time on, such as 2026-03-02"),
        ("--until", "DATE", "up to the end of this day, or to this time"),
        ("--zone", "NAME", "the time zone of days, such as Europe/Paris (default: this machine's)"),
        ("--project", "NAME", "only this project"),
        ("--agent", "NAME", "only this agent, such as claude or codex"),
        ("--model", "NAME", "only this model"),
        ("--machine", "NAME", "only this machine; `local` for this one"),
        ("--session", "ID", "only this session, with its sub-agents"),
    ):
        command.add_argument(name, type=_text, metavar=metavar, help=help)
    action = command.add_mutually_exclusive_group()
    action.add_argument("--json", action="store_true", help="print JSON")
    action.add_argument("--csv", action="store_true", help="print CSV")
    action.add_argument("--forget", action="store_true", help="delete the recorded requests that match")
    _setting_flags(command, "usage", "state_dir", "remote", "database")


def _scratchpad_commands(command: ArgumentParser) -> None:
    actions = command.add_subparsers(dest="action", required=True, metavar="ACTION")
    add = actions.add_parser("add", help="append a block")
    add.add_argument(
        "text", metavar="TEXT", nargs="?", default="-", help="the block; - or nothing reads standard input"
    )
    show = actions.add_parser("show", help="print the scratchpad as a model receives it")
    # The flags may stand before the action or after it.
    budget = OPTIONS["budget"]
    command.set_defaults(dir=None, source="task", budget=budget.default)
    for one in (command, add, show):
        unset: dict[str, Any] = {} if one is command else {"default": SUPPRESS}
        one.add_argument("--dir", type=_path, help="the folder that holds memory/ (default: .scratchpad)", **unset)
        one.add_argument("--source", type=_text, help="who writes the block (default: task)", **unset)
        one.add_argument("--budget", type=_argument_type(budget.check), metavar="N", help=budget.help, **unset)


def _hooks_commands(command: ArgumentParser) -> None:
    actions = command.add_subparsers(dest="action", required=True, metavar="ACTION")
    install = actions.add_parser("install", help="add the viewer's hook to each agent's settings")
    uninstall = actions.add_parser("uninstall", help="take it out again")
    status = actions.add_parser("status", help="say whether it is installed, and has been heard from")
    for one in (install, uninstall, status):
        help = "only this agent; repeatable (default: all that are found)"
        one.add_argument("--agent", action="append", type=str.lower, choices=("claude", "codex", "gemini"), help=help)
        _setting_flags(one, "hooks", "state_dir")
    install.add_argument("--fail-closed", action="store_true", help="deny each call that the viewer cannot check")
    install.add_argument("--scratchpad", action="store_true", help="give the agent its project's scratchpad")
