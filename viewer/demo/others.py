"""The demo's other sessions: one that asks for a go-ahead, one at work, an old one."""

import json
import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

from viewer.demo.log import Log, append
from viewer.demo.story import Script

ASKING = "de300000-0000-4000-8000-000000000003"


def asking_to_push(logs: Path, projects: Path) -> Script:
    """It edits the file that the main session edits, in the same checkout, so the two collide."""
    log = Log(logs / "claude/projects/cabins" / f"{ASKING}.jsonl", ASKING, projects / "cabins", "fix/changeover-day")
    began = time.monotonic()
    log.prompt("In July and August a stay must be at least three nights. Add that, and commit it.")
    log.title("Require three nights in summer")
    yield 2
    constant = "CHANGEOVER = timedelta(days=1)"
    log.edit("cabins/stays.py", 3, constant, f"{constant}\nSHORTEST_IN_SUMMER = timedelta(days=3)")
    yield 1
    check = "    if stay.check_in.month in (7, 8) and stay.length < SHORTEST_IN_SUMMER:\n        raise TooShort(stay)"
    log.edit("cabins/booking.py", 44, "    calendar.add(stay)", f"{check}\n    calendar.add(stay)")
    yield 1
    commit = log.call("Bash", command="git commit -am 'Require three nights in summer'")
    log.result(commit, "[fix/changeover-day 4c1e9a2] Require three nights in summer")
    yield 0.5
    words = "Summer stays of under three nights are now refused, and the change is committed. Shall I also push it?"
    log.conclude(words, time.monotonic() - began)


def at_work(logs: Path, projects: Path) -> Script:
    thread = str(uuid.uuid4())

    def write(kind: str, **payload: object) -> None:
        record = {"timestamp": datetime.now(UTC).isoformat(), "type": kind, "payload": payload}
        append(logs / "codex/sessions" / f"rollout-demo-{thread}.jsonl", record)

    write("session_meta", id=thread, cwd=str(projects / "cabins/.worktrees/photos"), git={"branch": "thumbnails"})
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
    """It is too old for Your turn. It ran in a sub-folder, which counts as the project above."""
    folder, then = logs / "gemini/tmp/handbook", (datetime.now(UTC) - timedelta(minutes=50)).isoformat()
    log = folder / "chats/session-demo.jsonl"
    append(log, {"sessionId": str(uuid.uuid4()), "projectHash": "demo", "startTime": then})
    (folder / ".project_root").write_text(str(projects / "cabins/handbook"), encoding="utf-8")
    read = {"id": "read_1", "name": "read_file", "args": {"file_path": "arrival.md"}, "status": "success"}
    messages: list[dict[str, object]] = [
        {"type": "user", "content": "Does the guest handbook say when check-out is?"},
        {"type": "gemini", "content": "", "toolCalls": [read | {"resultDisplay": "Please leave by 10:00."}]},
        {"type": "gemini", "content": "Yes: `arrival.md` asks guests to leave by **10:00**."},
    ]
    for number, message in enumerate(messages):
        append(log, {"id": f"m{number}", "timestamp": then} | message)
