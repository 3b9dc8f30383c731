"""What a server serves: the interface, the pages, and what an operator watches."""

from collections.abc import Callable

from fastapi import FastAPI

from patency.api import dashboard, operations, reference, signing_in
from patency.api.context import Context
from patency.api.interface import create_interface
from patency.api.telemetry import Telemetry
from patency.storage.database import Database


def create_app(database: Database, on_change: Callable[[], object] = lambda: None) -> FastAPI:
    app = create_interface(Context(database, on_change))
    app.add_middleware(Telemetry)
    for resource in (dashboard, signing_in, reference, operations):
        app.include_router(resource.router)
    app.include_router(operations.public)
    return app
