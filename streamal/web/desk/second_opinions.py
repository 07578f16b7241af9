"""Which answered items go to a second labeler."""

from collections.abc import Sequence

from streamal.config.settings import Settings
from streamal.learning.labels.items import Item
from streamal.service.blinding import draw
from streamal.service.service import Service


def is_for_two(id: str, settings: Settings) -> bool:
    return draw(id, "second opinion") < settings.second_opinion_share


def answers_wanted(id: str, settings: Settings) -> int:
    return 2 if is_for_two(id, settings) else 1


def answerers(item: Item) -> list[str | None]:
    """Those whose answers count towards that number: not a machine, nor an assumed outcome."""
    given = [each for each in item.answers if each.label is not None and not each.is_assumed]
    return [each.labeler for each in given if each.source != "machine"]


def second_opinions(service: Service, names: Sequence[str]) -> list[str]:
    """The items that wait for a second answer from a labeler who has had these names."""
    settings = service.settings
    if not settings.second_opinion_share:
        return []
    since = service.clock() - settings.query_ttl
    first, *others = (service.reports.answered_once(name, since) for name in names)
    by_someone_else = set(first).intersection(*others)
    return [id for id in first if id in by_someone_else and is_for_two(id, settings)]
