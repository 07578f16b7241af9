"""How commands talk to a running service."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import httpx
import orjson

from streamal.config.rules import Rules, for_command
from streamal.config.settings import Settings
from streamal.errors import StreamalError
from streamal.messages import Example, Retraction
from streamal.service.intake import Receipt

PATIENCE = 60.0
"""How long a service that says it is starting, or that its log is down, is tried again."""
_OWN_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Client:
    """With no `url`, the service that these settings would run on this machine."""

    def __init__(self, settings: Settings, url: str | None = None) -> None:
        self._given, token = settings, settings.token
        self._is_local = url is None
        if url is None:
            host = _OWN_ADDRESS.get(settings.host, settings.host)
            url = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"
            admins = (each.secret for each in settings.tokens if each.role == "admin")
            token = token or next(admins, None)
        self.url = url if "://" in url else f"http://{url}"
        headers = {"Content-Type": "application/json"}
        if token is not None:
            headers["Authorization"] = f"Bearer {token.get_secret_value().strip()}"
        try:
            self._http = httpx.Client(
                base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=not self._is_local
            )
        except (httpx.InvalidURL, UnicodeError):
            raise StreamalError(f"{url!r} is not an address, or the token is not ASCII") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    @cached_property
    def settings(self) -> Settings:
        """The command's own, under the deployment's rules."""
        rules = self.get("/v1/status").get("rules")
        return for_command(self._given, rules and Rules(**rules))

    def send_examples(self, body: bytes) -> Receipt:
        return Receipt.model_validate(self._call("POST", "/v1/examples", body))

    def send_labels(self, body: bytes) -> Receipt:
        return Receipt.model_validate(self._call("POST", "/v1/labels", body))

    def ask(self, examples: Sequence[Example]) -> Receipt:
        return Receipt.model_validate(self._call("POST", "/v1/queries", orjson.dumps(examples)))

    def retract(self, retraction: Retraction) -> int:
        order = retraction.model_dump_json(exclude_none=True).encode()
        return int(self._order("/v1/retract", order)["retracted"])

    def forget(self, ids: Sequence[str]) -> tuple[int, list[str]]:
        reply = self._order("/v1/forget", orjson.dumps({"ids": ids}))
        return reply["forgotten"], reply.get("out_of_reach", [])

    def labelers(self) -> list[str]:
        return [each["name"] for each in self.get("/v1/desk/progress")["labelers"] if each["name"]]

    def model_file(self) -> bytes:
        response = self._patiently("GET", "/v1/model")
        if response.is_success and response.headers.get("content-type") == "application/zip":
            return response.content
        raise self._failure(response)

    def get(self, path: str) -> Any:
        return self._call("GET", path)

    def _call(self, method: str, path: str, body: bytes | None = None) -> Any:
        return self._json(self._patiently(method, path, body))

    def _order(self, path: str, body: bytes) -> Any:
        """Is sent once. An unconfirmed order may have worked, and a repeat would count nothing."""
        return self._json(self._request("POST", path, body))

    def _json(self, response: httpx.Response) -> Any:
        with suppress(ValueError, TypeError):
            if "refused" in (answer := response.json()) or response.is_success:
                return answer
        raise self._failure(response)

    def _patiently(self, method: str, path: str, body: bytes | None = None) -> httpx.Response:
        deadline = time.monotonic() + PATIENCE
        response = self._request(method, path, body)
        while response.status_code == 503 and time.monotonic() < deadline:
            time.sleep(1)
            response = self._request(method, path, body)
        return response

    def _failure(self, response: httpx.Response) -> StreamalError:
        try:
            problem = response.json()["detail"]
        except (ValueError, KeyError, TypeError):
            problem = "it does not look like streamal"
        if response.status_code == 401:
            problem = f"{problem}; put a token's secret in STREAMAL_TOKEN"
        return StreamalError(f"{self.url} answered {response.status_code}: {problem}")

    def _request(self, method: str, path: str, body: bytes | None) -> httpx.Response:
        try:
            return self._http.request(method, path, content=body)
        except httpx.LocalProtocolError:  # its text would show the header
            raise StreamalError("the token holds characters that cannot be sent") from None
        except httpx.HTTPError as error:
            advice = "; start one with `streamal run`, or give --url" if self._is_local else ""
            raise StreamalError(f"no service answers at {self.url} ({error}){advice}") from None
