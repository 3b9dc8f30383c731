"""What every guarded route goes through: the token first, then a body of bounded size."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.datastructures import Headers
from fastapi.routing import APIRoute
from pydantic_core import from_json

from patency.api.context import context_of
from patency.api.credentials import bearer, project_of
from patency.api.errors import documented
from patency.errors import InvalidInputError, unknown
from patency.files import parse_toml

MAX_BODY_BYTES = 32_000_000
MAX_TOML_BYTES = 1_000_000  # its parser is far slower than JSON's


class _ReadRequest(Request):
    """A request whose body has been read, and parsed unless it is a file."""

    def __init__(self, request: Request, body: bytes, parsed: object) -> None:
        # `curl -d` calls any body a form, and FastAPI would take its word for it.
        headers = Headers(scope=request.scope).mutablecopy()
        headers["content-type"] = "application/json"
        request.scope["headers"] = headers.raw
        super().__init__(request.scope, request.receive)
        self._content, self._parsed = body, parsed

    async def body(self) -> bytes:
        return self._content

    async def json(self) -> object:
        return self._parsed


def takes_a_file(max_bytes: int, unless_json: bool = False) -> dict[str, Any]:
    """A route's `openapi_extra`, if it reads its own body: always, or when that is not JSON."""
    return {"x-file": {"max_bytes": max_bytes, "unless_json": unless_json}}


class _GuardedRoute(APIRoute):
    """FastAPI parses a body before it runs dependencies, which is too late to refuse a stranger."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()
        query_keys = [parameter.alias for parameter in self.dependant.query_params]
        file = (self.openapi_extra or {}).get("x-file", {})

        async def guarded(request: Request) -> Response:
            context = await context_of(request)
            request.state.project_id = context.own_project or await project_of(
                request, context.database, context.tokens
            )
            for key in request.query_params.keys() - query_keys:
                raise InvalidInputError("query", unknown("key", key[:200], query_keys))
            body = await read_body(request, file.get("max_bytes", MAX_BODY_BYTES))
            kind = request.headers.get("content-type", "")
            if file and not (file["unless_json"] and _is_json(body, kind)):
                return await handle(_ReadRequest(request, body, None))
            return await handle(_ReadRequest(request, body, await _parse(body, kind)))

        return guarded


def _is_json(body: bytes, kind: str) -> bool:
    if "json" in kind or "csv" in kind:
        return "json" in kind
    return body.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"{", b"[")


async def read_body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"the body is larger than {limit:,} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


def guarded_router(prefix: str, tag: str) -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=_GuardedRoute,
        dependencies=[Depends(bearer)],  # for the OpenAPI document
        responses=documented(401, 422, 503),
    )


async def _parse(body: bytes, kind: str) -> object:
    if "toml" in kind:
        if len(body) > MAX_TOML_BYTES:
            raise HTTPException(413, f"a TOML body may be at most {MAX_TOML_BYTES:,} bytes")
        return await run_in_threadpool(parse_toml, body, "body")
    try:
        return from_json(body.decode("utf-8-sig") or "null")
    except ValueError as error:
        raise InvalidInputError("body", f"not valid JSON: {error}") from None
