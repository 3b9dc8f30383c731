"""Who is asking: a program with a token, or a browser with a session's cookie."""

import time
from urllib.parse import quote

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer

from patency.service.projects import TRUST_SECONDS, authenticate, digest_of
from patency.service.sessions import project_of_session
from patency.storage.database import Database

bearer = HTTPBearer(auto_error=False, description="`patency serve` prints the first token.")


class Tokens:
    """A check takes a fifth of a tell's time, so a burst of calls shares one."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._valid: dict[str, tuple[float, int]] = {}

    async def project_of(self, token: str) -> int | None:
        now, digest = time.monotonic(), digest_of(token)
        if (known := self._valid.get(digest)) and now < known[0]:
            return known[1]
        project_id = await run_in_threadpool(authenticate, self._database, token)
        if project_id is not None:
            self._valid[digest] = now + TRUST_SECONDS, project_id
        return project_id


def cookie_name(request: Request) -> str:
    """Browsers share cookies among a host's ports, and each service needs its own."""
    return f"patency-{request.url.port or 0}"


def refuse_other_sites(request: Request) -> None:
    """Another site's page can make a browser send its cookies, but not a header of its choosing."""
    if request.method not in ("GET", "HEAD") and "x-requested-with" not in request.headers:
        raise HTTPException(403, "a change from a browser needs the X-Requested-With header")


async def project_of(request: Request, database: Database, tokens: Tokens) -> int:
    project_id, cause = None, "no token was sent"
    if credentials := await bearer(request):
        project_id = await tokens.project_of(credentials.credentials)
        cause = "this token is unknown or revoked"
    elif secret := request.cookies.get(cookie_name(request)):
        refuse_other_sites(request)
        project_id = await run_in_threadpool(project_of_session, database, secret)
    if project_id is not None:
        return project_id
    if not credentials and request.headers.get("accept", "").startswith("text/html"):
        page = quote(request.url.path, safe="")
        raise HTTPException(303, cause, {"Location": f"/sign-in?next={page}"})
    raise HTTPException(
        401, f"{cause}; send `Authorization: Bearer TOKEN`", {"WWW-Authenticate": "Bearer"}
    )
