"""What a browser may do with no credentials: sign in, sign out, and fetch the pages' assets."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, RedirectResponse

from patency.api.context import TheContext
from patency.api.credentials import cookie_name, refuse_other_sites
from patency.api.guard import read_body
from patency.api.pages.rendering import ASSETS
from patency.api.pages.responses import page
from patency.service import sessions

MAX_TOKEN_BYTES = 4_000

router = APIRouter(include_in_schema=False)


@router.get("/")
async def home() -> Response:
    return RedirectResponse("/dashboard")


@router.get("/sign-in")
def sign_in_page(
    context: TheContext,
    request: Request,
    code: Annotated[str | None, Query(max_length=200)] = None,
    destination: Annotated[str, Query(alias="next")] = "",
) -> Response:
    if code and (secret := sessions.sign_in_with_code(context.database, code)):
        return _signed_in(request, RedirectResponse("/dashboard", 303), secret)
    ours = destination.startswith("/dashboard")
    return page("sign_in.html", spent=bool(code), destination=destination if ours else "/dashboard")


@router.post("/sign-in")
async def sign_in(context: TheContext, request: Request) -> Response:
    """The body is the token."""
    refuse_other_sites(request)
    token = (await read_body(request, MAX_TOKEN_BYTES)).decode(errors="replace").strip()
    secret = await run_in_threadpool(sessions.sign_in_with_token, context.database, token)
    if secret is None:
        raise HTTPException(401, "That token is unknown or revoked.")
    return _signed_in(request, Response(status_code=204), secret)


@router.post("/sign-out")
def sign_out(context: TheContext, request: Request) -> Response:
    refuse_other_sites(request)
    sessions.sign_out(context.database, request.cookies.get(cookie_name(request), ""))
    response = Response(status_code=204)
    response.delete_cookie(cookie_name(request))
    return response


@router.get("/static/{name}")
async def asset(name: str) -> Response:
    """Pages ask for each with its version, so a browser may keep it."""
    if name not in ASSETS:
        raise HTTPException(404, "there is no such file")
    return FileResponse(ASSETS[name], headers={"Cache-Control": "max-age=31536000, immutable"})


def _signed_in(request: Request, response: Response, secret: str) -> Response:
    by_tls = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    response.set_cookie(
        cookie_name(request), secret, sessions.SESSION_SECONDS, httponly=True, secure=by_tls
    )
    return response
