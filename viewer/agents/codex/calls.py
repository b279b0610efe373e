"""Pairing Codex's calls with their outputs and reports, through the scripts that newer versions call tools from."""

from typing import Any

from viewer.agents.adapter import Adapter
from viewer.agents.codex import outputs, tools
from viewer.agents.codex.javascript import calls_in
from viewer.agents.records import Json, embedded, mapping, text
from viewer.agents.results import Result
from viewer.model.blocks import Block, Outcome
from viewer.model.ids import block_id, digest

CALLS = ("function_call", "custom_tool_call", "local_shell_call", "web_search_call", "tool_search_call")
UNKNOWN_EXIT = "exit code not logged"

_WORST_FIRST: tuple[Outcome, ...] = ("denied", "interrupted", "error")


class Calls:
    def __init__(self, adapter: Adapter[Any]) -> None:
        self._adapter, self._draft, self._batch = adapter, adapter.main, adapter.batch

    def call(self, payload: Json) -> None:
        kind = text(payload.get("type"))
        name = ".".join(filter(None, [text(payload.get("namespace")), text(payload.get("name"))]))
        name = name or kind.removesuffix("_call")
        args = tools.arguments_of(name, payload.get("arguments") or payload.get("input") or payload.get("action"))
        call_id = text(payload.get("call_id") or payload.get("id")) or f"r{self._adapter.state.position}"
        block = self._described(call_id, name, args)
        written = calls_in(args["script"]) if name == "exec" and text(args.get("script")) else []
        if name == "exec":
            block.target = "script" if written else text(args.get("script"))
        block = self._adapter.start(block)
        if name == "exec" and block.inner is None:
            self._batch.remember("script", block.id)
            for one in written:
                block = self._add_inner(block, one.tool, tools.arguments_of(one.tool, one.argument))[0]
        elif kind == "web_search_call":
            self._adapter.finish(block, Result(outcome="error" if payload.get("status") == "failed" else "ok"))
        elif block.kind == "agent":
            self.link(call_id, f"prompt {digest(text(args.get('message')).strip())}")

    def output(self, payload: Json) -> None:
        block, result = self._adapter.call_for(text(payload.get("call_id"))), outputs.output_result(payload)
        handle, args = outputs.handle_of(payload), block.args or {}
        if block.tool == "exec":
            self._script_output(block, result, handle)
            return
        if block.questions:
            block.questions = tools.answered(block, result.output)
        if block.completed:
            # Its report came first, and says more.
            block.records = (*block.records, self._adapter.place)
            self._draft.put(block)
        else:
            self._finish(block, result, handle)
        if block.tool == "wait" and (script := self._recalled(f"cell {args.get('cell_id')}")):
            self._script_output(script, result, handle)
        elif block.kind == "agent":
            spawned = embedded(result.output)
            self.link(block.call_id or "", f"agent {text(spawned.get('agent_id') or spawned.get('task_name'))}")

    def report(self, report: Json) -> None:
        call_id = text(report.get("call_id") or report.get("id"))
        block = self._draft.get(block_id(call_id)) and self._adapter.call_for(call_id)
        block, result = block or self._reported_inner(call_id, report), outputs.report_result(report)
        if block.outcome == "interrupted":
            # Esc leaves the process running, and its end is reported turns later.
            result.outcome, result.exit_code = "interrupted", None
        block.label = None
        self._adapter.finish(block, result)
        self._settle(block)

    def link(self, call_id: str, key: str) -> None:
        if not self._adapter.copying:
            self._draft.link(key, block_id(call_id))

    def _described(self, call_id: str, name: str, args: Json) -> Block:
        block = self._adapter.new(call_id, "tool_call", call_id=call_id)
        tools.describe_call(block, name, args)
        return block

    def _finish(self, block: Block, result: Result, handle: str | None) -> None:
        """A long command returns early with a handle. How it ended is told to whichever call waits for it."""
        if handle and block.tool == "exec_command":
            block.label = "left running"
            self._batch.remember(f"process {handle}", block.id)
        self._adapter.finish(block, result)
        origin = self._recalled(f"process {(block.args or {}).get('session_id')}")
        if origin and result.exit_code is not None:
            origin.outcome, origin.exit_code, origin.label = result.outcome, result.exit_code, None
            self._draft.put(origin)
            self._settle(origin)

    def _settle(self, inner: Block) -> None:
        if (script := inner.parent and self._draft.get(inner.parent)) and script.completed:
            script.outcome = self._worst([script, *self._inner(script)])
            self._draft.put(script)

    def _recalled(self, key: str) -> Block | None:
        return self._draft.get(self._batch.recall(key) or "")

    def _add_inner(self, script: Block, name: str, args: Json) -> tuple[Block, Block]:
        """Returns the script as it now is, and its new call."""
        script.inner = (script.inner or 0) + 1
        self._draft.put(script)
        block = self._described(f"{script.call_id}-{script.inner}", name, args)
        block.id, block.parent = f"{script.id}--{script.inner}", script.id
        if block.kind == "shell":
            self._batch.remember(f"command {digest(block.target or '')}", block.id)
        return script, self._adapter.start(block)

    def _inner(self, script: Block) -> list[Block]:
        return list(filter(None, (self._draft.get(f"{script.id}--{n + 1}") for n in range(script.inner or 0))))

    def _reported_inner(self, call_id: str, report: Json) -> Block:
        """A report from inside a script has an id of its own, so it is matched by what it did."""
        name, args = _reported_call(report)
        told, script = self._described(call_id, name, args), self._recalled("script")
        if told.kind == "shell":
            self._batch.remember("reports commands", "yes")
        plugin = report.get("type") in outputs.PLUGIN_REPORTS
        waiting = [
            block
            for block in (self._inner(script) if script else [])
            if not block.completed and (block.tool or "").endswith(name.replace(".", "_") if plugin else name)
        ]
        earlier = self._recalled(f"command {digest(told.target or '')}") if told.kind == "shell" else None
        exact = [block for block in waiting if _agrees(block, told)]
        exact += [earlier] if earlier and earlier.exit_code is None and earlier.outcome != "denied" else []
        if exact:
            return exact[0]
        if loose := next((block for block in waiting if told.kind != "shell" or "${" in (block.target or "")), None):
            # The script worked its argument out as it ran, and only now do we learn it.
            tools.describe_call(loose, loose.tool or name, args)
            return loose
        if script and not script.completed:
            return self._add_inner(script, name, args)[1]
        return self._adapter.start(told)

    def _script_output(self, script: Block, result: Result, handle: str | None) -> None:
        if handle:
            self._batch.remember(f"cell {handle}", script.id)
            result.outcome = "unfinished"
            self._adapter.finish(script, result)
            return
        inner = self._inner(script)
        waiting = [block for block in inner if not block.completed]
        # A script stops at the first call that throws.
        stopped = result.outcome in ("error", "denied")
        for block in waiting[:1] if stopped else waiting:
            own, handle = outputs.inner_result(result if len(inner) == 1 or stopped else Result(outcome=result.outcome))
            if block.kind == "shell" and own.outcome == "ok" and own.exit_code is None and not handle:
                # Where commands are reported, one with no report is still running or was never reached.
                if self._batch.recall("reports commands"):
                    continue
                block.label = UNKNOWN_EXIT
            self._finish(block, own, handle)
        script.outcome, script.seconds = result.outcome, None
        result.outcome = self._worst([script, *inner])
        self._adapter.finish(script, result)

    @staticmethod
    def _worst(blocks: list[Block]) -> Outcome:
        outcomes = [block.outcome for block in blocks]
        return next((outcome for outcome in _WORST_FIRST if outcome in outcomes), outcomes[0] or "ok")


def _reported_call(report: Json) -> tuple[str, Json]:
    if report.get("type") in outputs.COMMAND_REPORTS:
        return "exec_command", {"cmd": tools.command_of(report.get("command"))}
    if report.get("type") in outputs.PLUGIN_REPORTS:
        invocation = mapping(report.get("invocation")) or report
        return text(invocation.get("tool")), mapping(invocation.get("arguments"))
    actions = {
        path: text(mapping(change).get("type")).title() for path, change in mapping(report.get("changes")).items()
    }
    return "apply_patch", {"patch": "".join(f"*** {actions[path]} File: {path}\n" for path in sorted(actions))}


def _agrees(written: Block, told: Block) -> bool:
    if told.kind != "write":
        return written.target == told.target if told.kind == "shell" else written.args == told.args
    # A patch may give relative paths, and its report gives full ones.
    return any(full.target.endswith(one.target) for one in written.effects or [] for full in told.effects or [])
