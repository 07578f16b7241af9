"""Estimates in words. A share is a percentage, and a difference between shares is in points."""

from collections.abc import Iterator

from streamal.learning.evaluation.comparison import Promotion
from streamal.learning.evaluation.current_model import Evaluation
from streamal.learning.evaluation.rare_class import ClassOfInterest
from streamal.learning.tasks.estimates import Estimate
from streamal.service.status import Status

ITEMS = {"audits": "audit items", "outcomes": "outcomes", "labels": "labels"}


def describe(estimate: Estimate, *, is_share: bool) -> str:
    return _with_interval(estimate, ".1%" if is_share else ".4g")


def describe_difference(estimate: Estimate, *, is_share: bool) -> str:
    if is_share:
        return _with_interval(estimate, "+.1f", 100, " points")
    return _with_interval(estimate, "+.3g")


def describe_basis(today: Evaluation) -> str:
    if today.method == "served":
        return f"on the latest {today.estimate.count:,} audit items, as the stream is changing"
    return f"on {today.estimate.count:,} {ITEMS[today.graded_on]} that it has not learned from"


def describe_doubling(today: Evaluation) -> str:
    if (gain := today.doubling_gain) is None:
        return f"no forecast: {today.gain_reason or 'it is being worked out'}"
    if today.is_share:
        return f"twice as many should add {_with_interval(gain, '.1f', 100, ' points')}"
    return f"twice as many should lower the error by {_with_interval(gain, '.3g')}"


def describe_quality(status: Status) -> Iterator[tuple[str, str]]:
    """Lines with their headings. Each has a figure, or the reason why there is none."""
    quality, today, is_share = status.quality, status.evaluation, status.task != "regression"
    text = f"no figure, as {status.evaluation_reason}"
    if today:
        text = f"{describe(today.estimate, is_share=is_share)}, {describe_basis(today)}"
    yield "Accuracy" if is_share else "Mean error", f"today's model: {text}"
    text = f"no figure, as {quality.reason}"
    if served := quality.accuracy or quality.mean_absolute_error:
        text = f"{describe(served, is_share=is_share)}, from {served.count:,} audit items"
    yield "", f"as served in the past: {text}"
    if prior := quality.prior:
        yield "", f"your own model: {describe(prior, is_share=is_share)}, on the same items"
    if today:
        yield "More labels", describe_doubling(today)


def describe_class(report: ClassOfInterest) -> Iterator[str]:
    """A table for each model."""
    yield f"for {report.name}, from {report.cases:,} known cases"
    if report.reason:
        yield f"some figures are missing, as {report.reason}"
    for name, ranking in (("today's model", report.model), ("your own model", report.prior)):
        if ranking:
            average = ranking.average_precision
            yield name + (
                f": average precision {_with_interval(average, '.2f')}" if average else ""
            )
            yield f"  from  {'precision':<25}{'recall':<25}flagged"
            for row in ranking.cut_offs:
                shares = row.precision, row.recall, row.flagged
                cells = (describe(each, is_share=True) if each else "-" for each in shares)
                yield f"  {row.cut_off:<6}{''.join(f'{cell:<25}' for cell in cells).rstrip()}"


def describe_promotion(result: Promotion) -> str:
    measure = result.measure.replace("_", " ")
    text = (
        f"On {result.count:,} {ITEMS[result.graded_on]} that neither has learned, the {measure} "
        f"changes by {result.difference:+.3g} ({result.low:+.3g} to {result.high:+.3g})."
    )
    return text + " They need not be like the stream." * (result.graded_on == "labels")


def _with_interval(estimate: Estimate, style: str, factor: float = 1, unit: str = "") -> str:
    value, low, high = (
        format(factor * each, style) for each in (estimate.value, estimate.low, estimate.high)
    )
    return f"{value}{unit} ({low} to {high})"
