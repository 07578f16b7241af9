"""One object for each task: what a label is, and how it is checked, encoded and scored."""

from streamal.config.learner import LearnerSettings, TaskName
from streamal.learning.tasks.base import Task
from streamal.learning.tasks.classification import Classification
from streamal.learning.tasks.multilabel import Multilabel
from streamal.learning.tasks.regression import Regression

__all__ = ["Classification", "Multilabel", "Regression", "Task", "build_task"]

_TASKS: dict[TaskName, type[Task]] = {
    "classification": Classification,
    "regression": Regression,
    "multilabel": Multilabel,
}


def build_task(settings: LearnerSettings) -> Task:
    """A task that has met no label yet."""
    return _TASKS[settings.task](settings)
