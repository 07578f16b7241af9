"""Whether the model is any good, and whether the stream has changed."""

from streamal.learning.book import Book, Item
from streamal.learning.classes import Classes
from streamal.learning.evaluation.drift import Drift
from streamal.learning.evaluation.quality import KEPT, Graded, Quality


class Monitor:
    """Grades each audit item against the prediction made when it was drawn."""

    def __init__(self, regression: bool) -> None:
        self.quality = Quality(regression)
        self.drift = Drift()

    def note(self, before: Item | None, after: Item | None, classes: Classes, now: float) -> None:
        old, new = _graded(before, classes), _graded(after, classes)
        if (item := after or before) is None or old == new:
            return
        self.quality.note(item.id, new)
        is_first_answer = old is None or old.truth is None
        if new is None or new.truth is None or new.prediction is None or not is_first_answer:
            return
        if isinstance(new.truth, str) or isinstance(new.prediction, str):
            self.drift.note_miss(float(new.truth != new.prediction), now)
        else:
            self.drift.note_distance(abs(new.truth - new.prediction), now)

    def restore(self, book: Book, classes: Classes) -> None:
        for item in book.audited(KEPT):
            self.quality.note(item.id, _graded(item, classes))


def _graded(item: Item | None, classes: Classes) -> Graded | None:
    if item is None or item.query is None or (audit := item.query.audit) is None:
        return None
    prediction, truth = classes.meaning(audit.prediction), classes.meaning(item.label)
    return Graded(item.query.asked_at, 1 / audit.probability, prediction, truth)
