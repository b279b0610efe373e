"""The shared logs of Copilot CLI, Pi and Qwen Code, against the scripts that the real tools followed."""

import json
import re
from collections import Counter
from datetime import UTC, datetime

import pytest

from tests.support.reading import (
    SHARED,
    assert_any_chunking_equals_whole,
    calls_of,
    needs_shared,
    of_type,
    session_in,
    sessions_in,
)

pytestmark = needs_shared

AGENTS = ("copilot", "pi", "qwen")
DATA = SHARED / "more-agents"


def load(name):
    return json.loads((DATA / name).read_bytes()) if DATA.is_dir() else {}


TRUTH = {key: told for key, told in load("truth.json").items() if told["cli"] in AGENTS}
MOMENTS = [moment for moment in load("moments.json") if moment["cli"] in AGENTS]


@pytest.fixture(scope="module")
def sessions():
    return sessions_in(*(DATA / agent for agent in AGENTS))


def name_of(told):
    return f"{told['cli']} {told.get('story') or told['moment']} {told.get('kind', '')}"


@pytest.mark.parametrize("told", TRUTH.values(), ids=name_of)
def test_a_recorded_log_matches_its_script(sessions, told):
    (session,) = (one for one in sessions.values() if one["native_id"] == told["id"])
    # The script of Pi's fork includes the run of its origin, which has a log of its own.
    runs = [sessions[session["forked_from"]], session] if told["story"] == "fork" else [session]
    own = [block for run in runs for block in run["blocks"] if block["state"] != "inherited"]
    prompts = [block for block in own if block["type"] == "user" or block.get("label") == "Brief"]
    assert (session["agent"], session["cwd"]) == (told["cli"], "/home/dev/shop")
    assert [block["text"].strip() for block in prompts] == told["prompts"]
    assert [block["text"] for block in prompts if block["state"] == "rewound"] == told["rewound_prompts"]
    assert [
        (call["call_id"], call["tool"], call["target"], call["outcome"], call.get("exit_code"))
        for run in runs
        for call in calls_of(run)
    ] == [(call["id"], call["tool"], call["target"], call["outcome"], call.get("exit_code")) for call in told["calls"]]
    assert sum((Counter(run["tokens"]) for run in runs), Counter()) == +Counter(told["tokens"])
    assert len(of_type(session, "gap")) == told["compactions"]
    assert Counter(told["compaction_tokens"]) <= Counter(session["side_tokens"])
    assert Counter(session["side_tokens"]) <= Counter(told["compaction_tokens"]) + Counter(told["side_request_tokens"])
    assert sum(block.get("label") == "API error" for block in own) == len(told["http_errors"])
    assert sum(block.get("label") == "Rewound" for block in own) == bool(told["rewound_prompts"] or told.get("erased"))
    parent = told["parent"] or {}
    assert (session["parent"], session["parent_block"]) == (
        parent.get("id"),
        (parent and f"b-{parent['call_id']}") or None,
    )


def test_every_log_opens_cleanly(sessions):
    assert {one["path"] for one in sessions.values()} == {str(path) for path in DATA.rglob("*.jsonl")}
    for session in sessions.values():
        assert (session["problems"], session["unknown_records"], session["notes"]) == ([], {}, []), session["path"]


def test_an_old_copilot_log_has_exit_codes_sub_agents_and_the_totals_of_its_shutdown(sessions):
    failing = sessions["60b69830-8c00-4153-9a18-23faeda93d22"]
    assert [(call["outcome"], call["exit_code"]) for call in calls_of(failing)] == [("error", 1), ("ok", 0)]
    assert failing["tokens"] == {"input": 9143, "output": 1255, "cache_read": 13312, "cache_write": 0}
    parent = sessions["fc7a4387-b5ae-447f-bc8f-78d1eb5faae3"]
    children = [one for one in sessions.values() if one["parent"] == parent["id"]]
    assert {one["parent_block"] for one in children} == {call["id"] for call in calls_of(parent)}
    assert sum(one["tokens"]["output"] for one in [parent, *children]) == 2630


@pytest.mark.parametrize("moment", MOMENTS, ids=name_of)
def test_the_status_at_a_live_moment(logs, moment):
    lines = (DATA / moment["file"]).read_text().splitlines(keepends=True)[: moment["lines"]]
    (path := logs / moment["file"]).parent.mkdir(parents=True)
    now = datetime.now(UTC).isoformat()
    path.write_text(re.sub(r'"timestamp": ?"[^"]*"', f'"timestamp":"{now}"', "".join(lines)))
    session = session_in(logs)
    # Only Copilot logs a permission prompt. Without its process, Qwen Code's looks like a running command.
    pending = ("waiting", True) if moment["cli"] == "copilot" else ("working", False)
    expected = {"permission-pending": pending, "tool-running": ("working", False)}.get(moment["moment"], ("idle", True))
    assert (session["status"], session["status_certain"]) == expected


@pytest.mark.parametrize("agent", AGENTS)
def test_any_chunking_equals_the_whole(tmp_path, agent):
    assert_any_chunking_equals_whole(DATA / agent, tmp_path, seed=agent)
