"""Ledgers agree, however the two topics interleave and whenever queries are compacted."""

import itertools
import json
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from streamal.config.settings import Settings
from streamal.messages import Label, Query
from streamal.storage.ledger.join import Join
from streamal.storage.ledger.store import Ledger
from streamal.storage.log import wire
from streamal.storage.log.base import JOINED, Topic
from streamal.storage.log.embedded import Stored

TTL = 1000.0


class World:
    """Two topics in memory, with a clock that ticks at each record."""

    def __init__(self, stack, folder):
        self.topics = {topic: [] for topic in JOINED}
        self.now = 1_800_000_000.0
        self._stack, self._folder, self._numbers = stack, folder, itertools.count()

    def replica(self, ledger=None, **settings):
        if ledger is None:
            folder = self._folder / str(next(self._numbers))
            folder.mkdir()
            ledger = self._stack.enter_context(closing(Ledger(folder)))
            ledger.sql.execute("PRAGMA synchronous = OFF")
        return Join(ledger, Settings(**settings))

    def write(self, topic, message):
        records = self.topics[topic]
        self.now += 1
        offset = records[-1].offset + 1 if records else 0
        records.append(Stored(topic.value, 0, offset, int(self.now * 1000), *message))

    def ask(self, id, fields, age=-0.5):
        times = {"seen_at": self.now - age, "asked_at": self.now + 1, "expires_at": self.now + TTL}
        query = Query(
            id=id, example=fields, prediction=None, probabilities={}, score=0, reason="x", **times
        )
        self.write(Topic.QUERIES, wire.query_record(query))

    def label(self, id, label, **fields):
        value = json.dumps({"id": id, "label": label, **fields}).encode()
        self.write(Topic.LABELS, (id.encode(), value, []))

    def read(self, join, topic, count=None):
        start = join.ledger.offsets[topic]
        if records := [each for each in self.topics[topic] if each.offset >= start][:count]:
            join.apply({topic: records}, {topic: records[-1].offset + 1})

    def settle(self, *joins):
        """Read everything and publish the repairs, until none are left."""
        for _ in range(5):
            for join, topic in itertools.product(joins, JOINED):
                self.read(join, topic)
            if not (repairs := [each for join in joins for each in join.retention.repairs()]):
                return
            for repair in repairs:
                self.write(Topic.QUERIES, repair)
        pytest.fail("the replicas keep repairing the topic")

    def purge(self, join):
        for tombstone in join.retention.purges(self.now):
            self.write(Topic.QUERIES, tombstone)

    def compact(self):
        last = {record.key: record for record in self.topics[Topic.QUERIES]}
        newest = self.topics[Topic.QUERIES][-1:]
        self.topics[Topic.QUERIES] = [
            record
            for record in self.topics[Topic.QUERIES]
            if last[record.key] is record and (record.value is not None or record in newest)
        ]

    def replayed(self, **settings):
        self.compact()
        join = self.replica(**settings)
        self.settle(join)
        return join


@contextmanager
def new_world():
    with ExitStack() as stack:
        yield World(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())))


@pytest.fixture
def world():
    with new_world() as world:
        yield world


def labels(join):
    return {item.id: (item.example["x"], item.label) for item in join.ledger.labelled()}


def contents(join):
    return {item.example["x"] for item in map(join.ledger.get, all_ids(join)) if item.example}


def all_ids(join):
    return [id for (id,) in join.ledger.sql.execute("SELECT id FROM items")]


ANSWERS = st.tuples(st.sampled_from(["a", "b", "stranger", None]), st.sampled_from(["ann", "bo"]))
EITHER = st.integers(0, 1)
STEPS = st.one_of(
    st.tuples(st.just("ask"), EITHER),
    st.tuples(st.just("teach"), EITHER, ANSWERS),
    st.tuples(st.just("answer"), ANSWERS),
    st.tuples(st.just("forget")),
    st.tuples(st.just("read"), EITHER, st.sampled_from(JOINED)),
    st.tuples(st.just("settle"), EITHER),
)
READS = st.lists(st.sampled_from(JOINED), max_size=30)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(STEPS, min_size=4, max_size=16), READS)
@example([("ask", 0), ("teach", 1, ("a", "ann")), ("teach", 0, ("b", "ann"))], [Topic.LABELS] * 2)
def test_any_interleaving_gives_the_same_labels_and_forgets_the_same(steps, reads):
    """One id is used for two contents by replicas that lag, and for two more after each forget."""
    with new_world() as world:
        replicas = [world.replica(classes="a,b") for _ in range(3)]
        forgotten = []
        for step in steps:
            names = [f"content {len(forgotten) + variant}." for variant in (0, 1)]
            match step:
                case "ask", variant:
                    world.ask("p", {"x": names[variant]})
                case "teach", variant, (label, labeler):
                    world.label("p", label, labeler=labeler, example={"x": names[variant]})
                case "answer", (label, labeler):
                    world.label("p", label, labeler=labeler)
                case "read", replica, topic:
                    world.read(replicas[replica], topic)
                case "settle", replica:
                    world.settle(replicas[replica])
                case _:
                    world.label("p", None, forget=True)
                    forgotten += names
        for topic in reads:
            world.read(replicas[2], topic, 1)
        world.settle(*replicas)

        replayed = world.replayed(classes="a,b")
        for join in replicas:
            assert labels(join) == labels(replayed)
            assert list(join.ledger.history.refusals(0, 99)) == list(
                replayed.ledger.history.refusals(0, 99)
            )
            assert contents(join).isdisjoint(forgotten)
        on_topic = b"".join(record.value or b"" for record in world.topics[Topic.QUERIES])
        assert not [name for name in forgotten if name.encode() in on_topic]


def test_compaction_does_not_move_an_answer_when_two_replicas_ask_one_id(world):
    live = world.replica()
    world.ask("p", {"x": "first"})
    world.ask("p", {"x": "second"})
    world.label("p", "a")
    world.settle(live)

    replayed = world.replayed()
    assert labels(replayed) == labels(live) == {"p": ("first", "a")}
    assert contents(replayed) == {"first", "second"}


def test_a_replica_that_saw_only_the_losing_content_is_set_right(world):
    crashed = world.replica()
    world.ask("p", {"x": "first"})
    world.ask("p", {"x": "second"})
    world.label("p", "a")
    world.read(crashed, Topic.QUERIES)
    misled = world.replayed()

    world.settle(crashed, misled)
    assert labels(misled) == labels(crashed) == {"p": ("first", "a")}


@pytest.mark.parametrize("first", JOINED)
def test_a_label_that_crosses_a_purge_keeps_its_example(world, first):
    live = world.replica()
    for id in "pq":
        world.ask(id, {"x": id})
    world.settle(live)
    world.now += 2 * TTL
    world.purge(live)
    world.label("p", "a")
    world.read(live, first)
    world.settle(live)
    with live.ledger.transaction():
        assert live.retention.delete_purged(world.now + 1) == 1

    for join in (live, world.replayed()):
        assert labels(join) == {"p": ("p", "a")}
        assert all_ids(join) == ["p"]


def test_a_purge_spares_what_is_labelled_held_or_asked_again(world):
    live = world.replica(classes="a,b")
    for id in "pqr":
        world.ask(id, {"x": id})
    world.label("p", "a")
    world.label("q", "stranger")
    world.settle(live)
    world.now += 2 * TTL
    world.ask("r", {"x": "r"})
    world.purge(live)
    assert [each.key for each in world.topics[Topic.QUERIES] if each.value is None] == [b"r"]
    world.settle(live)

    assert contents(world.replayed()) == {"p", "q", "r"}


def test_an_id_that_was_purged_can_name_new_content(world):
    live = world.replica()
    world.ask("p", {"x": "old"})
    world.settle(live)
    world.now += 2 * TTL
    world.purge(live)
    world.ask("p", {"x": "new"})
    world.label("p", "a")

    fresh = world.replica()
    world.settle(fresh)
    assert labels(fresh) == {"p": ("new", "a")}


def test_a_refused_label_overrides_nothing_and_counts_once_its_class_is_added(world):
    for id in "pqr":
        world.ask(id, {"x": id})
        world.label(id, "a", labeler="ann")
    world.label("p", "c", labeler="ann")
    world.label("q", "c", labeler="bo")
    world.label("q", "b", labeler="ann")
    world.label("r", "c", labeler="bo")
    world.label("r", None, labeler="bo")
    world.label("s", "c", example={"x": "s"})
    narrow = {"p": ("p", "a"), "q": ("q", "b"), "r": ("r", "a")}
    live = world.replayed(classes="a,b")
    assert labels(live) == narrow

    wide = narrow | {"p": ("p", "c"), "s": ("s", "c")}
    assert labels(world.replica(live.ledger, classes="a,b,c")) == wide
    assert labels(world.replayed(classes="a,b,c")) == wide
    assert labels(world.replica(live.ledger, classes="a,b")) == narrow


def test_the_class_past_the_limit_is_the_same_on_every_replica(world):
    for id in "pqr":
        world.label(id, f"class {id}", example={"x": id})
    live = world.replayed(max_classes=2)

    for join in (live, world.replica(live.ledger, max_classes=2)):
        assert list(labels(join)) == ["p", "q"]
        assert [each.cause for each in join.ledger.history.refusals(0, 9).values()] == [
            "too_many_classes"
        ]


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(JOINED), st.none() | st.binary(max_size=8), st.none() | st.binary())
def test_no_bytes_disturb_their_neighbours(topic, key, value):
    with new_world() as world:
        world.ask("p", {"x": "p"})
        world.write(topic, (key, value, [(wire.AUDIT, value), (wire.FORGOTTEN, None)]))
        world.label("p", "a")
        live = world.replica()
        world.settle(live)
        assert labels(live) == labels(world.replayed()) == {"p": ("p", "a")}


def test_a_failed_transaction_leaves_neither_items_nor_offsets(world):
    live = world.replica()
    world.write(Topic.LABELS, wire.label_record(Label(id="p", label="a", example={"x": "p"}), 0))
    world.label("q", "a", example={"x": "q" * 1_000_000})
    (pages,) = live.ledger.sql.execute("PRAGMA page_count").fetchone()
    live.ledger.sql.execute(f"PRAGMA max_page_count = {pages + 20}")

    with pytest.raises(Exception, match="is the disk full"):
        world.read(live, Topic.LABELS)
    assert (labels(live), live.ledger.offsets[Topic.LABELS]) == ({}, 0)


@pytest.mark.parametrize("fraction", [0.0000003, 0.0000007])
def test_an_answer_that_is_sent_again_keeps_its_time_and_its_item_stays_sampled(world, fraction):
    def send(label, received_at):
        world.write(Topic.LABELS, wire.label_record(label, received_at))
        world.read(join, Topic.LABELS)
        return join.ledger.get("a")

    join = world.replica()
    first = send(Label(id="a", label="yes", example={"x": 1}), world.now + fraction).answer
    again = first.as_label("a").model_copy(update={"sampled": True})
    assert send(again, world.now).answer == first._replace(is_sampled=True, is_taught=False)
    corrected = send(Label(id="a", label="no"), world.now)
    assert (corrected.label, corrected.is_sampled) == ("no", True)


IDS = st.sampled_from(["p", "q", "r", "s", "nul\0a", "nul\0b"])
MIXED = st.one_of(
    st.tuples(st.sampled_from(["ask", "ask late"]), IDS, EITHER),
    st.tuples(st.just("answer"), IDS, ANSWERS),
    st.tuples(st.sampled_from(["teach", "forget", "purge", "read"]), IDS, ANSWERS),
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(MIXED, min_size=8, max_size=30))
@example([("forget", "p", (None, "ann")), ("read", "p", None), ("ask late", "p", 0)])
def test_records_in_blocks_give_the_ledger_that_they_give_one_by_one(steps):
    with new_world() as world:
        in_blocks, one_by_one = (world.replica(max_classes=2) for _ in range(2))
        one_by_one.ledger.without_past = lambda *_, **__: set()
        for kind, id, value in [*steps, ("read", None, None)]:
            if kind == "ask":
                world.ask(id, {"x": value})
            elif kind == "ask late":
                world.ask(id, {"x": value}, age=100)
            elif kind == "purge":
                world.write(Topic.QUERIES, wire.tombstone(id))
            elif kind == "read":
                for join, topic in itertools.product((in_blocks, one_by_one), JOINED):
                    world.read(join, topic)
            else:
                more = {"teach": {"example": {"x": 0}}, "forget": {"forget": True}}.get(kind, {})
                world.label(id, value[0], labeler=value[1], **more)
        for table in ("items", "answers", "history", "repairs", "forgotten"):
            query = f"SELECT * FROM {table}"
            rows = [each.ledger.sql.execute(query).fetchall() for each in (in_blocks, one_by_one)]
            assert rows[0] == rows[1]
