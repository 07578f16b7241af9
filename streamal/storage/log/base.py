"""What the service needs of a log. Kafka and the embedded log both give it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import NamedTuple, Protocol

from streamal.config.log import LogSettings
from streamal.errors import StreamalError

MAX_MESSAGE_BYTES = 8 * 2**20
"""The largest record on a topic that streamal has created."""
FOLLOWED_AT_ONCE = 1000
"""The most records of one topic in a poll of queries and labels."""
SENT_AT_ONCE = 5000
"""Longer runs of messages are cut up, so that each part is confirmed in time."""

Headers = list[tuple[str, bytes]]
Clock = Callable[[], float]
"""Gives the Unix time. Timeouts do not follow it."""


class UnavailableError(StreamalError):
    """Trying again later may work. A send that raised this may still have been written."""


class StorageError(StreamalError):
    """Going on would lose data, or cannot work until somebody acts."""


class LostRecordsError(StorageError):
    """The log no longer holds what the ledger has read, or is yet to read."""


class Topic(Enum):
    EXAMPLES = "examples"
    QUERIES = "queries"
    LABELS = "labels"
    DEAD_LETTERS = "dead_letters"
    PREDICTIONS = "predictions"
    DECISIONS = "decisions"


JOINED = (Topic.QUERIES, Topic.LABELS)
"""The two topics that every replica reads whole. Each has one partition."""


def topic_names(settings: LogSettings) -> dict[Topic, str]:
    return {topic: name for topic in Topic if (name := getattr(settings, f"{topic.value}_topic"))}


class Record(Protocol):
    @property
    def topic(self) -> str: ...
    @property
    def partition(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int:
        """Unix milliseconds."""

    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> Headers: ...


Outgoing = tuple[bytes | None, bytes | None, Headers]
"""A key, a value and headers. A plain tuple, as one is made for every prediction."""


class Identity(NamedTuple):
    """Tells a log from every other, and from one that was made again under the same names."""

    cluster: str
    queries: str | None
    labels: str | None


UNKNOWN_ID = "None"
"""Old brokers have no topic ids. Ledgers and commits hold this spelling, so it cannot change."""


def may_be_same(one: str | None, other: str | None) -> bool:
    """An unknown id matches any. None stands for a missing topic, which matches no id."""
    return one == other or (None not in (one, other) and UNKNOWN_ID in (one, other))


class Reader(ABC):
    """Follows queries and labels, for one thread."""

    @abstractmethod
    def poll(self, timeout: float) -> Mapping[Topic, Sequence[Record]]: ...

    @abstractmethod
    def position(self, topic: Topic) -> int:
        """The offset after all that has been polled."""

    @abstractmethod
    def close(self) -> None: ...


class Member(ABC):
    """A member of the consumer group, which reads its share of the examples. For one thread."""

    assignments = 0
    """Grows whenever partitions are assigned, after which reading resumes from the last commit."""
    partitions: tuple[int, ...] = ()

    @property
    @abstractmethod
    def is_joined(self) -> bool:
        """Whether the group counts this replica in. Any thread may ask."""

    @property
    @abstractmethod
    def lag(self) -> int | None:
        """The records on its partitions that are yet to be polled, if known."""

    @abstractmethod
    def poll(self, timeout: float, limit: int) -> Sequence[Record]: ...

    @abstractmethod
    def put_back(self, records: Sequence[Record]) -> None:
        """Leave the last poll's records out of the commit that follows. No poll may follow."""

    @abstractmethod
    def commit(self, labels_mark: int | None = None) -> None:
        """Commit all that was polled and, if it is given, a new `labels_mark`."""

    @abstractmethod
    def labels_mark(self) -> int:
        """The offset of the labels topic up to which refused labels have been dead-lettered.

        It is stored as the group's committed offset on that topic, so that replicas share it.
        """

    @abstractmethod
    def close(self) -> None: ...


class Log(ABC):
    """Thread-safe. No call waits much longer than the setting `broker_timeout`."""

    def __init__(self, settings: LogSettings) -> None:
        self.names = topic_names(settings)

    @abstractmethod
    def identity(self) -> Identity:
        """Creates nothing."""

    def prepare(self, *only: Topic) -> None:  # noqa: B027
        """Create the missing topics, and raise StorageError if one's settings would lose labels."""

    def check(self) -> None:  # noqa: B027
        """Look again at topics that were prepared. Raises if one is gone or would lose labels."""

    def max_bytes(self, topic: Topic) -> int:
        """The most that a record's key, value and headers may hold together."""
        return MAX_MESSAGE_BYTES

    @abstractmethod
    def send(self, topic: Topic, messages: Sequence[Outgoing], lane: int = 0) -> int:
        """Return once all are confirmed, with the offset after the last.

        They go to the partition `lane`, modulo the number of partitions, and so stay in order.
        """

    @abstractmethod
    def ends(self, *topics: Topic) -> dict[Topic, int]:
        """Each topic's next offset, summed over its partitions."""

    @abstractmethod
    def follow(self, offsets: Mapping[Topic, int]) -> Reader: ...

    @abstractmethod
    def join_group(self) -> Member: ...

    @abstractmethod
    def latest_examples(self, count: int) -> list[Record]:
        """About the last `count` records of the examples topic. Commits nothing."""

    def compact(self, read: Mapping[Topic, int]) -> None:  # noqa: B027
        """Drop the replaced queries before the `read` offsets. Kafka does that by itself."""

    def erase(self, read: Mapping[Topic, int], is_erased: Callable[[Record], bool]) -> bool:
        """Leave no trace of these records, where the log allows it. False means "ask again"."""
        return True

    @abstractmethod
    def close(self) -> None: ...
