"""JSON in and out, and refusals."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, TypeVar

import orjson
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from starlette.responses import Response

from rxlucid.core.errors import InputError

Shape = TypeVar("Shape")
# For any list in a body. It stops at its first mistake, since a record of millions would take gigabytes.
Items = Annotated[list[Shape], Field(fail_fast=True)]
_STRAY_KEY = "extra_forbidden"


class RefusalError(Exception):
    """A request that is answered with this status. Input that cannot be used raises InputError, for 422."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


class Error(BaseModel):
    """Why the request was refused, with the fix where there is one."""

    error: str


class Closed(BaseModel):
    """A misspelt key is refused, since dropping `allergy` would give an answer that only looks sound."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(content), status, headers, "application/json")


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return json_response({"error": message}, status, headers)


def parse(shape: type[Shape], given: bytes | Mapping[str, Any]) -> Shape:
    """A JSON body, or a query's parameters. The parser stops at 200 levels of nesting."""
    adapter: TypeAdapter[Shape] = _adapter(shape)  # type: ignore[arg-type]
    try:
        return adapter.validate_json(given) if isinstance(given, bytes) else adapter.validate_python(given)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and is the better clue.
        problem = min(error.errors(include_input=False), key=lambda one: one["type"] != _STRAY_KEY)
        if "recursion limit" in problem["msg"]:
            raise InputError("the JSON is nested more than 200 deep") from None
        steps = [str(step)[:60] for step in problem["loc"] if step != "constrained-int"]  # Of a union.
        place = ".".join(steps) or "the body"
        if problem["type"] == _STRAY_KEY:
            raise InputError(f"{place} is not a known key", fix="/docs lists the keys.") from None
        raise InputError(f"{place}: {problem['msg'].removeprefix('Value error, ')}") from None


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)
