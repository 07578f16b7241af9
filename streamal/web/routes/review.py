"""The labels that deserve a second look."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from streamal.learning.evaluation.review import SuspectLabel, is_confirmed
from streamal.messages import Example, LabelValue, Source
from streamal.service.blinding import Blinding
from streamal.service.mails import WithTexts
from streamal.service.review import Reviewer
from streamal.service.search import present_label
from streamal.service.service import Service
from streamal.web.access import needs

MAX_COUNT = 100_000
READ_AT_ONCE = 100


class GivenAnswer(BaseModel):
    labeler: str | None
    label: LabelValue
    source: Source


class ReviewItem(SuspectLabel, WithTexts):
    example: Example
    answers: list[GivenAnswer] = Field(description="Each labeler's latest, oldest first")
    as_of: float = Field(description="The Unix time of the last of them")


def router(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/v1", tags=["desk"], dependencies=[needs("labeler")])
    blinding = Blinding(service.settings)
    reviewer = Reviewer(service)

    def still_open(suspects: list[SuspectLabel]) -> Iterator[ReviewItem]:
        """An item may have been corrected, confirmed or forgotten while it was reviewed."""
        task = service.task()
        for start in range(0, len(suspects), READ_AT_ONCE):
            by_id = {each.id: each for each in suspects[start : start + READ_AT_ONCE]}
            for item in service.items(list(by_id)):
                suspect = by_id[item.id]
                if task.meaning(item.label) != suspect.label or is_confirmed(item):
                    continue
                answers = [
                    GivenAnswer(labeler=each.labeler, label=label, source=each.source)
                    for each in item.answers
                    if (label := present_label(each.label, task)) is not None
                ]
                example, as_of = blinding.example(item.example or {}), item.answers[-1].at
                yield ReviewItem(**dict(suspect), example=example, answers=answers, as_of=as_of)

    @routes.get("/review")
    def review(
        response: Response, count: Annotated[int, Query(ge=0, le=MAX_COUNT)] = 20
    ) -> list[ReviewItem]:
        """The labels likeliest to be wrong. While that takes long, it answers 503: ask again.

        The header `X-Total-Count` says how many there are in all.
        """
        service.task()  # waits until the ledger has caught up
        items = still_open(reviewer.suspects())
        first = list(islice(items, count))
        response.headers["X-Total-Count"] = str(len(first) + sum(1 for _ in items))
        return first

    return routes
