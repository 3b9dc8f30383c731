"""Browsers' sign-ins. Neither a cookie nor a link holds the token, and both end with it."""

import secrets

from sqlalchemy import Connection, delete, insert, select

from patency.service.projects import DEFAULT_PROJECT, VALID, digest_of, lock_project
from patency.storage.clock import NOW
from patency.storage.database import Database
from patency.storage.tables import sessions, tokens

LINK_SECONDS = 600
SESSION_SECONDS = 30 * 86_400

_ALIVE = sessions.c.expires_at > NOW


def make_link_code(database: Database) -> str:
    """For whoever can reach the database, and so needs no token: a code for the first project."""
    with database.write() as connection:
        return _store(connection, lock_project(connection, DEFAULT_PROJECT), None, is_link=True)


def sign_in_with_token(database: Database, token: str) -> str | None:
    """A new session's secret, if the token is valid."""
    query = select(tokens.c.project_id, tokens.c.id).where(tokens.c.digest == digest_of(token))
    with database.write() as connection:
        found = connection.execute(query.where(VALID)).first()
        return _store(connection, found.project_id, found.id, is_link=False) if found else None


def sign_in_with_code(database: Database, code: str) -> str | None:
    """The same for a link's code, which is thereby spent."""
    spend = delete(sessions).where(sessions.c.digest == digest_of(code), sessions.c.is_link, _ALIVE)
    with database.write() as connection:
        project_id = connection.scalar(spend.returning(sessions.c.project_id))
        return None if project_id is None else _store(connection, project_id, None, is_link=False)


def project_of_session(database: Database, secret: str) -> int | None:
    query = (
        select(sessions.c.project_id)
        .outerjoin(tokens, sessions.c.token_id == tokens.c.id)
        .where(sessions.c.digest == digest_of(secret), ~sessions.c.is_link, _ALIVE, VALID)
    )
    with database.read() as connection:
        project_id: int | None = connection.scalar(query)
    return project_id


def sign_out(database: Database, secret: str) -> None:
    with database.write() as connection:
        connection.execute(delete(sessions).where(sessions.c.digest == digest_of(secret)))


def _store(connection: Connection, project_id: int, token_id: int | None, *, is_link: bool) -> str:
    connection.execute(delete(sessions).where(~_ALIVE))
    secret = secrets.token_urlsafe(32)
    connection.execute(
        insert(sessions)
        .values(digest=digest_of(secret), project_id=project_id, token_id=token_id, is_link=is_link)
        .values(expires_at=NOW + (LINK_SECONDS if is_link else SESSION_SECONDS))
    )
    return secret
