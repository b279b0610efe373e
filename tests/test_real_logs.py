"""The shared logs, written by the real tools, against what is known of them without our adapters."""

import json
import random
import shutil
from collections import Counter

import pytest

from tests.support.reading import (
    SHARED,
    assert_any_chunking_equals_whole,
    calls_of,
    needs_shared,
    of_type,
    prompts_of,
    sessions_in,
)

pytestmark = needs_shared

# Our totals count every request that a log reports, which in these stories is more than the script asked for.
OUTPUT_TOKENS = {("claude", "interactive"): 511, ("codex", "interactive"): 509}
NOT_TYPED = ("<command-", "<local-command", "<bash-", "<task-notif", "[Request interrupted", "<ide_", "<system-rem")


@pytest.fixture(scope="module")
def recorded():
    return {one["path"].partition("/recorded/")[2]: one for one in sessions_in(SHARED / "recorded").values()}


@pytest.fixture(scope="module")
def public():
    return list(sessions_in(SHARED / "logs").values())


def truth():
    return json.loads((SHARED / "recorded/truth.json").read_bytes()) if SHARED.is_dir() else {}


def records_in(path):
    source, decoder, records, at = path.read_text(encoding="utf-8"), json.JSONDecoder(), [], 0
    while (at := source.find("{", at)) >= 0:
        record, at = decoder.raw_decode(source, at)
        records.append(record)
    return records


def expected_tokens(cli, told):
    if cli == "claude":
        names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        return [told[name] for name in names]
    if cli == "codex":
        return [told["input_tokens"] - told["cached_tokens"], told["output_tokens"], told["cached_tokens"], 0]
    cached, output = told["cachedContentTokenCount"], told["candidatesTokenCount"] + told["thoughtsTokenCount"]
    return [told["promptTokenCount"] - cached, output, cached, 0]


@pytest.mark.parametrize("path", truth())
def test_a_recorded_log_matches_its_script(recorded, path):
    session, told = recorded[path], truth()[path]
    assert prompts_of(session) == (told["prompts"] if told["kind"] == "main" else [])
    calls = [call for call in calls_of(session) if not call["parent"]]
    assert [(call["call_id"].rpartition("__")[2], call["tool"], call["outcome"]) for call in calls] == [
        (call["id"], call["name"], call["outcome"]) for call in told["tool_calls"]
    ]
    for call, told_call in zip(calls, told["tool_calls"], strict=True):
        inner = [
            {"name": one["tool"], "outcome": one["outcome"]} for one in calls_of(session) if one["parent"] == call["id"]
        ]
        assert inner == told_call.get("inner", [])
    tokens = [session["tokens"][name] for name in ("input", "output", "cache_read", "cache_write")]
    if output := OUTPUT_TOKENS.get((told["cli"], told["story"])):
        assert tokens[1] == output
    else:
        assert tokens == expected_tokens(told["cli"], told["tokens"])
    assert len(of_type(session, "gap")) == told["compactions"]
    parent = told.get("parent") and recorded[told["parent"]["file"]]
    assert session["parent"] == (parent and parent["id"])
    if parent:
        assert session["parent_block"].endswith(told["parent"]["tool_call_id"])
    if told["kind"] == "main":
        assert session["forked_from"] == (told.get("forked_from") and recorded[told["forked_from"]]["id"])


def test_every_log_opens_cleanly(recorded, public):
    assert recorded.keys() == truth().keys()
    logs = {str(path) for path in (SHARED / "logs").rglob("*.json*") if not path.name.endswith(".meta.json")}
    assert {session["path"] for session in public} == logs
    for session in [*recorded.values(), *public]:
        assert (session["problems"], session["unknown_records"]) == ([], {}), session["path"]


def claude_facts(records):
    calls, prompts, seen = [], 0, set()
    for record in records:
        content = record.get("message", {}).get("content", [])
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if record["type"] == "assistant":
            calls += [part["id"] for part in parts if part["type"] == "tool_use"]
        elif record["type"] == "user" and record["uuid"] not in seen:
            seen.add(record["uuid"])
            typed = any(part["type"] == "text" and not part["text"].startswith(NOT_TYPED) for part in parts)
            prompts += typed and not any(map(record.get, ("isMeta", "isSidechain", "isCompactSummary")))
        prompts += record.get("attachment", {}).get("commandMode") == "prompt"
    return list(dict.fromkeys(calls)), prompts


def codex_facts(records):
    calls, prompts, reviewing = [], 0, False
    for payload in (record.get("payload", record) for record in records):
        kind = payload.get("type", "")
        calls += [payload.get("call_id")] if kind.endswith("_call") else []
        reviewing = kind == "entered_review_mode" or (reviewing and kind != "exited_review_mode")
        prompts += (kind == "user_message" and not reviewing) or payload.get("item", {}).get("type") == "UserMessage"
        prompts += (
            "payload" not in records[0] and payload.get("role") == "user" and payload["content"][0]["text"][0] != "<"
        )
    return calls, prompts


def gemini_facts(records):
    messages = {
        message["id"]: message for record in records for message in record.get("messages", [record]) if "id" in message
    }
    calls = [call["id"] for message in messages.values() for call in message.get("toolCalls", [])]
    said = [message["content"] for message in messages.values() if message["type"] == "user"]
    return calls, sum(isinstance(content, str) or "text" in content[0] for content in said)


def test_no_call_or_prompt_is_lost_or_doubled(public):
    count = {"claude": claude_facts, "codex": codex_facts, "gemini": gemini_facts}
    totals = Counter()
    for path in {session["path"] for session in public}:
        sessions = [session for session in public if session["path"] == path]
        calls, prompts = count[sessions[0]["agent"]](records_in(SHARED / path))
        blocks = [block for session in sessions for block in session["blocks"]]
        ours = [block for block in blocks if block["type"] in ("tool_call", "question") and not block["parent"]]
        ids = [None if block["tool"] == "web_search" else block["call_id"] for block in ours]
        assert ids == calls if len(sessions) == 1 else sorted(ids) == sorted(calls), path
        briefs = sum(block.get("label") == "Brief" for block in blocks) if sessions[0]["agent"] == "codex" else 0
        assert sum(block["type"] == "user" for block in blocks) + briefs == prompts, path
        totals.update(calls=len(calls), prompts=prompts)
    assert totals["calls"] > 2_500
    assert totals["prompts"] > 150


def test_copied_history_is_inherited(public):
    by_id = {session["id"][:13]: session for session in public}
    fork, child = by_id["019e5615-9632"], by_id["019d7e2f-0041"]
    assert sum(fork["tokens"].values()) == 90_861 - 60_561
    assert [prompt[-5:] for prompt in prompts_of(fork)] == ["three"]
    assert (prompts_of(child), child["parent"]) == ([], by_id["019d7d08-46c9"]["id"])
    assert next(block for block in child["blocks"] if block["state"] == "current")["label"] == "Brief"


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
@pytest.mark.parametrize("corpus", ["recorded", "logs"])
def test_any_chunking_of_real_logs_equals_reading_whole(tmp_path, corpus, agent):
    assert_any_chunking_equals_whole(SHARED / corpus / agent, tmp_path, seed=1, pieces=150)


def saved_again(data, seed):
    """With a BOM, CRLF, blank lines, other key orders and no final newline, all at once."""
    chance = random.Random(seed)

    def shuffled(pairs):
        return dict(chance.sample(pairs, len(pairs)))

    whole = data.lstrip().startswith(b"{\n")
    lines = [data] if whole else [line for line in data.split(b"\n") if line.strip()]
    lines = [json.dumps(json.loads(line, object_pairs_hook=shuffled), indent=1 if whole else None) for line in lines]
    return b"\xef\xbb\xbf" + "\n\n".join(lines).replace("\n", "\r\n").encode()


@pytest.mark.parametrize("folder", ["recorded", "logs/gemini", "logs/codex/sessions/2026/07"])
def test_logs_saved_again_read_the_same(tmp_path, folder):
    copy = shutil.copytree(SHARED / folder, tmp_path / "copy", copy_function=shutil.copyfile)
    before = sessions_in(copy)
    for path in [*copy.rglob("*.jsonl"), *copy.rglob("session-*.json"), *copy.rglob("*.meta.json")]:
        path.write_bytes(saved_again(path.read_bytes(), path.name))
    assert sessions_in(copy) == before
