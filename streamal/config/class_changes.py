"""Changes that an admin has made to a running deployment's classes.

They are laid over the settings `classes` and `class_aliases`. No stored label is rewritten, so each
can be undone.
"""

from collections.abc import Iterable
from typing import Literal, TypeVar

from pydantic import Field

from streamal.config.learner import LearnerSettings
from streamal.messages import Message, Name, Time

AnySettings = TypeVar("AnySettings", bound=LearnerSettings)
ClassAction = Literal["add", "rename", "merge", "split"]


class ClassChange(Message):
    id: Name
    action: ClassAction
    name: Name
    to: Name | None = Field(None, description="The new name, or the class merged into or split off")
    at: Time
    by: Name | None = None
    is_undone: bool = False

    @property
    def result(self) -> str:
        """The class that it makes, or merges into."""
        return self.name if self.to is None else self.to


def with_class_changes(settings: AnySettings, changes: Iterable[ClassChange]) -> AnySettings:
    """Settings that have had these changes already stay as they are."""
    classes, aliases = list(settings.classes), dict(settings.class_aliases)

    def move(old: str | None, new: str) -> None:
        for name, meant in list(aliases.items()):
            if name.casefold() == new.casefold():
                del aliases[name]
            elif meant == old:
                aliases[name] = new
        if classes and new not in classes:  # classes that are discovered come with their labels
            classes.insert(classes.index(old) if old in classes else len(classes), new)
        if old is not None:
            aliases[old] = new
            classes[:] = [name for name in classes if name != old]

    for change in changes:
        name, result = change.name, change.result
        if not change.is_undone:
            move(name if change.action in ("rename", "merge") else None, result)
        elif change.action == "rename" and result not in classes and name in (classes or [name]):
            move(result, name)  # for the labels that were given under the new name
    if (tuple(classes), aliases) == (settings.classes, settings.class_aliases):
        return settings
    return settings.model_copy(update={"classes": tuple(classes), "class_aliases": aliases})
