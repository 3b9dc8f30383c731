"""The FastAPI application."""

from collections.abc import Callable
from importlib.metadata import version

from fastapi import FastAPI

from patency.api import (
    dashboard,
    errors,
    evidence,
    jobs,
    knowledge,
    operations,
    signing_in,
    studies,
    transfers,
    trials,
)
from patency.api.context import Context
from patency.api.telemetry import Telemetry
from patency.storage.database import Database

DESCRIPTION = """
Find the best design of an expensive simulator in the fewest runs.

Create a study. If it names a simulator, workers run it to its end; if not, **ask** for designs,
run them yourself and **tell** the results. Send `Authorization: Bearer TOKEN` with every call.
"""


def create_app(
    database: Database,
    on_change: Callable[[], object] = lambda: None,
    own_project: int | None = None,
) -> FastAPI:
    """`on_change` is called when a request may have given the planner work. See `Context`."""
    app = FastAPI(
        title="Patency",
        version=version("patency"),
        description=DESCRIPTION,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = Context(database, on_change, own_project)
    app.add_middleware(Telemetry)
    errors.install(app)
    for router in (
        studies.router,
        trials.router,
        evidence.router,
        knowledge.router,
        jobs.router,
        transfers.router,
        dashboard.router,
        signing_in.router,
        operations.router,
        operations.public,
    ):
        app.include_router(router)
    return app
