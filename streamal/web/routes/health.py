"""Probes and metrics. They need no token and hold no example data."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from streamal.service.service import Service
from streamal.service.status import Health


def router(service: Service) -> APIRouter:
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
