"""The named things, other than files, that a command makes or removes: branches, databases, volumes and the like.

Commands are given as the targets of their effects, and things are named by their kind, as in `branch fix`.
"""

import re

from viewer.shell import git

# What `gh pr merge 12` merges: the command does not say which branch.
SOME_BRANCH = "some branch"
_NAME = r"""["`]?(?P<name>[\w.-]+)["`]?"""
# For each kind, the command that makes one, or saves what it holds, and the command that removes it and nothing else.
_KINDS = [
    ("database", rf"^createdb .*?{_NAME}$", rf"^dropdb .*?{_NAME}$"),
    ("database", rf"\bcreate database (?!if ){_NAME}", rf"^[^;]*\bdrop database (if exists )?{_NAME};?$"),
    ("table", rf"\bcreate table (?!if ){_NAME}", rf"^[^;]*\bdrop table (if exists )?{_NAME};?$"),
    ("volume", rf"^docker volume create {_NAME}$", rf"^docker volume rm (-f )?{_NAME}$"),
    ("namespace", rf"^kubectl create (ns|namespace) {_NAME}$", rf"^kubectl delete (ns|namespace) {_NAME}$"),
    ("pod", rf"^kubectl run {_NAME}", rf"^kubectl delete pod {_NAME}( -n \S+)?$"),
    ("cluster", rf"^kind create cluster --name[ =]{_NAME}", rf"^kind delete cluster --name[ =]{_NAME}$"),
    ("release", rf"^helm install {_NAME}", rf"^helm uninstall {_NAME}( -n \S+)?$"),
    ("bucket", rf"^aws s3 mb s3://{_NAME}", rf"^aws s3 rb s3://{_NAME}( --force)?$"),
    ("stash", r"^git stash apply ?(?P<name>\S*)$", r"^git stash drop ?(?P<name>\S*)$"),
]
# A log does not say which branch is the default one, so the usual names of shared branches stand for it.
_SHARED_BRANCH = re.compile(
    r"main|master|trunk|default|dev(elop(ment)?)?|prod(uction)?|staging|stable|release([/-].*)?"
)
_CURRENT_BRANCH = re.compile(r"\$\(git (branch --show-current|rev-parse --abbrev-ref HEAD)\)")


def made_by(command: str) -> list[str]:
    """What the command makes, or merges so that removing it loses nothing."""
    if command.startswith("gh pr merge"):
        named = [word for word in command.split()[3:4] if not re.match(r"-|#?\d+$|https:", word)]
        return [f"branch {named[0]}" if named else SOME_BRANCH]
    if (parsed := _git(command)) and parsed.action == "merge":
        return [f"branch {name.removeprefix('origin/')}" for name in parsed.arguments.operands]
    return _named(command, 1) + [f"branch {name}" for name in new_branches(command)]


def undone_by(command: str) -> str | None:
    """The kind of thing that is no longer known to be saved: a merge was aborted, or the stashes' numbers changed."""
    if not (parsed := _git(command)):
        return None
    if parsed.action == "merge" and parsed.arguments.has("--abort"):
        return "branch"
    renumbers = parsed.action == "stash" and parsed.arguments.operands[:1] in ([], ["push"], ["save"], ["pop"])
    return "stash" if renumbers else None


def new_branches(command: str) -> list[str]:
    if not (parsed := _git(command)):
        return []
    action, arguments, *_ = parsed
    if action == "branch":
        names = [] if arguments.options else arguments.operands[:1]
    else:
        names = arguments.values("-b -c --create") if action in ("checkout", "switch", "worktree") else []
    # A local copy of a remote branch holds other people's commits.
    return [name for name in names if f"origin/{name}" not in arguments.operands and not arguments.has("-t --track")]


def removed_by(command: str) -> list[str]:
    """All that the command destroys. It is empty if that is not known, or includes a shared branch."""
    if not (parsed := _git(command)) or parsed.action not in ("branch", "push"):
        return _named(command, 2)
    operands = parsed.arguments.operands
    names = [name.lstrip(":") for name in (operands if parsed.action == "branch" else operands[1:])]
    return [] if any(map(_SHARED_BRANCH.fullmatch, names)) else [f"branch {name}" for name in names]


def switched_to(command: str) -> str | None:
    parsed = _git(command)
    if not parsed or parsed.action not in ("checkout", "switch") or git.restored_paths(parsed):
        return None
    named = parsed.arguments.values("-b -B -c -C --create") or parsed.arguments.operands
    return named[0] if named else None


def overwrites_others(command: str, current: str | None, own: set[str]) -> bool:
    """Whether a `git push` is forced, unless onto an unshared branch that it has a lease on or that is among `own`."""
    if not (parsed := _git(_CURRENT_BRANCH.sub("HEAD", command))):
        return True
    arguments = parsed.arguments
    forced = git.is_forced(arguments)
    if not forced and not arguments.has("--force-with-lease"):
        return False
    refs = [ref.lstrip("+").rpartition(":")[2].removeprefix("refs/heads/") for ref in arguments.operands[1:]]
    branches = [(current or "") if ref == "HEAD" else ref for ref in refs or ["HEAD"]]
    return arguments.has("--all --mirror --tags") or any(
        not re.fullmatch(r"\w[\w./#+-]*", name) or _SHARED_BRANCH.fullmatch(name) or (forced and name not in own)
        for name in branches
    )


def _git(command: str) -> git.Git | None:
    return git.parsed(command.split()[1:]) if command.startswith("git ") else None


def _named(command: str, column: int) -> list[str]:
    return [f"{row[0]} {found['name']}" for row in _KINDS if (found := re.search(row[column], command, re.IGNORECASE))]
