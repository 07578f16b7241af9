"""Who is calling and what their role allows, and what every request must pass to be routed."""

import asyncio
import hashlib
import hmac
import ipaddress
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, HTTPException, Query, Request
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streamal.config.web import Role, Token, WebSettings
from streamal.messages import Name

API_PREFIX = "/v1/"
"""All example data is under here. The page's files, health and metrics hold none."""
LINGER_SECONDS = 2.0

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
RESPONSE_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-dns-prefetch-control", b"off"),  # a link's host is not looked up until it is followed
    (b"cache-control", b"no-store"),
]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Checks the site, the token and the size, in that order, before any body is read."""

    def __init__(self, app: ASGIApp, settings: WebSettings, clock: Callable[[], float]) -> None:
        self._app, self._settings, self._clock = app, settings, clock
        self._keyring = Keyring(settings.tokens)
        pictures = " ".join(["img-src 'self' data:", *settings.image_hosts])
        policy = f"{POLICY}; {pictures}".encode()
        self._headers = [(b"content-security-policy", policy), *RESPONSE_HEADERS]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def receive_within_limit() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            self._check_size(size)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *self._headers]
            await send(message)

        try:
            self._admit(scope)
        except HTTPException as refusal:
            await _refuse(refusal, receive, send_with_headers)
        else:
            await self._app(scope, receive_within_limit, send_with_headers)

    def _admit(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        # A site can point its own name at 127.0.0.1. With tokens, that gains it nothing.
        if not self._settings.tokens and not is_loopback(_host_name(headers.get("host", ""))):
            raise HTTPException(403, "without tokens, the Host must be localhost or its address")
        follows_link = scope["path"] == "/" and headers.get("sec-fetch-mode") == "navigate"
        if _is_from_another_site(headers) and not follows_link:
            raise HTTPException(403, "pages of other sites may not call this service")
        if scope["path"].startswith(API_PREFIX):
            caller = self._keyring.identify(headers.get("authorization", ""))
            if caller is None:
                reason = "this needs a valid token, sent as `Authorization: Bearer SECRET`"
                raise HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})
            scope.setdefault("state", {})["caller"] = caller._replace(arrived_at=self._clock())
        self._check_size(int(headers.get("content-length", 0)))

    def _check_size(self, size: int) -> None:
        if size > (limit := self._settings.max_body_bytes):
            raise HTTPException(413, f"the body is larger than max_body_bytes ({limit})")


def _host_name(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _is_from_another_site(headers: Headers) -> bool:
    """Browsers set these headers and pages cannot. Other programs send neither."""
    if (site := headers.get("sec-fetch-site")) in ("same-origin", "same-site", "cross-site"):
        return site != "same-origin"  # unlike Origin, this holds behind a proxy that changes Host
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


async def _refuse(refusal: HTTPException, receive: Receive, send: Send) -> None:
    """Answer at once, but hang up late: a client cut off while sending never sees the answer."""
    response = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
    start = {"status": response.status_code, "headers": response.raw_headers}
    await send({"type": "http.response.start", **start})
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    with suppress(TimeoutError):
        async with asyncio.timeout(LINGER_SECONDS):
            while (await receive()).get("more_body"):
                pass
    await send({"type": "http.response.body"})


# Callers and roles


class Caller(NamedTuple):
    name: str | None
    role: Role
    arrived_at: float | None = None
    """When the request began, which may be long before its body has been read."""


LOCAL_USER = Caller(None, "admin")
"""With no tokens set, whoever can reach the loopback address."""


class Keyring:
    def __init__(self, tokens: Sequence[Token]) -> None:
        self._callers = [
            (_digest(prefix + token.secret.get_secret_value()), Caller(token.name, token.role))
            for token in tokens
            for prefix in ("", f"{token.name}:{token.role}:")  # the secret, or the whole token
        ]

    def identify(self, authorization: str) -> Caller | None:
        """Compares digests, and all of them, so that time tells nothing of any secret."""
        if not self._callers:
            return LOCAL_USER
        scheme, _, secret = authorization.partition(" ")
        given = _digest(secret.strip())
        found = [caller for digest, caller in self._callers if hmac.compare_digest(digest, given)]
        return found[0] if found and scheme.lower() == "bearer" else None


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


def needs(role: Role) -> Any:
    """A dependency that admits this role and admins, and gives the caller."""

    async def admit(request: Request) -> Caller:
        caller: Caller = request.state.caller
        if caller.role not in (role, "admin"):
            raise HTTPException(403, f"this needs the role {role}; the token has {caller.role}")
        return caller

    return Depends(admit)


Labeler = Annotated[Caller, needs("labeler")]


async def _admin_name(
    caller: Annotated[Caller, needs("admin")],
    labeler: Annotated[Name | None, Query(description="A token's name wins")] = None,
) -> str | None:
    return caller.name or labeler or None


AdminName = Annotated[str | None, Depends(_admin_name)]
