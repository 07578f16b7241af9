"""A saved model that serves a deployment, under the deployment's settings."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np

from streamal.config.learner import LearnerSettings
from streamal.errors import InputError, SettingsError
from streamal.learning.cutoffs import Cutoffs
from streamal.learning.features.roles import Role, Roles
from streamal.learning.predictions import Predictions
from streamal.learning.saved_model import SavedModel, load
from streamal.learning.tasks import build_task
from streamal.messages import Example

_UNSEEN = (Role.EXCLUDED, Role.UNLISTED, Role.SHOWN, Role.LABEL)


class PinnedModel:
    """Raises SettingsError if the model cannot follow the settings."""

    def __init__(self, settings: LearnerSettings, saved: SavedModel | None = None) -> None:
        assert settings.pinned_model is not None
        self._path, self._roles = settings.pinned_model, Roles(settings)
        self.saved = saved = saved or load(self._path, settings.field_encoders)
        self.version = saved.version
        if saved.task.name != settings.task:
            self._refuse(f"is for {saved.task.name}, not {settings.task}")
        for field in saved.fields:
            if (role := self._roles.role_by_settings(field)) in _UNSEEN:
                self._refuse(f"reads the field {field}, which is {role.value}")
        try:
            build_task(settings).check(saved.task.classes)
        except InputError as error:
            self._refuse(f"predicts other classes: {error}")
        if not (settings.costs or settings.class_of_interest):
            # Without a cut-off for its class of interest, a saved model decided by its costs.
            rule = saved.rule
            own = {"class_of_interest": rule.class_of_interest, "min_precision": rule.min_precision}
            own = own if rule.class_cutoff is not None else {}
            settings = settings.model_copy(update=own or {"costs": saved.settings.costs})
        self.task = build_task(settings)
        for name in saved.task.classes:
            self.task.encode(name)
        self._merging = np.array(
            [np.isin(self.task.classes, self.task.classes_of(name)) for name in saved.task.classes]
        )
        """(saved classes, present classes). True where the one now goes by the other's name."""
        self.cutoffs = Cutoffs(settings, self.version)
        self.cutoffs.resume(saved.rule, saved.audits)

    def check_classes(self, labelled: Collection[str]) -> None:
        """Classes that are not declared show in the labels, which must share one with the model."""
        if len(labelled) > 1 and set(labelled).isdisjoint(self.task.classes):
            names = (", ".join(list(each)[:10]) for each in (self.task.classes, labelled))
            self._refuse("predicts {}, but the labels are {}".format(*names))

    def predict(self, examples: Sequence[Example], ids: Sequence[str | None]) -> Predictions:
        predictions = self.saved.predict(list(map(self._roles.redact, examples)), ids)
        distribution = predictions.distribution
        if (shares := distribution.probabilities) is not None and shares.size:
            merged = np.minimum(shares @ self._merging, 1)
            distribution = replace(distribution, probabilities=merged)
        rule, has_labels = self.cutoffs.rule, predictions.has_labels
        return Predictions(
            distribution,
            self.task,
            ids,
            self.version,
            has_labels=has_labels,
            rule=rule,
            novelty=predictions.measure_novelty,
        )

    def _refuse(self, reason: str) -> NoReturn:
        raise SettingsError(
            f"the pinned_model {self._path} {reason}; pin a model that was saved under these "
            "settings, or change them"
        )
