"""Leases items to the open labeling pages.

Each open page is a `Seat`. It posts a `Hand`, which lists the items that it holds, and gets a
`Card` for each new item and a `Loss` for each that it must give up.
"""

import threading
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from streamal.learning.labels.items import Item
from streamal.messages import Example, Id, Message, Name, Query
from streamal.service.blinding import Blinding, Guess
from streamal.service.mails import WithTexts
from streamal.service.service import Service
from streamal.web.desk.answers import answered_since, answerers, answers_wanted, second_opinions

MAX_IDS = 1000


class Seat(NamedTuple):
    """One open page. A labeler with two has different items on each."""

    labeler: str
    page: str


class Leases:
    """Who is looking at which item. Leases are advice, and local to one replica."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._hands: dict[Seat, tuple[frozenset[str], float]] = {}

    def held_by_others(self, seat: Seat, now: float) -> dict[str, list[str]]:
        """The labelers who hold each item that is leased to another seat."""
        self._hands = {each: hand for each, hand in self._hands.items() if now < hand[1]}
        holders: dict[str, list[str]] = {}
        for each, (ids, _) in self._hands.items():
            for id in ids if each != seat else ():
                holders.setdefault(id, []).append(each.labeler)
        return holders

    def hold(self, seat: Seat, ids: Iterable[str], now: float) -> None:
        """Give a seat these items, and free any others that it had."""
        self._hands[seat] = (frozenset(ids), now + self._seconds)


class Hand(BaseModel):
    seat: Name = Field(description="Any text that tells this labeler's pages apart")
    holding: list[Id] = Field([], max_length=MAX_IDS, description="Its other items are freed")
    skipped: list[Id] = Field([], max_length=MAX_IDS)
    reviewing: dict[Id, float] = Field(
        {}, max_length=MAX_IDS, description="Items under review, each with its card's `as_of`"
    )
    want: int = Field(1, ge=0, le=20)
    renew: bool = Field(True, description="If false, no lease changes and losses are only reported")


class Card(WithTexts):
    """An item as a labeler sees it: with no reason, score or time, which could betray an audit."""

    id: str
    example: Example
    guess: Guess | None


class Loss(Message):
    """Why an item in hand is no longer this seat's."""

    id: str
    cause: Literal["answered", "held", "expired", "erased", "reviewed"]
    labeler: str | None = Field(None, description="Who has answered it, or holds it")


class Dispatcher:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._blinding = Blinding(service.settings)
        self._leases = Leases(service.settings.lease)
        self._lock = threading.Lock()

    def deal(self, names: Sequence[str], hand: Hand) -> tuple[list[Card], list[Loss]]:
        """Renew a seat's items and add some. `names` are its labeler's, the present one first."""
        seat, holding, dealt = Seat(names[0], hand.seat), hand.holding, []
        with self._lock:
            now = self._service.clock()
            holders = self._leases.held_by_others(seat, now)
            seconds = second_opinions(self._service, names)
            items = {item.id: item for item in self._service.items(holding)}
            still_open = [id for id, item in items.items() if item.is_open(now)]
            wanted = {*still_open, *seconds}.intersection(items)
            rivals = {id: self._rival(items[id], seat, holders.get(id, [])) for id in wanted}
            kept = {id for id, rival in rivals.items() if rival is None}
            if hand.renew and hand.want:
                free = self._free({*holders, *holding, *hand.skipped}, seconds, 2 * hand.want)
                # Fetching ahead takes half of a short queue at most, so that others find work too.
                dealt = free[: max(len(free) // 2, 0 if kept else 1)]
            if hand.renew:
                self._leases.hold(seat, [*kept, *(query.id for query in dealt)], now)
        losses = [
            Loss(id=id, cause="held", labeler=rivals[id])
            if id in wanted
            else _closed(id, items.get(id))
            for id in holding
            if id not in kept
        ]
        return [self._card(query) for query in dealt], losses + self._reviewed(hand, seat.labeler)

    def _rival(self, item: Item, seat: Seat, holders: list[str]) -> str | None:
        """Who has taken an item's last free place. One that wants two answers has two places."""
        if seat.labeler in holders:
            return seat.labeler
        answered_by = set(answerers(item)) - {seat.labeler}
        rivals = [name for name in holders if name not in answered_by]
        places = answers_wanted(item.id, self._service.settings) - len(answered_by)
        return rivals[0] if rivals and len(rivals) >= places else None

    def _reviewed(self, hand: Hand, labeler: str) -> list[Loss]:
        items = {item.id: item for item in self._service.items(list(hand.reviewing))}
        losses = [Loss(id=id, cause="erased") for id in hand.reviewing if id not in items]
        for id, item in items.items():
            if later := answered_since(item, hand.reviewing[id], labeler):
                losses.append(Loss(id=id, cause="reviewed", labeler=later.labeler))
        return losses

    def _free(self, without: set[str], seconds: Sequence[str], count: int) -> list[Query]:
        """Second opinions go first: behind a long queue they would never be given."""
        ids = [id for id in seconds if id not in without][:count]
        again = [item.query for item in self._service.items(ids) if item.query]
        return [*again, *self._service.queue(count, without)][:count]

    def _card(self, query: Query) -> Card:
        example, guess = self._blinding.example(query.example), self._blinding.guess(query)
        return Card(id=query.id, example=example, guess=guess)


def _closed(id: str, item: Item | None) -> Loss:
    if item is None or item.example is None:
        return Loss(id=id, cause="erased")
    if item.answer is None:
        return Loss(id=id, cause="expired")
    return Loss(id=id, cause="answered", labeler=item.answer.labeler)
