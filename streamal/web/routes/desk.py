"""What the labeling page calls."""

import hashlib
from collections.abc import Iterator
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from pydantic import BaseModel, Field

from streamal.config.learner import TaskName
from streamal.config.rules import FIELD_RULES
from streamal.learning.evaluation.review import SuspectLabel, is_confirmed
from streamal.messages import MAX_NAME_LENGTH, NONE_OF_THESE, Example, LabelValue, Name, Source
from streamal.service.blinding import Blinding
from streamal.service.mails import WithTexts
from streamal.service.review import Reviewer
from streamal.service.search import present_label
from streamal.service.service import Service
from streamal.web.access import Labeler, needs
from streamal.web.bodies import GIVES_RECEIPT, TAKES_LABELS, RawBody, read_as, receipt_reply, takes
from streamal.web.desk.answers import second_opinions, take_answers
from streamal.web.desk.dispatch import Card, Dispatcher, Hand, Loss
from streamal.web.desk.progress import Progress, report_progress

MAX_HISTORY = 1000
MAX_FORMER_NAMES = 5
PRESENTATION = {*FIELD_RULES, "hide_fields", "field_order", "image_hosts", "show_guess", "task"}


class Overview(BaseModel):
    deployment: str = Field(description="Another deployment may use the same ids for other items")
    labeler: str
    has_token: bool
    is_admin: bool
    open: int = Field(description="Open queries, and second opinions that this labeler could give")
    answered: int = Field(description="By this labeler")
    revision: str = Field(description="Changes with this labeler's history")
    presentation: str = Field(description="Changes with the settings for showing an example")
    erasures: int = Field(description="Changes whenever something is forgotten")
    task: TaskName
    classes: list[str]
    can_add_classes: bool
    guidelines: str
    show_guess: bool
    has_encoder: bool = Field(description="Whether examples can be searched by likeness")
    field_order: list[str]
    id_field: str
    image_hosts: list[str] = Field(description="Each as `scheme://host:port`, where `*` is any")
    lease: float
    max_history: int = MAX_HISTORY
    now: float = Field(description="The service's clock in Unix seconds, for `labeled_at`")


class Deal(BaseModel):
    items: list[Card]
    lost: list[str] = Field(description="Held items that have closed, or gone to someone else")
    losses: list[Loss] = Field(description="The same items, each with its cause")
    overview: Overview


class Answered(WithTexts):
    id: str
    example: Example | None
    label: LabelValue


async def _names(
    caller: Labeler,
    formerly: Annotated[
        list[Name],
        Query(
            default_factory=list,
            max_length=MAX_FORMER_NAMES,
            description="Earlier names, whose answers this labeler gives no second opinion on",
        ),
    ],
    labeler: Annotated[
        str, Query(min_length=1, max_length=MAX_NAME_LENGTH, description="A token's name wins")
    ] = "guest",
) -> list[str]:
    return [caller.name] if caller.name else [labeler, *formerly]


LabelerNames = Annotated[list[str], Depends(_names)]
"""The present name comes first."""


def _digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=8).hexdigest()


def desk_routes(service: Service) -> APIRouter:
    def check_deployment(
        deployment: Annotated[
            str | None, Query(description="If this is not the service's, the reply is a 409")
        ] = None,
    ) -> None:
        if deployment is not None and deployment != service.deployment_id():
            raise HTTPException(409, "another deployment now runs at this address")

    checks = [needs("labeler"), Depends(check_deployment)]
    routes = APIRouter(prefix="/v1/desk", tags=["desk"], dependencies=checks)
    settings = service.settings
    dispatcher, blinding = Dispatcher(service), Blinding(settings)

    @routes.get("")
    def overview(caller: Labeler, names: LabelerNames) -> Overview:
        """The task, and the counts that a labeler sees."""
        name = names[0]
        answered = service.reports.answer_count(name)
        latest = [(id, label) for id, _, label in service.reports.history(name, 1)]
        return Overview(
            deployment=service.deployment_id(),
            labeler=name,
            has_token=bool(settings.tokens),
            is_admin=caller.role == "admin",
            open=service.open_queries() + len(second_opinions(service, names)),
            answered=answered,
            revision=_digest((answered, latest)),
            presentation=_digest(settings.model_dump(include=PRESENTATION)),
            erasures=service.reports.erasures(),
            task=settings.task,
            classes=[name for name in service.task().classes if name != NONE_OF_THESE],
            can_add_classes=not settings.classes,
            guidelines=settings.guidelines,
            show_guess=settings.show_guess,
            has_encoder=settings.text_encoder is not None,
            field_order=list(settings.field_order),
            id_field=settings.id_field,
            image_hosts=list(settings.image_hosts),
            lease=settings.lease,
            now=service.clock(),
        )

    @routes.post("/items", **takes(Hand))
    def items(body: RawBody, caller: Labeler, names: LabelerNames) -> Deal:
        """Lease the best items that nobody else holds, and renew those in hand."""
        cards, losses = dispatcher.deal(names, read_as(Hand, body))
        lost = [each.id for each in losses]
        return Deal(items=cards, lost=lost, losses=losses, overview=overview(caller, names))

    @routes.post("/answers", **TAKES_LABELS, **GIVES_RECEIPT)
    def answers(body: RawBody, caller: Labeler, names: LabelerNames) -> Response:
        """Like `POST /v1/labels`, with a labeler's rights whatever the token's role.

        A label with `"kind": "first"` is refused if someone else has answered in the meantime,
        one with `"kind": "correction"` if the answer that it corrects was taken back, and one with
        `"kind": "review"` if someone else has answered otherwise since its `as_of`. `undoes` lists
        the `labeled_at` of own answers to retract, so that the earlier `label` comes back.
        """
        as_labeler = caller._replace(name=names[0], role="labeler")
        return receipt_reply(take_answers(service, body, as_labeler))

    @routes.get("/history")
    def history(
        names: LabelerNames,
        limit: Annotated[int, Query(ge=1, le=MAX_HISTORY)] = 50,
        examples: Annotated[bool, Query(description="If false, each `example` is null")] = True,
    ) -> list[Answered]:
        """This labeler's answers, newest first."""
        meaning = service.task().meaning
        return [
            Answered(
                id=id,
                example=blinding.example(example) if examples else None,
                label=meaning(label) or label,
            )
            for id, example, label in service.reports.history(names[0], limit)
        ]

    @routes.get("/progress")
    def progress() -> Progress:
        """Audited quality, labels by class, spend, and each labeler's agreement."""
        return report_progress(service)

    return routes


# The labels that deserve a second look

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


def review_routes(service: Service) -> APIRouter:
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
