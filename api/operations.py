"""What an operator watches."""

from fastapi import APIRouter
from sqlalchemy import select

from patency.api.context import TheContext
from patency.api.errors import documented

public = APIRouter(tags=["operations"])


@public.get("/health", responses=documented(503))
def health(context: TheContext) -> dict[str, str]:
    """200 when the database answers. It needs no token."""
    with context.database.read() as connection:
        connection.execute(select(1))
    return {"status": "ok"}
