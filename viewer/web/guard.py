"""Middleware that checks each request's host, origin and token, and adds security headers to each response."""

import hashlib
import ipaddress
import secrets
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

COOKIE_AGE_S = 365 * 86400
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


class Guard:
    def __init__(self, app: ASGIApp, host: str, token: str | None, public_url: str | None = None) -> None:
        if (public_url or not is_loopback(host)) and not token:
            raise ValueError("being reachable beyond loopback needs a token")
        public = urlsplit(public_url or "")
        self._public_name = public.hostname
        self._public_origin = f"{public.scheme}://{public.netloc}" if public_url else None
        self._app, self._local, self._token = app, is_loopback(host), token
        # A browser sends cookies to every port of a host, so ours opens pages but does not give the token away.
        self._cookie = hashlib.sha256(f"cookie {token}".encode(errors="replace")).hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        if scope["type"] != "http":
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                lasting = scope["path"].startswith("/static/") and message["status"] in (200, 304)
                headers["Cache-Control"] = "private, max-age=31536000, immutable" if lasting else "no-store"
            await send(message)

        await (self._refusal(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        try:
            address = urlsplit(f"//{host}")
            name, port = address.hostname or "", address.port
        except ValueError:
            name, port = "", None
        # This stops DNS rebinding: a web page can point its own name at this machine, but cannot set Host to localhost.
        if not name or "@" in host or (self._local and not is_loopback(name) and name != self._public_name):
            also = " and its --public-url" if self._public_name else ". Behind a proxy, start it with --public-url"
            return PlainTextResponse(f"This viewer answers only to localhost{also}.\n", 400)
        origin = request.headers.get("origin")
        if request.method not in ("GET", "HEAD") and origin and not self._is_own(origin, host, name):
            return PlainTextResponse("A page from another origin may not change anything here.\n", 403)
        return self._challenge(request, f"session_viewer_token_{port}") if self._token else None

    def _is_own(self, origin: str, host: str, name: str) -> bool:
        """A proxy may pass on the public name without its port or scheme, so that name counts only as it was given."""
        is_direct = name != self._public_name or is_loopback(name)
        return origin == self._public_origin or (is_direct and origin.partition("://")[2] == host)

    def _challenge(self, request: Request, cookie: str) -> Response | None:
        if self._is_token(given := request.query_params.get("token", "")):
            # Move the token out of the address bar and the browser's history. The page's script takes the fragment.
            url = request.url.remove_query_params("token")
            key = f"#key={quote(given.strip(), safe='')}" if "text/html" in request.headers.get("accept", "") else ""
            response = RedirectResponse(f"/{url.path.lstrip('/')}{'?' if url.query else ''}{url.query}{key}", 303)
            response.set_cookie(cookie, self._cookie, max_age=COOKIE_AGE_S, httponly=True, samesite="lax")
            return response
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        kept = request.cookies.get(cookie, "")
        if secrets.compare_digest(kept.encode(errors="replace"), self._cookie.encode()) or self._is_token(kept):
            return None
        if scheme.lower() == "bearer" and self._is_token(bearer):
            return None
        advice = "This viewer needs its token: open the address that it printed, or send `Authorization: Bearer …`.\n"
        return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})

    def _is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.strip().encode(errors="replace"), (self._token or "").encode())
