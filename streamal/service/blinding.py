"""How much of the model's opinion a labeler gets to see."""

import hashlib

from streamal.config.settings import Settings
from streamal.messages import Message, Query, Target


class Guess(Message):
    prediction: Target
    probability: float | None
    interval: tuple[float, float] | None


def draw(id: str, purpose: str) -> float:
    """A number from 0 to 1 for an item, the same on every replica and at every look."""
    digest = hashlib.blake2b(id.encode(), digest_size=8, person=purpose.encode()).digest()
    return int.from_bytes(digest) / 2**64


def guess_to_show(query: Query, settings: Settings) -> Guess | None:
    """Audit items carry no guess. So that this does not mark them, as many others show none."""
    audits = settings.audit_share
    is_decoy = draw(query.id, "decoy") * (1 - audits) < audits
    if not settings.show_guess or query.prediction is None or is_decoy:
        return None
    probability = query.probabilities.get(str(query.prediction))
    return Guess(prediction=query.prediction, probability=probability, interval=query.interval)
