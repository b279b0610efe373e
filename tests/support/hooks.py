"""Agents as their hooks see them: payloads of our own, sent through the real command or straight to the service."""

import json
import os
import subprocess
import uuid
from concurrent.futures import Future

from tests.support.server import PATIENCE_S
from viewer.hooks.install import Installation
from viewer.hooks.messages import Held, HookRequest
from viewer.hooks.protocols.registry import PROTOCOLS

SHELLS = {"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command"}


class Running:
    """A hook command that has been given its payload."""

    def __init__(self, command, payload, env):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(command, shell=True, env=os.environ | env, start_new_session=True, **pipes)
        with self.process.stdin:
            self.process.stdin.write(payload)

    def reply(self):
        """An agent must never see a failure or any text but the reply."""
        with self.process.stdout:
            assert self.process.wait(PATIENCE_S) == 0
            return json.loads(self.process.stdout.read() or "null")


class Handled:
    """A request that the service has taken."""

    def __init__(self, service, request):
        self.held, self.final = None, Future()
        self.hang_up = service.handle(request, self._receive)

    def _receive(self, message):
        if isinstance(message, Held):
            self.held = message
        else:
            self.final.set_result(message.text)

    def reply(self):
        return json.loads(self.final.result(PATIENCE_S) or "null")


class HookedAgent:
    """`target` is a state folder, for the real command, or a `HookService`."""

    def __init__(self, name, target, session=None, *, cwd="/work/shop", interface="cli", **options):
        self.name, self.target, self.id, self.cwd = name, target, session or str(uuid.uuid4()), str(cwd)
        self.protocol, self.interface, self.options = PROTOCOLS[name], interface, options

    def send(self, kind, **fields):
        event = next(name for name, one in self.protocol.events.items() if one == kind)
        payload = json.dumps({"session_id": self.id, "cwd": self.cwd, "hook_event_name": event} | fields).encode()
        if hasattr(self.target, "handle"):
            return Handled(self.target, HookRequest(self.name, payload, self.interface, **self.options))
        command = Installation(str(self.target), **self.options).command(self.protocol, event)
        return Running(command, payload, {"CLAUDE_CODE_ENTRYPOINT": self.interface})

    def call(self, command, call=None):
        """The fields of a shell call."""
        fields = {"tool_name": SHELLS[self.name], "tool_input": {"command": command}}
        return fields | ({} if self.name == "gemini" else {"tool_use_id": call or f"call_{uuid.uuid4().hex}"})

    def before(self, command, call=None, **fields):
        return self.send("before", **self.call(command, call) | fields)

    def run(self, command, call=None, **fields):
        """A call that no rule stops."""
        fields = self.call(command, call) | fields
        assert self.send("before", **fields).reply() is None
        assert self.send("after", **fields).reply() is None

    def prompt(self, command, **fields):
        if self.name == "gemini":
            return self.send(
                "permission", notification_type="ToolPermission", details={"type": "exec", "command": command}
            )
        return self.send("permission", **{"tool_name": "Bash", "tool_input": {"command": command}} | fields)


def verdict(reply):
    """The decision in any agent's reply, and the words that go with it."""
    if reply is None or "systemMessage" in reply:
        return ("warn", reply["systemMessage"]) if reply else ("nothing", "")
    if "decision" in reply:
        return reply["decision"], reply["reason"]
    specific = reply["hookSpecificOutput"]
    if "decision" in specific:
        return specific["decision"]["behavior"], specific["decision"].get("message", "")
    return specific["permissionDecision"], specific["permissionDecisionReason"]
