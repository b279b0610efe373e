"""The demo's other sessions: one that waits for permission, one at work, and one that has finished."""

import json
import os
import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

from viewer.demo.log import Log, append
from viewer.demo.story import Script

WAITING = "de300000-0000-4000-8000-000000000002"


def waiting_for_permission(logs: Path, projects: Path) -> None:
    log = Log(logs / "claude/projects/billing" / f"{WAITING}.jsonl", WAITING, projects / "billing", "chore/drop-legacy")
    log.prompt("The invoices are all in the new table now. Remove the old one and the code that used it.")
    log.title("Remove the legacy invoice table")
    steps = [("Find what still reads it", "completed"), ("Write the migration", "completed"), ("Run it", "in_progress")]
    log.result(log.call("TodoWrite", todos=[{"content": step, "status": status} for step, status in steps]), "Noted.")
    log.result(log.call("Grep", pattern="invoices_v1"), "No matches.")
    log.say("Nothing reads `invoices_v1` any more. The migration is ready to run against staging.")
    log.call("Bash", command="alembic -x env=staging upgrade head")
    # The status file must name a live process, so it names the demo's own.
    status = {"pid": os.getpid(), "sessionId": WAITING, "status": "waiting", "waitingFor": "permission prompt"}
    append(logs / "claude/sessions" / f"{os.getpid()}.json", status | {"statusUpdatedAt": round(time.time() * 1000)})


def at_work(logs: Path, projects: Path) -> Script:
    thread = str(uuid.uuid4())

    def write(kind: str, **payload: object) -> None:
        record = {"timestamp": datetime.now(UTC).isoformat(), "type": kind, "payload": payload}
        append(logs / "codex/sessions" / f"rollout-demo-{thread}.jsonl", record)

    write("session_meta", id=thread, cwd=str(projects / "photos"), git={"branch": "main"})
    write("event_msg", type="task_started", model_context_window=258_000)
    write("event_msg", type="user_message", message="Make thumbnails for every cabin's photos, one cabin at a time.")
    for cabin in range(1, 121):
        call, command = f"call_{cabin}", json.dumps({"cmd": f"python thumbnails.py cabins/{cabin:03}"})
        usage = {"input_tokens": 40_000 + 600 * cabin, "output_tokens": 40}
        write("response_item", type="function_call", name="exec_command", call_id=call, arguments=command)
        write("token_usage_record", response_id=call, model="gpt-5.5", usage=usage)
        yield 6
        output = f"Wall time: 6 seconds\nProcess exited with code 0\nOutput:\n{8 + cabin % 9} thumbnails written"
        write("response_item", type="function_call_output", call_id=call, output=output)
    write("event_msg", type="task_complete", duration_ms=720_000)


def finished(logs: Path, projects: Path) -> None:
    folder, then = logs / "gemini/tmp/handbook", (datetime.now(UTC) - timedelta(minutes=25)).isoformat()
    log = folder / "chats/session-demo.jsonl"
    append(log, {"sessionId": str(uuid.uuid4()), "projectHash": "demo", "startTime": then})
    (folder / ".project_root").write_text(str(projects / "handbook"), encoding="utf-8")
    read = {"id": "read_1", "name": "read_file", "args": {"file_path": "arrival.md"}, "status": "success"}
    messages: list[dict[str, object]] = [
        {"type": "user", "content": "Does the guest handbook say when check-out is?"},
        {"type": "gemini", "content": "", "toolCalls": [read | {"resultDisplay": "Please leave by 10:00."}]},
        {"type": "gemini", "content": "Yes: `arrival.md` asks guests to leave by **10:00**."},
    ]
    for number, message in enumerate(messages):
        append(log, {"id": f"m{number}", "timestamp": then} | message)
