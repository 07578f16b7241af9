"""Calls to a chat API. No error here quotes a header or a reply, which may hold the key."""

from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple

import httpx

from streamal.config.settings import Settings
from streamal.errors import StreamalError
from streamal.messages import Example, LabelValue
from streamal.service.llm.prompt import Prompt

TIMEOUT_SECONDS = 60
REFUSED = (400, 422)
"""Providers answer so to an option, to one example, and to a wrong key or an empty credit."""
ADVICE = {
    **dict.fromkeys(REFUSED, "check llm_key, llm_model and the account's credit"),
    401: "check llm_key",
    402: "check the account's credit",
    403: "check llm_key",
    404: "check llm_url and llm_model",
    429: "check the account's credit, or lower llm_concurrency",
}


class ChatFailure(StreamalError):
    def __init__(
        self, message: str, status: int = 0, retry_after: float = 0, *, may_cost: bool = False
    ) -> None:
        super().__init__(message)
        self.retry_after, self.may_cost = retry_after, may_cost
        self.may_be_the_example = status in (200, *REFUSED, 413, 500)


class Reply(NamedTuple):
    label: LabelValue | None
    input_tokens: int
    output_tokens: int


class ChatClient:
    """Threads may share it."""

    def __init__(self, settings: Settings) -> None:
        self._model = settings.llm_model
        key = settings.llm_key and settings.llm_key.get_secret_value().strip()
        self._http = httpx.Client(
            headers={b"Authorization": f"Bearer {key}".encode()} if key else {},
            timeout=TIMEOUT_SECONDS,
            limits=httpx.Limits(max_connections=None),
        )
        url = httpx.URL(str(settings.llm_url))
        base = url.path.rstrip("/").removesuffix("/chat/completions")
        self._url = url.copy_with(path=f"{base}/chat/completions")
        self._set_task(settings)

    def follow(self, settings: Settings) -> None:
        """The classes may have changed."""
        if settings is not self._settings:
            self._set_task(settings)

    def _set_task(self, settings: Settings) -> None:
        self._settings, self._prompt = settings, Prompt(settings)
        schema = {"name": "label", "strict": True, "schema": self._prompt.schema}
        options = {
            "temperature": 0,
            "response_format": {"type": "json_schema", "json_schema": schema},
        }
        self._option_sets = [
            dict(kept) for count in (2, 1, 0) for kept in combinations(options.items(), count)
        ]
        """Not every server or model takes both. Once a set has worked, it is the only one left."""

    def close(self) -> None:
        self._http.close()

    def ask(self, example: Example) -> Reply:
        for options in list(option_sets := self._option_sets):
            if (response := self._post(example, options)).status_code not in REFUSED:
                break
        if not response.is_success:
            advice = ADVICE.get(response.status_code, "it is tried again")
            wait = response.headers.get("retry-after", "")
            raise ChatFailure(
                f"it answered {response.status_code}; {advice}",
                response.status_code,
                int(wait) if wait.isdecimal() else 0,
            )
        body = None
        with suppress(ValueError, RecursionError):
            body = response.json()
        if not isinstance(body, dict) or (body.get("error") and not body.get("choices")):
            raise ChatFailure("its reply is no chat completion; check llm_url", 200)
        option_sets[:] = [options]
        counts = (_at(body, "usage", f"{name}_tokens") for name in ("prompt", "completion"))
        tokens = (each if isinstance(each, int) and each > 0 else 0 for each in counts)
        text = _text(_at(body, "choices", 0, "message", "content"))
        return Reply(self._prompt.label(text), *tokens)

    def _post(self, example: Example, options: dict[str, Any]) -> httpx.Response:
        request = {"model": self._model, "messages": self._prompt.messages(example), **options}
        try:
            return self._http.post(self._url, json=request)
        except httpx.ReadTimeout:
            raise ChatFailure(f"it took over {TIMEOUT_SECONDS} s", may_cost=True) from None
        except httpx.HTTPError as error:
            raise ChatFailure(f"it cannot be reached ({type(error).__name__})") from None


def _at(value: Any, *path: str | int) -> Any:
    """None if a step is missing, as in a reply that was filtered."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _text(content: Any) -> str:
    """Content is text, or a list of parts of which some may be thoughts."""
    if isinstance(content, list):
        parts = (each for each in content if _at(each, "type") not in ("thinking", "reasoning"))
        return "".join(_text(_at(each, "text") or each) for each in parts)
    return content if isinstance(content, str) else ""
