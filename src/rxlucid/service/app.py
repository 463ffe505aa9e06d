"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from rxlucid import __version__
from rxlucid.api.recommender import Recommender
from rxlucid.service.cds.routes import cds_routes
from rxlucid.service.directions_page import directions_routes
from rxlucid.service.engine import Engine, Explaining
from rxlucid.service.guard import Guard
from rxlucid.service.messages import json_response, refusal
from rxlucid.service.openapi import complete_document
from rxlucid.service.patient_page import patient_routes
from rxlucid.service.rest import rest_routes
from rxlucid.service.settings import Settings

STATIC = Path(__file__).with_name("static")


class Health(BaseModel):
    status: Literal["ok"]
    version: str
    simulated: bool


class Shortcut:
    """Calls the busiest route's function directly. It needs none of FastAPI's routing or dependencies."""

    def __init__(self, app: ASGIApp, route: APIRoute) -> None:
        self._app, self._route = app, route

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != self._route.path or scope["method"] != "POST":
            return await self._app(scope, receive, send)
        scope["route"] = self._route
        response: Response = await self._route.endpoint(Request(scope, receive))
        return await response(scope, receive, send)


def create_app(settings: Settings, recommender: Recommender) -> FastAPI:
    settings = settings.checked()
    engine = Engine(settings, recommender)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        engine.recommend([engine.examples[0]["patient"]], Explaining())  # The first call reads the tables.
        yield
        engine.lanes.close()

    app = FastAPI(
        title="rxlucid",
        version=__version__,
        summary="Medication recommendations with exact reasons, safety checks and plain-language directions.",
        lifespan=lifespan,
        openapi_url=None,
        redirect_slashes=False,
        # Traces hold addresses as sent, and the text of errors.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
    )

    @app.get("/health", tags=["Service"], response_model=Health)
    async def health() -> Response:
        """Whether the service is up. It needs no token."""
        return json_response({"status": "ok", "version": __version__, "simulated": engine.is_simulated})

    rest = rest_routes(engine)
    for router in (rest, cds_routes(engine), patient_routes(engine), directions_routes(engine)):
        app.include_router(router)
    document = complete_document(app, settings)

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi() -> Response:
        return json_response(document)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(STATIC / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return FileResponse(STATIC / "docs.html")

    @app.exception_handler(HTTPException)
    async def no_such_route(_: Request, error: HTTPException) -> Response:
        return refusal(error.status_code, f"{error.detail.lower()}. /docs lists the routes.", error.headers)

    app.mount("/static", StaticFiles(directory=STATIC))
    (busiest,) = (one for one in rest.routes if isinstance(one, APIRoute) and one.name == "recommend")
    app.add_middleware(Shortcut, route=busiest)
    app.add_middleware(Guard, settings=settings)
    if settings.origins:  # Outside the guard: a preflight has no token, and a page must see a refusal.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.origins,
            allow_methods=["GET", "POST", "OPTIONS"],
            allow_headers=["Authorization", "Content-Type"],
            expose_headers=["rxlucid-simulated", "rxlucid-ignored-keys"],
        )
    return app
