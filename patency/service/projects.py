"""Projects, and the tokens that open them. A token is stored only as its hash."""

import hashlib
import logging
import secrets
import time
from contextlib import ExitStack
from datetime import datetime

from sqlalchemy import Connection, bindparam, delete, exists, select, update

from patency.errors import NotFoundError
from patency.replies import View
from patency.schema import Name, Schema
from patency.storage.clock import NOW
from patency.storage.database import Database, upsert
from patency.storage.tables import projects, sessions, tokens

DEFAULT_PROJECT = "default"
FROM_SETTINGS = "PATENCY_TOKEN"
TRUST_SECONDS = 0.25
"""For which a server may go on trusting a token that it has checked. Revoking waits it out."""

logger = logging.getLogger("patency.projects")

VALID = tokens.c.revoked_at.is_(None)
_PROJECT_OF = select(tokens.c.project_id).where(tokens.c.digest == bindparam("digest"), VALID)


class TokenView(View):
    id: int
    project: str
    label: str
    created_at: datetime
    revoked_at: datetime | None


class TokenList(View):
    tokens: list[TokenView]


class NewToken(Schema):
    project: Name
    label: Name


def authenticate(database: Database, token: str) -> int | None:
    """The project that a token opens, if any."""
    with database.read() as connection:
        project_id: int | None = connection.scalar(_PROJECT_OF, {"digest": digest_of(token)})
    return project_id


def lock_project(connection: Connection, name: str) -> int:
    """The id of a project, which is made if need be."""
    connection.execute(upsert(connection, projects).values(name=name).on_conflict_do_nothing())
    found = select(projects.c.id).where(projects.c.name == name).with_for_update(key_share=True)
    return int(connection.execute(found).scalar_one())


def make_token(database: Database, new: NewToken) -> str:
    with database.write() as connection:
        return _store(connection, lock_project(connection, new.project), new.label)


def ensure_token(database: Database, given: str | None) -> str | None:
    """See that a server can be used. Returns the token if one had to be made.

    A `given` token replaces the last one given, so that changing the setting rotates it. That
    one is forgotten rather than revoked, so that the setting can be changed back.
    """
    with ExitStack() as afterwards, database.write() as connection:
        project_id = lock_project(connection, DEFAULT_PROJECT)
        if given is not None:
            replaced = delete(tokens).where(
                tokens.c.label == FROM_SETTINGS, tokens.c.digest != digest_of(given), VALID
            )
            if connection.execute(replaced).rowcount:
                _end_sign_ins_by_link(connection, project_id)
                afterwards.callback(time.sleep, TRUST_SECONDS)
            _store(connection, project_id, FROM_SETTINGS, given)
            if connection.scalar(_PROJECT_OF, {"digest": digest_of(given)}) is None:
                logger.error("PATENCY_TOKEN was revoked and opens nothing; set another")
        elif not connection.scalar(select(exists().where(VALID))):
            return _store(connection, project_id, "first start")
    return None


def list_tokens(database: Database) -> TokenList:
    query = select(tokens, projects.c.name.label("project")).join(projects).order_by(tokens.c.id)
    with database.read() as connection:
        return TokenList(tokens=[TokenView.of(row) for row in connection.execute(query)])


def revoke_token(database: Database, token_id: int) -> None:
    with database.write() as connection:
        revoked = update(tokens).where(tokens.c.id == token_id, VALID).values(revoked_at=NOW)
        if (project_id := connection.scalar(revoked.returning(tokens.c.project_id))) is None:
            raise NotFoundError(f"there is no valid token {token_id}; see `patency token list`")
        _end_sign_ins_by_link(connection, project_id)
    time.sleep(TRUST_SECONDS)


def _end_sign_ins_by_link(connection: Connection, project_id: int) -> None:
    """They belong to no token, and whoever is being shut out may hold one."""
    by_link = sessions.c.project_id == project_id, sessions.c.token_id.is_(None)
    connection.execute(delete(sessions).where(*by_link))


def _store(connection: Connection, project_id: int, label: str, token: str | None = None) -> str:
    token = token or f"pat_{secrets.token_urlsafe(32)}"
    connection.execute(
        upsert(connection, tokens)
        .values(project_id=project_id, digest=digest_of(token), label=label, created_at=NOW)
        .on_conflict_do_nothing()  # in particular, a revoked token stays revoked
    )
    return token


def digest_of(token: str) -> str:
    # Tokens are long and random, so a slow hash would add only latency.
    return hashlib.sha256(token.encode()).hexdigest()
