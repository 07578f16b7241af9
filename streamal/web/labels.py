"""Taking labels over HTTP, in the name and within the rights of the caller."""

from streamal.errors import InputError
from streamal.inputs import documents
from streamal.messages import Label
from streamal.service.intake import Receipt, Refusal
from streamal.service.label_intake import Delivery
from streamal.service.service import Service
from streamal.storage.log.wire import checked_label
from streamal.web.access import Caller

MAX_LABELS = 200_000


def take_labels(
    service: Service, body: bytes, caller: Caller, *, exact_ids: bool = False
) -> Receipt:
    """Store the good labels of a body, and name the others by their places in it."""
    is_admin = caller.role == "admin"
    delivery = Delivery(caller.arrived_at, exact_ids, only_known=not is_admin)
    parsed = documents.parse(body)
    messages = parsed if isinstance(parsed, list) else [parsed]
    if len(messages) > MAX_LABELS:
        raise InputError(f"a list of more than the limit of {MAX_LABELS:,} labels", "too_large")
    labels: dict[int, Label] = {}
    refused = []
    for index, message in enumerate(messages):
        try:
            label = _read(message, service.settings.max_record_bytes)
            labels[index] = (_as_admin if is_admin else _as_labeler)(label, caller.name)
        except InputError as error:
            refused.append(Refusal.of(index, error))
    receipt = service.submit_labels(labels, delivery)
    receipt.refused = sorted(receipt.refused + refused, key=lambda refusal: refusal.index)
    return receipt


def _read(message: object, max_bytes: int) -> Label:
    if not isinstance(message, dict):
        found = documents.describe(message)
        raise InputError(f"a label must be a JSON object, not {found}", "not_an_object")
    label = checked_label(message)
    if label.example is not None:
        documents.check_shape(label.example)
        documents.check_size(len(documents.serialise(label.example)), max_bytes)
    return label


def _as_admin(label: Label, name: str | None) -> Label:
    """An admin may name any labeler. Only an unnamed answer to a query gets the admin's name."""
    is_own = label.labeler is None and label.example is None and label.label is not None
    return label.model_copy(update={"labeler": name}) if name and is_own else label


def _as_labeler(label: Label, name: str | None) -> Label:
    if label.forget or label.example is not None or label.source == "outcome":
        raise InputError("only an admin may teach, forget or give an outcome", "forbidden")
    return label.model_copy(update={"labeler": name})
