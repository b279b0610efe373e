"""The OpenAPI document, generated from the declarations of the routes under /api/."""

from typing import Any

from pydantic.json_schema import models_json_schema
from starlette.responses import JSONResponse, Response

from viewer.version import __version__
from viewer.web.context import Context
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.base import Answer, ErrorJson

Json = dict[str, Any]
_REFERENCE = "#/components/schemas/{model}"


def openapi(context: Context) -> Response:
    """This document."""
    routes: list[Endpoint] = [route for route in context.request.app.routes if route.path.startswith("/api/")]
    answers = [model for route in routes for models in route.content.values() for model in models] + [ErrorJson]
    _, schemas = models_json_schema([(model, "serialization") for model in answers], ref_template=_REFERENCE)
    paths: Json = {route.path_format: {} for route in routes}
    for route in routes:
        for method in sorted((route.methods or set()) - {"HEAD"}):
            paths[route.path_format][method.lower()] = _operation(route, method.lower())
    components = {"schemas": schemas["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
    head = {"openapi": "3.1.0", "info": {"title": "Session Viewer", "version": __version__}}
    servers = {"servers": [{"url": url}]} if (url := context.services.settings.public_url) else {}
    return JSONResponse(head | servers | {"paths": paths, "components": components, "security": [{}, {"token": []}]})


def _operation(route: Endpoint, method: str) -> Json:
    content = {media_type: _media(models) for media_type, models in route.content.items()}
    success = {"200": {"description": "OK", "content": content}} if content else {"204": {"description": "Done"}}
    error = {"description": "An error", "content": {"application/json": _media([ErrorJson])}}
    operation: Json = {
        "operationId": f"{method}_{route.name}",
        "summary": route.handler.__doc__,
        "parameters": _parameters(route),
        "responses": success | {"default": error},
    }
    return operation | ({"requestBody": {"content": {route.body.MEDIA_TYPE: {}}}} if route.body else {})


def _media(models: list[type[Answer]]) -> Json:
    references = [{"$ref": _REFERENCE.format(model=model.__name__)} for model in models]
    return {"schema": {"anyOf": references} if references[1:] else references[0]} if references else {}


def _parameters(route: Endpoint) -> list[Json]:
    listed = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in route.param_convertors
    ]
    query = route.params.model_json_schema() if route.params else {}
    for name, field in query.get("properties", {}).items():
        # A URL has no null, and a default of None or "" only means that the parameter was not given.
        schema = field.pop("anyOf", [{}])[0] | {key: value for key, value in field.items() if value not in (None, "")}
        listed.append({"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema})
    return listed


ROUTES = [Endpoint("/api/openapi.json", openapi, content={"application/json": []})]
