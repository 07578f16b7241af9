"""Adding, renaming, merging and splitting the classes of a running deployment."""

import threading
import uuid
from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, Field

from streamal.config.rules import ClassAction, ClassChange, with_class_changes
from streamal.errors import InputError
from streamal.learning.tasks import Task, build_task
from streamal.learning.tasks.class_names import class_key, class_name
from streamal.messages import NONE_OF_THESE, Id, LabelValue, Name
from streamal.service.service import Service


class Proposal(BaseModel):
    model_config = ConfigDict(extra="forbid")

    action: ClassAction
    name: Name
    to: Name | None = Field(None, description="The new name, or the class merged into or split off")
    ids: list[Id] = Field([], max_length=10_000, description="To get the added or split-off class")


class Changed(BaseModel):
    change: ClassChange
    labelled: int = Field(description="Of the ids. Open audit items and outcomes stay as they are")


class ClassEditor:
    """Its methods raise InputError for a change that cannot be made, and then change nothing."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._lock = threading.Lock()

    def change(self, proposal: Proposal, by: str | None) -> Changed:
        service = self._service
        with self._lock:
            service.class_changes()  # catches up with other replicas' changes
            task = service.task()
            change = self._spelled(proposal, task, by)
            self._check(change, task)
            labels = self._labels(change, proposal.ids, task)
            if not (labels or service.settings.classes or change.action in ("rename", "merge")):
                raise InputError("classes are discovered here, so a new one needs an example")
            service.send_class_change(change)
        receipt = service.search.label(labels, by, change.at)
        labelled = receipt.accepted - receipt.overruled - receipt.forgotten
        return Changed(change=change, labelled=labelled)

    def undo(self, id: str | None) -> ClassChange:
        """Without an id, the latest change that stands."""
        with self._lock:
            changes = self._service.class_changes()
            found = [each for each in changes if each.id == id or not (id or each.is_undone)]
            if not found:
                raise InputError("there is no such change to undo", "unknown_id")
            change = found[-1]
            for later in changes[changes.index(change) + 1 :]:
                if not later.is_undone and _names(later) & _names(change):
                    raise InputError(f"undo the later {later.action} of {later.name!r} first")
            if change.action in ("add", "split"):
                self._service.undo(change.by, [change.at])
            self._service.send_class_change(change := change.model_copy(update={"is_undone": True}))
        return change

    def _spelled(self, proposal: Proposal, task: Task, by: str | None) -> ClassChange:
        """With the classes as the task spells them."""

        def existing(name: str) -> str:
            if (known := _class_of(name, task)) is None or known == NONE_OF_THESE:
                raise InputError(f"{name!r} is not one of the classes", "unknown_class")
            return known

        action, name, to = proposal.action, proposal.name, proposal.to
        if task.name == "regression":
            raise InputError("regression has no classes")
        if (to is None) != (action == "add"):
            raise InputError("to: every action but add needs it, and add takes none")
        if proposal.ids and action in ("rename", "merge"):
            raise InputError(f"ids: a {action} is of the whole class")
        return ClassChange(
            id=uuid.uuid4().hex[:12],
            action=action,
            name=class_name(name) if to is None else existing(name),
            to=None if to is None else (existing if action == "merge" else class_name)(to),
            at=self._service.clock(),
            by=by,
        )

    def _check(self, change: ClassChange, task: Task) -> None:
        settings, result, action = self._service.settings, change.result, change.action
        if class_key(result) in ("", NONE_OF_THESE):
            raise InputError(f"{result!r} cannot be a class's name")
        if result == change.name and action != "add":
            raise InputError(f"{result!r} is the same class")
        meant = _class_of(result, task)
        if meant and action != "merge" and (action, meant) != ("rename", change.name):
            if class_key(meant) == class_key(result):
                raise InputError(f"{meant!r} is a class already")
            if class_key(result) in set(map(class_key, self._service.reports.spellings())):
                raise InputError(f"labels that were given as {result!r} now count for {meant!r}")
        before = set(task.classes) - {NONE_OF_THESE}
        wanted = before - ({change.name} if action in ("rename", "merge") else set()) | {result}
        if len(wanted) > max(settings.max_classes, len(before)):
            raise InputError(f"max_classes is {settings.max_classes}", "too_many_classes")
        after = build_task(with_class_changes(settings, [change]))
        if any(after.classes_of(name) != [name] for name in wanted):
            raise InputError("some classes differ only in spelling; change those in the settings")

    def _labels(self, change: ClassChange, ids: Sequence[str], task: Task) -> dict[str, LabelValue]:
        """An example with several classes keeps its others. A split takes only its own class's."""
        labels: dict[str, LabelValue] = {}
        for id, _, item in self._service.search.named(ids).values():
            names = task.classes_of(item and item.label)
            if change.action == "add" or change.name in names:
                others = [name for name in names if name != change.name]
                labels[id] = (
                    [*others, change.result] if task.name == "multilabel" else change.result
                )
        return labels


def _class_of(name: str, task: Task) -> str | None:
    return next((each for each in task.classes_of(name) if each in task.classes), None)


def _names(change: ClassChange) -> set[str]:
    """The classes whose names or members it changes."""
    return {class_key(change.name), class_key(change.result)}
