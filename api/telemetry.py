"""A log line and a timing for each request, and the metrics page."""

import logging
import time
from http import HTTPMethod

from fastapi import Response
from prometheus_client import CollectorRegistry, Gauge, Histogram, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from patency.replies import WorkerList
from patency.service.fleet import Census

logger = logging.getLogger("patency.api")

_REQUESTS = Histogram(
    "patency_request_seconds", "Time to answer.", ["method", "route", "status"], registry=None
)


class Telemetry:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        status = 500
        started = time.perf_counter()

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, receive, note_status)
        finally:
            _record(scope, status, time.perf_counter() - started)


def _record(scope: Scope, status: int, seconds: float) -> None:
    # Labels come from fixed sets, or strangers could grow the page without end.
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
    route = getattr(scope.get("route"), "path", "other")
    _REQUESTS.labels(method, route, status).observe(seconds)
    if (route, status) != ("/health", 200):
        fields = {"method": method, "path": scope["path"], "status": status}
        logger.info("request", extra=fields | {"ms": round(1000 * seconds, 1)})


def exposition(census: Census, fleet: WorkerList) -> Response:
    registry = CollectorRegistry()
    registry.register(_REQUESTS)
    busy = sum(worker.busy for worker in fleet.workers)
    idle = sum(max(0, w.slots - w.busy) for w in fleet.workers if not w.draining)
    for name, meaning, counts in (
        ("studies", "The project's studies.", census.studies),
        ("trials", "The project's trials.", census.trials),
        ("slots", "The slots of live workers.", {"busy": busy, "idle": idle}),
    ):
        gauge = Gauge(f"patency_{name}", meaning, ["state"], registry=registry)
        for state, count in counts.items():
            gauge.labels(state).set(count)
    for name, meaning, count in (
        ("workers", "Live workers.", len(fleet.workers)),
        ("lost_attempts", "Attempts at the project's trials that were lost.", census.lost_attempts),
        ("stale_models", "The project's studies whose refit is due.", census.stale_models),
    ):
        Gauge(f"patency_{name}", meaning, registry=registry).set(count)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
