"""What agents trim, attach or log twice: nothing is left out, and nothing counts twice."""

import json
from datetime import timedelta

import pytest

from tests.support.codex import CodexLog
from tests.support.gemini import TOKENS, GeminiLog
from tests.support.logs import PIXEL, START, ClaudeLog
from tests.support.reading import (
    assert_any_chunking_equals_whole,
    calls_of,
    indexed,
    of_type,
    prompts_of,
    session_in,
    sessions_in,
)

CONTEXT = {"text": "<session_context>\nToday"}
COLLAPSED = "Long\n... [Tool output collapsed from previous turn: 9 bytes omitted to conserve memory] ..."
MASKED = "<tool_output_masked>\nLong\n</tool_output_masked>"


def answer(reply, output):
    return [{"functionResponse": {"id": reply["toolCalls"][0]["id"], "response": {"output": output}}}]


def notes_of(session):
    return [(block["label"], block["text"]) for block in of_type(session, "system")]


def trims_of(session):
    return [text.split(".")[0] for label, text in notes_of(session) if label == "Context trimmed"]


def test_outputs_that_gemini_trims_are_marked_once_and_a_merged_prompt_stays_current(logs, tmp_path):
    log = GeminiLog(logs)
    context, prompt = log.message("user", [CONTEXT]), log.message("user", [{"text": "Read"}])
    one, two, three = (log.call("read_file", {"file_path": name}, "success", output="Long text") for name in "abc")
    updates = [
        {"id": context["id"], "content": [CONTEXT, {"text": "Read"}]},
        {"id": "x", "content": answer(one, COLLAPSED)},
        {"id": two["id"], "toolCalls": [{"result": answer(two, MASKED)}]},
        {"id": "y", "content": answer(three, "Long text")},
    ]
    log.raw({"$patch": {"updates": updates, "removeIds": [prompt["id"]]}})
    log.raw({"$patch": {"updates": updates}})
    log.raw({"$set": {"messages": [one | {"toolCalls": [one["toolCalls"][0] | {"result": answer(one, MASKED)}]}]}})
    session = session_in(logs)
    assert {block["state"] for block in session["blocks"]} == {"current"}
    assert [(call["output"], call.get("trimmed", False)) for call in calls_of(session)] == [
        ("Long text", trimmed) for trimmed in (True, True, False)
    ]
    assert trims_of(session) == ["The model now sees only a part of 2 old tool outputs"]
    assert_any_chunking_equals_whole(logs, tmp_path, 1)


def test_a_history_that_gemini_logs_again_shows_once_and_can_be_rewound(logs, tmp_path):
    log = GeminiLog(logs)
    log.message("user", [CONTEXT])
    log.message("user", [{"text": "yes"}])
    call = log.call("read_file", {"file_path": "a"}, "success", output="Long text")
    log.message("user", [{"text": "yes"}])
    log.message("gemini", "Done", tokens=TOKENS)
    history = [("user", [CONTEXT, {"text": "yes"}]), ("user", answer(call, MASKED)), ("user", [{"text": "yes"}])]
    for _ in range(2):
        copies = [log.message(*one, at=log.seconds) for one in [*history, ("gemini", [{"text": "Done"}])]]
        log.raw({"$set": {"messages": copies}})
    log.message("user", [{"text": "yes"}], at=log.seconds)
    log.raw({"$rewindTo": copies[2]["id"]})
    session = session_in(logs)
    assert [(block["text"], block["state"]) for block in of_type(session, "user", "assistant")] == [
        ("yes", "current"),
        *((text, "rewound") for text in ("yes", "Done", "yes")),
    ]
    assert trims_of(session) == ["The model now sees only a part of 1 old tool output"]
    assert_any_chunking_equals_whole(logs, tmp_path, 1)


def test_a_gemini_log_expires_30_days_after_its_last_update_whatever_the_files_time(logs):
    log = GeminiLog(logs)
    log.message("user", "Hello")
    log.raw({"$set": {"lastUpdated": log.tick(60)}})
    with indexed(logs) as store:
        assert store.session(log.id).expires == START + timedelta(days=30, seconds=60)


def test_results_that_claude_clears_are_marked(logs):
    log = ClaudeLog(logs)
    cleared, _ = log.read("a"), log.read("b")
    log.record("system", subtype="microcompact_boundary", microcompactMetadata={"compactedToolIds": [cleared, "x"]})
    log.record("attachment", attachment={"type": "ultra_effort_enter"})
    session = session_in(logs)
    assert ([call.get("trimmed") for call in calls_of(session)], session["unknown_records"]) == ([True, None], {})


@pytest.mark.parametrize(
    ("preamble", "note"),
    [
        ("# Files mentioned by the user:\n\n## a.mp4: /clips/a.mp4", ("Attached files", "a.mp4: /clips/a.mp4")),
        ("# Context from my IDE setup:\n## Active file: a.py", ("Editor context", None)),
    ],
)
def test_what_comes_before_a_codex_prompt_follows_it_once(logs, preamble, note):
    log = CodexLog(logs)
    for heading in ("My request for Codex", "My request"):
        log.prompt(f"\n{preamble}\n\n## {heading}:\nUse it\n")
        log.message("assistant", "Done")
    session = session_in(logs)
    assert (prompts_of(session), notes_of(session)) == (["Use it"] * 2, [(note[0], note[1] or preamble)] * 2)


def test_codexs_goals_images_extensions_and_plans(logs):
    log = CodexLog(logs)
    for used, status in enumerate(("active", "active", "complete")):
        log.event("thread_goal_updated", goal={"objective": "Ship", "status": status, "tokensUsed": used})
    log.event("image_generation_end", call_id="ig", result=PIXEL)
    log.item("image_generation_call", id="ig", status="completed", revised_prompt="A dot", result=PIXEL)
    log.record("inter_agent_communication", {"author": "/root/a", "content": "Ready"})
    called = log.call("web_search", {"query": "called"})
    for native, query in ((called, "called"), ("alone", "only reported")):
        log.event("item_completed", item={"type": "Extension", "kind": "web.search", "id": native, "query": query})
    log.message("assistant", "Here.\n<proposed_plan>\n# Plan\n</proposed_plan>\nIt was in `<proposed_plan>`.")
    session = session_in(logs)
    assert session["unknown_records"] == {}
    assert notes_of(session) == [("Goal", "Ship"), ("Goal (complete)", "Ship"), ("From /root/a", "Ready")]
    assert [(call["target"], call.get("images")) for call in calls_of(session)] == [
        ("prompt: A dot", 1),
        ("called", None),
        ("only reported", None),
    ]
    assert session["blocks"][-1]["text"] == "Here.\n\n# Plan\n\nIt was in `<proposed_plan>`."


def test_a_side_questions_copy_of_its_parent_counts_once(logs, tmp_path):
    log = ClaudeLog(logs)
    log.prompt("Run the tests")
    log.run("pytest")
    aside = log.child("aside_question-1")
    for line in log.path.read_bytes().splitlines():
        aside.raw(json.loads(line) | aside.envelope)
    aside.prompt("Which runner?")
    aside.say("pytest", output=3)
    # The side question's own turn is earlier than the parent's next, which among forks would make it the original.
    log.say("All pass", output=5, at=60)
    parent, child = (sessions_in(logs)[one.id] for one in (log, aside))
    assert [(one["call_count"], one["tokens"]["output"]) for one in (parent, child)] == [(1, 15), (0, 3)]
    assert (child["parent"], child["title"]) == (log.id, "Side question: Which runner?")
    for seed in range(3):
        assert_any_chunking_equals_whole(logs, tmp_path / str(seed), seed)
