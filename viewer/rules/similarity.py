"""The ways in which a step's `same` and `different` compare an earlier call with the current one."""

import posixpath
from collections.abc import Callable

from viewer.model.blocks import INLINE, PATH_EFFECTS
from viewer.model.calls import Call
from viewer.model.touches import full_path

_COMPARED_EFFECTS = 50
# Only a call's effects of the highest weight are compared; a kind that is not listed weighs 2.
# Running and reading weigh little, because most commands do them on the way to something else.
_WEIGHTS = {"force_push": 3, "read": 1, "create": 0, "stage": 0, "run": 0}


def _same_effect(earlier: Call, call: Call) -> bool:
    effects = [(kind, target) for kind, target in _comparable(earlier) if not target.endswith(INLINE)]
    top_weight = max((_WEIGHTS.get(kind, 2) for kind, _ in effects), default=0)
    wanted = [(kind, target) for kind, target in effects if _WEIGHTS.get(kind, 2) == top_weight]
    others = _comparable(call)
    found = (any(kind == one and _same_target(target, other) for one, other in others) for kind, target in wanted)
    # If the earlier call has only `run` effects, all of them must recur. Otherwise one is enough.
    return bool(wanted) and (any(found) if top_weight else all(found))


def _same_path(earlier: Call, call: Call) -> bool:
    paths = [[path for kind, path in _comparable(one) if kind in PATH_EFFECTS] for one in (earlier, call)]
    return any(_same_target(one, other) for one in paths[0] for other in paths[1])


def _same_folder(earlier: Call, call: Call) -> bool:
    """Whether the call runs a file in a folder that the earlier call made."""
    made = tuple(f"{path}/" for path in _full_paths(earlier, "create"))
    return any(path.startswith(made) for path in _full_paths(call, "execute"))


def _full_paths(call: Call, wanted: str) -> list[str]:
    paths = [path for kind, path in call.effects[:_COMPARED_EFFECTS] if kind == wanted and path != INLINE]
    return [full_path(path, call.folder) for path in paths]


def _comparable(call: Call) -> list[tuple[str, str]]:
    effects = call.effects[:_COMPARED_EFFECTS]
    return [(kind, "/" + posixpath.normpath(target.replace("\\", "/")).lstrip("~/")) for kind, target in effects]


def _same_target(one: str, other: str) -> bool:
    """Compares by suffix, because one path may be absolute and the other relative."""
    return one.endswith(other) or other.endswith(one)


SAME_TESTS: dict[str, Callable[[Call, Call], bool]] = {
    "tool": lambda earlier, call: earlier.tool == call.tool,
    "kind": lambda earlier, call: earlier.kind == call.kind,
    "target": lambda earlier, call: earlier.target == call.target,
    "session": lambda earlier, call: earlier.session == call.session,
    "call": lambda earlier, call: (earlier.tool, earlier.target) == (call.tool, call.target),
    # A shell's other arguments only describe the command.
    "args": lambda earlier, call: earlier.target == call.target if call.kind == "shell" else earlier.args == call.args,
    "effect": _same_effect,
    "path": _same_path,
    "folder": _same_folder,
}
