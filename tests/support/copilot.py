"""Copilot CLI's logs for tests."""

import uuid

from tests.support.logs import Log


class CopilotLog(Log):
    def __init__(self, home):
        self.id = str(uuid.uuid4())
        super().__init__(home / "session-state" / self.id / "events.jsonl")
        self.event("session.start", sessionId=self.id, context={"cwd": "/work/shop", "branch": "main"})

    def event(self, kind, agent=None, /, **data):
        record = {"type": kind, "data": data, "id": str(uuid.uuid4()), "timestamp": self.tick(), "parentId": None}
        self.raw(record | ({"agentId": agent} if agent else {}))
        return record["id"]

    def prompt(self, words, agent=None, **data):
        return self.event("user.message", agent, content=words, **data)

    def say(self, words, **data):
        self.event("assistant.message", content=words, toolRequests=[], **data)
        self.event("assistant.turn_end")

    def calls(self, *calls, agent=None):
        requests = [{"toolCallId": uuid.uuid4().hex, "name": name, "arguments": args} for name, args in calls]
        self.event("assistant.message", agent, content="", toolRequests=requests)
        return [request["toolCallId"] for request in requests]

    def call(self, name, args, agent=None):
        return self.calls((name, args), agent=agent)[0]

    def result(self, call, output, **data):
        self.event(
            "tool.execution_complete", toolCallId=call, **{"success": True, "result": {"content": output}} | data
        )

    def ask(self, call, agent=None):
        self.event("permission.requested", agent, requestId=f"for {call}", permissionRequest={"toolCallId": call})

    def answer(self, call, kind):
        self.event("permission.completed", requestId=f"for {call}", result={"kind": kind})

    def rewind(self, prompt):
        """Replace the file with one that ends before this prompt."""
        before = self.path.read_text().partition(prompt)[0].rpartition("\n")[0]
        (draft := self.path.with_name("rewound")).write_text(before.replace('": ', '":') + "\n")
        draft.replace(self.path)
        self.event("session.info", infoType="rewind", message="Went back.")
