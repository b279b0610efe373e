"""Commands that a reviewer should know of, such as commits and installs."""

import re
from typing import Literal, NamedTuple

from viewer.model.blocks import FROM_INPUT, INLINE, Block
from viewer.model.calls import Call, one_line
from viewer.model.sessions import Session
from viewer.shell.inline import writes_unnamed_files

Kind = Literal["commit", "push", "pull_request", "install"]
HEADINGS: dict[Kind, str] = {
    "commit": "Commits",
    "push": "Pushes",
    "pull_request": "Pull requests",
    "install": "Packages installed",
}

_GIT = r"git( -[Cc] \S+| --[\w=-]+)*"
_COMMANDS: dict[Kind, re.Pattern[str]] = {
    "pull_request": re.compile(r"(gh pr|glab mr|az repos pr|tea pr) (create|merge)\b"),
    "install": re.compile(
        r"((uv |python[\d.]* -m )?pip[\d.]*|pipx|uv tool|npm|pnpm|bun|gem|cargo|go|brew|apt(-get)?|dnf|yum|conda|mamba"
        r"|winget|choco|scoop)( -\S+)* install\b|(npm|pnpm|bun) i\b|go get\b|composer require\b"
        r"|(uv|poetry|pdm|pixi|npm|pnpm|yarn|bun|cargo|bundle|apk|dotnet|(dart|flutter) pub)( -\S+)* add\b"
    ),
}
# What a command prints of its result.
_RESULTS = {
    "commit": re.compile(r"^\[[^\n\]]{1,200} [0-9a-f]{7,40}\] .*", re.MULTILINE),
    "push": re.compile(r"^ .{1,60} \S{1,200} -> \S.*", re.MULTILINE),
    "pull_request": re.compile(r"https://\S{1,300}/(pull|pullrequest|merge_requests|pulls)/\d+"),
}
# These can change files of the project without naming them.
_REWRITES = re.compile(
    rf"{_GIT} (reset .*--hard|stash(?! (list|show|drop|clear))|(checkout|restore)( \S+)* \.$|apply(?! --(check|stat))"
    r"|(am|merge|rebase|pull|revert|cherry-pick)( |$))|patch "
    r"|(go fmt|cargo fmt|ruff format|dotnet format|mix format|terraform fmt)(?!.*-(check|diff|verify))"
    r"|(ruff|eslint|rubocop|golangci-lint|biome|cargo clippy) .*--(fix|write|autocorrect)|pre-commit run"
    r"|(make|just|task|(npm|pnpm|yarn|bun|mise)( run)?) (fmt|format|fix|lint:fix)( |$)"
)


class Action(NamedTuple):
    kind: Kind
    command: str
    # The line of the output that names what was made, or nothing.
    result: str
    session: Session
    block: Block


def commands_of(call: Call) -> dict[Kind, str]:
    found: dict[Kind, str] = {}
    for effect, target in call.effects if call.outcome != "denied" else ():
        if effect in ("commit", "push"):
            found.setdefault("commit" if effect == "commit" else "push", target)
        elif effect == "run" and "--dry-run" not in target and "--help" not in target:
            found |= {kind: target for kind, pattern in _COMMANDS.items() if pattern.match(target)}
    return found


def action_of(kind: Kind, command: str, session: Session, block: Block) -> Action:
    printed = _RESULTS[kind].search(block.last_output) if kind in _RESULTS else None
    return Action(kind, command, one_line(printed[0]) if printed else "", session, block)


def rewrites_files(call: Call, effect: str, target: str) -> bool:
    """Whether one of the call's effects can change files of the project that it does not name."""
    if effect == "run":
        return bool(_REWRITES.match(target))
    if (effect, target) == ("execute", INLINE):
        return writes_unnamed_files(call.target)
    return effect in ("write", "delete") and target.endswith(FROM_INPUT)
