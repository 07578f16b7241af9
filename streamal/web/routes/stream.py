"""What the topics offer, over HTTP, with the status, the probes and the metrics."""

from typing import Annotated

import fastapi
from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from streamal.messages import Decision, Prediction, Query
from streamal.service.blinding import Blinding
from streamal.service.service import Service
from streamal.service.status import Health, Status
from streamal.web.access import Labeler, needs
from streamal.web.bodies import (
    GIVES_RECEIPT,
    TAKES_EXAMPLES,
    TAKES_LABELS,
    RawBody,
    json_reply,
    list_reply,
    receipt_reply,
    take_labels,
)


class StoredDecision(Decision):
    offset: int


def stream_routes(service: Service) -> APIRouter:
    routes = APIRouter(prefix="/v1", tags=["stream"])
    producer = [needs("producer")]
    blinding = Blinding(service.settings)

    @routes.post("/examples", dependencies=producer, **TAKES_EXAMPLES, **GIVES_RECEIPT)
    def send_examples(body: RawBody) -> Response:
        """Put examples on the stream. Answers once the log has confirmed them."""
        return receipt_reply(service.submit_examples(body))

    @routes.post("/labels", **TAKES_LABELS, **GIVES_RECEIPT)
    def send_labels(body: RawBody, caller: Labeler) -> Response:
        """Answer, correct, retract or teach. Answers once the labels are in the ledger."""
        return receipt_reply(take_labels(service, body, caller))

    @routes.post(
        "/predict", dependencies=producer, response_model=list[Prediction], **TAKES_EXAMPLES
    )
    def predict(body: RawBody) -> Response:
        """Give a prediction for each example. Nothing is stored or asked for."""
        return list_reply(service.predict_in_parts(body))

    @routes.get("/decisions", dependencies=producer, response_model=list[StoredDecision])
    def decisions(
        start: Annotated[int, fastapi.Query(ge=0)] = 0,
        limit: Annotated[int, fastapi.Query(ge=1, le=100_000)] = 10_000,
        wait: Annotated[float, fastapi.Query(ge=0, le=5)] = 0,
    ) -> Response:
        """Without Kafka: the decisions from the offset `start` on, oldest first."""
        return json_reply(service.decisions(start, limit, wait))

    @routes.get("/queries")
    def queries(caller: Labeler, limit: Annotated[int, fastapi.Query(ge=0)] = 100) -> list[Query]:
        """The open queries, best first. Only an admin is told which of them are audits."""
        queue = service.queue(limit)
        return queue if caller.role == "admin" else [blinding.query(each) for each in queue]

    @routes.get("/status")
    def status() -> Status:
        """Counts, spend and audited quality."""
        return service.status()

    return routes


def health_routes(service: Service) -> APIRouter:
    """These need no token, and hold no example data."""
    routes = APIRouter(tags=["health"])

    def report(health: Health, response: Response) -> Health:
        response.status_code = 200 if health.ok else 503
        # A reason may quote a record that was refused.
        return Health(ok=health.ok) if service.settings.tokens else health

    # The probes are async so that they answer even when every worker thread waits for the log.
    @routes.get("/healthz", responses={503: {"model": Health}})
    async def liveness(response: Response) -> Health:
        """Whether the service is working, or should be restarted."""
        return report(service.liveness(), response)

    @routes.get("/readyz", responses={503: {"model": Health}})
    async def readiness(response: Response) -> Health:
        """Whether it has caught up, and can take requests."""
        return report(service.readiness(), response)

    @routes.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """Prometheus metrics."""
        text = generate_latest(service.metrics.registry)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return routes
