"""The state of the viewer, and the sessions that need the user."""

from starlette.responses import Response

from viewer.model.calls import one_line
from viewer.render import ansi
from viewer.render.secrets import masked
from viewer.render.templating import render
from viewer.version import __version__
from viewer.web.context import Context
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.status import AttentionJson, CauseJson, HealthJson, IconParams


def health(context: Context) -> HealthJson:
    """The version, and the progress of indexing."""
    return HealthJson(version=__version__, indexing=context.indexing(), trouble=context.services.indexer.state.trouble)


def attention(context: Context) -> AttentionJson:
    """The sessions that need the user, and why."""
    progress, needing = context.progress, context.services.queue.current().needing
    causes = [
        CauseJson.of(
            cause,
            title=_masked_line(entry.session.title),
            text=_masked_line(cause.text),
            detail=_masked_line(cause.detail),
        )
        for entry in needing
        for cause in entry.causes
    ]
    return AttentionJson(count=len(needing), causes=causes, complete=progress.begun and progress.done == progress.total)


def icon(context: Context, params: IconParams) -> Response:
    return Response(render("icon.svg", count=params.count), media_type="image/svg+xml")


def _masked_line(text: str) -> str:
    return one_line(masked(ansi.plain(text)))


ROUTES = [Endpoint("/api/health", health), Endpoint("/api/attention", attention), Endpoint("/icon.svg", icon)]
