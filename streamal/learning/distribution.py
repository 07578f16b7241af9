"""What a model predicts of a batch, before a task turns that into classes or numbers."""

from dataclasses import dataclass

from streamal.learning.arrays import Bools, Floats


@dataclass(frozen=True, slots=True)
class PredictiveDistribution:
    """One entry for each example. NaN marks a row that the model failed on."""

    probabilities: Floats | None = None
    """(rows, classes), for classification. There are no columns until a class is known."""
    values: Floats | None = None
    """(rows,), for regression."""
    spread: Floats | None = None
    """(rows,). Half the width of the 95% interval around `values`."""
    novelty: Floats | None = None
    """(rows,). From 0 to 1: a cheap guess at how unlike the labelled rows each row is."""
    is_multilabel: bool = False
    """Whether each class has a probability of its own, so that they need not sum to 1."""
    has_prior: Bools | None = None
    """(rows,). True where a prior was used, and so there is a prediction even with no label."""
    empty: Floats | None = None
    """(rows,). For several classes an example: the chance that it has none, once that is known."""

    @property
    def outputs(self) -> Floats:
        """The probabilities, or else the values as one column."""
        if self.probabilities is not None:
            return self.probabilities
        assert self.values is not None
        return self.values[:, None]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `probabilities` or of `values`, whichever is set."""
        return next(
            (each.shape for each in (self.probabilities, self.values) if each is not None), ()
        )
