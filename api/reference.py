"""`/docs`: the OpenAPI document as a page."""

from fastapi import APIRouter, Request, Response

from patency.api.pages.responses import page

router = APIRouter(include_in_schema=False)


@router.get("/docs")
def reference(request: Request) -> Response:
    return page("reference.html", document=request.app.openapi())
