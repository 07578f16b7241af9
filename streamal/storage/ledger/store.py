"""The label store in SQLite: the items, and some facts about the ledger itself."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from streamal.learning.labels.answers import Answer, latest_answers
from streamal.learning.labels.ids import CONTENT_ID, base_id, content_key, variant_id
from streamal.learning.labels.items import Change, Item
from streamal.learning.labels.store import Embeddings, LabelStore
from streamal.messages import Audit, Example, Label, Query
from streamal.storage.database import column, connect, dump, load, scrub, transaction
from streamal.storage.ledger.copies import Copies
from streamal.storage.ledger.forgotten import Forgotten
from streamal.storage.ledger.history import AnswerHistory
from streamal.storage.ledger.schema import STEPS
from streamal.storage.ledger.words import erase_words
from streamal.storage.log.base import JOINED, StorageError, Topic, UnavailableError
from streamal.storage.state import LEDGER_FILE

_SELECT_ITEMS = """
SELECT items.id, example, seen_at, query, audit,
    answers.label, labeler, at, source, confidence, is_taught, is_sampled, note
FROM items LEFT JOIN answers ON answers.id = items.id
"""
_LABELLED = "items.label IS NOT NULL AND example IS NOT NULL"
_UNMATCHED = "items.label IS NOT NULL AND example IS NULL"
_OUTCOME = "EXISTS (SELECT 1 FROM answers WHERE id = items.id AND source = 'outcome')"
_QUERY_FIELDS = [
    name for name in Query.model_fields if name not in ("id", "example", "audit", "traffic")
]
_IDS_AT_ONCE = 500
_VARIANT_OF = "id > ?1 || '~' AND id < ?1 || '~g'"


class Counts(NamedTuple):
    queries: int
    labels: int
    unmatched_labels: int
    unmatched_outcomes: int
    lost_labels: int


class Ledger(LabelStore):
    """Not thread-safe. Other connections may read the file while it is being written."""

    def __init__(
        self, directory: Path, *, read_only: bool = False, may_be_partial: bool = False
    ) -> None:
        self.path = directory / LEDGER_FILE
        if read_only and not self.path.exists():
            raise StorageError(f"there is no ledger in {directory}; name another with --state-dir")
        self._is_read_only = read_only
        self.sql = connect(self.path, STEPS, read_only=read_only)
        # What a power cut takes from the ledger is read from the log again.
        self.sql.execute("PRAGMA synchronous = NORMAL")
        self.history, self.forgotten = AnswerHistory(self.sql), Forgotten(self.sql)
        self.copies = Copies(self.sql)
        if read_only and not may_be_partial and self.is_partial:
            self.close()
            raise UnavailableError(
                f"the ledger in {directory} is incomplete, as its replica has not finished reading "
                "the topics; let it start, or on Kafka export with --brokers"
            )

    def transaction(self) -> AbstractContextManager[None]:
        return transaction(self.sql, self.path)

    def scrub(self) -> bool:
        with self.transaction():
            erase_words(self.sql)
        return scrub(self.sql, self.path)

    def close(self) -> None:
        self.sql.close()

    # Facts about the ledger itself

    def fact(self, name: str, default: Any = None) -> Any:
        found = column(self.sql, "SELECT value FROM facts WHERE name = ?", name)
        return load(found[0]) if found else default

    def set_fact(self, name: str, value: Any) -> None:
        self.sql.execute("REPLACE INTO facts VALUES (?, ?)", (name, dump(value)))

    @property
    def offsets(self) -> dict[Topic, int]:
        """Where reading goes on."""
        return {topic: self.fact(f"{topic.value}_offset", 0) for topic in JOINED}

    def set_offset(self, topic: Topic, offset: int) -> None:
        self.set_fact(f"{topic.value}_offset", offset)

    @property
    def is_empty(self) -> bool:
        tables = ("items", "history", "forgotten")
        return not any(column(self.sql, f"SELECT 1 FROM {table} LIMIT 1") for table in tables)

    @property
    def is_partial(self) -> bool:
        """Whether it is new or was emptied, and has not caught up with the topics since."""
        return bool(self.fact("is_partial", self.is_empty and not self.fact("identity")))

    @property
    def size(self) -> int:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(column(self.sql, query)[0])

    # One item

    def get(self, id: str) -> Item | None:
        rows = self.sql.execute(f"{_SELECT_ITEMS} WHERE items.id = ? ORDER BY place", (id,))
        return _item(found) if (found := rows.fetchall()) else None

    def put(self, item: Item) -> None:
        self.put_examples([item])
        self.put_answers([item])

    def delete(self, id: str) -> None:
        for table in ("items", "answers", "embeddings"):
            self.sql.execute(f"DELETE FROM {table} WHERE id = ?", (id,))

    def answer_history(self, id: str) -> list[Answer]:
        """If the id was forgotten and then reused, only the answers given since it was reused."""
        answers = self.history.accepted(id)
        if self.forgotten.get(id) is None:
            return answers
        asked_at = column(self.sql, "SELECT asked_at FROM items WHERE id = ?", id)
        known_at = [at for at in (*asked_at, self.history.first_taught_at(id)) if at is not None]
        return [each for each in answers if known_at and each.at >= min(known_at)]

    def recompute(self, id: str, base: Item | None = None) -> Change:
        """Work out an item's answers from its history. `base` gives its example and query."""
        before = self.get(id)
        answers = latest_answers(self.answer_history(id))
        item = replace(base or before or Item(id), answers=answers)
        if item.example is None and not self.history.has_any(id):
            self.delete(id)
            return Change(before, None)
        self.put(item)
        return Change(before, item)

    def is_forgotten(self, id: str, seen_at: float) -> bool:
        erasure = self.forgotten.get(id)
        return erasure is not None and seen_at <= erasure.at

    # Items that share an id

    def family(self, id: str) -> list[str]:
        """The id, and each `id~hash` beside it."""
        variants = column(self.sql, f"SELECT id FROM items WHERE {_VARIANT_OF}", id)
        return [id, *(each for each in variants if base_id(each) == base_id(id))]

    def latest_variant_asked(self, id: str, by: float) -> Item | None:
        """The `id~hash` that was last asked about, up to that time."""
        latest = f"""SELECT seq FROM items WHERE {_VARIANT_OF} AND +asked_at <= ?2
            ORDER BY +asked_at DESC, id LIMIT 1"""
        found = next(self._items(f"seq = ({latest}) ORDER BY seq", id, by), None)
        return found if found and base_id(found.id) == base_id(id) else None

    def ids_with_content(self, id: str, example: Example) -> list[str]:
        """The items that have an id made from their content, and now hold this example.

        An id stays as it was made, even once a field that went into it is excluded.
        """
        query = "SELECT id FROM items WHERE content_key = ? ORDER BY seq"
        return column(self.sql, query, content_key(id, example))

    def variant_for(self, id: str, example: Example) -> str:
        known = (each for each in self.ids_with_content(id, example) if each.startswith(f"{id}~"))
        return next(known, None) or variant_id(id, example)

    # Many items

    def put_examples(self, items: Iterable[Item]) -> None:
        """Store the items' examples and queries, and leave their answers as they are."""
        self.sql.executemany(
            """INSERT INTO items
            (id, example, seen_at, content_key, query, asked_at, expires_at, audit)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (id) DO UPDATE SET example = ?2,
            seen_at = ?3, content_key = ?4, query = ?5, asked_at = ?6, expires_at = ?7,
            audit = ?8""",
            [(*_example_cells(item), *_query_cells(item.query)) for item in items],
        )

    def put_answers(self, items: Sequence[Item]) -> None:
        """Replace the answers of items that are stored already."""
        labels = [(item.answer and dump(item.answer.label), item.id) for item in items]
        self.sql.executemany("UPDATE items SET label = ? WHERE id = ?", labels)
        self.sql.executemany("DELETE FROM answers WHERE id = ?", [(item.id,) for item in items])
        self.sql.executemany(
            """INSERT INTO answers
            (id, place, label, labeler, at, source, confidence, is_taught, is_sampled, note)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            [
                (item.id, place, dump(answer.label), *answer[1:])
                for item in items
                for place, answer in enumerate(item.answers)
            ],
        )

    def items(self, ids: Iterable[str]) -> list[Item]:
        ids = list(ids)
        found = {
            item.id: item
            for marks, part in _parts(ids)
            for item in self._items(f"items.id IN ({marks}) ORDER BY items.id", *part)
        }
        return [found[id] for id in ids if id in found]

    def without_past(self, ids: Sequence[str], *, or_item: bool = False) -> set[str]:
        """The ids that no answer, order to forget or repair has named, and that are no variant.

        With `or_item`, they have no item either.
        """
        named = ["history WHERE id", "forgotten WHERE id", "repairs WHERE id"]
        named += ["history WHERE sent_to != id AND sent_to", *["items WHERE id"] * or_item]
        checks = " AND ".join(f"NOT EXISTS (SELECT 1 FROM {each} = column1)" for each in named)
        return {
            id
            for marks, part in _parts(ids)
            for id in column(self.sql, f"SELECT * FROM (VALUES {marks}) WHERE {checks}", *part)
            if "~" not in id
        }

    def labelled_ids(self) -> list[str]:
        return column(self.sql, f"SELECT id FROM items WHERE {_LABELLED} ORDER BY seen_at, seq")

    def machine_answered_ids(self) -> list[str]:
        return column(
            self.sql, "SELECT id FROM answers WHERE source = 'machine' GROUP BY id ORDER BY max(at)"
        )

    def outcome_ids(self) -> list[str]:
        query = "SELECT DISTINCT id FROM answers WHERE source = 'outcome' OR is_sampled"
        return column(self.sql, query)

    def asked_since(self, time: float) -> Iterable[Item]:
        return self._items("asked_at >= ? ORDER BY asked_at, seq", time)

    def asked_ids(self, limit: int) -> list[str]:
        query = "SELECT id FROM items WHERE asked_at IS NOT NULL ORDER BY asked_at DESC LIMIT ?"
        return column(self.sql, query, limit)[::-1]

    def audited(self, limit: int) -> Iterable[Item]:
        latest = "SELECT seq FROM items WHERE audit IS NOT NULL ORDER BY asked_at DESC LIMIT ?"
        return self._items(f"seq IN ({latest}) ORDER BY asked_at, seq", limit)

    def labelled(self) -> Iterator[Item]:
        return self._items(f"{_LABELLED} ORDER BY seen_at, seq")

    def unmatched(self, limit: int) -> list[Label]:
        """The latest labels for ids that were never asked about."""
        latest = f"SELECT seq FROM items WHERE {_UNMATCHED} ORDER BY seq DESC LIMIT ?"
        return [
            answer.as_label(item.id)
            for item in self._items(f"seq IN ({latest}) ORDER BY seq DESC", limit)
            if (answer := item.answer)
        ]

    def unmatched_ids(self) -> list[str]:
        return column(self.sql, f"SELECT id FROM items WHERE {_UNMATCHED}")

    def counts(self) -> Counts:
        kinds = ("asked_at IS NOT NULL", _LABELLED, _UNMATCHED, f"{_UNMATCHED} AND {_OUTCOME}")
        query = "SELECT count(*) FROM items WHERE "
        counts = [column(self.sql, query + kind)[0] for kind in kinds]
        return Counts._make([*counts, self.copies.lost()])

    def embeddings(self, ids: Sequence[str]) -> Embeddings:
        query = """SELECT id, text_key, vector FROM embeddings
            WHERE id IN (SELECT value FROM json_each(?))"""
        rows = self.sql.execute(query, (dump(ids),)) if ids else ()
        return {id: (key, np.frombuffer(vector, "<f4")) for id, key, vector in rows}

    def put_embeddings(self, embeddings: Embeddings) -> None:
        """Passes over the items that have been erased meanwhile."""
        query = "REPLACE INTO embeddings SELECT id, ?, ? FROM items WHERE id = ?"
        rows = [(key, each.astype("<f4").tobytes(), id) for id, (key, each) in embeddings.items()]
        if rows and not self._is_read_only:
            with self.transaction():
                self.sql.executemany(query, rows)

    def _items(self, clause: str, *values: object) -> Iterator[Item]:
        rows = self.sql.execute(f"{_SELECT_ITEMS} WHERE {clause}, place", values)
        return (_item(list(group)) for _, group in groupby(rows, itemgetter(0)))


def _parts(ids: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """Runs of ids, each with its placeholders. `json_each` would cut an id at a null character."""
    for start in range(0, len(ids), _IDS_AT_ONCE):
        part = ids[start : start + _IDS_AT_ONCE]
        yield ", ".join(["(?)"] * len(part)), part


def _example_cells(item: Item) -> tuple[object, ...]:
    id, example = item.id, item.example
    is_derived = base_id(id) != id or CONTENT_ID.fullmatch(id)
    key = content_key(id, example) if is_derived and example is not None else None
    return id, dump(example), item.seen_at, key


def _query_cells(query: Query | None) -> tuple[object, ...]:
    if query is None:
        return (None,) * 4
    fields = {name: getattr(query, name) for name in _QUERY_FIELDS}
    return dump(fields), query.asked_at, query.expires_at, dump(query.audit)


def _item(rows: Sequence[sqlite3.Row]) -> Item:
    """Build an item from its rows: one for each answer, or one without any."""
    id, example_text, seen_at, query_text, audit = rows[0][:5]
    example, query = load(example_text), None
    if fields := load(query_text):
        fields["interval"] = fields["interval"] and tuple(fields["interval"])
        audit = audit and Audit.model_validate_json(audit)
        query = Query.unchecked(id=id, example=example, audit=audit, **fields)
    answers = tuple(Answer(load(row[5]), *row[6:]) for row in rows if row[7] is not None)
    return Item(id, example, seen_at, query, answers)
