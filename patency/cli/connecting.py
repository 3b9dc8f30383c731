"""The service that a command speaks to: that at `PATENCY_URL`, or else the local home."""

import asyncio
import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import httpx

from patency.cli.terminal import messages
from patency.client.client import Client
from patency.client.study import Study
from patency.errors import InvalidInputError, NotFoundError, nearest
from patency.files import read_toml
from patency.settings import Settings

if TYPE_CHECKING:
    from patency.storage.database import Database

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


@dataclass(frozen=True)
class Service:
    settings: Settings
    client: Client
    home: "Database | None"
    """The local home's database; None for a server."""

    @classmethod
    def connect(cls) -> Self:
        if (settings := Settings.from_environment()).url:
            return cls(settings, Client(), None)
        from patency.api.context import Context
        from patency.api.interface import create_interface
        from patency.service.projects import DEFAULT_PROJECT, lock_project
        from patency.storage.migrate import open_database

        database = open_database(settings)
        with database.write() as connection:
            context = Context(database, own_project=lock_project(connection, DEFAULT_PROJECT))
        transport = _InProcess(create_interface(context))
        return cls(
            settings, Client("http://home", patience_seconds=0, transport=transport), database
        )

    def find(self, reference: str) -> Study:
        """By its id, its name, or a study file with that name."""
        if re.fullmatch(r"[0-9a-f]{12}", reference):
            return self.client.study(reference)
        studies = self.client.studies()
        if is_file := reference.lower().endswith(".toml") and Path(reference).exists():
            reference = str(read_toml(Path(reference)).get("name", "untitled"))
        named = [study for study in studies if study.name == reference]
        if len(named) > 1:
            ids = ", ".join(study.id for study in named[:MAX_LISTED])
            raise InvalidInputError("STUDY", f"several are named {reference!r}; give an id: {ids}")
        if not named:
            meant = nearest(reference, (study.name for study in studies))
            advice = f"did you mean {meant!r}?" if meant else "see `patency list`"
            advice = "`patency submit` or `patency run` its file first" if is_file else advice
            where = self.settings.url or self.settings.home
            raise NotFoundError(f"there is no study {reference!r} at {where}; {advice}")
        return self.client.study(named[0].id)

    def working_on(self, study_id: str, waiting: str | None) -> AbstractContextManager[object]:
        """In the local home, be the worker meanwhile for a built-in simulator's study, or a job.
        On a server, say why it is `waiting`, if it is."""
        if self.home is None:
            if waiting:
                messages().print(waiting)
            return nullcontext()
        from patency.worker.embedded import embedded
        from patency.worker.runner import Capabilities
        from patency.worker.simulators import built_in_offers

        return embedded(
            self.home, self.settings, Capabilities(built_in_offers(), study_id=study_id)
        )


def find(reference: str) -> Study:
    return Service.connect().find(reference)
