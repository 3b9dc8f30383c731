"""A service, and the studies on it."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import httpx

from patency.client.connection import Connection
from patency.client.study import FilePath, Study
from patency.errors import InvalidInputError
from patency.files import read_bytes
from patency.replies import StudyPage, StudyView, WorkerList, WorkerView
from patency.settings import Settings
from patency.solver.catalogue import read_study
from patency.spec import StudySpec


class Client:
    """`url` and `token` default to `PATENCY_URL` and `PATENCY_TOKEN`.

    A call is retried through an outage for `patience_seconds`, and never takes effect twice.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        patience_seconds: float = 300,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        settings = Settings.from_environment()
        token = token or (settings.token.get_secret_value() if settings.token else None)
        if not (url := url or settings.url) or not url.startswith(("http://", "https://")):
            raise InvalidInputError("url", "give one such as http://127.0.0.1:8000, or PATENCY_URL")
        headers = {b"Authorization": f"Bearer {token.strip()}".encode()} if token else {}
        timeout = httpx.Timeout(300, connect=5)
        try:
            http = httpx.Client(base_url=url, headers=headers, timeout=timeout, transport=transport)
        except httpx.InvalidURL as error:
            raise InvalidInputError("url", str(error)) from None
        if (http.base_url.port or 0) > 65_535:
            raise InvalidInputError("url", "its port is past 65535")
        self._connection = Connection(http, patience_seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.http.close()

    def create(
        self, study: Mapping[str, Any] | StudySpec | FilePath, *, paused: bool = False
    ) -> Study:
        """Start a study, from its terms or its file; `paused`, if runs are first to be imported."""
        terms = read_study(Path(study)) if isinstance(study, str | PathLike) else study
        body = StudySpec.parse(terms).model_dump(mode="json")
        reply = self._connection.call("POST", "/studies", body, params={"paused": paused})
        return self.study(reply.json()["id"])

    def study(self, study_id: str) -> Study:
        return Study(self._connection, study_id)

    def studies(self) -> list[StudyView]:
        """Newest first."""
        pages = self._connection.pages("/studies", StudyPage, limit=1000)
        return [study for page in pages for study in page.studies]

    def workers(self) -> list[WorkerView]:
        """Those that are alive."""
        return WorkerList.model_validate_json(
            self._connection.call("GET", "/workers").content
        ).workers

    def import_study(self, path: FilePath) -> Study:
        """A whole study, from the JSON file that `Study.export` wrote."""
        reply = self._connection.call("POST", "/archives", content=read_bytes(Path(path)))
        return self.study(reply.json()["id"])
