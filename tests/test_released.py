"""What has been released stays: a later version may add to the files in data/released, and take nothing from them.

The files hold what release 1c726c6 answered. Running these tests with PIN_RELEASE=1 records the answers of the
checkout instead, which is right only at a release. The state folder is never recorded again.
"""

import hashlib
import inspect
import json
import os
import re
import shlex
import shutil
import socket
import sqlite3
import subprocess
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import httpx2
import pytest
import yaml

from tests.support.logs import ClaudeLog
from tests.support.server import COMMAND, PATIENCE_S, run, until
from tests.support.showcase import SECRET, write_showcase
from viewer import api
from viewer.cli.arguments import parse

DATA = Path(__file__).parent / "data/released"
RECORDING = bool(os.environ.get("PIN_RELEASE"))
RULES = """
rules:
  - id: any-shell
    when: {tool: Bash}
    then: block
"""
DRAFT = RULES + "  - {id: after-read, when: {tool: Bash, chain: [{tool: Read}]}, then: block}"
BODIES = {"/api/rules/try": {"content": DRAFT}, "/rules/try": {"data": {"draft": DRAFT}}}
# Their keys come from a log or a standard, not from the viewer.
OPAQUE_FIELDS = ("args", "$defs", "properties")
# Scripts compare these with fixed words, so their values are pinned too.
ENUM_FIELDS = {"agent", "type", "state", "kind", "outcome", "status", "level", "verdict", "logged_verdict", "severity"}
ENUM_FIELDS |= {"kept", "how", "generation", "reason"}
JSON_TYPES = {dict: "object", list: "array", str: "string", int: "integer", float: "number", bool: "boolean"}


def pinned(name, seen, width=100):
    path = DATA / f"{name}.yaml"
    if RECORDING:
        path.write_text(yaml.safe_dump(seen, sort_keys=False, width=width), encoding="utf-8")
    return yaml.safe_load(path.read_text(encoding="utf-8"))


def assert_words_remain(name, seen):
    """`seen` has a text for each key. Every word that was released under a key must still be there."""
    released = pinned(name, seen)
    lost = {key: set(words.split()) - set(seen.get(key, "").split()) for key, words in released.items()}
    assert {key: words for key, words in lost.items() if words} == {}


class Fields:
    """Collects the key paths and value types of JSON answers."""

    def __init__(self):
        self._types, self._values = defaultdict(lambda: defaultdict(set)), defaultdict(set)

    def add(self, path, value):
        for name, inner in value.items():
            self._add_field(path, name, inner)

    def _add_field(self, path, name, value):
        self._types[path][name].add(JSON_TYPES.get(type(value), "null"))
        if isinstance(value, dict) and name not in OPAQUE_FIELDS:
            self.add(f"{path} {name}", value)
        elif isinstance(value, list):
            for item in value:
                self._add_field(path, f"{name}[]", item)
        elif isinstance(value, str) and name in ENUM_FIELDS:
            self._values[name].add(value.replace(" ", "_"))

    def words(self):
        types = {path: " ".join(map(_typed, sorted(fields.items()))) for path, fields in sorted(self._types.items())}
        return types | {f"values of {name}": " ".join(sorted(words)) for name, words in sorted(self._values.items())}


def _typed(field):
    name, types = field
    return f"{name}:{'|'.join(sorted(types - {'integer'} if 'number' in types else types))}"


def sessions_of(server):
    return server.get("/api/sessions")["sessions"]


def blocks_of(server, session):
    return server.get(f"/api/sessions/{session}/blocks")["blocks"]


def wait_until_indexed(server):
    until(lambda: server.get("/api/attention")["complete"])
    server.searchable(server.get("/api/health")["indexing"]["total"])
    return server


@pytest.fixture
def showcase(logs, tmp_path):
    return write_showcase(logs, tmp_path / "project")


@pytest.fixture
def server(showcase, logs, serve):
    """Serves the showcase, and three logs that change while it runs: one cut short, one deleted, one kept."""
    cut, deleted, kept = changing = [ClaudeLog(logs / "changing") for _ in range(3)]
    for log in changing:
        log.prompt("A prompt that is longer than its replacement")
    server = wait_until_indexed(serve(logs))
    assert server.http.put(f"/api/sessions/{kept.id}/keep").status_code == 204
    deleted.path.unlink()
    kept.path.unlink()
    os.truncate(cut.path, 0)
    cut.prompt("Shorter")
    until(lambda: server.session(cut.id, missing=False)["rewrite"])
    server.session(deleted.id, missing=True)
    server.session(kept.id, kept="only")
    server.only_copy = kept.id
    return wait_until_indexed(server)


def placeholders(server, session):
    blocks, page = blocks_of(server, session), server.http.get(f"/sessions/{session}").text
    hit = next(hit for hit in server.get(f"/api/sessions/{session}/hits")["hits"] if hit["evidence"])
    return {
        "session": session,
        "only_copy": server.only_copy,
        "ouroboros": next(one["id"] for one in sessions_of(server) if one["agent"] == "ouroboros"),
        "block": hit["block"],
        "rule": hit["rule"],
        "image": next(block["id"] for block in blocks if block.get("images")),
        "gap": next(block["id"] for block in blocks if block["type"] == "gap"),
        "cursor": server.get("/api/sessions", limit=1)["next"],
        "secret": re.search(r'data-secret="([^"]+)"', page)[1],
        "stylesheet": re.search(r'"/static/([^"]+\.css)"', page)[1],
    }


def ask(server, request, names):
    """Returns the status, the content type, and the JSON if there is any. A stream is left after its headers."""
    method, url, *body = request.format(**names).split(" ", 2)
    options = {"content": body[0]} if body else BODIES.get(url, {})
    with server.http.stream(method, url, **options) as response:
        content_type = response.headers.get("content-type", "").partition(";")[0]
        data = b"" if content_type == "text/event-stream" else response.read()
    return response.status_code, content_type, json.loads(data) if data and content_type.endswith("json") else None


def test_routes_answer_with_their_status_content_type_and_fields(server, showcase):
    """In routes.yaml, `{each}` stands for every session, and `a=1&b=2;b=3` for the requests `a=1&b=2` and `b=3`."""
    names, fields, seen = placeholders(server, showcase.id), Fields(), {}
    everyone = [session["id"] for session in sessions_of(server)]
    assert server.http.get(f"/secrets/{names['secret']}").text == SECRET
    for line in yaml.safe_load((DATA / "routes.yaml").read_text(encoding="utf-8")):
        route, _, queries = line.partition("?")
        requests = [f"{route}?{query}" for query in queries.split(";")] if queries else [route]
        answers = defaultdict(set)
        for request in requests:
            for session in everyone if "{each}" in request else [None]:
                status, content_type, data = ask(server, request, names | {"each": session})
                answers[f"{status} {content_type}".strip()].add(request)
                if status >= 400 and data is not None:
                    assert isinstance(data["error"], str) and data["error"], request
                elif data is not None:
                    fields.add(route.split()[1].replace("{each}", "{session}"), data)
        assert len(answers) == 1, f"the release answered these alike: {dict(answers)}"
        (seen[line],) = answers
    assert seen == pinned("routes", seen, width=200)
    assert_words_remain("route_fields", fields.words())


def test_events_have_their_fields(server, showcase):
    fields, messages = Fields(), []
    for session in sessions_of(server):
        messages += server.replay(session["id"], after="evt_001.foreign")
    with server.events(showcase.id, server.cursor(showcase.id)) as live:
        call = showcase.call("Bash", {"command": "ls"})
        messages.append(next(live))
        showcase.result(call, "menu.py")
        messages.append(next(live))
    start = server.cursor(showcase.id)
    for number in range(21):
        showcase.say(f"Reply {number}")
    until(lambda: blocks_of(server, showcase.id)[-1].get("text") == "Reply 20")
    for message in messages + server.replay(showcase.id, after=start):
        assert message.id is None or re.fullmatch(r"evt_\d{3,}\.[a-z0-9]+", message.id)
        fields.add("event", {message.event: message.data})
    assert_words_remain("event_fields", fields.words())


def test_commands_take_their_flags_and_print_their_fields(showcase, logs, tmp_path, rule_file):
    blocks = json.loads(run("show", showcase.path, "--json").stdout)["sessions"][0]["blocks"]
    names = {"logs": logs, "log": showcase.path, "session": showcase.id, "tmp": tmp_path, "rules": rule_file(RULES)}
    names |= {"first": blocks[0]["id"], "block": [block["id"] for block in blocks if block.get("tool") == "Bash"][-1]}
    fields, seen = Fields(), {}
    for line in yaml.safe_load((DATA / "commands.yaml").read_text(encoding="utf-8")):
        done = run(*(word.format(**names) for word in shlex.split(line)), input="A note")
        seen[line] = done.returncode
        assert "Traceback" not in done.stderr
        if "--json" in line:
            fields.add(line.split()[0], json.loads(done.stdout))
    assert seen == pinned("commands", seen, width=200)
    assert_words_remain("command_fields", fields.words())


def test_help_lists_the_flags_and_variables():
    commands = ("", "serve", "demo", "show", "check", "search", "export", "scratchpad add", "scratchpad show")
    seen = {}
    for command in commands:
        text = run(*command.split(), "--help", env={"COLUMNS": "1000"}).stdout
        words = re.findall(r"(?<![\w-])--?[a-z][a-z-]*|SESSION_VIEWER_\w+", text)
        seen[f"session-viewer {command}".strip()] = " ".join(sorted(set(words)))
    assert_words_remain("flags", seen)


def test_abbreviated_flags_keep_their_meaning(capsys):
    def outcome(*words):
        try:
            return parse(list(words))
        except SystemExit as stop:
            return stop.code, capsys.readouterr()

    operands = {"show": ["."], "check": ["."], "search": ["word"], "export": [".", "-o", "a.md"]}
    for command, words in yaml.safe_load((DATA / "flags.yaml").read_text(encoding="utf-8")).items():
        line, flags = command.split()[1:], [word for word in words.split() if word.startswith("--")]
        line += operands.get(command.split()[-1], [])
        for flag in flags if line else []:
            expected = outcome(*line, flag, "1")
            for short in (flag[:length] for length in range(3, len(flag))):
                if sum(other.startswith(short) for other in flags) == 1:
                    assert outcome(*line, short, "1") == expected, (command, short)
    assert parse(["--n", "--hi=5", "--", "--n"]) == parse(["--no-open", "--history", "5", "--", "--n"])
    assert parse(["--", "--n"]).paths == ["--n"]


@pytest.mark.parametrize("given_as", ["flags", "variables"])
def test_settings_take_effect(given_as, log, logs, tmp_path, rule_file):
    for number in range(5):
        log.run(f"echo {number}")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    values = {"host": "localhost", "port": port, "state-dir": tmp_path / "state", "rules": rule_file(RULES)}
    values |= {"token": "sesame", "replay-events": 2, "history": 3, "budget": 77}
    switches = {"no-open": "1", "keep-all": "YES", "poll": "on"}
    flags = [f"--{name}={value}" for name, value in values.items()] + [f"--{name}" for name in switches]
    variables = {f"SESSION_VIEWER_{n.upper().replace('-', '_')}": str(v) for n, v in (values | switches).items()}
    # A flag beats its variable.
    flags, variables = (flags, {"SESSION_VIEWER_BUDGET": "5"}) if given_as == "flags" else ([], variables)
    client = httpx2.Client(base_url=f"http://localhost:{port}", timeout=PATIENCE_S, trust_env=False, verify=False)
    command = [*COMMAND, logs, *flags]
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True) as process, client:
        try:
            assert process.stdout.readline().split()[-1] == f"http://localhost:{port}/?token=sesame"
            assert_settings_apply(client, f"/api/sessions/{log.id}")
        finally:
            process.kill()
    assert list((tmp_path / "state/kept/logs").rglob(log.path.name))


def assert_settings_apply(client, session):
    refused = client.get("/api/health")
    assert (refused.status_code, refused.headers["content-type"]) == (401, "text/plain; charset=utf-8")
    assert client.get("/?token=sesame").status_code == 303
    client.cookies.clear()
    client.headers["Authorization"] = "Bearer sesame"
    assert client.get("/api/health", headers={"Host": "example.com"}).status_code == 400
    assert client.put(f"{session}/keep", headers={"Origin": "http://example.com"}).status_code == 403
    until(lambda: client.get(session).json().get("kept") == "copy")
    assert [rule["id"] for rule in client.get("/api/rules").json()["rules"]] == ["any-shell"]
    assert len(client.get(f"{session}/tools").json()["tools"]) == 3
    assert client.get(f"{session}/scratchpad").json()["budget"] == 77
    last = int(client.get(f"{session}/blocks").json()["event_id"][4:7])
    with client.stream("GET", f"{session}/events") as response:
        first = next(line for line in response.iter_lines() if line.startswith("id: "))
    assert first.startswith(f"id: evt_{last - 1:03}.")


def test_an_empty_variable_is_unset_and_an_unknown_word_turns_a_switch_off(log, logs, serve, monkeypatch):
    log.prompt("Hello")
    for name in ("HOST", "PORT", "NO_OPEN", "STATE_DIR", "RULES", "TOKEN", "REPLAY_EVENTS", "HISTORY", "BUDGET"):
        monkeypatch.setenv(f"SESSION_VIEWER_{name}", "")
    monkeypatch.setenv("SESSION_VIEWER_POLL", "perhaps")
    server = serve(logs)
    server.session(log.id)
    assert server.get(f"/api/sessions/{log.id}/scratchpad")["budget"] == 90_000


def parameters_of(function):
    """Each with its position, unless it is keyword-only, and its default."""
    words = []
    for position, one in enumerate(inspect.signature(function).parameters.values()):
        default = "" if one.default is one.empty else f"={one.default!r}"
        words.append(f"{'*' if one.kind is one.KEYWORD_ONLY else position}:{one.name}{default}")
    return " ".join(words)


def test_the_python_api_has_its_names_and_signatures(tmp_path):
    history, buffer, call = api.ToolHistory(), api.ReplayBuffer(), api.Call("Bash", 1.0, args={"command": "ls"})
    functions = (api.add_to_scratchpad, api.scratchpad_text, api.Call, api.ToolHistory, api.ReplayBuffer)
    methods = (history.add, history.search, history.clear, buffer.append, buffer.after, buffer.clear)
    seen = {function.__qualname__: parameters_of(function) for function in functions + methods}
    assert_words_remain("python", {"names": " ".join(api.__all__)} | seen)
    history.add(call)
    assert (list(history), len(history), history.search("Bash"), call.summary) == ([call], 1, [call], "command=ls")
    first, second = buffer.append("add_block"), buffer.append("update_block")
    replay = buffer.after(first.id)
    assert (first.id, first.kind, replay.events, replay.exact) == ("evt_001", "add_block", [second], True)
    with pytest.raises(api.ScratchpadError):
        api.add_to_scratchpad("", tmp_path)


def digest(*parts):
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=8).hexdigest()


def restore_state(logs, state):
    """Puts the released state folder in place. Its kept copies and its index name the logs by their whole paths."""
    source = DATA / "state"
    shutil.copytree(source / "logs", logs, dirs_exist_ok=True)
    for version in (source / "kept").iterdir():
        shutil.copytree(version, state / "kept" / version.name / logs.relative_to(logs.anchor))
    (state / "indexes").mkdir()
    index = f"indexes/{digest(str(logs))}"
    for dump, name in {"personal": "personal", "index": index, "words": f"{index}.words"}.items():
        script = (source / f"{dump}.sql").read_text(encoding="utf-8")
        with closing(sqlite3.connect(state / f"{name}.sqlite")) as db:
            db.executescript(script.replace("$LOGS", str(logs)).replace("$STATE", str(state)))


def contents_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_released_state_folder_opens_whole(logs, tmp_path, serve):
    restore_state(logs, tmp_path / "state")
    copies = contents_of(tmp_path / "state/kept")
    server = wait_until_indexed(serve(logs))
    until(lambda: server.get("/api/hits", dismissed="yes")["hits"])
    seen = {"built-in rules": " ".join(rule["id"] for rule in server.get("/api/rules")["rules"])}
    for session in sorted(sessions_of(server), key=lambda session: session["id"]):
        hits = server.get(f"/api/sessions/{session['id']}/hits")["hits"]
        words = [f"agent={session['agent']}", f"kept={session['kept']}", f"parent={session['parent']}"]
        words += [f"{block['id']}:{block['type']}" for block in blocks_of(server, session["id"])]
        words += [f"{hit['block']}:{hit['rule']}:dismissed={hit['dismissed']}" for hit in hits]
        seen[session["id"]] = " ".join(words)
    found = server.get("/api/search", q="menu")["results"]
    assert_words_remain("state_ids", seen | {"search": " ".join(sorted(result["block"] for result in found))})
    assert copies.items() <= contents_of(tmp_path / "state/kept").items()
    # The Codex log was rewritten, so one of its two copies is the last of its version.
    rewritten = next(session["id"] for session in sessions_of(server) if session["agent"] == "codex")
    assert server.http.delete(f"/api/sessions/{rewritten}/keep").status_code == 409


def test_sessions_without_a_uuid_keep_their_ids(showcase, logs):
    """Such an id is a hash that includes the folder of the logs, so it cannot be stored as data."""
    seen = {}
    for agent in ("ouroboros", "policyshield"):
        (session,) = json.loads(run("show", logs / agent, "--json").stdout)["sessions"]
        assert session["id"] == f"s-{digest(str(logs / agent), session['native_id'])}"
        seen[agent] = " ".join(block["id"] for block in session["blocks"])
    assert_words_remain("block_ids", seen)
