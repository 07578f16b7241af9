"""Who is calling, and what their role allows."""

import hashlib
import hmac
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, HTTPException, Query, Request

from streamal.config.web import Role, Token
from streamal.messages import Name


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
