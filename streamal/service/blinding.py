"""How much of an example, and of the model's opinion, a labeler gets to see."""

import hashlib

from pydantic import Field

from streamal.config.fields import FieldSettings
from streamal.config.settings import Settings
from streamal.errors import SettingsError
from streamal.learning.features.roles import Role, Roles
from streamal.messages import NONE_OF_THESE, Example, Message, Query, Target

MAX_RANKED_CLASSES = 100


class Guess(Message):
    prediction: Target
    probability: float | None
    interval: tuple[float, float] | None
    likeliest: list[str] = Field([], description="The predicted classes, then the others by chance")


def draw(id: str, purpose: str) -> float:
    """A number from 0 to 1 for an item, the same on every replica and at every look."""
    digest = hashlib.blake2b(id.encode(), digest_size=8, person=purpose.encode()).digest()
    return int.from_bytes(digest) / 2**64


class Blinding:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._roles = Roles(
            FieldSettings(exclude_fields=settings.hide_fields, label_field=settings.label_field)
        )
        if self._roles.role_by_settings(settings.id_field) is Role.EXCLUDED:
            raise SettingsError(
                f"hide_fields covers the id_field {settings.id_field}, but labelers see each id "
                "and answer by it; take another field as id_field, or narrow hide_fields"
            )

    def example(self, example: Example) -> Example:
        """Without its `hide_fields`."""
        return self._roles.redact(example) if self._settings.hide_fields else example

    def guess(self, query: Query) -> Guess | None:
        if not self._settings.show_guess or query.prediction is None or self._is_decoy(query):
            return None
        chances, prediction = query.probabilities, query.prediction
        predicted = prediction if isinstance(prediction, list | tuple) else [prediction]
        ranked = sorted(
            (name for name in chances if name != NONE_OF_THESE),
            key=lambda name: (name not in predicted, -chances[name]),
        )
        return Guess(
            prediction=prediction,
            probability=chances.get(prediction) if isinstance(prediction, str) else None,
            interval=query.interval,
            likeliest=ranked[:MAX_RANKED_CLASSES],
        )

    def query(self, query: Query) -> Query:
        """The same fields, with nothing in them that tells an audit item from the others."""
        if self._is_decoy(query):
            query = query.model_copy(
                update={"prediction": None, "probabilities": {}, "interval": None}
            )
        example = self.example(query.example)
        return query.model_copy(
            update={"example": example, "reason": "hidden", "score": 0.0, "seen_at": None}
        )

    def _is_decoy(self, query: Query) -> bool:
        """Audit items have no guess. As many other items hide theirs, so that none stands out."""
        audits = self._settings.audited
        return draw(query.id, "decoy") * (1 - audits) < audits
