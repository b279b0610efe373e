"""The review of a session or of one turn, as a page, as Markdown and as JSON."""

from functools import partial

from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response

from viewer.export.review import review_markdown
from viewer.review.actions import HEADINGS
from viewer.review.report import FileChange, Review, origin_of, review_of
from viewer.review.scope import scope_of
from viewer.web.context import Context
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.review import ReviewJson, ReviewPageParams, TurnParams

# The lines of diff on the page of all files, and on the page of one.
PAGE_LINES, FILE_PAGE_LINES = 3_000, 30_000
LISTED_TURNS = 200


def review_page(context: Context, params: ReviewPageParams) -> Response:
    store, review = context.store, _review(context, params)
    files = [file for file in (*review.files, *review.temporary) if file.path == params.file]
    if params.file and not files:
        raise HTTPException(404, "The review has no such file.")
    return context.session_page(
        "review.html",
        review=review,
        params=params,
        only=files[0] if files else None,
        shown_hunks=_shown_hunks(files or review.files, FILE_PAGE_LINES if files else PAGE_LINES),
        origin_of=partial(origin_of, store),
        prompts=store.blocks.before(context.session.id, None, LISTED_TURNS, "causes"),
        headings=HEADINGS,
    )


def review_text(context: Context, params: TurnParams) -> Response:
    return PlainTextResponse(review_markdown(_review(context, params)))


def review(context: Context, params: TurnParams) -> ReviewJson:
    """What a session and its sub-agents changed, as one net diff for each file, and how its tests went."""
    return ReviewJson.of_review(_review(context, params))


def _review(context: Context, params: TurnParams) -> Review:
    scope = scope_of(context.store, context.session, context.block(params.turn) if params.turn else None)
    return review_of(context.store, scope, context.services.settings.places)


def _shown_hunks(files: list[FileChange], lines: int) -> dict[str, int]:
    """How many of each file's hunks fit on the page. A long file does not keep the shorter ones after it out."""
    shown = dict.fromkeys((file.path for file in files), 0)
    for file in files:
        for one in file.hunks:
            if len(one.hunk.rows) > lines:
                break
            shown[file.path], lines = shown[file.path] + 1, lines - len(one.hunk.rows)
    return shown


ROUTES = [
    Endpoint("/sessions/{session}/review", review_page),
    Endpoint("/sessions/{session}/review.md", review_text),
    Endpoint("/api/sessions/{session}/review", review),
]
