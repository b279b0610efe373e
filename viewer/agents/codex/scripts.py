"""What a script's output says about the calls in it that Codex did not report one by one."""

import re
from collections.abc import Callable

from viewer.agents.codex import outputs
from viewer.agents.records import Json, embedded, integer
from viewer.agents.results import Result
from viewer.model.blocks import Block

_PRINTED_EXIT = re.compile(r"[^\n]{0,80}?\bexit(?:[_ ]code)?[=:] ?(-?\d{1,9})$", re.MULTILINE)
_HOOK_REASON = re.compile(r"(Command|Tool call) blocked by \w+ hook")
_PRINTED_HANDLE = re.compile(r"^session[_ ]id[=:] ?(\d{1,9})$", re.MULTILINE | re.IGNORECASE)


def result_of_call(payload: Json, index: int, calls: int) -> tuple[Result, str | None]:
    """One call's result, and its handle if it is still running. Scripts tend to print one part for each call."""
    script, parts = outputs.output_result(payload), outputs.texts_in(payload.get("output"))[1:]
    if script.outcome != "ok":
        return Result(), None
    own = script.output if calls == 1 else parts[index] if len(parts) == calls else ""
    result = Result(own, images=script.images if calls == 1 else [])
    printed = embedded(own) if own.startswith("{") else {}
    if isinstance(printed.get("output"), str):
        result.output = printed["output"]
    exited = _PRINTED_EXIT.match(own) or _PRINTED_EXIT.match(own.rstrip().rpartition("\n")[2])
    result.exit_code = integer(printed.get("exit_code")) if printed else int(exited[1]) if exited else None
    result.outcome = "error" if result.exit_code else "ok"
    named = None if printed else _PRINTED_HANDLE.search(own[-200:])
    handle = str(printed["session_id"]) if "session_id" in printed else named[1] if named else None
    return result, handle if result.exit_code is None else None


def failed_calls(waiting: list[Block], error: str, group_of: Callable[[Block], str | None]) -> list[Block]:
    """The call at which a script stopped or, if the log does not say which, all of those that ran side by side.

    Tools that only take notes neither fail nor are refused.
    """
    if _HOOK_REASON.match(error):
        # A hook's reason may name other calls, as its evidence. Only what Codex adds after it names this one.
        error = "".join(error.rpartition(". Command: ")[1:]) if ". Command: " in error else ""
    acting = [block for block in waiting if block.kind in ("shell", "write")]
    named = [block for block in waiting if block.target and block.target in error]
    named = named or [block for block in waiting if block.tool and block.tool in error]
    if re.match(r"\w*Error\b", error) and not named:
        # The script's own code threw.
        return []
    likely = [block for block in named if block in acting] or named or acting or waiting
    if not likely or (group := group_of(likely[0])) is None:
        return likely[:1]
    return [block for block in named or waiting if group_of(block) == group]
