"""The settings that can be given as a flag, as an environment variable or in the config file.

The argument parser and the pydantic model in `configuration.py` both take them from here. This module imports nothing
heavy, because `--help`, `--version` and `scratchpad add` load it.
"""

from collections.abc import Callable, Mapping
from typing import Any

from viewer import limits
from viewer.cli import values

VARIABLE_PREFIX = "SESSION_VIEWER_"


class Option:
    """With a default of False it is a switch, whose flag takes no value. With a list, its flag is repeatable."""

    def __init__(self, help: str, default: Any, check: Callable[[Any], Any] = bool, metavar: str = "N") -> None:
        self.help, self.default, self.check, self.metavar = help, default, check, metavar


OPTIONS = {
    "host": Option("address to listen on; beyond loopback a token is required", limits.HOST, values.host, "HOST"),
    "port": Option(f"port; by default the first free one from {limits.PORT}", None, values.whole_number(0, 65535)),
    "no_open": Option("do not open the browser", False),
    "state_dir": Option(
        "folder for indexes, dismissals and kept logs; by default the user's state folder", None, values.path, "DIR"
    ),
    "rules": Option("rule file or folder, in place of the built-in rules", None, values.path, "FILE"),
    "token": Option("secret that every request must carry", None, values.token, "TOKEN"),
    "public_url": Option(
        "the address that a reverse proxy gives the viewer; a token is then required", None, values.public_url, "URL"
    ),
    "replay_events": Option("events kept for replay", limits.REPLAY_EVENTS, values.whole_number(1, 10_000)),
    "history": Option("earlier tool calls that rules see", limits.HISTORY_CALLS, values.whole_number(1, 100_000)),
    "budget": Option("scratchpad budget in characters", limits.SCRATCHPAD_BUDGET, values.whole_number(0, 10**9)),
    "keep_all": Option("keep a copy of every log, which outlives the original", False),
    "poll": Option("follow logs by polling alone, with no file notifications", False),
    "enforce": Option("let rules deny a call or ask about it, through the agents' hooks", False),
    "hold_prompts": Option("answer Codex's prompts from the page; its terminal then asks only after 25 s", False),
    "remote": Option(
        "also follow another machine, over SSH or with NAME=COMMAND; repeatable", [], values.remote, "HOST"
    ),
    "database": Option("the PostgreSQL database that a team's machines send to", None, values.text, "URL"),
    "machines": Option(
        "follow only these machines of the database, as in 'box,ci-*'", (), values.machine_patterns, "NAMES"
    ),
    "days": Option("follow only the database's logs of the last N days", None, values.whole_number(1, 36_500)),
    "notify": Option("send alerts to this Apprise address; repeatable", [], values.address, "URL"),
    "notify_kinds": Option(
        "what to send alerts for; add `finished` for finished turns",
        ",".join(limits.ALERT_KINDS),
        values.some_of((*limits.ALERT_KINDS, "finished")),
        "KINDS",
    ),
    "notify_severity": Option(
        "lowest severity of a hit that is sent: high or critical",
        limits.ALERT_SEVERITIES[0],
        values.one_of(limits.ALERT_SEVERITIES),
        "SEVERITY",
    ),
    "notify_details": Option("put commands and the agent's words in alerts", False),
    "daily_budget": Option("say when a day's cost passes this; 0 for never", None, values.dollars, "DOLLARS"),
    "session_budget": Option("say when a session's cost passes this; 0 for never", None, values.dollars, "DOLLARS"),
}

OF_OTHER_MACHINES = ("remote", "database", "machines", "days")

# The settings that each command takes from the environment, and those that it takes from the config file.
FROM_ENVIRONMENT: Mapping[str, tuple[str, ...]] = {
    "serve": (*OPTIONS,),
    # The demo's made-up alerts go only to an address on its command line.
    "demo": tuple(name for name in OPTIONS if name not in ("notify", *OF_OTHER_MACHINES)),
    "search": ("state_dir", "remote", "database"),
    "database": ("database",),
    "send": ("poll", "state_dir"),
    "hooks": ("state_dir",),
    # These two were released ignoring the variables of `rules` and `history`, and scripts rely on the hits they find.
    "export": ("state_dir",),
    "review": ("state_dir",),
    "usage": ("state_dir", "remote", "database"),
    "check": (),
}
FROM_FILE: Mapping[str, tuple[str, ...]] = {
    "serve": ("paths", "prices", *OPTIONS),
    # Only how to reach it. The demo must not touch real logs or state, and its story needs the built-in rules.
    "demo": ("host", "port", "no_open", "token", "public_url", "poll"),
    # These choose the index, so it finds the one that `serve` keeps.
    "search": ("paths", "state_dir", "remote", "database"),
    "database": ("database",),
    "send": ("paths", "poll", "state_dir"),
    "hooks": ("state_dir",),
    "usage": ("paths", "state_dir", "remote", "database", "prices"),
    # With the same rules and history, these find the hits that `serve` shows.
    "export": ("state_dir", "rules", "history"),
    "review": ("state_dir", "rules", "history"),
    "check": ("rules", "history"),
}


def default_of(name: str, command: str) -> Any:
    """The demo has a small budget, so that its short scratchpad shows a gap."""
    return limits.DEMO_BUDGET if (command, name) == ("demo", "budget") else OPTIONS[name].default


def key_of(name: str) -> str:
    """The key in the config file, which is also the flag without its leading dashes."""
    return name.replace("_", "-")


def variable_of(name: str) -> str:
    return VARIABLE_PREFIX + name.upper()
