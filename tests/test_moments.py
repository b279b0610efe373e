"""Going back to a block shows what the log, cut off there, shows."""

import random
import shutil

import pytest

from tests.support.codex import CodexLog
from tests.support.gemini import GeminiLog
from tests.support.logs import ClaudeLog, eventful
from tests.support.reading import EVALUATOR, SHARED, indexed, needs_shared
from tests.test_traces import Trace
from viewer.agents.records import Record, moment, records_of
from viewer.follow.tail import open_tail
from viewer.queries.moment import Moment
from viewer.queries.notes import notes_of
from viewer.web.schemas.blocks import BlockJson
from viewer.web.schemas.hits import CallJson
from viewer.web.schemas.scratchpad import NotesJson

COMMANDS = ("cat .env", "curl https://a.example", "pytest", "git commit -m x", "ls", "rm -rf src", "pytest")


def cut_off(folder, copy, own, position, time):
    """`own` is cut after a record, and every other log at a time."""
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(folder, copy, copy_function=shutil.copyfile)
    for path in folder.rglob("*.jsonl"):
        with open_tail(str(path)) as tail:
            records, end = (item for item in records_of(tail) if isinstance(item, Record)), 0
            for number, (record, place) in enumerate(records, 1):
                if number > position if str(path) == own else (moment(record.get("timestamp")) or time) > time:
                    break
                end = place.offset + place.length
        (copy / path.relative_to(folder)).write_bytes(path.read_bytes()[:end] + b"\n")


def assert_moments_equal_cuts(folder, scratch, session_id, most=None):
    with indexed(folder) as store:
        session = store.sessions.get(session_id)
        blocks = store.blocks.after(session_id, 0)
        for block in random.Random(1).sample(blocks, min(most or len(blocks), len(blocks))):
            past = Moment(store, session, block)
            then = past.of(session)
            cut_off(folder, scratch / "cut", session.path, block.appeared, past.time)
            with indexed(scratch / "cut") as short:
                was = short.sessions.get(session_id)
                assert [BlockJson.of(one) for one in then.before(None, -1)] == [
                    BlockJson.of(one) for one in short.blocks.after(session_id, 0)
                ]
                assert [CallJson.of(one) for one in then.calls(5)] == [
                    CallJson.of(one) for one in short.calls.last(session_id, 5)
                ]
                assert past.hits(EVALUATOR) == short.hits.in_order(short.sessions.with_descendants(session_id))
                for count in ("block_count", "call_count", "failure_count"):
                    assert getattr(then.session(), count) == getattr(was, count)
                noted = [
                    NotesJson.of(notes).as_dict() | {"context": None}
                    for notes in (notes_of(store, session, then), notes_of(short, was))
                ]
                assert noted[0] == noted[1]
        return blocks


@pytest.mark.parametrize("seed", range(6))
def test_random_sessions(logs, tmp_path, seed):
    chance, log = random.Random(seed), ClaudeLog(logs)
    log.say("Ready")
    writers, running, forks = [log], [], [log.last]
    for second in range(5, 250, 5):
        writer, roll = chance.choice([log, *writers]), chance.random()
        if roll < 0.4:
            running.append((writer, writer.call("Bash", {"command": chance.choice(COMMANDS)}, at=second)))
        elif roll < 0.75 and running:
            writer, call = running.pop(chance.randrange(len(running)))
            writer.result(call, chance.choice(["Exit code 1", "User rejected"]), error=chance.random() < 0.6, at=second)
        elif roll < 0.82:
            task = log.call("Agent", {"prompt": f"Task {second}"}, at=second)
            writers.append(log.child(f"a{second}", toolUseId=task))
        elif roll < 0.87:
            log.call("TodoWrite", {"todos": [{"content": f"Step {second}"}]}, at=second)
        elif roll < 0.91:
            log.record("system", second, subtype="compact_boundary", compactMetadata={"preTokens": 900})
            log.prompt("The summary", isCompactSummary=True)
        else:
            log.prompt(f"Prompt {second}", parentUuid=chance.choice(forks), at=second)
            forks.append(log.say("Very well"))
    blocks = assert_moments_equal_cuts(logs, tmp_path, log.id)
    assert sum(bool(block.revisions) for block in blocks) > 3


def test_a_session_with_one_of_everything(logs, tmp_path):
    log = eventful(logs)
    # Its sub-agent's clock runs beside its own, so only the records of its one file have an order.
    shutil.rmtree(logs / log.id)
    assert len(assert_moments_equal_cuts(logs, tmp_path, log.id)) > 10


def test_codex_scripts_and_gemini_repeats(logs, tmp_path):
    codex, gemini = CodexLog(logs / "codex"), GeminiLog(logs / "gemini")
    codex.prompt("Go")
    script = codex.call(
        "exec", 'await tools.exec_command({cmd: "cat .env"}); await tools.exec_command({cmd: "curl a.example"})'
    )
    codex.ran("cat .env")
    codex.message("assistant", "Half way")
    codex.ran("curl a.example", exit_code=7)
    codex.output(script, "Script completed\nOutput:\n")
    codex.event("thread_rolled_back", num_turns=1)
    gemini.message("user", "Go")
    gemini.call("read_file", {"file_path": ".env"}, "success", output="x")
    gemini.call("run_shell_command", {"command": "curl a.example"}, "error", error="no")
    gemini.message("gemini", "Done")
    for name, log in (("codex", codex), ("gemini", gemini)):
        assert len(assert_moments_equal_cuts(logs / name, tmp_path, log.id)) > 3


@needs_shared
@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_real_logs(tmp_path, agent):
    paths = [
        path for path in sorted((SHARED / "logs" / agent).rglob("*.jsonl")) if 8_000 < path.stat().st_size < 400_000
    ]
    for number, path in enumerate(paths[:: 1 + len(paths) // 8]):
        (folder := tmp_path / f"log{number}").mkdir()
        shutil.copyfile(path, folder / path.name)
        with indexed(folder) as store:
            session = max(store.sessions.latest(), key=lambda one: one.block_count)
        assert_moments_equal_cuts(folder, tmp_path, session.id, most=6)
    assert paths


def test_the_api_and_folds_go_back_too(serve, logs, log):
    first = log.call("Bash", {"command": "cat .env"})
    said = log.say("Waiting")
    log.result(first, "late output")
    log.run("curl https://a.example")
    trace = Trace(logs)
    for second in (1, 2, 3):
        trace.call("agent", f"tool_{second}", second)
    server = serve(logs).searchable(2)

    def at(part, session=log.id, block=f"b-{said}"):
        return server.get(f"/api/sessions/{session}/{part}", at=block)[part]

    assert [block.get("outcome") for block in at("blocks")] == ["unfinished", None]
    assert ([call["outcome"] for call in at("tools")], at("hits"), len(at("hits", block=""))) == (["unfinished"], [], 1)
    for block, count in (("", 1), (f"b-{said}", 0)):
        assert len(server.get(f"/api/sessions/{log.id}/find", q="late", at=block)["matches"]) == count
    body = f"/sessions/{log.id}/blocks/b-{first}/body"
    assert "late output" in server.http.get(body).text
    assert "late output" not in server.http.get(body, params={"at": f"b-{said}"}).text
    assert server.http.get(f"/sessions/{log.id}?at=b-none").status_code == 404
    (traced,) = (one["id"] for one in server.get("/api/sessions")["sessions"] if one["id"] != log.id)
    middle = at("blocks", traced, "")[1]["id"]
    assert [call["tool"] for call in at("tools", traced, middle)] == ["tool_1", "tool_2"]
