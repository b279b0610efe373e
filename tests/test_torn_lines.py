"""A whole record that follows half of another on the same line."""

import json

import pytest

from tests.support.codex import CodexLog
from tests.support.gemini import GeminiLog
from tests.support.logs import ClaudeLog
from tests.support.reading import assert_any_chunking_equals_whole, prompts_of, session_in, sessions_in
from viewer.agents.records import Record, records_of
from viewer.follow.tail import open_tail

AWKWARD = 'é🍰 {"type": "user"} f() {} \\" \\'
FIRST = {"type": "a", "list": [{"type": "text", "text": AWKWARD}, {}, 12], "inner": {"id": 1, "timestamp": "t"}}
SECOND = {"type": "b", "timestamp": "t", AWKWARD: [{"text": AWKWARD}, {}]}


def items_in(path, data):
    path.write_bytes(data)
    with open_tail(str(path)) as tail:
        items = list(records_of(tail))
    return [
        (item.data if isinstance(item, Record) else None, data[item.place.offset :][: item.place.length])
        for item in items
    ]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_cut_at_any_byte_loses_only_the_half_and_invents_no_record(tmp_path, newline):
    path, first, second = tmp_path / "log", *(json.dumps(one, ensure_ascii=False).encode() for one in (FIRST, SECOND))
    for half in [*(first[:cut] for cut in range(1, len(first))), b"\0" * 9, first[:20] + first[:30]]:
        assert items_in(path, half + second + newline) == [(None, half), (SECOND, second)]
        assert items_in(path, half + newline + second + newline) == [(None, half.rstrip()), (SECOND, second)]
    assert items_in(path, b"// " + second + newline) == [(None, b"// " + second)]


def test_every_agents_next_prompt_is_recovered_however_the_log_is_read(logs, tmp_path):
    claude, codex, gemini = ClaudeLog(logs), CodexLog(logs), GeminiLog(logs)
    writers = {claude: claude.prompt, codex: codex.prompt, gemini: lambda text: gemini.message("user", text)}
    for log, prompt in writers.items():
        prompt("Before")
        log.raw(log.path.read_bytes().splitlines()[-1][:-12])
        prompt("After")
    found = sessions_in(logs)
    assert [(prompts_of(found[log.id]), found[log.id]["problem_count"]) for log in writers] == [
        (["Before", "After"], 1)
    ] * 3
    (problem,) = session_in(claude.path)["problems"]
    assert problem["line"] == 2 and "breaks off" in problem["message"]
    for seed in range(3):
        assert_any_chunking_equals_whole(logs, tmp_path / str(seed), seed, pieces=60)
