"""A route whose parameters, body and answer are declared by its handler's annotations."""

from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import parse_qs

from starlette.concurrency import run_in_threadpool
from starlette.convertors import IntegerConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from viewer.agents.records import embedded
from viewer.render.secrets import masking, masks_for
from viewer.web.context import Context
from viewer.web.schemas.base import Answer, Body, Params


class _ShortInteger(IntegerConvertor):
    """Starlette's own matches any number of digits, and `int` raises an error beyond 4,300."""

    regex = "[0-9]{1,18}"


register_url_convertor("int", _ShortInteger())


class Endpoint(Route):
    """The handler is `def handler(context, params: SomeParams, body: SomeBody) -> SomeAnswer`, and runs in a thread.

    `params` and `body` are optional. It may return None, for status 204, or a `Response`; then `content` tells the
    OpenAPI document its media types, each with the models that it carries.
    """

    def __init__(
        self,
        path: str,
        handler: Callable[..., Answer | Response | None],
        methods: Sequence[str] = ("GET",),
        content: dict[str, list[type[Answer]]] | None = None,
        *,
        needs_secret: bool = False,
    ) -> None:
        super().__init__(path, self._respond, methods=methods, name=handler.__name__)
        self.handler, self.content, self.needs_secret = handler, content or {}, needs_secret
        self.params: type[Params] | None = handler.__annotations__.get("params")
        self.body: type[Body] | None = handler.__annotations__.get("body")
        if (returns := handler.__annotations__["return"]) and issubclass(returns, Answer):
            self.content = {"application/json": [returns]}

    async def _respond(self, request: Request) -> Response:
        if self.needs_secret:
            await run_in_threadpool(Context(request).require_secret)
        arguments = {"body": self.body.parse(await _read_body(request, self.body))} if self.body else {}
        return await run_in_threadpool(self._call_handler, request, arguments)

    def _call_handler(self, request: Request, arguments: dict[str, Any]) -> Response:
        if self.params:
            arguments["params"] = self.params.parse(request.query_params)
        context = Context(request)
        with context.resources, masking(lambda: masks_for(context.store, context.path.get("session"))):
            result = self.handler(context, **arguments)
        return json_response(result) if isinstance(result, Answer) else result or Response(status_code=204)


def json_response(answer: Answer, status: int = 200) -> Response:
    return Response(answer.model_dump_json(), status, media_type="application/json")


async def _read_body(request: Request, model: type[Body]) -> dict[str, Any]:
    """The model says how the body is read. The request's own media type is ignored, as scripts often omit it."""
    data = bytearray()
    # Starlette's `max_body_size` would answer in plain text, and without naming the limit.
    async for chunk in request.stream():
        data += chunk
        if len(data) > model.MAX_BYTES:
            raise HTTPException(413, f"The request is larger than the limit of {model.MAX_BYTES // 1024:,} KB.")
    text = data.decode("utf-8-sig", errors="replace")
    if model.MEDIA_TYPE == Body.MEDIA_TYPE:
        return {name: values[0] for name, values in parse_qs(text).items()}
    if model.MEDIA_TYPE == "application/json":
        if not (fields := embedded(text)):
            raise HTTPException(400, "The body must be a JSON object that is not empty.")
        return fields
    return {"text": text}
