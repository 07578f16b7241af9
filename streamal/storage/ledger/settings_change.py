"""Brings a ledger to where a new replica with the present settings would get."""

import logging
from collections.abc import Callable
from dataclasses import replace

from streamal.config.rules import CLASS_RULES, FIELD_RULES
from streamal.config.settings import Settings
from streamal.errors import InputError
from streamal.learning.labels.items import Change
from streamal.learning.tasks import build_task
from streamal.storage.database import column, dump, load
from streamal.storage.ledger import unlabeled
from streamal.storage.ledger.store import Ledger
from streamal.storage.log import wire
from streamal.storage.log.base import JOINED

logger = logging.getLogger(__name__)


def adopt_fields(
    ledger: Ledger, settings: Settings, redact: wire.Redact, can_replay: Callable[[], bool]
) -> None:
    """Call within a transaction. `can_replay` says whether the topics have all their records."""
    fields = settings.model_dump(mode="json", include=set(FIELD_RULES))
    # Exclusions decide which examples are one item. A ledger of an earlier format has noted none,
    # and so is read again under today's rules for answers too.
    if ledger.fact("fields") != fields and any(ledger.offsets.values()):
        if can_replay():
            logger.info("reading the topics again, as the exclusions or the format have changed")
            start_again(ledger)
        else:
            _redact_items(ledger, redact)
        unlabeled.write(ledger, unlabeled.storable(ledger, unlabeled.read(ledger), redact))
        ledger.set_fact("needs_scrub", True)
    ledger.set_fact("fields", fields)


def start_again(ledger: Ledger) -> None:
    """Empty all that came from the topics. The ledger is partial until they have been read."""
    for table in column(ledger.sql, "SELECT name FROM sqlite_schema WHERE type = 'table'"):
        if table not in ("facts", "recent", "candidates") and not table.startswith("words"):
            ledger.sql.execute(f"DELETE FROM {table}")
    ledger.set_fact("is_partial", True)
    ledger.sql.execute("DELETE FROM facts WHERE name IN ('rules', 'dropped_labels')")
    for topic in JOINED:
        ledger.set_offset(topic, 0)


def _redact_items(ledger: Ledger, redact: wire.Redact) -> None:
    ledger.sql.execute("DELETE FROM embeddings")
    ledger.sql.create_function("redacted", 1, lambda text: dump(redact(load(text))))
    ledger.sql.execute("UPDATE copies SET example = redacted(example) WHERE example IS NOT NULL")
    for id in column(ledger.sql, "SELECT id FROM items"):
        if (item := ledger.get(id)) and item.example is not None:
            ledger.put(replace(item, example=redact(item.example)))


def adopt_classes(ledger: Ledger, settings: Settings) -> list[Change]:
    """Hold the labels that these classes refuse, and accept those that were held for them."""
    classes = settings.model_dump(mode="json", include=set(CLASS_RULES))
    if ledger.fact("classes") == classes:
        return []
    ledger.set_fact("classes", classes)
    task, verdicts = build_task(settings), dict[str | None, InputError | None]()
    for label, was_refused in ledger.history.labels():
        error = None
        try:
            task.encode(label)
        except InputError as refusal:
            error = refusal
        if error is not None or was_refused:
            verdicts[dump(label)] = error
    ids = sorted(ledger.history.set_verdicts(verdicts)) if verdicts else []
    if verdicts and (held := ledger.history.held()):
        logger.warning(
            "the classes have changed, and %d labels are held until their class is allowed", held
        )
    return list(map(ledger.recompute, ids))
