"""What a route's handler works with: the services, a snapshot of the index, and the things that the path names."""

import secrets
from contextlib import ExitStack
from functools import cached_property

from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from viewer.model.blocks import Block
from viewer.model.sessions import Session
from viewer.queries.moment import Moment, SessionAt
from viewer.render.templating import render
from viewer.services import Services
from viewer.sources.raw_records import RawRecords
from viewer.store.store import Store
from viewer.web import panes
from viewer.web.frame import Frame
from viewer.web.guard import COOKIE_AGE_S
from viewer.web.schemas.status import IndexingJson

BROWSER_COOKIE = "session_viewer_browser"


class NoSession(HTTPException):
    pass


class Context:
    """One for each request. The snapshot is taken at its first use, and released when the handler returns."""

    def __init__(self, request: Request) -> None:
        self.resources = ExitStack()
        self.request, self.path, self.is_htmx = request, request.path_params, "hx-request" in request.headers
        self.services: Services = request.app.state.services
        # Read before the snapshot, so that the snapshot holds every source that this counts as done.
        self.progress = self.services.indexer.state.progress

    @cached_property
    def store(self) -> Store:
        return self.resources.enter_context(self.services.index.snapshot())

    @cached_property
    def session(self) -> Session:
        if (session := self.store.sessions.get(self.path["session"])) is None:
            raise NoSession(404, "There is no such session in the watched folders.")
        return session

    @cached_property
    def records(self) -> RawRecords:
        return RawRecords(self.store, self.session, self.services.settings.places)

    def require_secret(self) -> None:
        """For what an agent must not do for itself. A cookie never counts, as other ports of this host get it too."""
        scheme, _, given = self.request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not self.services.pairing.accepts(given):
            secret = "token" if self.services.settings.token else "key"
            advice = f"This needs the viewer's {secret}. Open the whole address that it printed when it started."
            raise HTTPException(403 if given else 401, advice)

    def block(self, block_id: str, session: Session | None = None) -> Block:
        if (block := self.store.blocks.get((session or self.session).id, block_id)) is None:
            raise HTTPException(404, "The session has no such block.")
        return block

    def moment(self, at: str) -> Moment | None:
        """`at` is empty, or names a block of this session or, as `session/block`, of another."""
        if not at:
            return None
        other, _, block = at.rpartition("/")
        session = self.store.sessions.get(other) or self.session
        return Moment(self.store, session, self.block(block, session))

    def session_at(self, at: str) -> SessionAt | None:
        return moment.of(self.session) if (moment := self.moment(at)) else None

    def indexing(self) -> IndexingJson:
        return IndexingJson.of(self.progress, searchable=self.progress.searchable(self.store))

    def page(self, template: str, /, **variables: object) -> Response:
        """A whole page, with the sessions in its sidebar."""
        sessions = panes.sidebar_pane(self.services, self.store, self.path.get("session"))["sidebar"]
        return self.framed(template, sessions, **variables)

    def session_page(self, template: str, /, **variables: object) -> Response:
        """A page that extends `session_tab.html`. It shows no status, since nothing would keep that current."""
        head = panes.head_pane(self.store, self.session, self.services.settings.prices, past=True)
        return self.page(template, session=self.session, head=head, **variables)

    def framed(self, template: str, sessions: Markup | None, status: int = 200, /, **variables: object) -> Response:
        """It sets the cookie by which the streams of one browser are counted."""
        machines = [machine.name for machine in self.services.machines.all()]
        frame = Frame(self.request.scope["path"], self.path.get("session", ""), sessions, machines)
        response = HTMLResponse(render(template, frame=frame, **variables), status)
        if BROWSER_COOKIE not in self.request.cookies:
            response.set_cookie(BROWSER_COOKIE, secrets.token_hex(8), max_age=COOKIE_AGE_S, httponly=True)
        return response


def fragment(name: str, /, **variables: object) -> Response:
    return HTMLResponse(render(f"fragments/{name}.html", **variables))
