"""Secrets are recognised, and show on no page, fragment, stream, alert or export."""

import html
import json
import random
import re
import string
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

import yaml

from tests.support.logs import ClaudeLog
from tests.support.reading import SHARED, indexed, needs_shared
from tests.support.server import until
from viewer.cli.main import main
from viewer.render.secrets import MASK, masked, masking, masks_for
from viewer.secrets.formats import FORMATS
from viewer.web.routes.table import ROUTES

CASES = yaml.safe_load((Path(__file__).parent / "data/secrets.yaml").read_text(encoding="utf-8"))
# What gives a secret away. Everywhere else it stands bare, where only its fingerprint can find it.
INTRODUCTIONS = ("DB_PWD={}", "  password: '{}'", '{{"client_secret": "{}"}}', "curl -u me:{} a.example", "a://u:{}@h")
# Their purpose is the exact text.
EXACT = re.compile(r"/api/(?!attention|.*/export)|/secrets/|.*/record$|.*/images/|/static/|/icon")


def test_secrets_are_masked_whole_and_ordinary_text_is_not():
    assert [masked(re.sub("[«»]", "", case)) for case in CASES] == [re.sub("«.*?»", MASK, case) for case in CASES]


def respellings(line):
    """The line with one word or sign dropped, doubled, spaced, quoted or in another letter case."""
    for match in re.finditer(r"[A-Za-z]+|.", line):
        part = match[0]
        for other in ("", part * 2, f" {part}", f'"{part}"', part.upper(), part.lower(), part.title()):
            yield line[: match.start()] + other + line[match.end() :]


def test_a_trigger_matches_every_line_that_its_format_matches():
    lines = [line for case in CASES for line in re.sub("[«»]", "", case).splitlines()]
    spelled = {one for line in lines for one in respellings(line)}
    matched = [(one.trigger, line) for one in FORMATS for line in spelled if re.search(one.pattern, line)]
    assert len(matched) > 100
    assert [line for trigger, line in matched if not re.search(trigger, line)] == []


def test_a_value_recurs_masked_in_its_family_unless_it_is_short_or_a_word(logs, log):
    other = ClaudeLog(logs)
    other.prompt("Hello")
    log.prompt("Hello")
    output = "a\n" * 3000 + "A_PASSWORD=postgres\nB_PASSWORD=hunter2\nC_PASSWORD=odd&Long/1\n" + "z\n" * 3000
    log.child("a1").run("cat settings", output)
    text = "postgres hunter2 xodd&Long/1x odd%26Long%2F1"
    with indexed(logs) as store:
        with masking(lambda: masks_for(store, log.id)):
            assert masked(text) == f"postgres hunter2 x{MASK}x {MASK}"
        with masking(lambda: masks_for(store, other.id)):
            assert masked(text) == text
        assert "Long" not in str([tuple(row) for row in store.db.execute("SELECT * FROM secrets")])


def test_hostile_text_is_masked_in_linear_time():
    """At this size, quadratic work would not end."""
    pieces = (".sk-", "password=", "token=a;", 'token="', "mysql -p", "a://b:", "curl -u ", "--token ", "A", "1", " ")
    for piece in pieces:
        assert masked(f'password: {piece * (60_000 // len(piece))}! \\n"\nTOKEN=a1b2c3d4').endswith(MASK)


def planted(log, chance):
    """Writes a session in which each secret is recognisable once, and bare in many places, some across a cut."""
    alphabet = string.ascii_letters + string.digits
    secrets = ["Q7" + "".join(chance.choices(alphabet, k=size)) for size in (12, 20, 38, 90, 16)]
    secrets[1] = f"{secrets[1][:10]}&*!{secrets[1][10:]}"

    def across(cut):
        return ("lorem ipsum " * (cut // 12 + 1))[: cut - chance.randint(7, 12)] + f" {chance.choice(secrets)} end"

    log.prompt(across(120))
    task = log.call("Agent", {"description": across(40), "prompt": across(200)})
    child = log.child("a1", toolUseId=task, description=across(30))
    child.prompt(across(120))
    child.call("Bash", {"command": f"echo {across(190)}"})
    for cut in (60, 140, 200, 300, 1_600, 4_000, 20_000):
        log.say(across(cut))
        log.run(f"rm -rf src # {across(cut - 13)}", across(cut) + across(4_000)[::-1][:9] + "x " * 2_000, error=True)
    log.run("make", "a " * 4_000 + chance.choice(secrets) + " z" * 1_996)
    for secret in secrets:
        log.reply({"type": "thinking", "thinking": f"**{secret}** [a](https://a.example/{quote(secret)})"})
        log.run(f"git push -f https://a.example/{secret}", f"\x1b[1m{secret}\x1b[m\r\n{json.dumps(chr(10) + secret)}")
        log.result(
            log.call("Edit", {"file_path": "/work/shop/a.py", "old_string": "a", "new_string": f"a = '{secret}'"})
        )
        log.result(log.call("mcp__db__run", {"a": across(190), "b": [secret]}), secret)
        log.result(log.call("TodoWrite", {"todos": [{"content": secret, "status": "in_progress"}]}))
    log.record("system", subtype="compact_boundary", compactMetadata={"preTokens": 9000})
    log.raw(b"not json " + across(1_991).encode() + b"\n")
    for secret, introduction in zip(secrets, INTRODUCTIONS, strict=True):
        chance.choice([log, child]).run("cat notes", "notes\n" + introduction.format(secret))
    log.call("AskUserQuestion", {"questions": [{"question": across(200), "options": [{"label": secrets[0]}]}]})
    return secrets, child


def addresses(server, session):
    """Every GET route that is not meant to be exact, for each block, with the parameters that show more."""
    blocks = server.get(f"/api/sessions/{session}/blocks", limit=500)["blocks"]
    # One of each kind and length is enough for a block's own routes.
    blocks = list({(one["type"], one.get("tool"), len(str(one)) // 3_000): one["id"] for one in blocks}.values())
    queries = {
        "/search": ["q=lorem", "q=end", "outcome=error"],
        "/files": ["path=/work/shop/a.py", "q=shop"],
        "/rules": ["", f"call={session}/{blocks[2 % len(blocks)]}"],
        "/sessions/{session}": ["", f"at={blocks[-1]}", f"block={blocks[0]}"],
        "/sessions/{session}/blocks": ["before=1000"],
        "/sessions/{session}/raw": ["", "kind="],
        "/sessions/{session}/blocks/{block}/body": ["", "whole"],
        "/sessions/{session}/blocks/{block}/text": ["masked"],
        "/api/sessions/{session}/export": ["format=html", "format=md"],
    }
    for route in (route for route in ROUTES if "GET" in route.methods and not EXACT.match(route.path)):
        for block in blocks if "{block}" in route.path else [""]:
            path = route.path.replace("{session}", session).replace("{block}", block)
            yield from (f"{path}?{query}" for query in queries.get(route.path, [""]))


def fetched(server, address):
    with server.http.stream("GET", address) as response:
        assert response.status_code < 500, address
        if "event-stream" not in response.headers.get("content-type", ""):
            return response.read().decode()
        text, last = "", "#sidebar" if re.match(r"/sessions/[^/]+/stream", address) else "</hx-partial>"
        deadline = time.monotonic() + 30
        for chunk in response.iter_text():
            if last in (text := text + chunk) and text.endswith("\n\n"):
                return text
            assert time.monotonic() < deadline, f"{address} never sent {last}"
    raise AssertionError(f"{address} ended early")


def leaks(text, secrets):
    """The pieces of six characters that are left, also where markup or escapes would split them."""
    text = html.unescape(text + re.sub("<[^>]*>", "", text))
    return [piece for one in secrets for at in range(0, len(one) - 5, 2) if (piece := one[at : at + 6]) in text]


def test_planted_secrets_show_nowhere(serve, logs, webhook):
    hook, log = webhook(), ClaudeLog(logs, start=datetime.now(UTC) + timedelta(minutes=1))
    secrets, child = planted(log, random.Random(16))
    server = serve(logs, "--notify", hook.url, "--notify-details").searchable(2)
    texts = {one: fetched(server, one) for one in {*addresses(server, log.id), *addresses(server, child.id)}}
    texts["draft"] = server.http.post("/rules/try", data={"draft": "- {id: all, then: warn}"}).text
    texts["alerts"] = hook.wait_for("lorem")
    assert {address: found for address, text in texts.items() if (found := leaks(text, secrets))} == {}
    assert sum(MASK in text for text in texts.values()) > 50
    exact = until(lambda: server.get(f"/api/sessions/{log.id}/blocks", limit=500))
    assert all(secret in str(exact) for secret in secrets)


@needs_shared
def test_the_reported_secrets_are_not_exported(tmp_path):
    folder = SHARED / "faults/secrets"
    values = json.loads((folder / "values.json").read_text()).values()
    for number, path in enumerate(folder.rglob("*.jsonl")):
        assert main(["export", str(path), "-o", str(out := tmp_path / f"{number}.md")]) == 0
        assert [value for value in values if value in out.read_text(encoding="utf-8")] == []
