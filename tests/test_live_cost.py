"""What the server does to keep an open page current must not grow with the session. Work is counted, not timed."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.logs import ClaudeLog
from tests.support.server import until
from viewer.config import Settings
from viewer.services import open_services
from viewer.status.queue import queue_of
from viewer.store.hits import HitFilter
from viewer.web import panes
from viewer.web.stream.feeds import Feed, advance


def recent_log(folder):
    log = ClaudeLog(folder / "logs", start=datetime.now(UTC) - timedelta(hours=2))
    log.prompt("Begin")
    return log


def work_for_a_line(log, rules, is_indexed):
    """SQLite's statements and virtual machine steps for the last block, the panes, the sidebar and the queue."""
    folder, work = log.path.parent, Counter()
    with open_services(Settings(roots=[str(folder)], state_dir=folder.parent / "state", rules=rules)) as services:

        def indexed_session():
            with services.index.snapshot() as store:
                session = store.sessions.get(log.id)
                return session and session.read_share == 1 and is_indexed(store) and session

        session = until(indexed_session)
        feed = Feed("html", log.id, session.cursor._replace(number=session.last_event - 1), state="following")
        with services.index.snapshot() as store:
            store.db.set_progress_handler(lambda: work.update(["steps"]), 10)
            store.db.set_trace_callback(lambda _: work.update(["statements"]))
            assert "<article" in advance(feed, services.events, store, session)[0]
            panes.session_panes(services, store, session)
            panes.sidebar_pane(services, store, None)
            queue_of(store)
            return work.copy()


@pytest.mark.parametrize("severity", ["low", "high"])
def test_the_work_does_not_grow_with_calls_plans_and_hits(tmp_path, rule_file, severity):
    rules = rule_file(f"rules: [{{id: every, when: {{tool: Bash}}, then: block, severity: {severity}}}]")

    def work_with(calls):
        log = recent_log(tmp_path / str(calls))
        for number in range(calls):
            log.run(f"ls folder{number}")
            log.result(log.call("TodoWrite", {"todos": [{"content": f"Step {number}", "status": "pending"}]}))
        return work_for_a_line(log, rules, lambda store: store.hits.count(HitFilter()) == calls)

    assert work_with(1000)["steps"] < 1.05 * work_with(250)["steps"]


def test_there_is_no_query_for_each_sub_agent(tmp_path):
    def work_with(children):
        log = recent_log(tmp_path / str(children))
        for number in range(children):
            call = log.call("Agent", {"description": "Look", "prompt": "Look around"})
            log.child(f"a{number}", toolUseId=call).say("Nothing here.")
            log.result(call, "Nothing here.")
        return work_for_a_line(log, None, lambda store: len(store.sessions.children(log.id)) == children)

    assert work_with(30)["statements"] == work_with(3)["statements"]


def test_the_running_totals_of_hits_follow_dismissals_and_rewrites(serve, logs, log, rule_file):
    log.run("ls first")
    beginning = log.path.read_bytes()
    calls = [log.run(f"ls folder{number}") for number in range(3)]
    server = serve(logs, "--rules", rule_file("rules: [{id: every, when: {tool: Bash}, then: block}]"))

    def shows(*texts):
        page = server.http.get(f"/sessions/{log.id}").text
        return all(text in page for text in texts)

    until(lambda: shows('Hits</button> <span class="count">4<'))
    assert server.http.put(f"/api/sessions/{log.id}/blocks/b-{calls[0]}/dismissal?rule=every").is_success
    until(lambda: shows('Hits</button> <span class="count">3<', "1 dismissed hit"))
    log.path.write_bytes(beginning)
    until(lambda: shows('Hits</button> <span class="count">1<') and not shows("dismissed hit"))
