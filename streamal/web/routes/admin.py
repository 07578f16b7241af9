"""Looking after labels, the model and the classes."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from streamal.config.rules import ClassChange
from streamal.messages import NONE_OF_THESE, Id, Label, Name, Retraction
from streamal.service.classes import Changed, ClassEditor, Proposal
from streamal.service.service import Service
from streamal.service.stored import stored_evidence
from streamal.web.access import AdminName, needs
from streamal.web.bodies import (
    GIVES_RECEIPT,
    TAKES_EXAMPLES,
    RawBody,
    read_as,
    receipt_reply,
    takes,
)
from streamal.web.desk.progress import Tally, tallies


class Erasure(BaseModel):
    ids: list[Id]


def admin_routes(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/v1", tags=["admin"], dependencies=[needs("admin")])

    @routes.post("/queries", **TAKES_EXAMPLES, **GIVES_RECEIPT)
    def ask(body: RawBody) -> Response:
        """Put chosen examples on the queue, outside the budget."""
        return receipt_reply(service.ask(body))

    @routes.post("/retract", **takes(Retraction))
    def retract(body: RawBody) -> dict[str, int]:
        """Take back the answers of a labeler, of a span of time, or of both."""
        return {"retracted": service.retract(**dict(read_as(Retraction, body)))}

    @routes.post("/forget", **takes(Erasure))
    def forget(body: RawBody) -> dict[str, int | list[str]]:
        """Erase items, with their examples and answers. `out_of_reach` names the copies left."""
        ids = read_as(Erasure, body).ids
        reply: dict[str, int | list[str]] = {"forgotten": service.forget(ids)}
        return reply | ({"out_of_reach": left} if (left := service.out_of_reach(ids)) else {})

    @routes.get("/labels/unmatched")
    def unmatched(limit: Annotated[int, Query(ge=0, le=100_000)] = 100) -> list[Label]:
        """Labels for ids that were never asked about."""
        return service.unmatched(limit)

    @routes.get("/labels/evidence", response_class=Response)
    def evidence() -> Response:
        """The latest labels and audit items with their examples, for `streamal compare`."""
        found = stored_evidence(service.settings)
        # A warning that SQLite gave 0 for false would quote the item.
        return Response(found.model_dump_json(warnings=False), media_type="application/json")

    @routes.get("/model", response_class=Response)
    def model() -> Response:
        """The model as one file, which `streamal predict` and `streamal.load` open."""
        return Response(service.saved_model().to_bytes(), media_type="application/zip")

    return routes


class Classes(BaseModel):
    classes: list[Tally]
    changes: list[ClassChange] = Field(description="Oldest first")


class Undo(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: Name | None = Field(None, description="By default, the latest change that stands")


def class_routes(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/v1/classes", tags=["admin"], dependencies=[needs("admin")])
    editor = ClassEditor(service)

    @routes.get("")
    def classes() -> Classes:
        """The classes with their numbers of labels, and the changes that admins have made."""
        changes, task = service.class_changes(), service.task()
        known = set(task.classes) - {NONE_OF_THESE}
        named = [each for each in tallies(service.reports, task) if each.name in known]
        return Classes(classes=named, changes=changes)

    @routes.post("", **takes(Proposal))
    def change(body: RawBody, name: AdminName) -> Changed:
        """Add, rename, merge or split a class, on every replica."""
        return editor.change(read_as(Proposal, body), name)

    @routes.post("/undo", **takes(Undo))
    def undo(body: RawBody) -> ClassChange:
        """Take back a change, with the labels that it gave."""
        return editor.undo(read_as(Undo, body).id)

    return routes
