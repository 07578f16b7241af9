"""Looking through the examples: search, reasons for a prediction, and what is new."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field

from streamal.errors import InputError
from streamal.messages import Id, LabelValue
from streamal.service.blinding import Blinding
from streamal.service.insights import Explanation, Group
from streamal.service.search import Hit, Wanted
from streamal.service.service import Service
from streamal.web.access import AdminName, Caller, Labeler, needs
from streamal.web.bodies import (
    GIVES_RECEIPT,
    TAKES_EXAMPLES,
    RawBody,
    read_as,
    receipt_reply,
    takes,
)

MOST_EXPLAINED = 100


class Chosen(BaseModel):
    ids: list[Id] = Field(max_length=10_000)


class BulkLabel(Chosen):
    label: LabelValue


def search_routes(service: Service) -> APIRouter:
    routes, admin = APIRouter(prefix="/v1", tags=["search"]), [needs("admin")]
    blinding = Blinding(service.settings)

    @routes.get("/search", dependencies=admin)
    def search(wanted: Annotated[Wanted, Query()]) -> list[Hit]:
        """Labelled, queried, recent and kept examples, the latest or the most alike first."""
        return service.search(wanted)

    @routes.post("/search/queue", dependencies=admin, **takes(Chosen))
    def queue(body: RawBody) -> dict[str, int]:
        """Put hits on the queue, outside the budget."""
        return {"queued": service.search.queue(read_as(Chosen, body).ids)}

    @routes.post("/search/label", **takes(BulkLabel), **GIVES_RECEIPT)
    def label(body: RawBody, name: AdminName) -> Response:
        """Give hits one label. They count as picked by hand, and not as a sample of the stream."""
        given = read_as(BulkLabel, body)
        labels = dict.fromkeys(given.ids, given.label)
        return receipt_reply(service.search.label(labels, name))

    @routes.get("/new", dependencies=admin)
    def new(examples: Annotated[int, Query(ge=0, le=100)] = 5) -> list[Group]:
        """The "none of these" answers and the novel recent examples, grouped, largest first."""
        return service.insights.new_groups(examples)

    @routes.post("/explain", **TAKES_EXAMPLES)
    def explain(body: RawBody, caller: Labeler, id: str | None = None) -> list[Explanation]:
        """For each example, or for the item `id`: similar labels, and the fields that matter."""
        if id is not None:
            return [explain_item(id, caller)]
        if caller.role != "admin":
            raise HTTPException(403, "a labeler may have an item explained, by its id")
        decoded = service.decode(body)
        if len(decoded.examples) > MOST_EXPLAINED:
            raise InputError(f"more than the limit of {MOST_EXPLAINED} examples", "too_large")
        return service.insights.explain(decoded.ids, decoded.examples)

    def explain_item(id: str, caller: Caller) -> Explanation:
        item = next(iter(service.items([id])), None)
        if item is None and caller.role == "admin" and (hit := service.search.named([id]).get(id)):
            return service.insights.explain([id], [hit.example])[0]
        if item is None or item.example is None:
            raise InputError("this item was never asked about, or has been erased", "unknown_id")
        # An answered item may yet go to another labeler, for a second opinion.
        may_be_asked = item.is_open(service.clock()) or caller.role != "admin"
        if item.query and may_be_asked and blinding.guess(item.query) is None:
            return Explanation()
        return service.insights.explain([id], [item.example])[0]

    return routes
