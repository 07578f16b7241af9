"""Every Prometheus metric. All but the histograms are read from the status at each scrape."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple, get_args

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamal.inputs.records import CAUSES
from streamal.learning.tasks.estimates import Estimate
from streamal.messages import Decider
from streamal.service.status import LanguageModelReport, Status

MOST_NAMES = 100
"""Classes and fields come from the stream, so only this many of each get their own series."""
OTHER = "(other)"
UNBOUNDED = ("class", "field")

Values = Mapping[tuple[str, ...], float | None]
"""By label values. None is a value that is not known, and gives no sample."""


class Reading(NamedTuple):
    name: str
    help: str
    read: Callable[[Status], float | Values | None]
    labels: tuple[str, ...] = ()

    @property
    def is_counter(self) -> bool:
        return self.name.endswith("_total")


def _by(values: Mapping[str, float | None]) -> Values:
    return {(name,): value for name, value in values.items()}


def _counts(known: Iterable[str], counts: Mapping[str, int]) -> Values:
    """A series that starts at 0 shows its first rise in `rate`."""
    return _by(dict.fromkeys(known, 0) | dict(counts))


def _bounds(estimate: Estimate | None) -> Values:
    if estimate is None:
        return {}
    return _by({"estimate": estimate.value, "low": estimate.low, "high": estimate.high})


def _by_class(status: Status, measure: Literal["precision", "recall"]) -> Values:
    return {
        (name, *bound): value
        for name, quality in status.quality.classes.items()
        for bound, value in _bounds(getattr(quality, measure)).items()
    }


def _today(status: Status, *, is_share: bool) -> Values:
    today = status.evaluation
    return _bounds(today.estimate) if today and today.is_share == is_share else {}


def _llm(status: Status) -> LanguageModelReport:
    return status.llm or LanguageModelReport()


def _calls(status: Status) -> Values:
    llm = _llm(status)
    return _by({"label": llm.calls - llm.unread, "unread": llm.unread, "failed": llm.failures})


def _decided(status: Status) -> Values:
    return _counts(get_args(Decider), status.decisions.by) if status.decisions else {}


def _decision_error(status: Status) -> Values:
    if not (status.decisions and (right := status.decisions.audited) and status.classes):
        return {}
    return _by({"estimate": 1 - right.value, "low": 1 - right.high, "high": 1 - right.low})


def _oldest_age(status: Status) -> float:
    return 0 if status.oldest_open_at is None else max(time.time() - status.oldest_open_at, 0)


READINGS = (
    Reading("ready", "1 while /readyz passes", lambda s: s.ready),
    Reading("examples_total", "Examples scored by this replica", lambda s: s.examples),
    Reading(
        "consumer_lag_records",
        "Records not read yet; for examples, on this replica's partitions",
        lambda s: _by(s.lag),
        ("topic",),
    ),
    Reading(
        "assigned_partitions",
        "Partitions of the examples topic that this replica reads",
        lambda s: s.partitions,
    ),
    Reading(
        "dead_letters_total",
        "Examples and labels that this replica refused",
        lambda s: _counts(CAUSES, s.dead_letters_by_cause),
        ("cause",),
    ),
    Reading(
        "field_missing_ratio",
        "Share of recent examples that lack a field which the model uses",
        lambda s: _by(s.missing),
        ("field",),
    ),
    Reading(
        "predictions_total",
        "Examples by predicted class",
        lambda s: _counts(s.classes, s.predictions),
        ("class",),
    ),
    Reading(
        "novel_ratio",
        "Share of the latest examples that are novel, or likely to fit no class",
        lambda s: s.novelty.share if s.novelty else None,
    ),
    Reading(
        "novel_alerts_total",
        "Times that a new kind of example has appeared",
        lambda s: s.novelty.alerts if s.novelty else 0,
    ),
    Reading("threshold", "Score above which an example is asked about", lambda s: s.threshold),
    Reading(
        "queries_total", "Labels that this replica asked for within the budget", lambda s: s.asked
    ),
    Reading(
        "budget_earned_queries_total",
        "Queries that the budget allowed for, less what a full queue held back",
        lambda s: s.budget_earned,
    ),
    Reading("open_queries", "The group's unanswered queries", lambda s: s.open_queries),
    Reading("max_open_queries", "The cap on unanswered queries", lambda s: s.max_open_queries),
    Reading("oldest_open_query_age_seconds", "Age of the oldest open query, or 0", _oldest_age),
    Reading(
        "expired_queries_total",
        "The group's queries that expired unanswered",
        lambda s: s.expired_queries,
    ),
    Reading("decisions_total", "This replica's first decisions", _decided, ("decided_by",)),
    Reading(
        "decision_corrections_total",
        "Corrections that this replica published",
        lambda s: s.decisions.corrections if s.decisions else None,
    ),
    Reading(
        "undecided_examples",
        "The group's examples that wait for a decision",
        lambda s: s.decisions.waiting if s.decisions else None,
    ),
    Reading(
        "decision_error_ratio",
        "Error of the decisions had no person made any, on audit items, with its 95% interval",
        _decision_error,
        ("bound",),
    ),
    Reading(
        "confident_ratio",
        "Share of this replica's recent predictions that are confident",
        lambda s: s.confidence.share if s.confidence else None,
    ),
    Reading(
        "confident_error_ratio",
        "Error of the confident predictions, on audit items, with its 95% interval",
        lambda s: _bounds(s.confidence.error if s.confidence else None),
        ("bound",),
    ),
    Reading(
        "max_error_ratio",
        "The setting max_error",
        lambda s: s.confidence.max_error if s.confidence else None,
    ),
    Reading("llm_calls_total", "This replica's calls to the language model", _calls, ("result",)),
    Reading(
        "llm_tokens_total",
        "Tokens of this replica's calls, as the server counts them",
        lambda s: _by({"input": _llm(s).input_tokens, "output": _llm(s).output_tokens}),
        ("kind",),
    ),
    Reading("labels", "Items that have a label now", lambda s: s.labels),
    Reading(
        "unmatched_labels",
        "Labels held for ids that were never asked about",
        lambda s: s.unmatched_labels,
    ),
    Reading("unmatched_outcomes", "Outcomes that found no example", lambda s: s.unmatched_outcomes),
    Reading("ledger_size_bytes", "Size of this replica's ledger", lambda s: s.ledger_bytes),
    Reading(
        "model_version",
        "Names the labels and settings that the model reflects",
        lambda s: s.model_version,
    ),
    Reading("model_relearning", "1 while a new model is being learned", lambda s: s.relearning),
    Reading(
        "model_failures_total",
        "Examples that the model could not score",
        lambda s: s.model_failures,
    ),
    Reading(
        "audit_accuracy_ratio",
        "Accuracy as served, on audit items, with its 95% interval",
        lambda s: _bounds(s.quality.accuracy),
        ("bound",),
    ),
    Reading(
        "audit_precision_ratio",
        "Precision on audit items, with its 95% interval",
        lambda s: _by_class(s, "precision"),
        ("class", "bound"),
    ),
    Reading(
        "audit_recall_ratio",
        "Recall on audit items, with its 95% interval",
        lambda s: _by_class(s, "recall"),
        ("class", "bound"),
    ),
    Reading(
        "audit_mean_absolute_error",
        "Regression error as served, on audit items, with its 95% interval",
        lambda s: _bounds(s.quality.mean_absolute_error),
        ("bound",),
    ),
    Reading("audit_answers", "Answered audit items in the estimates", lambda s: s.quality.answered),
    Reading(
        "audit_response_ratio",
        "Share of recent audit items that were answered",
        lambda s: s.quality.response_rate,
    ),
    Reading(
        "model_accuracy_ratio",
        "Accuracy of this replica's model today, on audit items that it has not learned from",
        lambda s: _today(s, is_share=True),
        ("bound",),
    ),
    Reading(
        "model_mean_absolute_error",
        "Regression error of this replica's model today, on the same kind of items",
        lambda s: _today(s, is_share=False),
        ("bound",),
    ),
    Reading(
        "doubling_gain",
        "What twice the labels should add to accuracy, or take off the regression error",
        lambda s: _bounds(s.evaluation.doubling_gain if s.evaluation else None),
        ("bound",),
    ),
    Reading(
        "prior_accuracy_ratio",
        "Accuracy of the model in prior_field, on the audit items of the served figure",
        lambda s: _bounds(s.quality.accuracy and s.quality.prior),
        ("bound",),
    ),
    Reading(
        "prior_mean_absolute_error",
        "Regression error of the model in prior_field, on those items",
        lambda s: _bounds(s.quality.mean_absolute_error and s.quality.prior),
        ("bound",),
    ),
    Reading(
        "drifts_total",
        "Changes detected in the inputs, and rises in audited errors",
        lambda s: _by({"errors": s.drift.errors, "inputs": s.drift.inputs}),
        ("source",),
    ),
)


class Metrics:
    """A private registry. `status` is called at each scrape, from the scraping thread."""

    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status
        self._names: dict[str, set[str]] = {label: set() for label in UNBOUNDED}
        self._lock = threading.Lock()
        self.registry = CollectorRegistry()
        self.batch_seconds = Histogram(
            "streamal_batch_duration_seconds",
            "Time to score one batch of examples and have its results confirmed",
            buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30),
            registry=self.registry,
        )
        self.label_wait_seconds = Histogram(
            "streamal_label_wait_seconds",
            "Time from one of the group's queries to its first answer",
            buckets=(1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 86400, 3 * 86400, 604800),
            registry=self.registry,
        )
        self.decision_wait_seconds = Histogram(
            "streamal_decision_wait_seconds",
            "Time until an example that was passed on got its decision from this replica",
            buckets=(0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 900, 3600, 4 * 3600, 86400),
            registry=self.registry,
        )
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        for reading in READINGS:
            kind = CounterMetricFamily if reading.is_counter else GaugeMetricFamily
            family = kind(f"streamal_{reading.name}", reading.help, labels=reading.labels)
            for labels, value in self._samples(reading, status).items():
                family.add_metric(labels, value)
            yield family

    def _samples(self, reading: Reading, status: Status) -> dict[tuple[str, ...], float]:
        """Names past the limit are summed under `OTHER` in a counter, and left out of a gauge."""
        values = reading.read(status)
        samples: dict[tuple[str, ...], float] = defaultdict(float)
        for labels, value in (values if isinstance(values, Mapping) else {(): values}).items():
            if value is None:
                continue
            if all(map(self._admit, reading.labels, labels)):
                samples[labels] += value
            elif reading.is_counter:
                samples[(OTHER,)] += value
        return samples

    def _admit(self, label: str, value: str) -> bool:
        """The first names keep their places, so that series do not come and go."""
        if (names := self._names.get(label)) is None:
            return True
        with self._lock:
            if len(names) < MOST_NAMES:
                names.add(value)
            return value in names
