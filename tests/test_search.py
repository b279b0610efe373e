"""Searching all sessions, finding text in one, and the history."""

import hashlib
import html
import json
import re
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.codex import CodexLog
from tests.support.fuzz import examples
from tests.support.logs import START, ClaudeLog
from tests.support.reading import command_json, indexed
from tests.support.server import run, until
from viewer.store.search import Scope


@pytest.fixture
def found(logs, tmp_path):
    def search(query, *flags):
        results = command_json("search", query, *flags, logs, "--state-dir", tmp_path / "state")["results"]
        return [result["snippet"] for result in results]

    return search


def test_every_kind_of_text_is_found_in_sub_agents_too(log, found):
    log.prompt("Mind the aardvark")
    log.say("A badger, then")
    log.run("make capybara", "\x1b[31mdingo\x1b[0m failed", error=True)
    log.result(log.call("Edit", {"file_path": "src/echidna.go", "old_string": "a", "new_string": "ferret()"}))
    log.child("a1").say("The gecko is here")
    for word in ("aardvark", "badger", "capybara", "dingo", "echidna.go", "ferret", "GECKO"):
        (snippet,) = found(word)
        assert word.lower() in snippet


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("foo-bar", ["run foo-bar now"]),
        ("main.go", ["see cmd/main.go:12"]),
        ("AND", ["salt AND pepper"]),
        ("salt NOT pepper", []),
        ('"pepper salt"', []),
        ("pepper salt", ["salt AND pepper"]),
        ("“salt and”", ["salt AND pepper"]),
        ('"salt', ["salt AND pepper"]),
        ("text:salt", []),
        ("sal*", ["salt AND pepper"]),
        ("sa*", []),
        ("lt and pe", ["salt AND pepper"]),
        ("n.g", []),
        ("in.g", ["see cmd/main.go:12"]),
        ('"', []),
        ("CAFE", ["un café noir"]),
        ("cafe\u0301", ["un café noir"]),
        ("接続", ["データベース接続に失敗"]),
        ("続接", []),
        ("ПРИВЕТ", ["привет мир"]),
    ],
)
def test_what_is_typed_is_text(log, found, query, wanted):
    for text in ("run foo-bar now", "bar, then foo", "see cmd/main.go:12", "go to main", "salt AND pepper"):
        log.say(text)
    for text in ("un café noir", "データベース接続に失敗", "привет мир"):
        log.say(text)
    assert found(query) == wanted


def test_no_query_fails(serve, logs, log):
    log.say("near or not")
    server = serve(logs).searchable(1)
    pieces = [*"\"'()*^:-+{}\\ \0\n%_é字\u0301²", "NEAR", "OR", "NOT", "near", "\U0001f600"]

    @examples(15)
    @given(st.lists(st.sampled_from(pieces), max_size=8).map("".join))
    def check(query):
        assert server.http.get("/api/search", params={"q": query}).status_code == 200

    check()
    for query in ("x" * 1001, "a " * 65):
        refusal = server.http.get("/api/search", params={"q": query})
        assert (refusal.status_code, "at most" in refusal.json()["error"]) == (400, True)


def test_filters(logs, found):
    shop, blog = ClaudeLog(logs), ClaudeLog(logs, cwd="/work/Blog", start=START + timedelta(days=2))
    shop.run("deploy one", error=True)
    shop.read("deploy.md")
    blog.run("deploy two")
    CodexLog(logs).prompt("deploy three")

    def starts(*flags, query="deploy"):
        return [snippet[:10].strip() for snippet in found(query, *flags)]

    assert starts()[0] == "deploy two"
    assert starts("--project", "blog") == starts("--project", "/work/Blog/") == ["deploy two"]
    assert starts("--agent", "Codex") == ["deploy thr"]
    assert starts("--tool", "bash") == starts("--tool", "shell") == ["deploy two", "deploy one"]
    assert starts("--outcome", "error") == starts("--outcome", "error", query="") == ["deploy one"]
    assert starts("--since", "2026-03-04T00:00Z") == starts("--session", blog.id) == ["deploy two"]
    blog.run("rm deploy.md")
    shop.run("git push")
    assert starts("--effect", "delete") == ["rm deploy."]
    assert starts("--effect", "Push, delete,upload", query="") == ["rm deploy.", "git push"]
    assert len(starts("--until", "2026-03-03T12:00+00:00")) == 3


def test_a_day_is_the_readers(serve, logs, log):
    log.say("at noon in Greenwich")
    server = serve(logs).searchable(1)
    for zone, day in (("UTC", "2026-03-02"), ("Pacific/Kiritimati", "2026-03-03")):
        assert len(server.get("/api/search", q="noon", since=day, until=day, zone=zone)["results"]) == 1
    assert server.get("/api/search", q="noon", until="2026-03-02", zone="Pacific/Kiritimati")["results"] == []
    for wrong in (
        {"since": "03/02/2026"},
        {"zone": "../etc"},
        {"agent": "nobody"},
        {"outcome": "fine"},
        {"effect": "x"},
    ):
        assert next(iter(wrong)) in server.http.get("/api/search", params={"q": "noon"} | wrong).json()["error"]


def test_the_search_follows_the_log(serve, logs, log, tmp_path):
    call = log.call("Bash", {"command": "make okapi"})
    server = serve(logs).searchable(1)

    def blocks(query):
        return [result["block"] for result in server.get("/api/search", q=query)["results"]]

    log.result(call, "quokka")
    assert until(lambda: blocks("quokka")) == blocks("okapi") == [f"b-{call}"]
    beside = run("search", "quokka", logs, "--state-dir", tmp_path / "state")
    assert (beside.stderr, f"/sessions/{log.id}?block=b-{call}" in beside.stdout) == ("", True)
    log.path.write_bytes(b"")
    log.say("tapir")
    until(lambda: blocks("tapir"))
    assert blocks("quokka") == []


def test_a_search_between_two_servings_leaves_the_viewers_hits_right(serve, logs, log, found, rule_file):
    rules = rule_file("rules: [{id: any-shell, when: {kind: shell}, then: warn}]")
    log.run("make one")
    server = serve(logs, "--rules", rules).searchable(1)
    server.kill()
    log.run("make two")
    assert len(found("make")) == 2
    server.start()
    until(lambda: len(server.get(f"/api/sessions/{log.id}/hits")["hits"]) == 2)


def test_the_page_masks_a_secret_that_a_snippet_would_cut(serve, logs, log):
    log.run("cat keys", f"ghp_{'Z9' * 40} needle")
    key = "\n".join(
        ["-----BEGIN PRIVATE KEY-----", *(f"Z9Z9{hashlib.sha256(bytes([n])).hexdigest()}" for n in range(40))]
    )
    log.run("make", "start\n" * 2000 + f"{key}\n-----END PRIVATE KEY-----\nneedle ghp_{'Z9' * 18}\n" + "end\n" * 3000)
    page = serve(logs).searchable(1).http.get("/search?q=needle").text
    assert page.count("<mark>needle</mark>") == 2 and hashlib.sha256(bytes([39])).hexdigest()[-12:] not in page
    assert ("<mark>needle</mark>" in page, "Z9Z9" in page, "bookkeeping records" in page) == (True, False, True)


def test_the_page_puts_whole_words_first_and_prefers_the_phrase(serve, logs, log):
    log.run(
        "make", "a note: not this command, found elsewhere\n" + "filler " * 100 + "\nzsh: Command not found: a note"
    )
    log.say("Commands cannot be founded")
    log.say("I read it")
    log.read("a.py")
    server = serve(logs).searchable(1)
    page = server.http.get("/search?q=command not found").text
    assert re.findall("<mark>(.*?)</mark>", page) == ["Command not found", "Command", "not", "found"]
    assert page.index("mark=Command+not+found&amp;words") < page.index('id="parts"') < page.index("be <mark>")

    def kinds(query, **more):
        return [(one["type"], one["whole_words"]) for one in server.get("/api/search", q=query, **more)["results"]]

    assert kinds("command not found") == [("assistant", False), ("tool_call", True)]
    assert kinds("command not found", sort="whole", start=1) == [("assistant", False)]
    assert kinds("read", sort="whole") == [("assistant", True), ("tool_call", False)]


def test_an_answer_is_complete_only_with_every_match(serve, logs):
    for number in range(60):
        ClaudeLog(logs).say("a quokka" if number % 20 == 0 else "a tapir")
    server = serve(logs)
    answer = until(lambda: (answer := server.get("/api/search", q="uokk"))["complete"] and answer)
    assert len(answer["results"]) == 3
    assert "Still looking" not in server.searchable(60).http.get("/search?q=uokk").text


def followed(server, path, link):
    """The page that a link on another leads to."""
    address = re.search(f'href="([^"]*)">{link}', server.http.get(path).text)[1]
    return server.http.get(html.unescape(address)).text


def test_a_search_for_a_secret_goes_on_past_its_first_page(serve, logs, log):
    key = "ghp_" + "A1b2" * 9
    for _ in range(52):
        log.say(f"It is {key}")
    assert followed(serve(logs).searchable(1), f"/search?q={key}", "More results").count('class="found"') == 2


def test_more_files_are_found_for_a_quoted_search(serve, logs, log):
    for number in range(7):
        log.read(f"/work/shop/my docs/{number}.md")
    assert followed(serve(logs).searchable(1), '/search?q="my docs"', "More files").count('class="path"') == 7


def test_find_sees_any_part_of_any_text_and_counts_the_matches(serve, logs, log):
    said = log.say("getUserName() → Straße, 接続に失敗")
    long = log.run("make", "start " * 2000 + "needle-in-the-middle " + "end " * 3000)
    argument = log.call("Custom", {"name": "x", "deep": [{"key": "only-an-argument"}]})
    for number in range(300):
        log.say(f"Filler {number}")
    log.child("a1").say("Start, and restart")
    server = serve(logs).searchable(2)

    def matches(text):
        return [(one["block"], one["whole"]) for one in server.get(f"/api/sessions/{log.id}/find", q=text)["matches"]]

    assert matches("serna") == matches("() →") == matches("STRASSE") == matches("続に") == [(f"b-{said}", False)]
    assert matches("an-argu") == [(f"b-{argument}", False)]
    assert matches("dle-in-the") == [(f"b-{long}", True)]
    assert matches("deep") == matches("key") == [(f"b-{argument}", False)]

    def counts(text, **more):
        found = server.get(f"/api/sessions/{log.id}/find", q=text, **more)
        return found["total"], [(one["session"] == log.id, one["count"]) for one in found["matches"]]

    assert counts("START") == (2000, [(True, 2000)])
    assert counts("start", sub_agents="") == (2002, [(True, 2000), (False, 2)])
    assert counts("start", at=f"b-{said}") == (0, [])
    log.path.unlink()
    server.session(log.id, missing=True)
    assert matches("needle") == [(f"b-{long}", True)]


def test_the_history_sorts_and_filters_with_sub_agents_counted_in(serve, logs):
    calm, failing = ClaudeLog(logs, cwd="/work/Zoo"), ClaudeLog(logs, cwd="/work/api", start=START + timedelta(days=2))
    calm.run("git push --force")
    failing.run("make", error=True)
    failing.child("a1").run("make again", error=True)
    codex = CodexLog(logs)
    codex.prompt("Hello")
    server = serve(logs).searchable(4)

    def listed(**query):
        return [line["session"]["id"] for line in server.get("/api/history", **query)["history"]]

    top = server.get("/api/history", sort="failures")["history"][0]
    assert (top["session"]["id"], top["failures"], top["sub_agents"]) == (failing.id, 2, 1)
    assert listed() == [failing.id, codex.id, calm.id] == listed(order="up")[::-1] == listed(sort="project")
    assert (listed(sort="hits")[0], listed(sort="agent")[-1]) == (calm.id, codex.id)
    assert listed(only="hits") == listed(project="zoo") == [calm.id]
    assert listed(since="2026-03-03", zone="UTC") == listed(only="failures") == [failing.id]
    assert listed(agent="codex") == listed(start=1, limit=1) == [codex.id]
    assert server.get("/api/history", start=99) == {"history": [], "total": 3}
    assert server.http.get("/history?sort=colour").status_code == 400


def test_the_history_lists_a_session_only_for_days_on_which_it_did_something(logs):
    day, log = 86400, ClaudeLog(logs)
    log.prompt("Monday")
    copied = log.path.read_bytes()
    log.child("a1").say("Wednesday, in the background", at=2 * day)
    slow = log.call("Bash", {"command": "make"}, at=4 * day)
    log.result(slow, "Done on Saturday", at=5 * day)
    fork = ClaudeLog(logs)
    fork.raw(copied.replace(log.id.encode(), fork.id.encode()))
    fork.prompt("Sunday", at=6 * day, parentUuid=json.loads(copied)["uuid"])
    with indexed(logs) as store:

        def listed(first, last):
            since, until = (None if one is None else START.timestamp() + (one - 0.5) * day for one in (first, last))
            rows, _ = store.history.page(Scope(since=since, until=until), "", "date", descending=True, limit=9, start=0)
            return [row.session for row in rows]

        assert [listed(n, n + 1) for n in range(7)] == [[log.id], [], [log.id], [], [log.id], [log.id], [fork.id]]
        assert (listed(None, 6), listed(6, None), listed(1, 7)) == ([log.id], [fork.id], [fork.id, log.id])
