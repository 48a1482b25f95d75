"""Generates the gateway's OpenAPI 3.1 document from the routes and their types."""

import inspect
from typing import Any

import msgspec

from inkgate_schemas.events import SCHEMA_VERSION
from inkgate_schemas.http import ERRORS, REQUEST_ID_HEADER, ROUTES, Problem, Route
from inkgate_schemas.ink import Ink
from inkgate_schemas.limits import MAX_ID_LENGTH

Json = dict[str, Any]

_ERRORS_OF_EVERY_ROUTE = (400, 401, 403, 429, 503)
_RETRY_AFTER = {"Retry-After": {"required": True, "schema": {"type": "integer", "minimum": 1}}}
_USER_ID = {
    "name": "user_id",
    "in": "path",
    "required": True,
    "schema": {"type": "string", "minLength": 1, "maxLength": MAX_ID_LENGTH},
}
_EXAMPLE_INK = {"t": [0, 10, 20], "x": [29, 31, 36], "y": [56, 57, 61], "stroke": [0, 0, 0]}


def openapi_document() -> Json:
    """Describe every route that needs a token."""
    types = [kind for route in ROUTES for kind in (route.body, *route.answers.values()) if kind]
    _, schemas = msgspec.json.schema_components(
        [*types, Problem, Ink], ref_template="#/components/schemas/{name}"
    )
    schemas["SignatureRequest"]["properties"]["ink"] = {
        "description": (
            "The columns of `Ink`, or any other JSON that `inkgate score` reads. A string is the"
            " text of any file that it reads, or base64 of a binary one."
        ),
        "anyOf": [_reference(Ink), {"type": ["array", "object", "string"]}],
        "examples": [_EXAMPLE_INK],
    }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "inkgate gateway",
            "version": str(SCHEMA_VERSION),
            "description": (
                "A quality gate for handwritten signatures. An unknown top-level field gets 400."
                f" Every answer has `{REQUEST_ID_HEADER}`: the request's own, if that is usable."
            ),
            "license": {"name": "Apache-2.0"},
        },
        "security": [{"token": []}],
        "paths": {route.path: {route.method.lower(): _operation(route)} for route in ROUTES},
        "components": {
            "schemas": schemas,
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}
            },
        },
    }


def _operation(route: Route) -> Json:
    responses: dict[int, Json] = {
        status: {"description": (inspect.getdoc(kind) or "").partition("\n")[0], **_content(kind)}
        for status, kind in route.answers.items()
    }
    for status in sorted((*_ERRORS_OF_EVERY_ROUTE, *route.errors)):
        responses[status] = {"description": ERRORS[status][1], **_content(Problem)}
    for status in (429, 503):
        responses[status]["headers"] = _RETRY_AFTER
    operation: Json = {
        "operationId": route.name,
        "summary": route.summary,
        "description": f"For the role {' or '.join(route.roles)}.",
    }
    in_path = [_USER_ID] if "{user_id}" in route.path else []
    if parameters := in_path + (_parameters(route.query) if route.query else []):
        operation["parameters"] = parameters
    if route.body:
        operation["requestBody"] = {"required": True, **_content(route.body)}
    return operation | {"responses": {str(status): one for status, one in responses.items()}}


def _parameters(query: type) -> list[Json]:
    """Describe a type's fields as query parameters, which can be absent but never null."""
    fields = msgspec.json.schema(query)["$defs"][query.__name__]
    parameters = []
    for name, schema in fields["properties"].items():
        if "anyOf" in schema:
            (schema,) = (one for one in schema["anyOf"] if one != {"type": "null"})
        is_required = name in fields["required"]
        parameters.append({"name": name, "in": "query", "required": is_required, "schema": schema})
    return parameters


def _content(kind: type) -> Json:
    return {"content": {"application/json": {"schema": _reference(kind)}}}


def _reference(kind: type) -> Json:
    return {"$ref": f"#/components/schemas/{kind.__name__}"}
