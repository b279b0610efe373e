"""The demo's session that waits for permission. Its prompt goes through the hook service, so the page can answer it."""

import json
import os
import time
from pathlib import Path

from viewer.agents.records import embedded, mapping, text
from viewer.demo.log import Log
from viewer.hooks.messages import Handler, Held, HookRequest, Reply

WAITING = "de300000-0000-4000-8000-000000000002"
_COMMAND = {"command": "alembic -x env=staging upgrade head", "description": "Run the migration against staging"}


class WaitingSession:
    def __init__(self, logs: Path, projects: Path) -> None:
        path = logs / "claude/projects/billing" / f"{WAITING}.jsonl"
        log = self._log = Log(path, WAITING, projects / "billing", "chore/drop-legacy")
        log.prompt("The invoices are all in the new table now. Remove the old one and the code that used it.")
        log.title("Remove the legacy invoice table")
        self._plan("in_progress")
        log.result(log.call("Grep", pattern="invoices_v1"), "No matches.")
        log.say("Nothing reads `invoices_v1` any more. The migration is ready to run against staging.")
        self._call, self._began = log.call("Bash", **_COMMAND), time.monotonic()
        self._status_file = logs / "claude/sessions" / f"{os.getpid()}.json"
        self._status_file.parent.mkdir(parents=True, exist_ok=True)
        self._set_status("waiting")

    def ask(self, handle: Handler) -> None:
        payload = {"hook_event_name": "PermissionRequest", "session_id": WAITING, "cwd": str(self._log.cwd)}
        payload |= {"tool_name": "Bash", "tool_use_id": self._call}
        handle(HookRequest("claude", json.dumps(payload | {"tool_input": _COMMAND}).encode()), self._answered)

    def _answered(self, message: Held | Reply) -> None:
        if isinstance(message, Held) or not message.text:
            return
        log, decision = self._log, mapping(mapping(embedded(message.text).get("hookSpecificOutput")).get("decision"))
        if decision.get("behavior") == "allow":
            log.result(self._call, "Running upgrade 8f21c0 -> 3b9d47, drop invoices_v1")
            self._plan("completed")
            words = "The migration ran, and staging no longer has `invoices_v1`."
        else:
            log.result(self._call, text(decision.get("message")), failed=True)
            words = "I have not run the migration. It is written, and ready when you are."
        log.conclude(words, time.monotonic() - self._began)
        self._set_status("idle")

    def _plan(self, last: str) -> None:
        steps = [("Find what still reads it", "completed"), ("Write the migration", "completed"), ("Run it", last)]
        todos = [{"content": step, "status": status} for step, status in steps]
        self._log.result(self._log.call("TodoWrite", todos=todos), "Noted.")

    def _set_status(self, status: str) -> None:
        """The file must name a live process, so it names the demo's own."""
        fields = {"pid": os.getpid(), "sessionId": WAITING, "status": status, "waitingFor": "permission prompt"}
        self._status_file.write_text(json.dumps(fields | {"statusUpdatedAt": int(time.time() * 1000)}))
