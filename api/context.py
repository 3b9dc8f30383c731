"""What a route may ask for: the database, the caller's project, and the study in its path."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated
from weakref import WeakValueDictionary

from fastapi import Depends, Header, HTTPException, Path, Request

from patency.api.credentials import Tokens
from patency.service.records import StudyKey
from patency.storage.database import Database

MAX_NUMBER = 2**31 - 1


@dataclass(frozen=True)
class Context:
    database: Database
    on_change: Callable[[], object] = lambda: None
    """Called when a request may have given the planner work."""
    own_project: int | None = None
    """Set only where no network leads to the application: every request is then this project's."""
    _turns: WeakValueDictionary[StudyKey, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens(self.database)

    def turn_to_ask(self, study: StudyKey) -> asyncio.Lock:
        """Asks of one study take turns, each seeing the last one's designs as pending. They
        wait here rather than in threads, which other requests need."""
        return self._turns.setdefault(study, asyncio.Lock())


# These are coroutines because FastAPI would send each plain function to a thread.


async def context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


async def _project_id(request: Request) -> int:
    return int(request.state.project_id)


async def _study_key(request: Request, study_id: str) -> StudyKey:
    if not study_id.isalnum():
        raise HTTPException(404, f"there is no study {study_id!r}")
    return StudyKey(study_id, request.state.project_id)


TheContext = Annotated[Context, Depends(context_of)]
TheProject = Annotated[int, Depends(_project_id)]
TheStudy = Annotated[StudyKey, Depends(_study_key)]
RetryKey = Annotated[str | None, Header(alias="Idempotency-Key", max_length=200)]
TrialNumber = Annotated[int, Path(ge=0, le=MAX_NUMBER)]
