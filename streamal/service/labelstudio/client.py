"""Label Studio's HTTP API, as far as the bridge needs it."""

import html
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError

from streamal.config.learner import TaskName
from streamal.config.web import WebSettings
from streamal.errors import StreamalError
from streamal.learning.labels.ids import content_hash
from streamal.learning.labels.items import Item
from streamal.messages import Example, LabelValue, Query, Time, to_iso, to_seconds
from streamal.service.blinding import Guess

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


# Queries as its tasks, and its annotations as labels

TaskKey = tuple[str, str]
"""An item's id and a hash of its content, so that a reused id never inherits an answer."""

_LABEL: TypeAdapter[LabelValue] = TypeAdapter(LabelValue)


class Input(NamedTuple):
    """The tag in which people give one task's label."""

    kind: str
    attributes: str
    is_list: bool = False

    @property
    def interface(self) -> str:
        tag = f'<{self.kind} name="label" toName="item" {self.attributes}/>'
        return f'<View><Text name="item" value="$text"/>{tag}</View>'


INPUTS: dict[TaskName, Input] = {
    # Each task brings its choices, so the classes can change without touching the project.
    "classification": Input("Choices", 'value="$choices" required="true"'),
    "multilabel": Input("Choices", 'value="$choices" choice="multiple"', is_list=True),
    "regression": Input("Number", 'step="any" required="true"'),
}


@dataclass(frozen=True)
class Control:
    """That input, as the project's interface has it."""

    input: Input
    name: str
    target: str

    @classmethod
    def find(cls, input: Input, controls: dict[str, Any]) -> Self:
        found = {name: each for name, each in controls.items() if each["type"] == input.kind}
        if len(found) != 1 and "label" not in found:
            raise LabelStudioError(
                f"the Label Studio project needs one <{input.kind}> tag, or one with the name "
                "`label`"
            )
        name = "label" if "label" in found else next(iter(found))
        return cls(input, name, found[name]["to_name"][0])

    def prediction(self, guess: Guess) -> dict[str, Any]:
        key = self.input.kind.lower()
        value = {key: [guess.prediction] if isinstance(guess.prediction, str) else guess.prediction}
        result = {"from_name": self.name, "to_name": self.target, "type": key, "value": value}
        return {"model_version": "streamal", "score": guess.probability, "result": [result]}

    def label(self, annotation: Annotation) -> LabelValue | None:
        """None for a skip, and where one answer is wanted and the annotation has none or more."""
        if annotation.was_cancelled:
            return None
        results = [each for each in annotation.result or [] if each.get("from_name") == self.name]
        value = results[0].get("value", {}).get(self.input.kind.lower()) if results else []
        if isinstance(value, list) and not self.input.is_list:
            value = value[0] if len(value) == 1 else None
        with suppress(ValidationError):
            return _LABEL.validate_python(value)
        return None


def key_of_task(data: dict[str, Any]) -> TaskKey | None:
    """None for a task that somebody else put in the project."""
    id, content = data.get("streamal_id"), data.get("streamal_hash")
    return (id, content) if isinstance(id, str) and isinstance(content, str) else None


def is_same(item: Item, key: TaskKey) -> bool:
    return item.example is not None and content_hash(item.example) == key[1]


def task_data(query: Query, shown: Example, classes: Sequence[str]) -> dict[str, Any]:
    """`shown` is the part of the query's example that labelers may see."""
    return {
        "text": "\n".join(_lines(shown, "")),
        "example": shown,
        "choices": [{"value": name} for name in classes],
        "streamal_id": query.id,
        "streamal_hash": content_hash(query.example),
    }


def _lines(value: Any, path: str) -> Iterator[str]:
    """A line for each field. Nested ones get dotted names, as Label Studio drops indentation."""
    if isinstance(value, list) and any(isinstance(each, dict | list) for each in value):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _lines(inner, f"{path}.{name}" if path else name)
    else:
        values = value if isinstance(value, list) else [value]
        yield f"{path}: {', '.join(str(each) for each in values if each is not None)}"
