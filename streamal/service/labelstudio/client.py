"""Label Studio's HTTP API, as far as the bridge needs it."""

import html
import json
from collections.abc import Iterator, Sequence
from typing import Any

import httpx
from pydantic import BaseModel

from streamal.config.web import WebSettings
from streamal.errors import StreamalError
from streamal.messages import Time, to_iso, to_seconds

PAGE_SIZE = 200
TIMEOUT_SECONDS = 30
ADVICE = {
    400: "check that examples have every field that the project's interface shows",
    401: "check label_studio_token",
    404: "check label_studio_url and label_studio_project",
}

Filter = dict[str, object]


class LabelStudioError(StreamalError):
    """Label Studio cannot be reached, or has refused a call."""


class Rejected(LabelStudioError):
    """Label Studio finds fault with what was sent."""


class Annotation(BaseModel):
    completed_by: int | None
    result: list[dict[str, Any]] | None
    was_cancelled: bool
    updated_at: Time


class Task(BaseModel):
    id: int
    data: dict[str, Any]
    updated_at: Time
    annotations: list[Annotation]


def _filter(column: str, operator: str, value: object, type: str = "Number") -> Filter:
    return {"filter": f"filter:tasks:{column}", "operator": operator, "type": type, "value": value}


def _all_of(*filters: Filter) -> dict[str, object]:
    return {"filters": {"conjunction": "and", "items": filters}}


UNTOUCHED = (_filter("total_annotations", "equal", 0), _filter("cancelled_annotations", "equal", 0))


class Client:
    """Reads the task list, not the export, which leaves files on the server at every call."""

    def __init__(self, settings: WebSettings, transport: httpx.BaseTransport | None = None) -> None:
        assert settings.label_studio_token is not None
        self._secret = settings.label_studio_token.get_secret_value().strip()
        self._project = settings.label_studio_project
        self._http = httpx.Client(
            base_url=str(settings.label_studio_url), timeout=TIMEOUT_SECONDS, transport=transport
        )
        # A personal access token is a JWT, which buys access tokens of a few minutes each.
        self._is_legacy = self._secret.count(".") != 2
        self._authorization = f"Token {self._secret}" if self._is_legacy else None

    def close(self) -> None:
        self._http.close()

    def controls(self) -> dict[str, Any]:
        """The inputs of the project's labeling interface, by name."""
        project = self._call("GET", f"api/projects/{self._project}/")
        return dict(project["parsed_label_config"] or {})

    def set_up(self, interface: str, instructions: str) -> None:
        as_html = html.escape(instructions).replace("\n", "<br>")
        change = {"label_config": interface, "expert_instruction": as_html}
        self._call("PATCH", f"api/projects/{self._project}/", json=change)

    def latest_change(self) -> float | None:
        tasks = self._list({"ordering": ["-tasks:updated_at"]}, ["updated_at"], 1)["tasks"]
        return to_seconds(tasks[0]["updated_at"]) if tasks else None

    def changed_since(self, time: float) -> Iterator[Task]:
        """Adding, changing or deleting an annotation counts as a change to its task."""
        return self._tasks(_filter("updated_at", "greater_or_equal", to_iso(time), "Datetime"))

    def untouched(self) -> Iterator[Task]:
        """The tasks that nobody has answered or skipped."""
        return self._tasks(*UNTOUCHED)

    def add(self, tasks: Sequence[dict[str, Any]]) -> None:
        self._call("POST", f"api/projects/{self._project}/import", json=tasks)

    def delete(self, ids: Sequence[int], *only: Filter) -> None:
        """The server applies the filters, so they can spare a task that was answered just now."""
        choice = _all_of(*only) | {"selectedItems": {"all": False, "included": ids}}
        action = {"id": "delete_tasks", "project": self._project}
        self._call("POST", "api/dm/actions", params=action, json=choice)

    def _tasks(self, *filters: Filter) -> Iterator[Task]:
        """Pages by id, so that tasks which change meanwhile do not push others out of sight.

        A server may cap the page size, so only its count of the matches shows the last page.
        """
        last, fields = 0, [*Task.model_fields, *Annotation.model_fields]
        while True:
            query = _all_of(*filters, _filter("id", "greater", last)) | {"ordering": ["tasks:id"]}
            found = self._list(query, fields, PAGE_SIZE)
            page = [Task.model_validate(task) for task in found["tasks"]]
            yield from page
            if not page or len(page) >= found["total"]:
                return
            last = page[-1].id

    def _list(self, query: dict[str, object], fields: list[str], size: int) -> Any:
        parameters = {"project": self._project, "fields": "all", "include": ",".join(fields)}
        parameters |= {"page_size": size, "query": json.dumps(query)}
        return self._call("GET", "api/tasks/", params=parameters)

    def _call(self, method: str, path: str, **options: Any) -> Any:
        response = self._authorization and self._send(method, path, self._authorization, **options)
        if not response or (response.status_code == 401 and not self._is_legacy):
            refresh = {"refresh": self._secret}
            access = _read(self._send("POST", "api/token/refresh/", None, json=refresh))["access"]
            self._authorization = f"Bearer {access}"
            response = self._send(method, path, self._authorization, **options)
        return _read(response)

    def _send(self, method: str, path: str, token: str | None, **options: Any) -> httpx.Response:
        headers = {"Authorization": token} if token else {}
        try:
            return self._http.request(method, path, headers=headers, **options)
        except httpx.HTTPError as error:
            # The text of some of these errors quotes the headers.
            raise LabelStudioError(f"cannot reach Label Studio ({type(error).__name__})") from None


def _read(response: httpx.Response) -> Any:
    if response.is_success:
        return response.json()
    raise (Rejected if response.status_code == 400 else LabelStudioError)(
        f"Label Studio answered {response.status_code} to {response.request.url.path}; "
        + ADVICE.get(response.status_code, "its log has the reason")
    )
