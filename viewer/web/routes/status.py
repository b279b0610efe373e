"""The state of the viewer, and the sessions that need the user."""

from functools import lru_cache
from urllib.parse import urlencode

from starlette.responses import Response

from viewer.hooks.statuses import report_of
from viewer.model.calls import one_line
from viewer.render import ansi
from viewer.render.phrases import closing_words
from viewer.render.secrets import masked
from viewer.render.templating import render
from viewer.status.collisions import Collision
from viewer.status.turns import CANDIDATES, Turn
from viewer.version import __version__
from viewer.web.blind_spots import blind_spots
from viewer.web.context import Context
from viewer.web.endpoint import Endpoint
from viewer.web.hook_panes import unlisted_requests
from viewer.web.schemas.status import AttentionJson, CauseJson, CollisionJson, FinishedJson, HealthJson, IconParams


def health(context: Context) -> HealthJson:
    """The version, and the progress of indexing."""
    return HealthJson(version=__version__, indexing=context.indexing(), trouble=context.services.indexer.state.trouble)


def attention(context: Context) -> AttentionJson:
    """The sessions that need the user and why, the finished turns that are unread, and the collisions."""
    progress, queue = context.progress, context.services.queue.current()
    needing = {entry.session.id for entry in queue.needing}
    causes = [
        CauseJson.of(
            cause,
            title=_masked_line(entry.session.title),
            text=_masked_line(cause.text),
            detail=_masked_line(cause.detail),
        )
        for entry in queue.needing
        for cause in entry.causes
    ]
    for one in unlisted_requests(context.services, context.store):
        needing.add(one.call.root)
        report, title = report_of(one), one.call.protocol.label
        words = {"title": title, "text": f"Waiting {report.reason}", "detail": _masked_line(report.detail)}
        cause_id = f"{one.call.session} waiting {report.call}"
        causes.append(CauseJson(id=cause_id, kind="waiting", session=one.call.session, url="/", **words))
    return AttentionJson(
        count=len(needing),
        causes=causes,
        finished=[_finished_json(turn, needs_you=turn.session.id in needing) for turn in queue.finished],
        collisions=[_collision_json(collision) for collision in queue.collisions],
        complete=progress.begun and progress.done == progress.total,
        blind_spots=[spot.text for spot in blind_spots(context.services, context.store, queue)],
    )


def icon(context: Context, params: IconParams) -> Response:
    return Response(render("icon.svg", count=params.count, finished=params.finished), media_type="image/svg+xml")


def _finished_json(turn: Turn, *, needs_you: bool) -> FinishedJson:
    session, (title, text) = turn.session.id, _masked_turn(turn.session.title, turn.text)
    shown = {"title": title, "text": text, "time": turn.session.updated, "needs_you": needs_you}
    return FinishedJson.of(turn, id=f"{session} {turn.id}", session=session, **shown)


@lru_cache(maxsize=2 * CANDIDATES)
def _masked_turn(title: str, reply: str) -> tuple[str, str]:
    """Cached, since a reply can be long and each tab asks every second."""
    return _masked_line(title), closing_words(masked(ansi.plain(reply)))


def _collision_json(collision: Collision) -> CollisionJson:
    path, sessions = masked(ansi.plain(collision.path)), [session.id for session in collision.sessions]
    query = {"path": path} | ({"machine": collision.machine} if collision.machine else {})
    return CollisionJson.of(collision, path=path, sessions=sessions, url=f"/files?{urlencode(query)}")


def _masked_line(text: str) -> str:
    return one_line(masked(ansi.plain(text)))


ROUTES = [Endpoint("/api/health", health), Endpoint("/api/attention", attention), Endpoint("/icon.svg", icon)]
