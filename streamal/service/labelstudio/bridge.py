"""Keeping a Label Studio project and the ledger in step, by polling alone.

Nothing is stored: at a start the whole project is read, and compared with the ledger.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain
from typing import Any

from streamal.errors import SettingsError, StreamalError
from streamal.learning.labels.answers import Answer
from streamal.learning.labels.ids import base_id
from streamal.learning.labels.items import Item
from streamal.learning.tasks import build_task
from streamal.messages import Label
from streamal.service.blinding import Blinding
from streamal.service.label_intake import Delivery
from streamal.service.labelstudio.client import (
    INPUTS,
    UNTOUCHED,
    Client,
    Control,
    Rejected,
    Task,
    TaskKey,
    is_same,
    key_of_task,
    task_data,
)
from streamal.service.service import Service

logger = logging.getLogger(__name__)

LABELER_PREFIX = "label-studio:"
OVERLAP_SECONDS = 10
"""A change can become visible a little after the time that it carries."""


class Bridge:
    def __init__(self, service: Service, client: Client) -> None:
        self._service, self._client, self._settings = service, client, service.settings
        self._input = INPUTS[self._settings.task]
        if self._input.kind == "Choices" and not self._settings.classes:
            raise SettingsError("the Label Studio bridge needs the setting classes")
        self._blinding = Blinding(self._settings)
        self._control: Control | None = None
        self._read_from = 0.0
        self._answers: defaultdict[TaskKey, dict[int, list[Answer]]] = defaultdict(dict)
        """By item and then by task, since two replicas can each make a task of one item."""
        self._tasks: dict[int, TaskKey] = {}
        """All of the project's that streamal made, whether or not their items are known."""

    def exchange(self) -> None:
        """Take the answers that have changed, then bring the project's tasks up to date."""
        self._control = control = self._control or self._prepare_project()
        latest = self._client.latest_change()
        self._take_answers(self._client.changed_since(self._read_from), control)
        if latest is not None:
            self._read_from = latest - OVERLAP_SECONDS
        self._erase_forgotten()
        waiting = self._withdraw_closed()
        self._offer(self._settings.label_studio_tasks - waiting, control)

    def _prepare_project(self) -> Control:
        if not (controls := self._client.controls()):
            self._client.set_up(self._input.interface, self._settings.guidelines)
            controls = self._client.controls()
        return Control.find(self._input, controls)

    def _take_answers(self, tasks: Iterable[Task], control: Control) -> None:
        changed: dict[TaskKey, float] = {}
        answers: dict[TaskKey, dict[int, list[Answer]]] = {}
        for task in tasks:
            given = [
                Answer(label, f"{LABELER_PREFIX}{each.completed_by}", each.updated_at)
                for each in task.annotations
                if (label := control.label(each)) is not None
            ]
            if (key := key_of_task(task.data)) is None:
                continue
            self._tasks[task.id] = key
            if self._item(key) is None:
                self._answers.pop(key, None)
            elif (known := self._answers.get(key, {})).get(task.id) != given:
                changed[key] = max(task.updated_at, changed.get(key, 0))
                answers.setdefault(key, dict(known))[task.id] = given
        labels: list[Label] = []
        for key, changed_at in changed.items():
            if item := self._item(key):
                labels += _differences(item, chain(*answers[key].values()), changed_at)
        for refusal in self._service.submit_labels(labels, Delivery(exact_ids=True)).refused:
            logger.warning("an answer from Label Studio was refused: %s", refusal.message)
        self._answers.update(answers)  # only now, so that a failure sends them again

    def _erase_forgotten(self) -> None:
        """Delete the tasks of forgotten examples, with their annotations."""
        ids = self._service.forgotten(
            [each for id, _ in self._tasks.values() for each in {id, base_id(id)}]
        )
        keys = {
            task: key
            for task, key in self._tasks.items()
            if key[0] in ids or base_id(key[0]) in ids
        }
        if gone := [task for task, key in keys.items() if self._item(key) is None]:
            self._client.delete(gone)
        for task in gone:
            self._answers.pop(self._tasks.pop(task), None)

    def _withdraw_closed(self) -> int:
        """Delete the untouched tasks that want no answer any more, and count the others."""
        tasks = {
            each.id: key for each in self._client.untouched() if (key := key_of_task(each.data))
        }
        closed = [id for id, key in tasks.items() if not self._is_open(key)]
        if closed:
            self._client.delete(closed, *UNTOUCHED)
        for id in closed:
            self._tasks.pop(id, None)
            self._answers[tasks[id]].pop(id, None)
            if not self._answers[tasks[id]]:
                del self._answers[tasks[id]]
        return len(tasks) - len(closed)

    def _offer(self, count: int, control: Control) -> None:
        if count <= 0:
            return
        classes = build_task(self._service.settings).classes
        tasks: list[dict[str, Any]] = []
        for query in self._service.queue(count, {id for id, _ in self._answers}):
            guess = self._blinding.guess(query)
            predictions = [control.prediction(guess)] if guess else []
            data = task_data(query, self._blinding.example(query.example), classes)
            tasks.append({"data": data, "predictions": predictions})
        if tasks:
            self._add(tasks)
        for key in filter(None, (key_of_task(task["data"]) for task in tasks)):
            self._answers.setdefault(key, {})  # some editions import in the background

    def _add(self, tasks: list[dict[str, Any]]) -> None:
        """An import fails as a whole, and one task that does not fit must not hold up the rest."""
        try:
            self._client.add(tasks)
        except Rejected:
            misfits = [task["data"]["streamal_id"] for task in tasks if not self._add_alone(task)]
            if len(misfits) == len(tasks):
                raise
            logger.warning(
                "these items do not fit the Label Studio project's interface: %r", misfits
            )

    def _add_alone(self, task: dict[str, Any]) -> bool:
        with suppress(Rejected):
            self._client.add([task])
            return True
        return False

    def _is_open(self, key: TaskKey) -> bool:
        item = self._item(key)
        return item is not None and item.is_open(self._service.clock())

    def _item(self, key: TaskKey) -> Item | None:
        return next((item for item in self._service.items(key[:1]) if is_same(item, key)), None)


def _differences(item: Item, given: Iterable[Answer], changed_at: float) -> Iterator[Label]:
    """The labels that make the ledger match Label Studio. Dates keep later changes standing."""
    latest = {answer.labeler: answer for answer in sorted(given, key=lambda answer: answer.at)}
    stored = {answer.labeler: answer for answer in item.answers}
    # A null label with no labeler takes back everyone's earlier answers.
    clearings = (each for each in item.answers if each.label is None and each.labeler is None)
    cleared_at = max((each.at for each in clearings), default=0)
    for labeler, answer in latest.items():
        own = stored.get(labeler)
        if answer.at > cleared_at and (
            own is None or (own.label != answer.label and answer.at > own.at)
        ):
            yield Label(id=item.id, label=answer.label, labeler=labeler, labeled_at=answer.at)
    for labeler, own in stored.items():
        is_gone = (labeler or "").startswith(LABELER_PREFIX) and labeler not in latest
        if is_gone and own.label is not None:
            yield Label(id=item.id, label=None, labeler=labeler, labeled_at=max(changed_at, own.at))


def start_bridge(service: Service) -> None:
    """Exchange until the service stops. A failure is logged once, and tried again."""
    bridge = Bridge(service, client := Client(service.settings))

    def poll() -> None:
        reported, wait = None, 0.0
        with closing(client):
            while not service.wait(wait):
                wait = service.settings.label_studio_poll
                try:
                    if service.readiness().ok:  # a ledger that is behind would seem to lack items
                        bridge.exchange()
                        reported = None
                except Exception as error:
                    if str(error) != reported and not service.wait(0):
                        is_odd = not isinstance(error, StreamalError)
                        logger.warning("the Label Studio bridge waits: %s", error, exc_info=is_odd)
                    reported = str(error)

    service.run_job("label-studio", poll)
