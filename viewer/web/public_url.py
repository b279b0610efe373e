"""Middleware for `--public-url`. Routes and templates know nothing of it, so none of them can forget the path prefix.

It takes the prefix off each request, and adds it to the redirects, cookies and links of each response. What scripts
request goes through `static/js/urls.js` instead.
"""

import re
from urllib.parse import urlsplit, urlunsplit

from starlette.datastructures import MutableHeaders
from starlette.routing import Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Log text has its angle brackets escaped, so these match only the viewer's own markup.
_TAG_WITH_PATH = re.compile(rb'<[a-z][^<>]*?="/[^<>]*>')
_LINK = re.compile(rb'\s(?:href|src|action|formaction)="(?=/(?!/))')
_MARKUP = ("text/html", "text/event-stream")


class PublicUrl:
    def __init__(self, app: ASGIApp, url: str) -> None:
        self._app, self._prefix, self._is_secure = app, urlsplit(url).path, url.startswith("https:")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        scope = self._without_prefix(scope)
        # Exports and the API's events are data, in which a path is not a link.
        has_links, held = bool(self._prefix) and not scope["path"].startswith("/api/"), b""

        async def send_with_prefix(message: Message) -> None:
            nonlocal has_links, held
            if message["type"] == "http.response.start":
                self._adjust(headers := MutableHeaders(scope=message))
                if has_links := has_links and headers.get("content-type", "").startswith(_MARKUP):
                    del headers["content-length"]
            elif has_links:
                body = held + message.get("body", b"")
                # A tag that is cut by the end of a chunk waits for the next.
                is_cut = message.get("more_body") and body.rfind(b"<") > body.rfind(b">")
                end = body.rfind(b"<") if is_cut else len(body)
                message["body"], held = _TAG_WITH_PATH.sub(self._with_prefix, body[:end]), body[end:]
            await send(message)

        await self._app(scope, receive, send_with_prefix)

    def _without_prefix(self, scope: Scope) -> Scope:
        """A proxy may have taken it off already. With a prefix such as /sessions, only the routes can tell."""
        if not self._prefix or not f"{scope['path']}/".startswith(f"{self._prefix}/"):
            return scope
        shorter = {**scope, "path": scope["path"].removeprefix(self._prefix) or "/"}
        return scope if _has_route(scope) and not _has_route(shorter) else shorter

    def _adjust(self, headers: MutableHeaders) -> None:
        if location := headers.get("location"):
            # Starlette's own redirects name the host that the proxy asked, which a browser may not reach.
            _, _, path, query, fragment = urlsplit(location)
            headers["location"] = urlunsplit(("", "", f"{self._prefix}/{path.lstrip('/')}", query, fragment))
        cookies = headers.getlist("set-cookie")
        del headers["set-cookie"]
        for cookie in cookies:
            scoped = cookie.replace("; Path=/", f"; Path={self._prefix or '/'}")
            headers.append("set-cookie", f"{scoped}; Secure" if self._is_secure else scoped)

    def _with_prefix(self, tag: re.Match[bytes]) -> bytes:
        return _LINK.sub(rb"\g<0>" + self._prefix.encode(), tag[0])


def _has_route(scope: Scope) -> bool:
    return any(route.matches(scope)[0] != Match.NONE for route in scope["app"].routes)
