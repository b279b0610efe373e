"""Status from real processes and locks: a prompt, a slow command, an ending, and where a session runs."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.codex import CodexLog, timed_id
from tests.support.copilot import CopilotLog
from tests.support.gemini import GeminiLog
from tests.support.opencode import Database
from tests.support.pi import PiLog
from tests.support.processes import StandIn, agent_with_unique_start
from tests.support.qwen import QwenLog
from tests.support.reading import session_in, tailing
from tests.support.server import until
from viewer.render.terminals import terminal_view
from viewer.status.causes import waits_of
from viewer.status.presence import PresenceMonitor

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stand-ins rely on Linux's locks and terminals")

WAITING, RUNNING, ENDED = ("waiting", False), ("working", True), ("ended", True)
# What the log alone says of a call with no result.
UNDECIDED = ("working", False)
ESCALATED = {"cmd": "make deploy", "sandbox_permissions": "require_escalated", "justification": "May I deploy?"}
RUN = f"await tools.exec_command({json.dumps(ESCALATED)});"
POLL = 'await tools.write_stdin({session_id: 7, chars: ""});'
PATCH = "*** Begin Patch\n*** Add File: /etc/motd\n+Hello\n*** End Patch"
ELSEWHERE = f"linux:{'f' * 32}:pid:[4026539999]"


class Now:
    """Dates each record by the clock, since calls are compared with the starts of processes."""

    def tick(self, at=None):
        return datetime.now(UTC).isoformat()


class LiveCodex(Now, CodexLog):
    def __init__(self, home, holder, number=0):
        super().__init__(home, timed_id(5_000 + number), cwd=str(home.parent / "shop"))
        self.lock = home / "thread-writer-locks" / f"{self.id}.lock"
        self.lock.parent.mkdir(exist_ok=True)
        holder.do("lock", self.lock) if holder else self.lock.touch()
        self.prompt("Deploy")


class LiveGemini(Now, GeminiLog):
    def __init__(self, logs):
        super().__init__(logs)
        (logs / "shop/.project_root").write_text(str(logs.parent / "shop"))
        self.message("user", "Deploy")

    def run(self):
        return self.call("run_shell_command", {"command": "make deploy", "description": "Publish it"})


class LiveCopilot(Now, CopilotLog):
    pass


class LiveQwen(Now, QwenLog):
    pass


class LivePi(Now, PiLog):
    pass


class Watch:
    """The pipeline and the probes in this process. Each question looks at everything again."""

    def __init__(self, tail):
        self.tail = tail
        self.begin()

    def begin(self):
        self.monitor = PresenceMonitor(self.tail.roots)
        self.monitor.begin(self.tail.pipeline.catalog.sources, self.tail.store)

    def session(self, log):
        self.tail.notice()
        self.monitor.notice(self.tail.pipeline.pending)
        self.tail.look()
        changed = self.monitor.look(self.tail.store, ())
        self.tail.pipeline.set_presence(self.monitor.present, changed)
        return self.tail.store.sessions.get(log.id)

    def __call__(self, log):
        report = self.session(log).status_report
        return report.status, report.certain


@pytest.fixture
def watch(logs, tmp_path, monkeypatch):
    for delay in (
        *("status.presence.THOROUGH_EVERY_S", "agents.codex.presence._LOCKS_EVERY_S", "follow.processes._FRESH_S"),
        *("agents.permission.PROMPT_AFTER_S", "agents.permission._BRIEF_S"),
    ):
        monkeypatch.setattr(f"viewer.{delay}", 0)
    with tailing(logs, tmp_path / "state") as tail:
        yield Watch(tail)


@pytest.fixture
def launch(tmp_path):
    with ExitStack() as stack:

        def start(name, *arguments, folder="shop", **options):
            return stack.enter_context(closing(StandIn(name, tmp_path / folder, *arguments, **options)))

        yield start


@pytest.fixture
def terminal():
    ends = os.openpty()
    yield os.ttyname(ends[1])
    for end in ends:
        os.close(end)


def test_a_prompt_a_slow_command_and_a_kill_reach_the_pages(serve, logs, launch, terminal):
    server = serve(logs)
    codex, gemini = launch("codex", terminal=terminal), launch("gemini")
    first, second = LiveCodex(logs, codex), LiveGemini(logs)
    first.call("exec", RUN)
    second.run()
    for log in (first, second):
        server.session(log.id, status="waiting", status_certain=False)
    causes = server.get("/api/attention")["causes"]
    assert {(cause["text"], cause["detail"]) for cause in causes} == {
        ("Probably waiting for permission", f"make deploy ({reason})") for reason in ("May I deploy?", "Publish it")
    }
    where = server.session(first.id)["terminal"]
    assert where["text"].startswith(f"terminal {terminal.removeprefix('/dev/')} in ")
    assert where["command"].endswith(f"> {terminal}")
    for path in ("/", f"/sessions/{first.id}"):
        assert f"{where['text']} · copy command" in server.http.get(path).text
    for agent, log in ((codex, first), (gemini, second)):
        agent.start()
        server.session(log.id, status="working", status_certain=True)
    assert server.get("/api/attention")["count"] == 0
    codex.close()
    gemini.close()
    for log in (first, second):
        server.session(log.id, status="ended", status_certain=True, terminal=None)


def test_the_home_page_says_when_a_process_cannot_rule_out_a_prompt(serve, logs, launch):
    codex = launch("codex")
    launch("gemini")
    asking, polling, never, delegating = (LiveCodex(logs, codex, number) for number in range(4))
    delegating.output(delegating.call("spawn_agent", {"task_name": "check"}), '{"task_name": "/root/check"}')
    delegating.call("wait_agent", {})
    never.record("turn_context", {"approval_policy": "never"})
    polling.call("exec", POLL)
    for log in (never, asking):
        log.call("exec", "await tools.mcp__tracker__find({});")
    LiveGemini(logs).call("web_fetch", {"prompt": "Read https://a.example"})
    server = serve(logs)
    notice = "2 sessions under Working may be waiting for permission: a web request or another tool has no result"
    until(lambda: notice in server.http.get("/").text)
    # Asked again, since a wrong count passes through the right one as the calls grow slow in turn.
    page = server.http.get("/").text
    assert notice in page
    assert "Nothing needs you" not in page
    assert server.get("/api/attention")["count"] == 0


def test_the_home_page_says_so_of_a_sub_agent_too_unless_its_process_reports_prompts(serve, logs, launch, agent):
    launch("gemini")
    start = datetime.now(UTC) - timedelta(minutes=1)
    gemini, claude = GeminiLog(logs, start=start), agent.log(logs)
    (logs / "shop/.project_root").write_text(str(logs.parent / "shop"))
    gemini.message("user", "Deploy")
    gemini.call("invoke_agent", {"agent_name": "generalist", "prompt": "Read the manual"})
    fetching = GeminiLog(logs, parent=gemini, start=start)
    fetching.call("web_fetch", {"prompt": "Read https://a.example"})
    claude.prompt("Deploy")
    claude.child("a1").call("WebFetch", {"url": "https://a.example"})
    agent.says("busy")
    server = serve(logs).searchable(4)
    notice = "1 session under Working may be waiting for permission: a web request or another tool has no result"
    until(lambda: notice in (page := server.http.get("/").text) and "cannot be seen" not in page)
    assert "Nothing needs you" not in server.http.get("/").text


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (RUN, WAITING),
        (f"await tools.apply_patch({json.dumps(PATCH)});", WAITING),
        (RUN + POLL, WAITING),
        (POLL + RUN, UNDECIDED),
        (f"await new Promise(done => setTimeout(done, 9000)); {RUN}", UNDECIDED),
        (f"await tools.mcp__tracker__find({{}}); {RUN}", UNDECIDED),
        ("await tools.web__run({});", UNDECIDED),
    ],
)
def test_no_wait_is_inferred_if_the_time_may_go_to_a_call_without_a_process(logs, launch, watch, script, expected):
    log = LiveCodex(logs, launch("codex"))
    log.call("exec", script)
    assert watch(log) == expected


def test_a_script_is_at_its_first_call_with_no_result_even_after_it_has_yielded(logs, launch, watch):
    log = LiveCodex(logs, codex := launch("codex"))
    script = log.call("exec", f'await tools.exec_command({{cmd: "make"}}); {RUN}')
    codex.start()
    assert watch.session(log).status_report.reason == "exec_command make"
    log.output(script, "Script running with cell ID 4\nWall time 30.0 seconds\nOutput:\n")
    log.message("assistant", "Still building.")
    log.call("wait", {"cell_id": "4"})
    assert (watch(log), watch.session(log).status_report.reason) == (RUNNING, "exec_command make")
    codex.do("finish")
    log.ran("make")
    assert [cause.detail for cause in waits_of(watch.tail.store, watch.session(log))] == ["make deploy (May I deploy?)"]
    codex.start()
    assert watch.session(log).status_report.reason == "exec_command make deploy"


def test_a_codex_that_never_asks_is_not_waiting(logs, launch, watch):
    log = LiveCodex(logs, launch("codex"))
    log.record("turn_context", {"approval_policy": "never"})
    log.call("exec", RUN)
    assert watch(log) == UNDECIDED


def test_the_daemons_helpers_and_other_threads_are_not_this_threads_command(logs, launch, watch, terminal):
    client, daemon = launch("codex", terminal=terminal), launch("codex", "app-server", "--managed-daemon")
    mine, other = LiveCodex(logs, daemon), LiveCodex(logs, daemon, 1)
    mine.call("exec", RUN)
    call = other.call("exec", RUN)
    daemon.start("codex-code-mode-host")
    daemon.start("mcp-server", own_session=False)
    daemon.start(CODEX_THREAD_ID=other.id)
    assert (watch(mine), watch(other)) == (WAITING, RUNNING)
    assert watch.session(other).presence.terminal.device == terminal
    client.close()
    assert watch(other) == RUNNING
    assert terminal_view(watch.session(other)).text == "in its background daemon"
    other.output(call, "Script completed")
    other.event("task_complete")
    assert watch(other) == ("idle", True)
    daemon.do("unlock", other.lock)
    assert (watch(mine), watch.session(other).status_report.reason) == (WAITING, "it was closed")


def test_a_process_from_before_the_call_is_not_its_command(logs, launch, watch):
    gemini = launch("gemini")
    gemini.start("dev-server")
    started = time.time()
    until(lambda: time.time() > started + 0.3)
    log = LiveGemini(logs)
    log.run()
    assert watch(log) == WAITING


def test_a_command_that_has_just_ended_is_given_time_to_log_its_result(logs, launch, watch, monkeypatch):
    gemini, log = launch("gemini"), LiveGemini(logs)
    log.run()
    gemini.start()
    monkeypatch.setattr("viewer.agents.permission.RESULT_WITHIN_S", 3600)
    assert watch(log) == RUNNING
    gemini.do("finish")
    assert watch(log) == UNDECIDED
    monkeypatch.setattr("viewer.agents.permission.RESULT_WITHIN_S", 0)
    assert watch(log) == WAITING


def test_a_wait_stops_being_a_cause_as_soon_as_its_call_has_a_result(logs, launch, watch):
    log = LiveCodex(logs, launch("codex"))
    call = log.call("exec_command", ESCALATED)
    assert waits_of(watch.tail.store, watch.session(log))
    log.output(call, "Done")
    watch.tail.look()
    assert waits_of(watch.tail.store, watch.tail.store.sessions.get(log.id)) == []


def test_a_process_that_was_never_seen_has_not_ended(logs, launch, watch):
    launch("gemini", folder="another")
    codex, gemini = LiveCodex(logs, None), LiveGemini(logs)
    codex.call("exec", RUN)
    gemini.run()
    assert (watch(codex), watch(gemini)) == (UNDECIDED, UNDECIDED)


def test_an_ending_outlasts_a_restart_but_not_a_resume(logs, launch, watch):
    log = LiveCodex(logs, codex := launch("codex"))
    log.call("exec", RUN)
    assert watch(log) == WAITING
    codex.close()
    assert watch(log) == ENDED
    watch.tail.restart()
    watch.begin()
    assert watch(log) == ENDED
    launch("codex").do("lock", log.lock)
    log.prompt("Go on")
    assert watch(log) == UNDECIDED


def test_two_geminis_in_one_folder_are_not_told_apart(logs, launch, watch):
    first, second = launch("gemini"), launch("gemini")
    both = [LiveGemini(logs), LiveGemini(logs)]
    for log in both:
        log.run()
    assert list(map(watch, both)) == [WAITING] * 2
    first.start()
    assert list(map(watch, both)) == [UNDECIDED] * 2
    first.close()
    assert list(map(watch, both)) == [UNDECIDED] * 2
    second.close()
    assert list(map(watch, both)) == [ENDED] * 2


def test_copilots_logged_wait_is_certain_until_the_process_in_its_lock_ends(logs, launch, watch):
    agent, log = launch("copilot"), LiveCopilot(logs)
    (log.path.parent / f"inuse.{agent.process.pid}.lock").touch()
    log.prompt("Deploy")
    log.ask(log.call("bash", {"command": "make deploy"}))
    assert watch(log) == ("waiting", True)
    agent.close()
    assert watch(log) == ENDED
    # After a restart, the pid may be one in a container.
    watch.tail.pipeline.set_presence({}, set())
    watch.begin()
    assert watch(log) == ("ended", False)


def test_qwens_prompt_is_inferred_from_the_process_in_its_runtime_file(logs, launch, watch):
    agent, log = launch("qwen"), LiveQwen(logs)
    told = {"pid": agent.process.pid, "hostname": socket.gethostname()}
    log.path.with_suffix(".runtime.json").write_text(json.dumps(told))
    log.prompt("Deploy")
    log.call("run_shell_command", {"command": "make deploy"})
    assert watch(log) == WAITING
    agent.start()
    assert watch(log) == RUNNING
    agent.close()
    assert watch(log) == ENDED


def test_opencodes_prompt_is_inferred_from_the_process_in_its_folder(logs, launch, watch):
    agent = launch("opencode")
    with closing(Database(logs, age_s=0)) as database:
        session = database.session(directory=str(logs.parent / "shop"))
        session.prompt("Deploy")
        session.begin()
        session.call("bash", {"command": "make deploy"})
        assert watch(session) == WAITING
        agent.start()
        assert watch(session) == RUNNING
        agent.close()
        assert watch(session) == ENDED


def test_pi_is_found_by_its_folder_and_never_waits(logs, launch, watch):
    # This one has the name only as an operand, like `ssh pi`.
    launch("pi")
    log = LivePi(logs, cwd=str(logs.parent / "shop"))
    with subprocess.Popen(["pi"], executable="cat", cwd=logs.parent / "shop", stdin=subprocess.PIPE):
        log.prompt("Deploy")
        log.call("bash", {"command": "make deploy"})
        assert watch(log) == UNDECIDED
    assert watch(log) == ENDED


def test_geminis_next_session_replaces_a_finished_one(logs, launch, watch):
    launch("gemini")
    old = LiveGemini(logs)
    assert watch(old) == UNDECIDED
    new = LiveGemini(logs)
    new.run()
    assert (watch(new), watch(old)) == (WAITING, ("ended", False))


@pytest.mark.parametrize(
    ("said", "age", "expected"),
    [
        ("waiting", timedelta(hours=1), WAITING),
        ("idle", timedelta(days=9), ("idle", False)),
        ("busy", timedelta(minutes=1), UNDECIDED),
        ("busy", timedelta(minutes=11), ("unknown", True)),
        ("waiting", timedelta(hours=25), ("unknown", True)),
    ],
)
def test_a_status_file_from_a_container_is_believed_for_a_while(logs, agent, said, age, expected):
    log = agent.log(logs)
    log.start = then = datetime.now(UTC) - age
    log.call("Bash", {"command": "make"})
    agent.says(said, pid=4_000_000, pidDomain=ELSEWHERE, statusUpdatedAt=int(then.timestamp() * 1000), tmux="a:@1.%3")
    os.utime(agent.file, (then.timestamp(),) * 2)
    shown = session_in(logs)
    assert (shown["status"], shown["status_certain"]) == expected
    assert shown["terminal"] == {"text": "tmux pane %3, in a container or on another machine", "command": None}


def test_a_containers_process_that_was_seen_from_outside_can_end(logs, watch, request):
    # The stand-in shares its namespace with the other tests' processes, so only its start time tells it apart.
    agent = until(agent_with_unique_start)
    request.addfinalizer(agent.close)
    log = agent.log(logs)
    log.call("Bash", {"command": "make"})
    # Its id and machine are a container's, and its namespace and start time are true.
    agent.says("waiting", pid=4_000_000, pidDomain=f"linux:{'f' * 32}:{os.readlink('/proc/self/ns/pid')}")
    assert (watch(log), terminal_view(watch.session(log)).text) == (WAITING, "in a container")
    agent.close()
    assert watch(log) == ENDED


def test_a_status_file_cannot_put_words_into_the_command(logs, agent):
    agent.log(logs).prompt("Go")
    agent.says("busy", tmux="a:@1.%3; touch x")
    assert "touch" not in json.dumps(session_in(logs)["terminal"])


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_the_copied_command_goes_to_the_pane(logs, agent, tmp_path_factory):
    socket = tmp_path_factory.mktemp("a b") / "tmux"

    def tmux(*arguments):
        return subprocess.run(["tmux", "-S", socket, *arguments], capture_output=True, text=True, check=True).stdout

    pid, pane = tmux("new-session", "-d", "-P", "-F", "#{pane_pid} #D", "cat", "-").split()
    try:
        tmux("new-window", "cat", "-")
        agent.log(logs).prompt("Go")
        agent.says("busy", pid=int(pid), procStart="")
        until(lambda: tmux("display", "-p", "-t", pane, "#{pane_current_command}") == "cat\n")
        where = session_in(logs)["terminal"]
        assert where["text"] == f"tmux pane {pane}"
        # Another session's pane serves as the user's terminal.
        tmux("new-session", "-d", f"env -u TMUX sh -c {shlex.quote(where['command'])}")
        until(lambda: tmux("list-clients", "-F", "#D").split() == [pane])
    finally:
        tmux("kill-server")
