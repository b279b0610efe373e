"""Gemini CLI logs for tests."""

import uuid

from tests.support.logs import START, Log

TOKENS = {"input": 100, "cached": 60, "output": 7, "thoughts": 3, "tool": 0}


class GeminiLog(Log):
    def __init__(self, logs, parent=None, start=START):
        self.id = str(uuid.uuid4())
        super().__init__(
            logs / "shop/chats" / (f"{parent.id}/{self.id}.jsonl" if parent else f"session-{self.id[:8]}.jsonl"), start
        )
        self.header = {"sessionId": self.id, "projectHash": "ab", "startTime": self.tick()}
        self.raw(self.header | {"kind": "subagent" if parent else "main"})

    def message(self, type, content, at=None, **fields):
        message = {"id": str(uuid.uuid4()), "timestamp": self.tick(at), "type": type, "content": content} | fields
        self.raw(message)
        return message

    def call(self, name, args, status=None, agent=None, **response):
        message = self.message("gemini", "", tokens=TOKENS)
        call = {"id": f"{name}__{uuid.uuid4().hex}", "name": name, "args": args, "timestamp": self.tick()}
        self.raw(message := message | {"toolCalls": [call | {"status": "scheduled"}]})
        if status:
            result = [{"functionResponse": {"id": call["id"], "response": response}}]
            done = call | {"status": status, "result": result, "timestamp": self.tick(), "agentId": agent}
            self.raw(message := message | {"toolCalls": [done]})
            self.message("user", result)
        return message
