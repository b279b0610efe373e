"""A team's machines in a real PostgreSQL, with real senders and viewers."""

import os
import plistlib
import random
import re
import shlex
import subprocess
import sys
import zlib
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest

from tests.support.codex import CodexLog
from tests.support.logs import ClaudeLog, eventful
from tests.support.mirroring import comparable, machine_on
from tests.support.opencode import Database
from tests.support.postgres import MANUAL, PASSWORD, Postgres, Team, needs_postgres
from tests.support.reading import read_whole
from tests.support.rounds import Rounds, kill_outright, served_findings
from tests.support.server import Server, run, until
from viewer.api import add_to_scratchpad
from viewer.cli.arguments import parse
from viewer.cli.main import main
from viewer.errors import InputError
from viewer.follow.mirrors import group_folder
from viewer.remote.messages import Append, plain_path
from viewer.remote.postgres.address import Address
from viewer.remote.postgres.writer import Outgoing, Writer

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "25"))
TABLES = ("machines", "files", "changes", "row_groups")


@pytest.fixture(scope="module")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture
def team(postgres, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    with closing(Team(postgres)) as made:
        yield made


def send_once(team, *arguments, role="alice", machine="box"):
    return main(["send", *map(str, arguments), "--database", team.url(role), "--machine", machine, "--once", "--poll"])


def prune(team, days, *arguments, role="alice"):
    return main(["database", "prune", "--database", team.url(role), "--older-than", str(days), *arguments])


def stored(team):
    return {Path(plain_path(path)) for (path,) in team.sql("SELECT path FROM files")}


def served(team, logs, state):
    roots = [str(logs), group_folder(state, Address(team.url("carol")).group)]
    return comparable(served_findings(roots, state, [])[0])


def ends_as(wanted, look):
    with suppress(AssertionError):
        until(lambda: look() == wanted)
    assert look() == wanted


def titles(server, **query):
    return sorted(one["title"] for one in server.get("/api/sessions", **query)["sessions"])


@needs_postgres
def test_a_teammate_sees_live_sessions_and_is_told_when_they_are_not(team, logs, serve, agent, tmp_path, home):
    there, here = agent.log(tmp_path / "box/.claude"), ClaudeLog(logs)
    there.start += timedelta(hours=1)
    there.prompt("Theirs")
    here.prompt("Mine")
    agent.says("waiting", waitingFor="permission prompt")
    an_hour_ahead = [sys.executable, "-m", "tests.support.wrong_clock", "3600"]
    sender = team.send(tmp_path / "box", command=an_hour_ahead)
    assert send_once(team, logs, role="bob", machine="this-one") == 0
    (home / ".pgpass").write_text(f"*:*:*:carol:{PASSWORD}\n")
    (home / ".pgpass").chmod(0o600)
    server = serve(logs, "--database", team.url("carol", password=None))

    shown = server.session(there.id, machine="box", status="waiting", path=str(there.path))
    assert timedelta(0) < datetime.now(UTC) - datetime.fromisoformat(shown["updated"]) < timedelta(minutes=2)
    assert abs(machine_on(server, "box", connected=True, behind=False)["clock_ahead"] - 3600) <= 3
    there.say("A live line")
    server.session(there.id, block_count=shown["block_count"] + 1)
    machine_on(server, "this-one", finished=True, behind=False)
    assert titles(server) == ["Mine", "Theirs"], "a log that is read here must not come from the database too"
    ends_as([], lambda: server.get("/api/attention")["blind_spots"])

    team.postgres.stop()
    try:
        server.session(there.id, status="unknown")
        assert re.search(r"The database team_\w+ on 127.0.0.1 cannot be used", server.http.get("/").text)
        assert any("database" in spot for spot in server.get("/api/attention")["blind_spots"])
        there.say("Written meanwhile")
    finally:
        team.postgres.start()
    server.session(there.id, status="waiting", block_count=shown["block_count"] + 2)

    sender.terminate()
    assert sender.wait() == 0
    machine_on(server, "box", connected=False, problem="Its sender was stopped.")
    # This is what a sender that was killed leaves behind.
    team.sql("UPDATE machines SET state = 'running', seen = now() - interval '11 s' WHERE name = 'box'")
    machine_on(server, "box", connected=False, problem="It has stopped writing to the database.")
    until(lambda: server.get("/api/search", q="Theirs")["results"])
    assert prune(team, 0) == 0
    ends_as(["Mine"], partial(titles, server))
    assert server.get("/api/search", q="Theirs")["results"] == []
    ends_as(["this-one"], lambda: [one["name"] for one in server.get("/api/machines")["machines"]])


@needs_postgres
def test_after_any_mishaps_every_viewer_equals_the_source(team, logs, serve, tmp_path):
    chance, source = random.Random(3), tmp_path / "box"
    rounds = Rounds(None, source / "claude", tmp_path, seed=3)
    eventful(source / "claude")
    codex, archive = CodexLog(source / "codex"), source / "codex/archived_sessions"
    codex.prompt("To be archived")
    server, senders = serve(logs, "--database", team.url("carol")), [team.send(source)]

    def kill_sender():
        senders[-1].kill()
        senders.append(team.send(source))

    def kill_viewer():
        kill_outright(server)
        server.start()

    def cut():
        team.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'session-viewer'")

    def crash_postgres():
        team.postgres.stop(crash=True)
        team.postgres.start()

    def is_mirrored(log):
        with suppress(FileNotFoundError, StopIteration):
            return next((tmp_path / "state/mirrors").rglob(log.path.name)).read_bytes() == log.path.read_bytes()

    mishaps = [rounds.burst, rounds.truncate, rounds.replace, rounds.overwrite, rounds.delete]
    with closing(Database(source / "opencode")) as opencode:
        rows = opencode.session()
        for number in range(ROUNDS):
            rows.prompt(f"Row {number}")
            for log in chance.sample(rounds.logs, 3):
                rounds.append(log)
                chance.choice(mishaps)(log)
            if number % 5 == 4:
                [cut, kill_sender, crash_postgres, kill_viewer, cut][number // 5 % 5]()
            elif number % 5 == 2:
                rounds.append(log)
                until(partial(is_mirrored, log))

        gone = ClaudeLog(source / "claude")
        gone.prompt("Deleted by its agent")
        for log in (gone, codex):
            until(partial(is_mirrored, log))
        with_gone = comparable(read_whole(source))[gone.id]
        gone.path.unlink()
        archive.mkdir()
        codex.path.rename(archive / codex.path.name)
        until(lambda: team.sql(f"SELECT FROM files WHERE deleted AND path = '{gone.path}'"))
        until(lambda: codex.path not in stored(team))
        local = comparable(read_whole(source))

        late = Server([logs, "--database", team.url("carol"), "--state-dir", tmp_path / "late"], server.errors)
        try:
            viewers = [partial(served, team, logs, tmp_path / name) for name in ("state", "late")]
            wanted = local | {gone.id: with_gone}
            deleted = {log.id for log in rounds.logs if not log.path.exists()}
            for look in viewers:
                ends_as(wanted, lambda look=look: {key: one for key, one in look().items() if key not in deleted})
            assert prune(team, 0) == 0
            for look in viewers:
                ends_as(local, look)
        finally:
            late.kill()
    assert team.sql("SELECT file FROM changes GROUP BY file HAVING count(DISTINCT generation) > 1") == []


@needs_postgres
def test_the_documented_roles_keep_machines_apart(team, tmp_path, capsys):
    for role in ("alice", "bob"):
        with closing(Database(tmp_path / role)) as opencode:
            opencode.session().prompt(role)
            assert send_once(team, tmp_path / role, role=role, machine=f"{role}-1") == 0
    ((bobs,),) = team.sql("SELECT id FROM machines WHERE owner = 'bob'")
    before = {table: team.sql(f"SELECT * FROM {table} ORDER BY 1, 2, 3") for table in TABLES}
    of_bob = {table: f"{table} WHERE {'id' if table == 'machines' else 'machine'} = '{bobs}'" for table in TABLES}

    for table, rows in of_bob.items():
        assert team.sql(f"SELECT FROM {rows}", "bob")
        assert team.sql(f"SELECT FROM {rows}", "alice") == []
        assert bool(team.sql(f"SELECT FROM {rows}", "carol")) == (table != "row_groups")
    column = {"machines": "head", "files": "head", "changes": "generation", "row_groups": "checksum"}
    for role in ("alice", "dave"):
        for table, rows in of_bob.items():
            assert team.sql(f"DELETE FROM {rows}", role) == 0
            assert team.sql(f"UPDATE {rows.replace(' WHERE', f' SET {column[table]} = 0 WHERE')}", role) == 0
    for role, statement in [
        ("carol", "DELETE FROM changes"),
        ("carol", "INSERT INTO machines (name, sender, host) VALUES ('x', gen_random_uuid(), '')"),
        ("alice", "INSERT INTO machines (name, owner, sender, host) VALUES ('x', 'bob', gen_random_uuid(), '')"),
        ("alice", "UPDATE machines SET owner = 'bob'"),
        ("alice", f"UPDATE changes SET machine = '{bobs}', number = number + 1000"),
        ("dave", f"INSERT INTO files VALUES ('{bobs}', 99, 99, '/x', NULL, 1, 0, 0, '', now())"),
        ("dave", "INSERT INTO changes SELECT machine, file, number + 1000, 1, 1, '' FROM changes"),
        ("alice", "TRUNCATE changes"),
        ("alice", "ALTER TABLE changes DISABLE ROW LEVEL SECURITY"),
    ]:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            team.sql(statement, role)
    assert send_once(team, tmp_path / "alice", machine="BOB-1") == 2
    assert "another role has the machine name BOB-1" in capsys.readouterr().err
    assert prune(team, 0, "--machine", "bob-1", role="dave") == 2
    assert prune(team, 0, role="carol") == 2
    assert prune(team, 1, role="sessions_owner") == prune(team, 0, "--dry-run", role="sessions_owner") == 0
    assert "Would remove bob-1 with its 1 file." in capsys.readouterr().out
    assert {table: team.sql(f"SELECT * FROM {table} ORDER BY 1, 2, 3") for table in TABLES} == before

    with team.connect("alice") as first, team.connect("alice") as second:
        earlier = Writer(first, "alice-1", sender := uuid4(), takes_over=True)
        Writer(second, "alice-1", uuid4(), takes_over=True)
        with pytest.raises(psycopg.OperationalError):
            earlier.write()
        with pytest.raises(InputError, match="another `send` is now using"):
            Writer(first, "alice-1", sender, takes_over=False)


@needs_postgres
def test_a_viewer_follows_its_slice_and_a_sender_that_lies_harms_no_other(team, logs, serve, tmp_path):
    source = tmp_path / "box"
    old, new, outside = ClaudeLog(source), ClaudeLog(source), ClaudeLog(tmp_path / "other")
    for log, title in [(old, "Old"), (new, "New"), (outside, "Outside")]:
        log.prompt(title)
    os.utime(old.path, (1e9, 1e9))
    assert send_once(team, source, machine="ci-1") == send_once(team, tmp_path / "other", machine="other") == 0

    def append(path, data, **fields):
        honest = {"generation": 1, "offset": 0, "checksum": zlib.crc32(data), "modified_ns": 2**62, "stamp": "s"}
        return Outgoing(Append.model_construct(path=path, data=data, **honest | fields))

    lies = {
        "not a plain absolute path": append("/../../../../../../logs/x.jsonl", b"x"),
        "do not continue": append("/x.jsonl", b"x", offset=5),
        "garbled": append("/x.jsonl", b"x"),
    }
    with team.connect("bob") as db:
        for number, lie in enumerate(lies.values()):
            Writer(db, f"liar-{number}", uuid4(), takes_over=True).write([lie])
        db.execute("UPDATE changes SET message = 'junk' FROM machines WHERE id = machine AND name = 'liar-2'")
        db.execute("UPDATE machines SET clock_ahead = 9e18, seen = '2999-01-01', status = 'junk' WHERE name = 'liar-2'")
    server = serve(logs, "--database", team.url("carol"), "--machines", "CI-*, liar-?", "--days", "7")
    for number, words in enumerate(lies):
        until(lambda name=f"liar-{number}", words=words: words in (machine_on(server, name)["refused"] or ""))
    ends_as(["New"], partial(titles, server))
    page = server.http.get("/").text
    assert "only CI-*, liar-?, and only the last 7 days" in " ".join(page.split())
    assert PASSWORD not in page + server.errors.read_text()
    assert not list(tmp_path.rglob("x.jsonl"))

    until(lambda: "ci-1 sent this once" in server.http.get(f"/sessions/{new.id}").text)
    old.say("It goes on")
    assert send_once(team, source, machine="ci-1") == 0
    server.session(old.id, title="Old", block_count=2)


@needs_postgres
def test_only_the_named_projects_are_sent(team, home, tmp_path, monkeypatch):
    shop, claude = tmp_path / "shop", home / ".claude/projects/any"
    add_to_scratchpad("The plan", shop / ".scratchpad")
    add_to_scratchpad("A private plan", tmp_path / "shop2/.scratchpad")
    wanted = [ClaudeLog(claude, cwd=cwd) for cwd in (shop, shop / "src", tmp_path / "shop-worktrees/fix")]
    wanted.append(CodexLog(home / ".codex", cwd="/work/Garden/bed"))
    for log in [*wanted, ClaudeLog(claude, cwd=tmp_path / "shop2"), ClaudeLog(claude, cwd=tmp_path)]:
        log.prompt("Hello")
    (home / ".codex/session_index.jsonl").write_text('{"id": "x", "thread_name": "Another project"}\n')
    monkeypatch.chdir(shop)
    assert send_once(team, "--project", "garden", "--project") == 0
    pad = {path for path in stored(team) if path.is_relative_to(shop)}
    assert stored(team) - pad == {log.path for log in wanted}
    assert "scratchpad.md" in {path.name for path in pad}

    head = team.sql("SELECT max(number) FROM changes")
    assert send_once(team, "--project", "garden", "--project") == 0
    assert team.sql("SELECT max(number) FROM changes") == head
    assert send_once(team, "--project", "garden") == prune(team, 1) == 0
    assert stored(team) == {log.path for log in wanted}
    team.sql("UPDATE machines SET state = 'running'")
    assert prune(team, 0) == 0
    assert stored(team) == {wanted[-1].path}


@needs_postgres
def test_the_first_format_stays_readable_and_a_newer_one_is_refused(postgres, logs, serve, capsys):
    with closing(Team(postgres, set_up=False)) as team:
        assert main(["database", "init", "--database", team.url("alice")]) == 2
        assert "its owner must run `session-viewer database init`" in capsys.readouterr().err
        team.sql((Path(__file__).parent / "data/released/database-1.sql").read_text(), "sessions_owner")
        server = serve(logs, "--database", team.url("sessions_owner"))
        ends_as(["In a database", "In a file"], partial(titles, server))

        team.sql("CREATE OR REPLACE VIEW format AS SELECT 99 AS version")
        for role, words in [("sessions_owner", "it has format 99"), ("alice", "add this role to the senders")]:
            assert main(["database", "init", "--database", team.url(role)]) == 2
            assert words in capsys.readouterr().err
        assert main(["database", "init", "--database", team.url("alice", password="wrong-horse")]) == 2
        assert capsys.readouterr().err.endswith('cannot be used: password authentication failed for user "alice"\n')


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("send --database postgresql://127.0.0.1:1/x", "secrets included"),
        ("send --database postgresql://127.0.0.1:1/x --all .", "cannot be combined"),
        ("send --database postgresql://127.0.0.1:1/x --project ./absent", "is not a folder"),
        ("send --database '' --all", "empty"),
        ("send --database postgresql://127.0.0.1:1/x --once ''", "a PATH is empty"),
        ("send --once", "--once needs --database"),
        ("send --machine ../x", "cannot name a machine"),
        ("database init", "name the database"),
        ("--machines 'a b'", "neither a machine's name nor a pattern"),
        ("--database mysql://me:s3cret@127.0.0.1/x", "expected a URL"),
        ("--database postgresql://me:s3cret%zz@127.0.0.1/x", "expected a URL"),
        ("--database postgresql://me:x@s3cret@127.0.0.1/x", "write @ as %40"),
        ("--database postgresql://me:s3cret/s3cret@127.0.0.1/x", "/ as %2F"),
    ],
)
def test_a_mistake_is_explained_without_the_password(arguments, words, capsys):
    with suppress(SystemExit):
        assert main(shlex.split(arguments)) == 2
    assert words in (said := capsys.readouterr().err)
    assert "s3cret" not in said


def test_a_missing_driver_is_explained(tmp_path):
    (tmp_path / "psycopg.py").write_text("raise ImportError")
    done = run("--database", "postgresql://127.0.0.1:1/x", env={"PYTHONPATH": str(tmp_path)}, stdin=subprocess.DEVNULL)
    assert (done.returncode, "session-viewer[postgres]" in done.stderr) == (2, True)


def test_the_manuals_service_files_hold_a_valid_command():
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL))
    command = plistlib.loads(blocks["xml"].encode())["ProgramArguments"][1:]
    assert shlex.split(re.search("ExecStart=(.*)", blocks["ini"])[1])[1:] == command
    assert parse(command).all
