"""The status and the grades in words. A difference between shares is in points."""

from collections.abc import Iterator

from streamal.learning.evaluation.comparison import Promotion
from streamal.learning.evaluation.current_model import Evaluation
from streamal.learning.evaluation.rare_class import ClassOfInterest
from streamal.learning.tasks.estimates import Estimate
from streamal.messages import to_iso
from streamal.service.status import Status
from streamal.storage.ledger.copies import LOST_NOTE

ITEMS = {"audits": "audit items", "outcomes": "outcomes", "labels": "labels"}
VERDICTS = {
    "better": "The {} better.",
    "worse": "The {} worse.",
    "unclear": "These labels do not tell the two apart.",
}
Lines = Iterator[tuple[str, str]]
"""Each with its heading, which is empty if it goes on from the line before."""


def status_lines(status: Status) -> Lines:
    yield "State", "; ".join(status.problems) or "ready"
    waiting = status.lag["examples"] or 0
    yield "Examples", f"{status.examples:,} scored by this replica, {waiting:,} waiting"
    yield "Queries", f"{status.queries:,}, of which {status.open_queries:,} are open"
    spend = f"{status.asked:,} asked of {status.budget_earned:,.0f} earned by this replica"
    yield "Budget", f"{status.budget}: {spend}"
    yield "Labels", f"{status.labels:,}"
    for count, what in (
        (status.unmatched_labels, "more for unknown ids; see `status --unmatched`"),
        (status.unmatched_outcomes, "of those are outcomes whose examples are not kept"),
        (status.lost_labels, f"more {LOST_NOTE}"),
        (status.held_labels, "more held, as their class is not allowed"),
    ):
        if count:
            yield "", f"{count:,} {what}"
    yield from _decision_lines(status)
    yield "Dead letters", f"{status.dead_letters:,}"
    yield "Model", f"{status.model}, version {status.model_version}, choosing by {status.strategy}"
    if status.pinned_version is not None:
        yield "", f"predictions come from the pinned version {status.pinned_version}"
    if tuning := status.fine_tuning:
        use = "it has a say" if tuning.is_consulted else "the frozen encoder serves alone"
        yield "Fine-tuning", f"on {tuning.labels:,} labels so far; {use}"
        if tuning.is_outdated:
            yield "", "it has learned a label that is gone, and is being tuned anew"
        if tuning.problem:
            yield "", f"the last round failed: {tuning.problem}"
    if classes := status.classes:
        yield "Classes", ", ".join(classes[:10]) + (f", … ({len(classes)})" if classes[10:] else "")
    yield from _quality_lines(status)
    if novelty := status.novelty:
        warning = "; a new kind of example is appearing" * novelty.is_rising
        yield "Novel", f"{novelty.share:.0%} of the latest examples{warning}"
    for drift in status.drift.latest[-1:]:
        yield "Drift", f"last seen at {to_iso(drift.at)[:19]}Z, in the {drift.source}"
    advice = [f"{field.name}: {field.suggestion}" for field in status.fields if field.suggestion]
    for note in advice + status.notes:
        yield "Note", note


def _decision_lines(status: Status) -> Lines:
    if decisions := status.decisions:
        total, is_share = sum(decisions.by.values()), status.task != "regression"
        shares = (f", {count / total:.1%} {name}" for name, count in decisions.by.items())
        yield "Decisions", f"{total:,} since this replica started{''.join(shares)}"
        yield "", f"{decisions.waiting:,} examples wait; {decisions.corrections:,} corrections"
        if decisions.audited:
            figure = describe(decisions.audited, is_share=is_share)
            yield "", f"{'accuracy' if is_share else 'mean error'} without people: {figure}"
    if limit := status.confidence:
        yield "Confident", f"{limit.share:.1%}, for an error of at most {limit.max_error:.1%}"
        if limit.error:
            figure = describe(limit.error, is_share=True)
            yield "", f"audited error: {figure}, measured against {limit.measured_against}"
        yield "", limit.note
    if llm := status.llm:
        calls = f"{llm.calls:,} calls, of which {llm.unread:,} named no label"
        yield "LLM", f"{calls}; {llm.failures:,} failed attempts"
        tokens = f"{llm.input_tokens:,} tokens in and {llm.output_tokens:,} out"
        yield "", f"{tokens}; {llm.waiting:,} calls in line"
        if llm.problem:
            yield "", f"the latest call failed: {llm.problem}"


def _quality_lines(status: Status) -> Lines:
    """Each has a figure, or the reason why there is none."""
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
    if status.class_of_interest:
        for number, line in enumerate(describe_class(status.class_of_interest)):
            yield "" if number else "Cut-offs", line
        none = "none, as `costs` decide or the audits do not show `min_precision` yet"
        yield "", f"in use: {none if status.class_cutoff is None else f'{status.class_cutoff:.3g}'}"


def evaluation_lines(evaluation: Evaluation) -> Iterator[str]:
    is_share = evaluation.is_share
    yield f"{evaluation.caption} {describe_basis(evaluation)} (95% intervals)"
    yield f"  Today's model   {describe(evaluation.estimate, is_share=is_share)}"
    if other := evaluation.against:
        yield f"  Other settings  {describe(other.estimate, is_share=is_share)}"
        yield f"  Difference      {describe_difference(other.difference, is_share=is_share)}"
        yield VERDICTS[other.verdict].format("other settings are")
    if evaluation.graded_on == "labels":
        yield "Too few audit items have an answer. Other labels need not be like the stream."
    if evaluation.curve:
        yield "\nLearning curve"
    for point in evaluation.curve:
        yield f"  {point.labels:>7,} labels  {describe(point, is_share=is_share)}"
    yield f"More labels: {describe_doubling(evaluation)}."
    if evaluation.class_of_interest:
        yield "\nCut-offs " + "\n".join(describe_class(evaluation.class_of_interest))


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
    text += " They need not be like the stream." * (result.graded_on == "labels")
    return f"{text}\n{VERDICTS[result.verdict].format('new model is')}"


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


def _with_interval(estimate: Estimate, style: str, factor: float = 1, unit: str = "") -> str:
    value, low, high = (
        format(factor * each, style) for each in (estimate.value, estimate.low, estimate.high)
    )
    return f"{value}{unit} ({low} to {high})"
