"""A deployment's rules: the settings that travel with its topics, and changes to its classes."""

from collections.abc import Iterable
from typing import Literal, Self, TypeVar

from pydantic import ConfigDict, Field

from streamal.config.base import Section
from streamal.config.learner import LearnerSettings, TaskName
from streamal.config.settings import Settings
from streamal.errors import SettingsError
from streamal.messages import Message, Name, Time

CLASS_RULES = frozenset({"task", "classes", "class_aliases", "max_classes"})
FIELD_RULES = frozenset({"id_field", "include_fields", "exclude_fields", "show_fields"})

AnySettings = TypeVar("AnySettings", bound=LearnerSettings)
ClassAction = Literal["add", "rename", "merge", "split"]


class ClassChange(Message):
    """An admin's change to a running deployment, laid over `classes` and `class_aliases`.

    No stored label is rewritten, so each can be undone.
    """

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


class Rules(Section):
    model_config = ConfigDict(extra="ignore")  # a later release may publish more

    examples_topic: str
    former_examples_topic: str | None
    queries_topic: str | None = None
    task: TaskName
    classes: tuple[str, ...]
    class_aliases: dict[str, str]
    max_classes: int
    id_field: str
    include_fields: tuple[str, ...]
    exclude_fields: tuple[str, ...]
    show_fields: tuple[str, ...]
    keep_examples: float | None
    outcome_default: str | None = None
    decisions_topic: str | None = None
    """Empty if decisions were turned off. None leaves the earlier rules' in force."""
    class_changes: tuple[ClassChange, ...] = ()
    """These are no setting, and outlast the rules of each replica that starts."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        values = settings.model_dump(include=set(cls.model_fields))
        if "decisions_topic" in settings.model_fields_set:
            values["decisions_topic"] = settings.decisions_topic or ""
        return cls(**values)

    def after(self, earlier: "Rules") -> Self:
        """The rules in force once these have replaced the earlier ones."""
        lasting = {"class_changes"} | (
            {"decisions_topic"} if self.decisions_topic is None else set()
        )
        return self.model_copy(update={name: getattr(earlier, name) for name in lasting})

    def with_change(self, change: ClassChange) -> Self:
        """One that is sent again, to undo it, keeps its place."""
        changes = {each.id: each for each in (*self.class_changes, change)}
        return self.model_copy(update={"class_changes": tuple(changes.values())})

    def may_replace(self, earlier: "Rules | None") -> bool:
        """The examples topic changes only on purpose, so of two rivals the first one keeps it."""
        named = (self.examples_topic, self.former_examples_topic)
        return earlier is None or earlier.examples_topic in named


def for_command(settings: Settings, rules: Rules | None) -> Settings:
    """A command follows the deployment. It may exclude more, and name its file's id column or
    other topics.
    """
    if rules is None:
        return settings
    own = settings.model_fields_set & {"id_field", "examples_topic", "queries_topic"}
    own |= set() if rules.queries_topic else {"queries_topic"}
    followed = rules.model_dump(exclude=own | {"class_changes", "decisions_topic"})
    followed["exclude_fields"] = (*rules.exclude_fields, *settings.exclude_fields)
    return with_class_changes(settings.model_copy(update=followed), rules.class_changes)


def for_replica(settings: Settings, rules: Rules | None) -> Settings:
    """A replica's settings become the rules, but no default changes the task, lifts an exclusion,
    deletes the kept examples or stops the decisions.

    Raises SettingsError if the topics are another deployment's.
    """
    if rules is None:
        return settings
    if settings.brokers:
        _check_examples_topic(settings, rules)
        if "queries_topic" not in settings.model_fields_set:
            check_queries_topic(settings, rules)
    elif settings.examples_topic != rules.examples_topic:  # the embedded log has only one
        settings = settings.model_copy(update={"former_examples_topic": rules.examples_topic})
    given, kept = settings.model_fields_set, {"exclude_fields"}
    kept |= FIELD_RULES if rules.include_fields and "include_fields" not in given else set()
    kept |= {"task"} if given.isdisjoint({*CLASS_RULES, "class_of_interest", "costs"}) else set()
    kept |= {"keep_examples", "outcome_default"} if settings.keep_examples is None else set()
    kept |= {"decisions_topic"} if rules.decisions_topic else set()
    given = given - {"keep_examples"}
    return settings.model_copy(update=rules.model_dump(include=kept - given))


def check_replica(settings: Settings, rules: Rules) -> None:
    """Raises SettingsError if rules that came after a replica's start do not let it go on."""
    _check_examples_topic(settings, rules)
    if rules.decisions_topic and "decisions_topic" not in settings.model_fields_set:
        raise SettingsError(
            f"the deployment now publishes decisions to {rules.decisions_topic}, and this "
            "replica's examples would get none; start this replica again, and it will follow"
        )


def check_queries_topic(settings: Settings, rules: Rules) -> None:
    """Raises SettingsError if examples would go where the deployment does not look for them."""
    if rules.queries_topic not in (None, settings.queries_topic):
        raise SettingsError(
            f"the deployment of {settings.labels_topic} does not use {settings.queries_topic}; set "
            f"queries_topic to {rules.queries_topic}, or name another deployment's labels_topic"
        )


def _check_examples_topic(settings: Settings, rules: Rules) -> None:
    if not Rules.of(settings).may_replace(rules):
        raise SettingsError(
            f"the topic {settings.labels_topic} belongs to the deployment that reads "
            f"{rules.examples_topic}, not {settings.examples_topic}. For a second deployment, set "
            "its own group, queries_topic, labels_topic and dead_letters_topic. To move this one, "
            f"set former_examples_topic to {rules.examples_topic}"
        )
