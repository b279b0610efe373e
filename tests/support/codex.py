"""Codex rollouts for tests."""

import json
import uuid

from tests.support.logs import START, Log


def timed_id(milliseconds):
    digits = f"{milliseconds:012x}"
    return f"{digits[:8]}-{digits[8:]}-7000-8000-{uuid.uuid4().hex[:12]}"


class CodexLog(Log):
    def __init__(self, home, thread=None, *, more="", at=0, start=START, **header):
        self.id, self.ordinal = thread or timed_id(5_000), 0
        super().__init__(home / "sessions/2026/03/02" / f"rollout-2026-03-02T12-00-00-{self.id}{more}.jsonl", start)
        self.record("session_meta", {"id": self.id, "cwd": "/work/shop"} | header, at)

    def record(self, kind, payload, at=None):
        self.raw({"timestamp": self.tick(at), "ordinal": self.ordinal, "type": kind, "payload": payload})
        self.ordinal += 1

    def item(self, type, **fields):
        self.record("response_item", {"type": type} | fields)

    def event(self, type, **fields):
        self.record("event_msg", {"type": type} | fields)

    def message(self, role, text):
        self.item("message", role=role, content=[{"type": "input_text", "text": text}])

    def prompt(self, text, turn_at=9_000):
        self.event("task_started", turn_id=timed_id(turn_at), model_context_window=1000)
        self.message("user", text)
        self.event("user_message", message=text)

    def call(self, name, arguments):
        call = f"call_{uuid.uuid4().hex}"
        if isinstance(arguments, str):
            self.item("custom_tool_call", call_id=call, name=name, input=arguments)
        else:
            self.item("function_call", call_id=call, name=name, arguments=json.dumps(arguments))
        return call

    def output(self, call, output):
        self.item("function_call_output", call_id=call, output=output)

    def ran(self, command, output="", exit_code=0):
        item = {"type": "CommandExecution", "id": f"exec-{uuid.uuid4()}", "command": ["/bin/bash", "-lc", command]}
        self.event("item_completed", item=item | {"aggregated_output": output, "exit_code": exit_code})

    def count(self, total, last):
        self.event("token_count", info={"total_token_usage": usage(total), "last_token_usage": usage(last)})


def usage(output):
    return {"input_tokens": 10 * output, "cached_input_tokens": 4 * output, "output_tokens": output}
