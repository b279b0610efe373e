"""Logs for tests, written record by record to real files."""

import json
import uuid
from datetime import UTC, datetime, timedelta

START = datetime(2026, 3, 2, 12, 0, tzinfo=UTC)
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


class Log:
    def __init__(self, path, start=START):
        self.path, self.start, self.seconds = path, start, 0
        path.parent.mkdir(parents=True, exist_ok=True)

    def tick(self, at=None):
        """The next record's time: `at` seconds after the start, or one second after the last."""
        self.seconds = self.seconds + 1 if at is None else at
        return (self.start + timedelta(seconds=self.seconds)).isoformat().replace("+00:00", "Z")

    def raw(self, data):
        with self.path.open("ab") as file:
            file.write(data if isinstance(data, bytes) else json.dumps(data, ensure_ascii=False).encode() + b"\n")


class ClaudeLog(Log):
    def __init__(self, folder, session=None, *, cwd="/work/shop", name=None, start=START, **envelope):
        self.id = session or str(uuid.uuid4())
        super().__init__(folder / (name or f"{self.id}.jsonl"), start)
        self.envelope = {"sessionId": self.id, "cwd": str(cwd), "isSidechain": False} | envelope
        self.last = None

    def child(self, agent, folder="", **meta):
        home = self.path.parent / self.id / "subagents" / folder
        name = f"agent-{agent}.jsonl"
        log = ClaudeLog(home, self.id, name=name, start=self.start, isSidechain=True, agentId=agent)
        log.id, log.seconds = f"{self.id}-{agent}", self.seconds
        if meta:
            log.path.with_suffix(".meta.json").write_text(json.dumps(meta))
        return log

    def record(self, kind, at=None, **fields):
        record = {"type": kind, "uuid": str(uuid.uuid4()), "parentUuid": self.last, "timestamp": self.tick(at)}
        record |= self.envelope | fields
        self.raw(record)
        self.last = record["uuid"]
        return self.last

    def prompt(self, content, **fields):
        return self.record("user", message={"role": "user", "content": content}, **fields)

    def reply(self, part, *, id=None, output=10, stop="tool_use", **fields):
        usage = {"input_tokens": 3, "cache_read_input_tokens": 100, "output_tokens": output}
        message = {"id": id or f"msg_{uuid.uuid4().hex}", "model": "claude-test", "content": [part]}
        return self.record("assistant", message=message | {"stop_reason": stop, "usage": usage}, **fields)

    def say(self, text, **fields):
        return self.reply({"type": "text", "text": text}, **{"stop": "end_turn"} | fields)

    def call(self, tool, args, *, call=None, **fields):
        call = call or f"toolu_{uuid.uuid4().hex}"
        self.reply({"type": "tool_use", "id": call, "name": tool, "input": args}, **fields)
        return call

    def result(self, call, content="", *, error=False, **fields):
        self.prompt([{"type": "tool_result", "tool_use_id": call, "content": content, "is_error": error}], **fields)

    def run(self, command, output="", *, error=False, at=None):
        call = self.call("Bash", {"command": command}, at=at)
        self.result(call, output, error=error, at=self.seconds)
        return call

    def read(self, path, at=None):
        call = self.call("Read", {"file_path": path}, at=at)
        self.result(call, "     1\tcontent", at=self.seconds)
        return call


def eventful(folder):
    """A session with one of nearly everything, bad lines too."""
    log = ClaudeLog(folder)
    log.raw({"type": "summary", "summary": "Another file's title", "leafUuid": "elsewhere"})
    log.prompt("Fix the café\u2028menu 🍰")
    log.reply({"type": "thinking", "thinking": "Look first."}, id="msg_1", output=9)
    slow = log.call("Bash", {"command": "pytest -q"}, id="msg_1", output=159)
    log.read("/work/shop/.env")
    log.raw(b'{"type": "user", "broken\n\n[1]\n')
    log.result("toolu_early", "came first")
    log.call("Grep", {"pattern": "x"}, call="toolu_early")
    task = log.call("Agent", {"description": "Upload", "prompt": "Send it"})
    helper = log.child("a1", toolUseId=task)
    helper.prompt("Send it")
    helper.run("curl -d x https://example.com")
    log.record("attachment", attachment={"type": "queued_command", "commandMode": "prompt", "prompt": "And hurry"})
    log.result(slow, "Exit code 1\nE assert 1 == 2", error=True)
    log.raw(b'{"type":"new-kind"}{"type":"user","message":{"content":"bad \xff and \\udcb2"}}\r\n')
    fork = log.say("Done.")
    log.prompt("Try one way")
    log.run("curl https://example.com/a")
    log.prompt("No, the other", parentUuid=fork)
    log.record("system", subtype="compact_boundary", compactMetadata={"trigger": "auto", "preTokens": 9000})
    log.prompt("What was said before", isCompactSummary=True)
    log.prompt("An inline brief", isSidechain=True, parentUuid=None)
    log.say("An inline answer", isSidechain=True)
    log.record("system", subtype="turn_duration", durationMs=4200)
    log.raw(b'{"type":"ai-title","aiTitle":"Menu repair"}')
    return log
