"""Changing the classes, with no restart."""

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from streamal.config.class_changes import ClassChange
from streamal.messages import NONE_OF_THESE, Name
from streamal.service.classes import Changed, ClassEditor, Proposal
from streamal.service.service import Service
from streamal.web.access import AdminName, needs
from streamal.web.bodies import RawBody, read_as, takes
from streamal.web.desk.progress import Tally, tallies


class Classes(BaseModel):
    classes: list[Tally]
    changes: list[ClassChange] = Field(description="Oldest first")


class Undo(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: Name | None = Field(None, description="By default, the latest change that stands")


def router(service: Service) -> APIRouter:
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
