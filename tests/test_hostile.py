"""Markup and escapes, planted in every field of every format, stay text wherever they are shown."""

import json
import re
from html.parser import HTMLParser
from urllib.parse import urlencode

import mistune
import pytest

from tests.support.codex import CodexLog
from tests.support.gemini import GeminiLog
from tests.support.logs import PIXEL, eventful
from tests.support.server import until
from tests.test_ouroboros import Run, story
from tests.test_traces import Trace
from viewer.cli.main import main

PLANTED = (
    " planted\"'></title></textarea></pre></style><script>evil()</script>"
    "<img src=https://evil.example/a onerror=evil()>"
    "<b hx-get=/evil hx-trigger=load>' hx-get='/evil\" hx-get=\"/evil [a](javascript:evil()) ![b](https://evil.example/b)"
    "\x1b]0;evil\x07\x1b[2J\x9b2J\u202e\r\n\n```\n` <hx-partial hx-target=body>\n\ndata: x\n\n<script>evil()</script>"
)
# With the text in one of these, a record is no longer understood. So each is tried by itself, in a repeat of it.
STRUCTURE = {
    *("type", "subtype", "role", "name", "tool", "status", "kind", "direction", "commandMode", "stop_reason"),
    *("timestamp", "ts", "startTime", "sessionId", "agentId"),
}
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


def claude(logs):
    log = eventful(logs)
    log.envelope["gitBranch"] = "main"
    log.prompt([{"type": "image", "source": {"media_type": "image/png", "data": PIXEL}}])
    log.result(log.call("Edit", {"file_path": "CLAUDE.md", "old_string": "a", "new_string": "b"}))
    log.call("TodoWrite", {"todos": [{"content": "Step", "status": "pending"}]})
    asked = log.call("AskUserQuestion", {"questions": [{"question": "Which?", "options": [{"label": "This"}]}]})
    log.result(asked, toolUseResult={"answers": {f"Which?{PLANTED}": "This"}})


def codex(logs):
    log = CodexLog(logs, git={"branch": "main"})
    log.record("turn_context", {"model": "gpt"})
    log.prompt("Go")
    log.message("assistant", "Going")
    patch = "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch"
    log.output(log.call("apply_patch", patch), "Done")
    log.output(log.call("exec_command", {"cmd": "git push -f"}), "Exit code: 1\nOutput:\nNo")
    log.ran("rm -rf src", "gone")
    log.count(5, 5)
    log.record("compacted", {"message": "Summary"})
    log.event("error", message="Broken")


def gemini(logs):
    log = GeminiLog(logs)
    log.message("user", "Go")
    log.message("gemini", "Going", model="gemini", thoughts=[{"subject": "Hm", "description": "Well"}])
    log.call("write_file", {"file_path": "a.py", "content": "x"}, "success", output="Done")
    log.call("run_shell_command", {"command": "git push -f"}, "error", error="No")
    log.message("error", "Broken")
    (logs / "shop/.project_root").write_text(PLANTED, encoding="utf-8")


def policyshield(logs):
    Trace(logs).call("agent", "exec", 1, "BLOCK", rule_id="rule", args={"command": "git push -f"})


def ouroboros(logs):
    story(Run(logs))


def planted(value, only=None, key=None):
    if isinstance(value, dict):
        extra = {PLANTED: PLANTED} if key in ("input", "args") and not only else {}
        return {name: planted(inner, only, name) for name, inner in value.items()} | extra
    if isinstance(value, list):
        return [planted(inner, only, key) for inner in value]
    if isinstance(value, str) and key == "arguments":
        return json.dumps(planted(json.loads(value), only))
    return value + PLANTED if isinstance(value, str) and (key == only if only else key not in STRUCTURE) else value


def plant_in(path):
    records = []
    for line in path.read_bytes().splitlines():
        try:
            records.append(planted(json.loads(line)))
        except ValueError:
            records.append(PLANTED)
    repeats = {}
    for record in records if path.suffix == ".jsonl" else []:
        for key in STRUCTURE:
            if (repeat := planted(record, key)) != record:
                repeats[key, record.get("type"), str(record.get("payload", {}).get("type"))] = repeat
    path.write_text("".join(f"{json.dumps(record)}\n" for record in [*records, *repeats.values()]))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text = ""
        self.feed(html)
        assert not CONTROL.search(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        assert tag != "script" or given.get("src", "").startswith("/static/")
        assert given.get("hx-target") != "body"
        for name, value in attributes:
            assert not name.startswith("on")
            assert not (name.startswith("hx-") and "/evil" in (value or ""))
            assert name != "src" or re.match(r"/[^/]|data:image/png;base64,[\w+/=]+$", value)
            assert name not in ("href", "action", "data-src") or re.match(r"/[^/]|/$|[#?]|https://", value)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("write", [claude, codex, gemini, policyshield, ouroboros])
def test_planted_text_is_inert(write, serve, logs, tmp_path, capsys):
    write(logs)
    for path in [*logs.rglob("*.jsonl"), *logs.rglob("*.meta.json")]:
        plant_in(path)
    server = serve(logs)
    server.searchable(until(lambda: server.get("/api/health")["indexing"]["total"]))
    pages = [
        "/",
        "/history",
        "/rules",
        "/switcher",
        "/files",
        "/search?q=planted",
        f"/search?{urlencode({'q': PLANTED})}",
    ]
    sessions, exports = server.get("/api/sessions")["sessions"], []
    for own in (f"/sessions/{session['id']}" for session in sessions):
        pages += [own + part for part in ("", "/summary", "/timeline", "/scratchpad", "/nested", "/raw", "/raw?kind=")]
        for block in server.get(f"/api{own}/blocks")["blocks"]:
            pages += [f"{own}/blocks/{block['id']}/{part}" for part in ("body?whole", "raw")]
            pages += [f"/rules?call={own[10:]}/{block['id']}", f"{own}?at={block['id']}"] * (
                block.get("kind") == "shell"
            )
            pages += [f"{own}/blocks/{block['id']}/lost"] * (block["type"] == "gap")
        pages += [f"/files?{urlencode({'path': file['path']})}" for file in server.get(f"/api{own}/summary")["files"]]
        html, markdown = (server.http.get(f"/api{own}/export?format={ending}").text for ending in ("html", "md"))
        rendered = mistune.create_markdown(escape=False)(markdown)
        assert "<a " not in rendered
        exports += [Page(html), Page(rendered)]
    answers = [server.http.get(path) for path in pages]
    assert {answer.status_code for answer in answers} == {200}
    for shown in ([Page(answer.text) for answer in answers], exports[::2], exports[1::2]):
        assert any("<script>evil()</script>" in page.text for page in shown)

    server.kill()
    search = ["search", "planted", "--state-dir", str(tmp_path / "state")]
    for command in (["show"], ["check"], search, ["show", "--json"], ["check", "--json"], [*search, "--json"]):
        assert main([*command, str(logs)]) == 0
    main(["export", str(logs), "-o", str(tmp_path / "out.md")])
    printed = "".join(capsys.readouterr())
    assert ("planted" in printed, CONTROL.search(printed)) == (True, None)


def test_a_link_or_a_name_in_a_log_copies_nothing_from_outside(serve, logs, log, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "private.txt").write_text("private")
    log.prompt("Hello")
    (logs / log.id).symlink_to(outside)
    climber = GeminiLog(logs)
    climber.path.write_text(json.dumps(climber.header | {"sessionId": "x/../../../../outside"}) + "\n")
    (logs / "shop/tool-outputs/session-x").mkdir(parents=True)
    (logs / "shop/.project_root").symlink_to(outside / "private.txt")
    server = serve(logs, "--keep-all").searchable(2)
    until(lambda: all(one["kept"] for one in server.get("/api/sessions")["sessions"]))
    kept = [path for path in (tmp_path / "state/kept/logs").rglob("*") if not path.is_dir()]
    assert sorted(path.name for path in kept) == sorted([log.path.name, climber.path.name])
