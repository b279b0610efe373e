"""Pi's logs for tests."""

import uuid

from tests.support.logs import START, Log

USAGE = {"input": 3, "output": 10, "cacheRead": 100, "cacheWrite": 7}


class PiLog(Log):
    def __init__(self, home, cwd="/work/shop", start=START, **header):
        self.id, self.last = str(uuid.uuid4()), None
        super().__init__(home / "sessions/--work-shop--" / f"2026-03-02T12-00-00-000Z_{self.id}.jsonl", start)
        self.raw({"type": "session", "id": self.id, "timestamp": self.tick(), "cwd": cwd} | header)

    def entry(self, kind, **fields):
        entry = uuid.uuid4().hex[:8]
        self.raw({"type": kind, "id": entry, "parentId": self.last, "timestamp": self.tick()} | fields)
        self.last = entry
        return entry

    def message(self, role, **fields):
        return self.entry("message", message={"role": role} | fields)

    def prompt(self, words):
        return self.message("user", content=words)

    def reply(self, part, reason, **fields):
        return self.message("assistant", content=[part], stopReason=reason, usage=USAGE, model="test", **fields)

    def say(self, words):
        return self.reply({"type": "text", "text": words}, "stop")

    def call(self, name, args, **fields):
        call = uuid.uuid4().hex
        self.reply({"type": "toolCall", "id": call, "name": name, "arguments": args}, "toolUse", **fields)
        return call

    def result(self, call, output, **fields):
        self.message("toolResult", toolCallId=call, content=[{"type": "text", "text": output}], **fields)
