"""The routes put together, how errors are worded, and the server that runs beside the service."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from streamal.config.web import WebSettings
from streamal.errors import InputError, SettingsError, StreamalError
from streamal.service.review import STILL_WORKING
from streamal.service.service import Service
from streamal.web.access import Guard, is_loopback
from streamal.web.bodies import describe_problem
from streamal.web.routes import admin, desk, search, stream

PAGE = Path(__file__).with_name("page")
ROUTES = (
    *(stream.stream_routes, desk.desk_routes, desk.review_routes, search.search_routes),
    *(admin.admin_routes, admin.class_routes, stream.health_routes),
)
GRACE_SECONDS = 5
"""How long requests that are under way get to finish at a stop."""


class AddressError(StreamalError):
    """The address is taken, or is not this machine's."""


@contextmanager
def serve(service: Service, port: int | None = None) -> Iterator[str]:
    """Start the bridge, and answer HTTP for a block. Gives the URL."""
    with _listen(service.settings, port) as listener:
        if service.settings.label_studio_url is not None:
            from streamal.service.labelstudio.bridge import start_bridge  # httpx is slow to import

            start_bridge(service)
        config = uvicorn.Config(
            build_app(service),
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        server = uvicorn.Server(config)
        host, port = listener.getsockname()[:2]
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        thread.start()
        try:
            yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        finally:
            server.should_exit = True
            thread.join()


def _listen(settings: WebSettings, port: int | None) -> socket.socket:
    host, port = settings.host, settings.port if port is None else port
    if not settings.tokens and not is_loopback(host):
        raise SettingsError(
            f"other machines can reach the host {host!r}, so it needs tokens: "
            "set STREAMAL_TOKENS=name:role:secret, with the role labeler, producer or admin"
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise AddressError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    # asyncio sets this only on sockets of its own making. Without it, each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def build_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="streamal",
        version=version("streamal"),
        summary="Where tokens are set, `/v1/` needs `Authorization: Bearer SECRET`.",
        docs_url=None,  # both viewers load their scripts from another site
        redoc_url=None,
    )
    for routes in ROUTES:
        app.include_router(routes(service))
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
