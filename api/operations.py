"""What an operator watches."""

import asyncio

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import PlainTextResponse

from patency.api import telemetry
from patency.api.context import TheContext, TheProject
from patency.api.errors import documented
from patency.api.guard import guarded_router
from patency.service import fleet

HEALTH_SECONDS = 3

public = APIRouter(tags=["operations"])
router = guarded_router("", "operations")


@public.get("/health", responses=documented(503))
async def health(context: TheContext) -> dict[str, str]:
    """200 when the database answers. It needs no token."""
    try:
        # A frozen server still acknowledges packets, so no timeout of the connection's applies.
        await asyncio.wait_for(asyncio.to_thread(context.database.ping), HEALTH_SECONDS)
    except TimeoutError:
        raise HTTPException(503, f"the database gave no answer in {HEALTH_SECONDS} s") from None
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(context: TheContext, project: TheProject) -> Response:
    """For Prometheus: the project's totals, the workers, and this process's requests."""
    census = fleet.take_census(context.database, project)
    return telemetry.exposition(census, fleet.list_workers(context.database))
