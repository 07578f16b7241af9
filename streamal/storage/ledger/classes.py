"""Counts the classes in the ledger's answers, so that all replicas refuse the same labels."""

from collections import Counter
from contextlib import suppress

from streamal.config.learner import LearnerSettings
from streamal.errors import InputError
from streamal.learning.labels.items import Change
from streamal.learning.tasks import build_task
from streamal.messages import LabelValue
from streamal.storage.ledger.history import AnswerHistory


class ClassesInUse:
    """A discovered class counts toward `max_classes` only while some answer has it."""

    def __init__(self, settings: LearnerSettings, history: AnswerHistory) -> None:
        self._history = history
        self.count_under(settings)

    def count_under(self, settings: LearnerSettings) -> None:
        self.task = build_task(settings)
        self._uses: Counter[str] = Counter()
        for label, count in self._history.labels_in_use():
            self._add(label, count)

    def refusal(self, label: LabelValue | None) -> InputError | None:
        try:
            if label is not None:
                self.task.resolve(label)
        except InputError as error:
            return error
        return None

    def follow(self, change: Change) -> bool:
        """Count what has changed, and say whether that has made room for another class."""
        before = change.before.answers if change.before else ()
        after = change.after.answers if change.after else ()
        gone = [
            name
            for each in before
            if each not in after
            for name in self.task.classes_of(each.label)
        ]
        for each in after:
            if each.label is not None and each not in before:
                self._add(each.label, 1)
        if not gone:
            return False
        for name in gone:
            self._uses[name] -= 1
        unused = [name for name in dict.fromkeys(gone) if self._uses[name] <= 0]
        for name in unused:
            del self._uses[name]
            self.task.withdraw(name)
        return bool(unused)

    def _add(self, label: LabelValue, count: int) -> None:
        with suppress(InputError):  # a retraction can bring back an answer past the limit
            self.task.encode(label)
        for name in self.task.classes_of(label):
            self._uses[name] += count
