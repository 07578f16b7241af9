"""The routes put together, and how errors are worded."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from streamal.errors import InputError, StreamalError
from streamal.service.review import STILL_WORKING
from streamal.service.service import Service
from streamal.web.bodies import describe_problem
from streamal.web.guard import Guard
from streamal.web.routes import admin, classes, desk, health, review, search, stream

PAGE = Path(__file__).with_name("page")


def build_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="streamal",
        version=version("streamal"),
        summary="Where tokens are set, `/v1/` needs `Authorization: Bearer SECRET`.",
        docs_url=None,  # both viewers load their scripts from another site
        redoc_url=None,
    )
    for routes in (stream, desk, review, search, admin, classes, health):
        app.include_router(routes.router(service))
    app.add_api_route("/", _page, include_in_schema=False)
    app.mount("/page", StaticFiles(directory=PAGE))
    app.add_middleware(Guard, settings=service.settings, clock=service.clock)

    @app.exception_handler(InputError)
    async def bad_input(_: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": str(error), "cause": error.cause}, 422)

    @app.exception_handler(RequestValidationError)
    async def bad_request(_: Request, error: RequestValidationError) -> JSONResponse:
        return JSONResponse({"detail": describe_problem(error.errors()), "cause": "invalid"}, 422)

    @app.exception_handler(StreamalError)
    async def unavailable(_: Request, error: StreamalError) -> JSONResponse:
        cause = {"cause": "still_working"} if str(error) == STILL_WORKING else {}
        return JSONResponse({"detail": str(error), **cause}, 503, {"Retry-After": "1"})

    @app.exception_handler(ClientDisconnect)
    async def hung_up(_: Request, error: ClientDisconnect) -> JSONResponse:
        return JSONResponse({"detail": "the body was cut short"}, 400)

    return app


async def _page() -> FileResponse:
    return FileResponse(PAGE / "index.html")
