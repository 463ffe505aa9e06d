"""Describing routes that read their own bodies, which they do so that parsing stays off the event loop."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, TypeAdapter

from rxlucid.service.messages import Error
from rxlucid.service.settings import Settings

_REFERENCE = "#/components/schemas/{model}Request"
REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Error, "description": meaning}
    for status, meaning in {
        401: "The service needs a bearer token, and none that it trusts was given.",
        413: "Over a limit of size or length.",
        422: "Input that cannot be used.",
        503: "Busy, or an added table cannot be used.",
    }.items()
}


def takes(
    body: Any = None, example: Any = None, query: type[BaseModel] | None = None, is_file: bool = False
) -> dict[str, Any]:
    """A route's `openapi_extra`, from the very types that it parses with."""
    extra: dict[str, Any] = {"x-shapes": {}}

    def schema_of(shape: Any) -> dict[str, Any]:
        schema = TypeAdapter(shape).json_schema(ref_template=_REFERENCE)
        extra["x-shapes"] |= {f"{name}Request": one for name, one in schema.pop("$defs", {}).items()}
        return schema

    if is_file:
        content: dict[str, Any] = {
            "application/octet-stream": {"schema": {"type": "string", "format": "binary"}}
        }
    else:
        content = {"application/json": {"schema": schema_of(body), "example": example}}
    extra["requestBody"] = {"required": True, "content": content}
    if query:
        fields = schema_of(query)
        extra["parameters"] = [
            {"name": name, "in": "query", "required": name in fields.get("required", ()), "schema": schema}
            for name, schema in fields["properties"].items()
        ]
    return extra


def complete_document(app: FastAPI, settings: Settings) -> dict[str, Any]:
    """Move the shapes that `takes` gathered to where references look for them, and state the credentials."""
    document = app.openapi()
    components = document["components"]
    for operations in document["paths"].values():
        for operation in operations.values():
            components["schemas"] |= operation.pop("x-shapes", {})
            if settings.needs_credentials and "401" in operation["responses"]:
                operation["security"] = [{"bearer": []}]
    components["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
    return document
