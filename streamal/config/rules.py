"""A deployment's rules: the settings that travel with its topics."""

from typing import Self

from pydantic import ConfigDict

from streamal.config.base import Section
from streamal.config.class_changes import ClassChange, with_class_changes
from streamal.config.learner import TaskName
from streamal.config.settings import Settings
from streamal.errors import SettingsError

CLASS_RULES = frozenset({"task", "classes", "class_aliases", "max_classes"})
FIELD_RULES = frozenset({"id_field", "include_fields", "exclude_fields", "show_fields"})


class Rules(Section):
    model_config = ConfigDict(extra="ignore")  # a later release may publish more

    examples_topic: str
    former_examples_topic: str | None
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
    class_changes: tuple[ClassChange, ...] = ()
    """These are no setting, and outlast the rules of each replica that starts."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(**settings.model_dump(include=set(cls.model_fields)))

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
    another examples topic.
    """
    if rules is None:
        return settings
    own = settings.model_fields_set & {"id_field", "examples_topic"}
    followed = rules.model_dump(exclude=own | {"class_changes"})
    followed["exclude_fields"] = (*rules.exclude_fields, *settings.exclude_fields)
    return with_class_changes(settings.model_copy(update=followed), rules.class_changes)


def for_replica(settings: Settings, rules: Rules | None) -> Settings:
    """A replica's settings become the rules, but no default changes the task, lifts an exclusion
    or deletes the kept examples.

    Raises SettingsError if the topics are another deployment's.
    """
    if rules is None:
        return settings
    if settings.brokers:
        check_examples_topic(settings, rules)
    elif settings.examples_topic != rules.examples_topic:  # the embedded log has only one
        settings = settings.model_copy(update={"former_examples_topic": rules.examples_topic})
    given, kept = settings.model_fields_set, {"exclude_fields"}
    kept |= FIELD_RULES if rules.include_fields and "include_fields" not in given else set()
    kept |= {"task"} if given.isdisjoint({*CLASS_RULES, "class_of_interest", "costs"}) else set()
    kept |= {"keep_examples", "outcome_default"} if settings.keep_examples is None else set()
    given = given - {"keep_examples"}
    return settings.model_copy(update=rules.model_dump(include=kept - given))


def check_examples_topic(settings: Settings, rules: Rules) -> None:
    if not Rules.of(settings).may_replace(rules):
        raise SettingsError(
            f"the topic {settings.labels_topic} belongs to the deployment that reads "
            f"{rules.examples_topic}, not {settings.examples_topic}. For a second deployment, set "
            "its own group, queries_topic, labels_topic and dead_letters_topic. To move this one, "
            f"set former_examples_topic to {rules.examples_topic}"
        )
