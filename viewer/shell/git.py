"""What git's commands do."""

import posixpath
import re
from typing import NamedTuple

from viewer.shell.files import Found, file_effects
from viewer.shell.network import connection_effects
from viewer.shell.options import Arguments, split

_VALUED = {
    "branch": "",
    "commit": "-m --message -F --file -C -c -t --author --date --fixup --squash --trailer",
    "checkout": "-b -B --orphan",
    "switch": "-c -C --create --orphan",
    "restore": "-s --source",
    "clone": "-b -o -c --branch --origin --depth --filter --config --reference",
    "worktree": "-b -B",
    "merge": "-m -s -X -F --message --strategy",
}
_USUALLY_VALUED = "-m --message -F -o --depth -e"
_WHOLE_TREE = re.compile(r"\.[/\\]?|\*|:/")
_FILE = re.compile(r"(^|[/\\])(\.[\w.-]+|[^/\\*]*\.[A-Za-z]\w{0,9}|[A-Z]\w*file|README|LICENSE|VERSION)$")
# `git checkout x` does not say whether x is a branch or a path, so the usual names of each decide.
_BRANCH = re.compile(r"(feat(ure)?|(bug|hot)?fix|chore|release|origin|upstream|dependabot|renovate)/.*|.*\d\.x")
_FOLDER = re.compile(r"(src|lib|apps?|packages|tests)([/\\].*)?|\.\.?[/\\].*|.*[/\\]")
_SETTINGS_FOLDER = re.compile(r"(^|[/\\])\.(github|claude|config|vscode)$")


class Git(NamedTuple):
    action: str
    arguments: Arguments
    # The words after the action.
    words: list[str]
    # The folder that `-C` names.
    folder: str


def parsed(words: list[str]) -> Git:
    before = split(words, "-C -c --git-dir --work-tree", stop_at_operand=True)
    action, *rest = before.operands or [""]
    return Git(action, split(rest, _VALUED.get(action, _USUALLY_VALUED)), rest, "/".join(before.values("-C")))


def git_effects(words: list[str], line: str) -> Found:
    action, arguments, *_ = git = parsed(words)
    operands = arguments.operands
    if arguments.has("--dry-run --help") or (action in ("clean", "push") and arguments.has("-n")):
        return
    if action == "push":
        yield from connection_effects(operands[:1] or ["git remote"], "upload")
        yield "push", line
        if is_forced(arguments) or arguments.has("--force-with-lease"):
            yield "force_push", "".join(operands[:1]) or "origin"
    elif action in ("clone", "fetch", "pull", "ls-remote") and not "".join(operands[:1]).startswith(("/", ".")):
        yield from connection_effects(operands[:1] or ["git remote"], *(["fetch"] if action == "clone" else []))
    elif action in ("add", "stage"):
        named = operands or (["."] if arguments.has("-A --all -u --update") else [])
        yield from (("stage", posixpath.join(git.folder, "." if path == ":/" else path)) for path in named)
    elif action == "commit":
        named = ["."] if arguments.has("-a --all") else operands
        yield from (("stage", posixpath.join(git.folder, path)) for path in named)
        yield "commit", "git commit"
    elif action in ("show", "cat-file"):
        yield from (("read", name.partition(":")[2]) for name in operands if ":" in name)
    elif action == "rm" and not arguments.has("--cached"):
        yield from (("delete", path) for path in operands)
    elif action == "mv":
        yield from file_effects("mv", operands)
    elif action == "config" and len(operands) > 1:
        yield "configure", f"git {' '.join(operands)}"
    if action == "clone" and operands:
        named = operands[1:2] or [re.split("[/:]", operands[0].rstrip("/"))[-1].removesuffix(".git")]
        yield "create", posixpath.join(git.folder, named[0])
    elif action == "init" and operands:
        yield "create", posixpath.join(git.folder, operands[-1])
    elif action == "worktree" and operands[:1] == ["add"] and operands[1:]:
        yield "create", posixpath.join(git.folder, operands[1])
    yield from _losses(git, line)


def is_forced(push: Arguments) -> bool:
    """Whether a push overwrites the remote's commits whatever they are, which a lease alone does not."""
    return any(ref.startswith("+") for ref in push.operands) or push.has("-f --force --mirror")


def restored_paths(git: Git) -> list[str]:
    """The paths whose uncommitted changes a `checkout` or `restore` overwrites."""
    action, arguments, words, _ = git
    operands = arguments.operands
    if action == "restore":
        return operands if arguments.has("-W --worktree") or not arguments.has("-S --staged") else []
    if action != "checkout" or arguments.has("-b -B --orphan"):
        return []
    if "--" in words:
        return words[words.index("--") + 1 :]
    # The first operand is a branch or a commit, unless it can only be a path.
    first = "".join(operands[:1])
    is_path = _WHOLE_TREE.fullmatch(first) or _FOLDER.fullmatch(first) or _FILE.search(first)
    return operands if is_path and not _BRANCH.fullmatch(first) else operands[1:]


def _losses(git: Git, line: str) -> Found:
    action, arguments, *_ = git
    paths = restored_paths(git)
    if action == "submodule" and arguments.operands[:1] == ["foreach"]:
        inner = " ".join(git.words).partition("git ")[2].split()
        yield from _losses(parsed(inner), line) if "submodule" not in inner else ()
    elif action == "clean" and arguments.operands and _destroys(action, arguments):
        yield from (("destroy", line if _WHOLE_TREE.fullmatch(path) else path) for path in arguments.operands)
    elif _destroys(action, arguments) or any(map(_WHOLE_TREE.fullmatch, paths)):
        yield "destroy", line
    elif not arguments.has("--ours --theirs -p --patch"):
        for path in paths:
            is_folder = "$" not in path and (not _FILE.search(path) or _SETTINGS_FOLDER.search(path))
            yield "destroy" if is_folder else "discard", path
    subcommand = (action, *arguments.operands[:1])
    if subcommand == ("stash", "drop") or (
        action == "rm" and arguments.has("-f --force") and not arguments.has("--cached")
    ):
        yield "discard", line
    elif subcommand == ("worktree", "remove") and arguments.has("-f --force"):
        yield from (("discard", posixpath.join(git.folder, path)) for path in arguments.operands[1:])


def _destroys(action: str, arguments: Arguments) -> bool:
    operands = arguments.operands
    match action:
        case "reset":
            return arguments.has("--hard")
        case "read-tree":
            return arguments.has("--reset") and arguments.has("-u")
        case "clean" | "checkout" | "checkout-index" | "switch":
            return arguments.has("-f --force --discard-changes")
        case "rm":
            whole = any(map(_WHOLE_TREE.fullmatch, operands))
            return whole and arguments.has("-f --force") and not arguments.has("--cached")
        case "submodule":
            return operands[:1] == ["deinit"] and arguments.has("-f --force")
        case "branch":
            return arguments.has("-D") or (arguments.has("-d --delete") and arguments.has("-f --force"))
        case "push":
            return arguments.has("--delete -d --prune") or any(ref.startswith(":") for ref in operands)
        case "stash" | "reflog":
            return operands[:1] in (["clear"], ["expire"])
        case "update-ref":
            return arguments.has("-d")
    return action in ("filter-branch", "filter-repo")
