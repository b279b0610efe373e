"""Pairing Codex's calls with their outputs and reports, including the calls that newer versions make from scripts."""

from collections.abc import Sequence
from typing import Any

from viewer.agents.adapter import Adapter
from viewer.agents.codex import outputs, scripts, tools
from viewer.agents.codex.javascript import calls_in
from viewer.agents.codex.waits import Waits
from viewer.agents.patches import requested_edits
from viewer.agents.records import Json, embedded, mapping, text
from viewer.agents.results import Result, end_later
from viewer.agents.vocabulary import command_of
from viewer.model.blocks import LEFT_RUNNING, Block, Effect, Outcome
from viewer.model.ids import block_id, digest

CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call", *outputs.HOSTED_CALLS)
_CONDITIONAL = "may not have run"
_OPEN_QUESTIONS = 10
_WORST_FIRST: tuple[Outcome, ...] = ("denied", "interrupted", "error")


class Calls:
    def __init__(self, adapter: Adapter[Any]) -> None:
        self._adapter, self._draft, self._batch = adapter, adapter.main, adapter.batch
        self._waits = Waits(adapter)

    def call(self, payload: Json) -> None:
        kind = text(payload.get("type"))
        name = ".".join(filter(None, [text(payload.get("namespace")), text(payload.get("name"))]))
        name = name or kind.removesuffix("_call")
        args = tools.arguments_of(name, payload.get("arguments") or payload.get("input") or payload.get("action"))
        args = args or ({"prompt": payload["revised_prompt"]} if text(payload.get("revised_prompt")) else {})
        call_id = text(payload.get("call_id") or payload.get("id")) or f"r{self._adapter.state.position}"
        block = self._described(call_id, name, args)
        written, cut = calls_in(args["script"]) if name == "exec" and text(args.get("script")) else ([], False)
        if cut:
            block.label, block.effects = "not all its calls are listed", [Effect("unread", "the rest of the script")]
        if name == "exec":
            block.target = "script" if written else text(args.get("script"))
        block = self._waits.start(block)
        if name == "exec" and block.inner is None:
            self._batch.remember("script", block.id)
            for one in written:
                block, inner = self._add_inner(
                    block, one.tool, tools.arguments_of(one.tool, one.argument), one.conditional
                )
                if one.group is not None:
                    self._batch.remember(f"group {inner.id}", str(one.group))
            self._waits.show_progress(block.id)
        elif kind in outputs.HOSTED_CALLS:
            self._adapter.finish(block, outputs.hosted_result(payload))
        elif block.kind == "agent":
            self.link(call_id, f"prompt {digest(text(args.get('message')).strip())}")

    def output(self, payload: Json) -> None:
        block, result = self._adapter.call_for(text(payload.get("call_id"))), outputs.output_result(payload)
        handle, args = outputs.handle_of(payload), block.args or {}
        if block.tool == "exec":
            self._script_output(block, payload)
            return
        if handle and block.tool == "exec_command":
            self._batch.remember(f"process {handle}", block.id)
        if block.questions:
            block.questions = tools.answered(block, result.output)
        if block.completed:
            # The call's report came first and has more detail, so only this record's place is added.
            block.records = (*block.records, self._adapter.place)
            self._draft.put(block)
        else:
            self._finish(block, result, handle)
        if block.tool == "wait" and (script := self._remembered_block(f"cell {args.get('cell_id')}")):
            self._script_output(script, payload)
        elif block.kind == "agent" and result.outcome == "ok":
            self._batch.remember("last agent", block.id)
            spawned = embedded(result.output)
            self.link(block.call_id or "", f"agent {text(spawned.get('agent_id') or spawned.get('task_name'))}")

    def report(self, report: Json) -> None:
        call_id = text(report.get("call_id") or report.get("id"))
        block = self._draft.get(block_id(call_id)) and self._adapter.call_for(call_id)
        block, result = block or self._reported_inner(call_id, report), outputs.report_result(report)
        if block.outcome == "interrupted":
            # Esc leaves the process running, and its end is reported turns later.
            result.outcome, result.exit_code = "interrupted", None
        if block.label == _CONDITIONAL and not block.effects:
            tools.describe_call(block, block.tool or "", block.args or {}, self._draft.session.logged_cwd)
        if block.label == LEFT_RUNNING:
            end_later(block, result.outcome, result.exit_code, self._adapter.time)
        # The report has all of the output.
        block.label = block.later_output = None
        self._adapter.finish(block, result)
        self._update_script_outcome(block)
        if block.parent:
            self._waits.show_progress(block.parent)

    def extension(self, item: Json) -> None:
        """A built-in extension, such as web search, reports its work. That is a call only if no other stands for it."""
        call_id, script = text(item.get("id")) or f"r{self._adapter.state.position}", self._remembered_block("script")
        if self._draft.get(block_id(call_id)) or (script and script.outcome == "unfinished"):
            return
        args = {key: value for key, value in item.items() if key in ("query", "action", "revisedPrompt")}
        block = self._described(call_id, text(item.get("kind")).replace(".", "_") or "extension", args)
        self._adapter.finish(self._adapter.start(block), outputs.hosted_result(item))

    def link(self, call_id: str, key: str) -> None:
        self._batch.remember(key, block_id(call_id))
        if not self._adapter.copying:
            self._draft.link(key, block_id(call_id))

    def _described(self, call_id: str, name: str, args: Json) -> Block:
        block = self._adapter.new(call_id, "tool_call", call_id=call_id)
        tools.describe_call(block, name, args, self._draft.session.logged_cwd)
        return block

    def _finish(self, block: Block, result: Result, handle: str | None) -> None:
        """Complete a call. A long command returns a handle early, and gets its exit code from the call that waits."""
        if handle and block.tool == "exec_command":
            result.running = True
            self._batch.remember(f"process {handle}", block.id)
        elif handle and any(effect.kind == "test" for effect in block.effects or ()):
            # Tests that were typed into a running shell.
            block.label = "exit code not logged"
        if tools.is_accepted_question(block, result.output):
            result.output, session = "", self._draft.session
            if not (self._adapter.copying or session.owner):
                session.open_questions = [*session.open_questions, block.id][-_OPEN_QUESTIONS:]
        if command := self._waits.finish(block, result):
            self._update_script_outcome(command)

    def _update_script_outcome(self, inner: Block) -> None:
        if (script := inner.parent and self._draft.get(inner.parent)) and script.completed:
            script.outcome = self._worst([script, *self._inner(script)])
            self._draft.put(script)

    def _remembered_block(self, key: str) -> Block | None:
        return self._draft.get(self._batch.recall(key) or "")

    def _add_inner(self, script: Block, name: str, args: Json, conditional: bool = False) -> tuple[Block, Block]:
        """Returns the script as it now is, and its new call."""
        script.inner = (script.inner or 0) + 1
        script.plumbing = None if script.label else True
        self._draft.put(script)
        block = self._described(f"{script.call_id}-{script.inner}", name, args)
        block.id, block.parent = f"{script.id}--{script.inner}", script.id
        block.label = _CONDITIONAL if conditional else None
        if block.kind == "shell":
            self._batch.remember(f"command {digest(block.target or '')}", block.id)
        return script, self._waits.start(block)

    def _inner(self, script: Block) -> list[Block]:
        return list(filter(None, map(self._draft.get, script.inner_ids)))

    def _reported_inner(self, call_id: str, report: Json) -> Block:
        """A report from inside a script has an id of its own, so it is matched by what it did."""
        name, args = _reported_call(report)
        reported, script = self._described(call_id, name, args), self._remembered_block("script")
        # A version that reports a script's commands reports its patches too.
        for kind in ("shell", "write") if reported.kind == "shell" else (reported.kind,):
            self._batch.remember(f"reports {kind}", "yes")
        plugin = report.get("type") in outputs.PLUGIN_REPORTS
        waiting = [
            block
            for block in (self._inner(script) if script else [])
            if not block.completed and (block.tool or "").endswith(name.replace(".", "_") if plugin else name)
        ]
        earlier = (
            self._remembered_block(f"command {digest(reported.target or '')}") if reported.kind == "shell" else None
        )
        exact = [block for block in waiting if _matches(block, reported)]
        exact += [earlier] if earlier and earlier.exit_code is None and earlier.outcome != "denied" else []
        if exact:
            return exact[0]
        if approximate := next(
            (block for block in waiting if reported.kind != "shell" or "${" in (block.target or "")), None
        ):
            # The script computed the argument at run time, so the report is the first to give it.
            tools.describe_call(approximate, approximate.tool or name, args, self._draft.session.logged_cwd)
            return approximate
        if script and not script.completed:
            return self._add_inner(script, name, args)[1]
        return self._adapter.start(reported)

    def _script_output(self, script: Block, payload: Json) -> None:
        result = outputs.output_result(payload)
        if handle := outputs.handle_of(payload):
            self._batch.remember(f"cell {handle}", script.id)
            result.outcome = "unfinished"
            self._adapter.finish(script, result)
            return
        inner = self._inner(script)
        waiting = [block for block in inner if not block.completed]
        if result.outcome == "interrupted":
            for block in waiting:
                self._finish(block, Result(result.output, "interrupted"), None)
        elif result.outcome == "ok":
            for block in waiting:
                self._unreported(block, payload, inner.index(block), len(inner))
        elif stopped := scripts.failed_calls(waiting, cause := outputs.cause_in(result.output), self._group_of):
            group = self._group_of(stopped[0])
            for block in (block for block in waiting if block.order < stopped[0].order):
                # A call that ran beside it was cut off, and is not known to have ended.
                if group is None or self._group_of(block) != group:
                    self._unreported(block, payload, inner.index(block), len(inner))
            self._mark_stopped(stopped, Result(cause, result.outcome))
        script.outcome, script.seconds = result.outcome, None
        shown = [block.outcome for block in self._inner(script) if not (block.benign or block.plumbing)]
        if inner and result.outcome in ("error", "denied") and result.outcome not in shown:
            # No call shows why the script stopped, as when its own code failed, so the script needs a row.
            script.plumbing, script.level = None, "error" if result.outcome == "error" else None
        result.outcome = self._worst([script, *inner])
        self._adapter.finish(script, result)

    def _group_of(self, inner: Block) -> str | None:
        return self._batch.recall(f"group {inner.id}")

    def _mark_stopped(self, candidates: list[Block], result: Result) -> None:
        if len(candidates) == 1:
            candidates[0].label = None
            self._finish(candidates[0], result, None)
            return
        for block in candidates:
            block.label = "may have been refused" if result.outcome == "denied" else "may have failed"
            self._draft.put(block)

    def _unreported(self, block: Block, payload: Json, index: int, calls: int) -> None:
        (own, handle), printed = scripts.result_of_call(payload, index, calls), outputs.output_text(payload)
        block.request = f"{index} of {calls}"
        if (
            block.kind == "write"
            and "apply_patch verification failed" in printed
            and self._batch.recall("reports write")
        ):
            own.outcome, block.label = "error", None
        elif own.exit_code is not None or handle:
            block.label = None
        elif self._batch.recall(f"reports {block.kind}"):
            # It would have been reported, so it is still running or was never reached.
            if block.label == _CONDITIONAL and "session_id" not in printed:
                block.effects = []
                self._draft.put(block)
            return
        elif block.kind == "shell":
            block.label = block.label or "exit code not logged"
        self._finish(block, own, handle)

    @staticmethod
    def _worst(blocks: list[Block]) -> Outcome:
        outcomes = [block.outcome for block in blocks]
        return next((outcome for outcome in _WORST_FIRST if outcome in outcomes), outcomes[0] or "ok")


def full_result(block: Block, records: Sequence[Json]) -> Result:
    payloads = [outputs.payload_of(record) for record in records]
    if block.call_id is None:
        found = (outputs.images_in(payload.get("content") or payload.get("images")) for payload in payloads)
        return Result(images=next(filter(None, found), []))
    result, logged = Result(), [payload for payload in payloads if payload.get("type") in outputs.OUTPUTS]
    if reports := [payload for payload in payloads if payload.get("type") in outputs.REPORTS]:
        result = outputs.report_result(reports[-1])
    elif hosted := [payload for payload in payloads if payload.get("type") in (*outputs.HOSTED_CALLS, "Extension")]:
        result = outputs.hosted_result(hosted[-1])
    elif logged and block.request:
        result = scripts.result_of_call(logged[-1], *map(int, block.request.split(" of ")))[0]
    elif logged:
        result = outputs.output_result(logged[-1])
    result.diffs = result.diffs or requested_edits(tools.patch_in(block.tool or "", block.args or {}))
    return result


def _reported_call(report: Json) -> tuple[str, Json]:
    if report.get("type") in outputs.COMMAND_REPORTS:
        return "exec_command", {"cmd": command_of(report.get("command"))}
    if report.get("type") in outputs.PLUGIN_REPORTS:
        invocation = mapping(report.get("invocation")) or report
        return text(invocation.get("tool")), mapping(invocation.get("arguments"))
    actions = {
        path: text(mapping(change).get("type")).title() for path, change in mapping(report.get("changes")).items()
    }
    return "apply_patch", {"patch": "".join(f"*** {actions[path]} File: {path}\n" for path in sorted(actions))}


def _matches(written: Block, reported: Block) -> bool:
    if reported.kind != "write":
        return written.target == reported.target if reported.kind == "shell" else written.args == reported.args
    # A patch may give relative paths, and its report gives full ones.
    return any(full.target.endswith(one.target) for one in written.effects or [] for full in reported.effects or [])
