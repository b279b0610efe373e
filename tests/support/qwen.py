"""Qwen Code's logs for tests."""

import json
import uuid

from tests.support.logs import Log


class QwenLog(Log):
    def __init__(self, home, session=None, place=None, **envelope):
        self.id, self.home, self.last = session or str(uuid.uuid4()), home, None
        super().__init__(home / "projects/-work-shop" / (place or f"chats/{self.id}.jsonl"))
        self.envelope = {"sessionId": self.id, "cwd": "/work/shop"} | envelope

    def child(self, agent, call):
        log = QwenLog(self.home, self.id, f"subagents/{self.id}/agent-{agent}.jsonl", agentId=agent, isSidechain=True)
        log.path.with_suffix(".meta.json").write_text(json.dumps({"toolUseId": call, "description": "Look around"}))
        log.id = f"{self.id}-{agent}"
        return log

    def record(self, kind, **fields):
        record = {"uuid": str(uuid.uuid4()), "parentUuid": self.last, "timestamp": self.tick(), "type": kind}
        self.raw(record | self.envelope | fields)
        self.last = record["uuid"]
        return self.last

    def system(self, subtype, **payload):
        return self.record("system", subtype=subtype, systemPayload=payload)

    def prompt(self, words, **fields):
        return self.record("user", message={"parts": [{"text": words}]}, **fields)

    def say(self, words, **fields):
        return self.record("assistant", message={"parts": [{"text": words}]}, **fields)

    def call(self, name, args):
        call = uuid.uuid4().hex
        self.record("assistant", message={"parts": [{"functionCall": {"id": call, "name": name, "args": args}}]})
        return call

    def result(self, call, response, **facts):
        parts = [{"functionResponse": {"id": call, "response": response}}]
        self.record("tool_result", message={"parts": parts}, toolCallResult=facts)
