"""A page as a reply. Its policy lets it run our own scripts alone, and reach no other host."""

from typing import Any

from fastapi.responses import HTMLResponse

from patency.api.pages.rendering import render

HEADERS = {
    # Plotly writes styles inline, and draws its pictures as data.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def page(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(render(template, **values), status, HEADERS)
