"""Usage over all sessions: the ledger, the command, the routes and budgets."""

import csv
import io
import random
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support.codex import CodexLog
from tests.support.logs import ClaudeLog
from tests.support.reading import command_json, indexed, tailing
from tests.support.spending import SONNET, log_cost, spend
from viewer.cli.main import main
from viewer.errors import InputError
from viewer.model.spending import Rates
from viewer.queries.cost import cost_of, total_of
from viewer.sources.kept_folder import KeptFolder
from viewer.store.usage_ledger import MIGRATIONS, Ledger
from viewer.store.usage_sums import Selection, Sums
from viewer.usage import recording
from viewer.usage.breakdown import Breakdown
from viewer.usage.report import Report

REAL = Path(__file__).parent.parent.parent / "shared/data/logs"
KEY = "AKIAQ3EGRV7XN2LM5TBD"


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def record(logs, state):
    """As a server does with a new index."""
    with indexed(logs, None) as store:
        recording.record(store, Ledger(state), KeptFolder(state))


def recorded(state, by="session", prices=None):
    with Ledger(state).reading() as db:
        return {row.key: row.cost for row in Report(Sums(db), Selection(), prices or {}).rows(by)}


def outputs(state):
    return {key: cost.tokens.output for key, cost in recorded(state).items()}


def fork_of(log, folder):
    fork = ClaudeLog(folder)
    fork.raw(log.path.read_bytes().replace(log.id.encode(), fork.id.encode()))
    fork.last, fork.seconds = log.last, log.seconds + 100
    return fork


@pytest.mark.parametrize("request_id", ["msg_1", "msg_0123456789abcdef0123"])
def test_a_request_counts_once_whatever_happens_to_its_log(logs, log, state, request_id):
    log.prompt("Begin")
    spend(log, output=1, id=request_id)
    record(logs, state)
    spend(log, output=10, id=request_id)
    spend(log.child("a1"), output=5)
    fork = fork_of(log, logs)
    spend(log, output=100)
    spend(fork, output=1000)
    (logs / "copy").mkdir()
    shutil.copy(log.path, logs / "copy")
    expected = {log.id: 115, fork.id: 1000}
    for gone in (None, logs / "copy" / log.path.name, log.path, fork.path):
        if gone:
            gone.unlink()
        record(logs, state)
        assert outputs(state) == expected


def test_a_fork_that_was_recorded_first_gives_its_copies_back(tmp_path, logs, state):
    original = ClaudeLog(tmp_path / "elsewhere")
    original.prompt("Begin")
    spend(original, output=10)
    fork = fork_of(original, logs)
    spend(original, output=100)
    spend(fork, output=1000)
    record(logs, state)
    shutil.copy(original.path, logs)
    record(logs, state)
    assert outputs(state) == {original.id: 110, fork.id: 1000}


def test_short_ids_of_unrelated_sessions_are_different_requests(logs, state):
    for _ in range(2):
        spend(ClaudeLog(logs), output=1, id="1")
    record(logs, state)
    assert list(outputs(state).values()) == [1, 1]


@pytest.mark.parametrize("seed", range(3))
def test_the_ledger_equals_the_index_however_it_was_recorded(tmp_path, logs, state, seed, monkeypatch):
    monkeypatch.setattr(recording, "BATCH_REQUESTS", 3)
    monkeypatch.setattr(recording, "BATCH_SESSIONS", 2)
    chance, tops, prices = random.Random(seed), [ClaudeLog(logs) for _ in range(3)], {"mine": Rates(1, 2, 3)}
    writers = [*tops, *(top.child("a1") for top in tops)]
    with tailing(logs, tmp_path / "index", None) as tail:
        for step in range(60):
            writer, model = chance.choice(writers), chance.choice(["claude-sonnet-4-5", "claude-new", "mine"])
            counts = {name: chance.randrange(1, 90_000) for name in ("fresh", "output", "read", "written")}
            spend(writer, model, id=f"{writer.id}-{chance.randrange(6)}", at=step * 5000, **counts)
            if writer in tops and chance.random() < 0.2:
                log_cost(writer, "claude-new", chance.uniform(1, 9), output=chance.randrange(1, 10**6))
            if chance.random() < 0.2 or step == 59:
                tail.look()
                recording.record(tail.store, Ledger(state), KeptFolder(state))
        expected = {top.id: cost_of(tail.store, tail.store.sessions.get(top.id), prices) for top in tops}

    def figures(cost):
        return cost.requests, cost.tokens, cost.unpriced_tokens, round(cost.dollars, 6), round(cost.logged_dollars, 6)

    assert {key: figures(cost) for key, cost in recorded(state, prices=prices).items()} == {
        key: figures(cost) for key, cost in expected.items()
    }
    for by in ("day", "project", "model", "agent", "machine"):
        assert figures(total_of(recorded(state, by, prices).values())) == figures(total_of(expected.values()))


def test_the_ledger_is_migrated_in_place_and_never_replaced(logs, log, state):
    spend(log, output=7)
    record(logs, state)
    with pytest.raises(InputError), Ledger(state, [*MIGRATIONS, ["DELETE FROM requests", "not SQL"]]).reading():
        pass
    assert outputs(state) == {log.id: 7}
    with Ledger(state, [*MIGRATIONS, ["ALTER TABLE requests ADD COLUMN later"]]).reading() as db:
        assert [tuple(row) for row in db.execute("SELECT output, later FROM requests")] == [(7, None)]
    for content, message in ((Ledger(state).path.read_bytes(), "a newer version"), (b"damaged" * 99, "cannot be used")):
        Ledger(state).path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            record(logs, state)
        assert Ledger(state).path.read_bytes() == content


def test_a_ledger_of_the_first_format_is_still_read(state):
    state.mkdir()
    with closing(sqlite3.connect(Ledger(state).path)) as db:
        db.executescript((Path(__file__).parent / "data/usage_format_1.sql").read_text(encoding="utf-8"))
    assert {key: (cost.requests, round(cost.dollars, 6)) for key, cost in recorded(state, "model").items()} == {
        "claude-new": (1, 2.0),
        SONNET: (1, 0.3),
    }


def test_the_command_groups_filters_and_records_nothing(tmp_path, logs, state, capsys):
    shop, blog = ClaudeLog(logs / "a"), ClaudeLog(logs / "ab", cwd="/work/blog")
    shop.prompt(f"=HYPERLINK(1), {KEY}")
    spend(shop, fresh=100_000, at=6 * 3600 + 29 * 60)
    spend(shop, fresh=200_000, at=6 * 3600 + 31 * 60)
    spend(blog, "home-made", output=9)

    def usage(*flags, path=logs):
        answer = command_json("usage", path, "--state-dir", state, *flags)
        return {row["key"]: row["dollars"] and round(row["dollars"], 6) for row in answer["rows"]}

    assert usage("--zone", "Asia/Kolkata") == {"2026-03-02": 0.3, "2026-03-03": 0.6}
    assert usage("--zone", "UTC", "--since", "2026-03-02T18:30:30") == {"2026-03-02": 0.6}
    assert usage("--by", "project") == {"shop": 0.9, "blog": None}
    assert usage("--by", "machine", "--project", "SHOP", "--machine", "local") == {None: 0.9}
    assert usage("--by", "model", "--session", blog.id[:8]) == {"home-made": None}
    assert not Ledger(state).path.exists()
    main(["usage", str(logs), "--state-dir", str(state), "--by", "session", "--csv"])
    assert list(csv.reader(io.StringIO(capsys.readouterr().out)))[1][:3] == [shop.id, "'=HYPERLINK(1), ••••••", "2"]

    record(logs, state)
    assert KEY.encode() not in Ledger(state).path.read_bytes()
    for log in (shop, blog):
        log.path.unlink()
    assert usage("--by", "session", path=logs / "a") == {shop.id: 0.9}
    for blank in (["--project", " "], ["--session", ""], ["--until", ""], ["--model", ""], [""]):
        assert main(["usage", "--state-dir", str(state), "--forget", *blank]) == 2
        assert "is empty, so nothing was forgotten" in capsys.readouterr().err
    assert main(["usage", "--state-dir", str(state), "--since", "2026-03-03", "--until", "2026-03-02"]) == 2
    assert "since must be before until" in capsys.readouterr().err
    main(["usage", "--state-dir", str(state), "--forget", "--project", "shop"])
    assert "Forgot 2 requests" in capsys.readouterr().out
    assert usage("--by", "session") == {blog.id: None}
    assert b"HYPERLINK" not in Ledger(state).path.read_bytes()


def test_what_is_forgotten_comes_back_only_from_a_log(tmp_path, logs, log, state):
    spend(log, output=1)
    spend(other := ClaudeLog(logs), output=2)
    with tailing(logs, tmp_path / "index", None) as tail:
        tail.look()
        log.path.unlink()
        tail.look()
        recording.record(tail.store, Ledger(state), KeptFolder(state))
        assert outputs(state) == {log.id: 1, other.id: 2}
        main(["usage", "--state-dir", str(state), "--forget"])
        assert outputs(state) == {}
        recording.record(tail.store, Ledger(state), KeptFolder(state))
    assert outputs(state) == {other.id: 2}
    assert log.id.encode() not in Ledger(state).path.read_bytes()


def test_turns_and_waste(logs, log):
    def call(command, context, output="", error=False):
        part = {"type": "tool_use", "id": f"call{context}", "name": "Bash", "input": {"command": command}}
        spend(log, read=context, part=part)
        log.result(part["id"], output, error=error)

    first = log.prompt("Begin")
    call("cat big.txt", 10_000, "word " * 20_000)
    for context in (30_000, 30_001, 30_002):
        call("make", context, "Exit code 2", error=True)
    second = log.prompt("Go on", at=3600)
    spend(log, written=30_002)
    child = log.child("a1")
    spend(child, fresh=100_000)
    with indexed(logs) as store:
        breakdown = Breakdown(store, session := store.sessions.get(log.id), {})
        turns, waste = breakdown.turns(), {one.kind: one for one in breakdown.waste()}
        assert total_of(turn.cost for turn in turns).dollars == pytest.approx(cost_of(store, session, {}).dollars)
    assert [(turn.prompt.id[-8:], turn.cost.requests) for turn in turns] == [(first[-8:], 4), (second[-8:], 2)]
    assert {kind: (one.block.target or one.block.text, round(one.dollars, 4)) for kind, one in waste.items()} == {
        "cache": ("Go on", round(30_002 * (3.75 - 0.3) / 1e6, 4)),
        "loop": ("make", round(60_003 * 0.3 / 1e6, 4)),
        "output": ("cat big.txt", round(20_000 * (3 * 0.3 + 3) / 1e6, 4)),
    }


def test_a_server_records_shows_and_alerts(serve, logs, state, webhook):
    hook, now = webhook(), datetime.now(UTC)
    old = ClaudeLog(logs)
    old.prompt("An old task")
    spend(old, fresh=100_000)
    codex = CodexLog(logs)
    window = {"used_percent": 68.0, "window_minutes": 10080, "resets_at": int((now + timedelta(days=1)).timestamp())}
    codex.event("token_count", rate_limits={"primary": window, "secondary": None})
    server = serve(logs, "--daily-budget", 2, "--session-budget", "$1", "--notify", hook.url).searchable(2)
    assert server.get("/api/usage") == command_json("usage", logs, "--state-dir", state)
    assert "68% used" in server.http.get("/usage").text
    assert [one["percent"] for one in server.get("/api/quotas")["quotas"]] == [68]
    assert "$0.30" in server.http.get(f"/sessions/{old.id}").text
    assert pytest.approx(0.3) in [row["dollars"] for row in server.get("/api/history")["history"]]
    assert "by must be one of day" in server.http.get("/api/usage?by=colour").text

    log = ClaudeLog(logs, start=datetime.now(UTC))
    log.prompt("A dear task")
    spend(log, output=200_000)
    assert "A dear task" in hook.wait_for("budget is passed")
    assert [(one["session"], one["text"]) for one in server.get("/api/attention")["causes"]] == [
        (log.id, "Today's budget of $2.00 is passed"),
        (log.id, "The session's budget of $1.00 is passed"),
    ]

    server.kill()
    old.path.unlink()
    server.start()
    server.searchable(2)
    assert server.get("/api/usage", until="2026-03-02")["dollars"] == pytest.approx(0.3)
    assert 'An old task <span class="tag">log gone' in server.http.get("/usage?by=session").text


@pytest.mark.skipif(not REAL.is_dir(), reason="the real logs are not here")
def test_real_totals_and_waste(state):
    with indexed(REAL / "claude", None) as store:
        recording.record(store, Ledger(state), KeptFolder(state))
        (session,) = store.sessions.matching(["839b35f7"], 1)
        rewrites = [one.dollars for one in Breakdown(store, session, {}).waste() if one.kind == "cache"]
    tokens = recorded(state, "agent")["claude"].tokens
    assert (tokens.input, tokens.output, tokens.cache_write, tokens.cache_read) == (
        38_051,
        325_357,
        3_289_657,
        62_672_814,
    )
    # Writing 455,000 tokens again cost $1.71, and reading them would have cost $0.14.
    assert sum(rewrites) == pytest.approx(1.57, abs=0.005)
