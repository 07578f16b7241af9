"""Who is looking at which item. Leases are advice, and local to one replica."""

from collections.abc import Iterable
from typing import NamedTuple


class Seat(NamedTuple):
    """One open page. A labeler with two has different items on each."""

    labeler: str
    page: str


class Leases:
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
