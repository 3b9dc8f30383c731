"""Who is asking: a program with a token, or a browser with a session's cookie."""

from urllib.parse import quote

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer

from patency.service.projects import authenticate
from patency.service.sessions import project_of_session
from patency.storage.database import Database

bearer = HTTPBearer(auto_error=False, description="`patency serve` prints the first token.")


def cookie_name(request: Request) -> str:
    """Browsers share cookies among a host's ports, and each service needs its own."""
    return f"patency-{request.url.port or 0}"


def refuse_other_sites(request: Request) -> None:
    """Another site's page can make a browser send its cookies, but not a header of its choosing."""
    if request.method not in ("GET", "HEAD") and "x-requested-with" not in request.headers:
        raise HTTPException(403, "a change from a browser needs the X-Requested-With header")


async def project_of(request: Request, database: Database) -> int:
    project_id, cause = None, "no token was sent"
    if credentials := await bearer(request):
        project_id = await run_in_threadpool(authenticate, database, credentials.credentials)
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
