"""The service that a command speaks to: that at `PATENCY_URL`, or else the local home."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from patency.client import Client, Study
from patency.errors import InvalidInputError, NotFoundError, unknown
from patency.files import read_toml
from patency.settings import Settings

MAX_LISTED = 10


class _InProcess(httpx.BaseTransport):
    """Hands requests straight to an application, so the home needs no server and no socket."""

    def __init__(self, app: Any) -> None:
        self._transport = httpx.ASGITransport(app)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        async def exchange() -> httpx.Response:
            reply = await self._transport.handle_async_request(request)
            return httpx.Response(
                reply.status_code, headers=reply.headers, content=await reply.aread()
            )

        return asyncio.run(exchange())


def connect() -> Client:
    settings = Settings.from_environment()
    if settings.url:
        return Client()
    from patency.api.app import create_app
    from patency.service.projects import DEFAULT_PROJECT, lock_project
    from patency.storage.migrate import open_database

    database = open_database(settings)
    with database.write() as connection:
        project_id = lock_project(connection, DEFAULT_PROJECT)
    return Client("http://home", transport=_InProcess(create_app(database, own_project=project_id)))


def find(reference: str) -> Study:
    """By its id, its name, or a study file with that name."""
    client = connect()
    if re.fullmatch(r"[0-9a-f]{12}", reference):
        return client.study(reference)
    studies = client.studies()
    if reference.lower().endswith(".toml") and Path(reference).exists():
        reference = str(read_toml(Path(reference)).get("name", "untitled"))
    named = [study for study in studies if study.name == reference]
    if len(named) > 1:
        ids = ", ".join(study.id for study in named[:MAX_LISTED])
        raise InvalidInputError(
            "STUDY", f"several are named {reference!r}; give an id (newest first: {ids})"
        )
    if not named:
        raise NotFoundError(unknown("study", reference, [s.name for s in studies[:MAX_LISTED]]))
    return client.study(named[0].id)


@contextmanager
def working_here(study_id: str) -> Iterator[None]:
    """In the local home, be the worker meanwhile for a built-in simulator's study, or a job."""
    if (settings := Settings.from_environment()).url:
        yield
        return
    from patency.storage.migrate import open_database
    from patency.worker.embedded import embedded
    from patency.worker.runner import Capabilities
    from patency.worker.simulators import built_in_offers

    with embedded(
        open_database(settings), settings, Capabilities(built_in_offers(), study_id=study_id)
    ):
        yield
