"""HTTP calls to a service: retried through an outage, with its errors raised as our own."""

import json
import secrets
import time
from collections.abc import Iterator
from typing import Any, TypeVar

import httpx

from patency.errors import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
    PatencyError,
    Problem,
    SetupError,
)
from patency.replies import StudyPage, TrialPage

UNAVAILABLE = (502, 503, 504)
FIRST_CONTACT_SECONDS = 2  # a server that never answered is more likely misnamed than restarting
LONGEST_PAUSE_SECONDS = 5

Page = TypeVar("Page", StudyPage, TrialPage)


class Connection:
    def __init__(self, http: httpx.Client, patience_seconds: float) -> None:
        self.http = http
        self._patience_seconds = patience_seconds
        self._has_answered = False

    def call(self, method: str, path: str, body: object = None, **options: Any) -> httpx.Response:
        """Every try carries the same `Idempotency-Key`, so a lost reply repeats nothing."""
        headers = {"Idempotency-Key": secrets.token_hex(16)} | options.pop("headers", {})
        if body is not None:
            options["content"] = _to_json(body)
            headers["Content-Type"] = "application/json"
        failing_since, pause = None, 0.1
        while True:
            try:
                reply = self.http.request(method, path, headers=headers, **options)
            except (httpx.UnsupportedProtocol, httpx.LocalProtocolError) as error:
                raise SetupError(f"check the URL and the token ({type(error).__name__})") from None
            except httpx.TransportError as error:
                cause = str(error) or type(error).__name__
            else:
                self._has_answered = True
                if reply.status_code not in UNAVAILABLE:
                    return _checked(reply)
                cause = f"it answers {reply.status_code}, {reply.reason_phrase}"
            failing_since = failing_since or time.monotonic()
            limit = self._patience_seconds if self._has_answered else FIRST_CONTACT_SECONDS
            if time.monotonic() + pause - failing_since > min(limit, self._patience_seconds):
                raise SetupError(f"cannot reach the service at {self.http.base_url}: {cause}")
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def pages(self, path: str, kind: type[Page], limit: int) -> Iterator[Page]:
        query: dict[str, object] = {"limit": limit}
        while True:
            yield (page := kind.model_validate_json(self.call("GET", path, params=query).content))
            if page.next is None:
                return
            query["after"] = page.next


def _to_json(body: object) -> bytes:
    def plain(value: Any) -> object:
        if hasattr(value, "tolist"):  # NumPy's arrays and scalars
            return value.tolist()
        return dict(value) if hasattr(value, "keys") else float(value)

    try:
        return json.dumps(body, default=plain).encode()
    except (TypeError, ValueError) as error:
        raise InvalidInputError("", f"this cannot be sent as JSON: {error}") from None


def _checked(reply: httpx.Response) -> httpx.Response:
    if reply.is_success:
        return reply
    try:
        error = reply.json()
        detail, problems = error["detail"], [Problem(**each) for each in error["problems"]]
    except (ValueError, TypeError, KeyError):
        detail, problems = f"{reply.url} answered {reply.status_code}: {reply.text:.200}", []
    if problems:
        raise InvalidInputError(*problems[0], *problems[1:])
    kinds = {401: SetupError, 404: NotFoundError, 409: ConflictError}
    raise kinds.get(reply.status_code, PatencyError)(detail)
