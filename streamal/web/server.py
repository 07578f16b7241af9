"""Running the HTTP server beside the service."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from streamal.config.web import WebSettings
from streamal.errors import SettingsError, StreamalError
from streamal.service.service import Service
from streamal.web.app import build_app
from streamal.web.guard import is_loopback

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
