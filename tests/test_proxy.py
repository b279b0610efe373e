"""--public-url behind a real nginx. tests/browser/test_proxy_pages.py does the same in a browser."""

import asyncio
import re
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urljoin, urlsplit

import httpx2
import pytest
from starlette.responses import StreamingResponse

from tests.support.logs import eventful
from tests.support.nginx import Nginx, needs_nginx
from tests.support.server import PATIENCE_S
from viewer.cli.values import public_url
from viewer.web.public_url import PublicUrl
from viewer.web.routes.table import ROUTES

ROOT = Path(__file__).parent.parent
MARKUP = '<a href="/sessions/x">in a log</a>'


class Links(HTMLParser):
    """The addresses that a browser follows by itself. Those in `data-` and `hx-` attributes go through a script."""

    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        for name, value in attributes:
            is_address = name in ("href", "src", "action") or (value or "").startswith("/")
            if is_address and not name.startswith(("data-", "hx-", "aria-", "title", "value", "placeholder")):
                self.found.append(value)


@needs_nginx
def test_every_route_and_link_stays_under_the_prefix(serve, logs, tmp_path, webhook):
    log, hook = eventful(logs), webhook()
    log.prompt(MARKUP)
    with closing(Nginx(tmp_path / "nginx")) as nginx:
        origin = f"https://viewer.example:{nginx.port}"
        server = serve(logs, "--public-url", f"{origin}/agents/", "--notify", hook.url)
        manual = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/proxy.md").read_text(encoding="utf-8"), re.DOTALL)[1]
        location = manual.replace("8377;", f"{server.port}; proxy_set_header Host $host;")
        nginx.start(location, tls=True)
        base, token = f"https://127.0.0.1:{nginx.port}", server.printed.removeprefix(f"{origin}/agents/?token=")
        server.http.headers["Authorization"] = f"Bearer {token}"
        server.searchable(server.get("/api/health")["indexing"]["total"]).session(log.id)

        options = {"headers": {"Host": urlsplit(origin).netloc}, "timeout": PATIENCE_S, "trust_env": False}
        with httpx2.Client(base_url=base, verify=False, **options) as http:
            assert http.get("/agents/").status_code == 401
            entry = http.get("/agents/history", params={"token": token}, headers={"Accept": "text/html"})
            assert entry.headers["location"] == f"/agents/history#key={token}"
            for cookie in (entry.headers["set-cookie"], http.get("/agents/").headers["set-cookie"]):
                assert {"Secure", "Path=/agents", "HttpOnly"} <= set(cookie.split("; "))
            assert http.get("/agents/history/?q=x").headers["location"] == "/agents/history?q=x"
            assert http.get("/agents/", headers={"Host": "other.example"}).status_code == 400

            keep = f"/agents/api/sessions/{log.id}/keep"
            for other in ("https://other.example", "https://viewer.example", origin.replace("https", "http")):
                assert http.put(keep, headers={"Origin": other}).status_code == 403
            assert http.put(keep, headers={"Origin": origin}).is_success
            assert http.post("/agents/api/alerts/test", headers={"Origin": origin}).is_success
            hook.wait_for(f"{origin}/agents/")
            assert http.get("/agents/api/openapi.json").json()["servers"] == [{"url": f"{origin}/agents"}]

            blocks = server.get(f"/api/sessions/{log.id}/blocks")["blocks"]
            values = {"session": log.id, "block": next(one["id"] for one in blocks if one.get("tool"))}
            routes = [route.path for route in ROUTES if "GET" in route.methods]
            waiting = ["/agents" + re.sub(r"\{(\w+).*?\}", lambda n: values.get(n[1], "0"), one) for one in routes]
            listed, seen = set(waiting), set()
            while waiting:
                address = waiting.pop()
                status, links = _visit(http, address)
                assert status < (500 if address in listed else 400), address
                for link in (urlsplit(urljoin(address, link)) for link in links if not link.startswith("#")):
                    assert link.netloc or link.path.startswith("/agents/"), f"{address} links to {link.path}"
                    assert link.hostname != "127.0.0.1"
                    # One of each kind is followed.
                    kind = re.sub(r"[\w-]*\d[\w-]*", "", link.path), re.sub(r"=[^&]*", "", link.query)
                    if not link.netloc and kind not in seen:
                        seen.add(kind)
                        waiting.append(link.geturl())
            assert len(seen) > 20
            assert "/agents/sessions/x" not in http.get(f"/agents/sessions/{log.id}/raw").text
            assert MARKUP in http.get(f"/agents/sessions/{log.id}/blocks/{blocks[-1]['id']}/text").text
        assert nginx.strays() == []


def _visit(http, address):
    """A stream is read up to its first message, which nginx must not hold back."""
    with http.stream("GET", address) as response:
        kind, text = response.headers.get("content-type", ""), ""
        for chunk in response.iter_text():
            text += chunk
            if kind.startswith("text/event-stream") and "\n\n" in text:
                break
    links = Links(text).found if kind.startswith(("text/html", "text/event-stream")) and "/api/" not in address else []
    links += re.findall(r"url\([\"']?(.*?)[\"')]", text) if kind.startswith("text/css") else []
    return response.status_code, [*links, *response.headers.get_list("location")]


def test_a_link_gets_the_prefix_wherever_the_chunks_end():
    page = b'<p>a href="/x" &lt;a href="/x"&gt;</p><a class="b" href="/x">.</a><img src="//x" data-src="/x"> <'

    async def sent(cut):
        messages = []

        async def send(message):
            messages.append(message)

        app = PublicUrl(StreamingResponse([page[:cut], page[cut:]], media_type="text/html"), "http://host/p")
        await app({"type": "http", "path": "/", "asgi": {"spec_version": "2.4"}}, None, send)
        return b"".join(message.get("body", b"") for message in messages)

    async def all_results():
        return {await sent(cut) for cut in range(len(page))}

    assert asyncio.run(all_results()) == {page.replace(b'"b" href="/x"', b'"b" href="/p/x"')}


@pytest.mark.parametrize(
    ("asked", "served"),
    [("/sessions", "/"), ("/sessions/rules", "/rules"), ("/sessions/sessions/a", "/sessions/a"), ("/sessions/a",) * 2],
)
def test_the_prefix_may_be_the_start_of_the_viewers_own_routes(asked, served):
    paths = []

    async def app(scope, receive, send):
        paths.append(scope["path"])

    scope = {"type": "http", "method": "GET", "path": asked, "app": SimpleNamespace(routes=ROUTES)}
    asyncio.run(PublicUrl(app, "http://host/sessions")(scope, None, None))
    assert paths == [served]


def test_no_script_uses_a_path_without_the_prefix():
    """`request` adds it. Whatever else takes an address must be given a whole URL, which `urlOf` makes."""
    takes_address = r"""(\b(fetch|assign|open|sendBeacon|EventSource|Worker|URL|import)\(|location\.replace\(
        |State\([^,]*,[^,]*,|\b(href|src|action|icon|location)["']?\s*[=:,])"""
    forgets = re.compile(
        rf"""(?<!dataset\.){takes_address}\s*["'`]/|\bfetch\((?!urlOf)|\.pathname\s*=(?!=)""", re.VERBOSE
    )
    for line in ('location.assign("/x")', "a.href = `/x`", "fetch(address)", 'history.pushState(null, "", "/")'):
        assert forgets.search(line)
    for script in (ROOT / "static/js").glob("*.js"):
        assert [line for line in script.read_text(encoding="utf-8").splitlines() if forgets.search(line)] == []


@pytest.mark.parametrize(
    ("given", "used"),
    [
        (" HTTPS://Tools.Example.com:443/Agents/ ", "https://tools.example.com/Agents"),
        ("http://[::1]:8080/", "http://[::1]:8080"),
        ("https://bücher.example/a/b", "https://xn--bcher-kva.example/a/b"),
    ],
)
def test_an_address_is_taken_as_a_browser_writes_it(given, used):
    assert public_url(given) == used


@pytest.mark.parametrize(
    "given",
    ["example.com", "ftp://x", "http://me:pw@x", "http://x/?a", "http://x/a/../b", 'http://x/a"b', "http://x:0"],
)
def test_an_unusable_address_is_refused(given):
    with pytest.raises(ValueError, match=r"expected an address|may hold only|whole number"):
        public_url(given)
