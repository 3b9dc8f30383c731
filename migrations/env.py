"""Alembic runs this, for `patency serve` or for a developer's `alembic revision`."""

from alembic import context
from sqlalchemy import Connection

from patency.settings import Settings
from patency.storage.database import Database, database_url
from patency.storage.tables import metadata


def run(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=metadata, render_as_batch=True)
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with Database.at(database_url(Settings.from_environment())).change_schema() as own:
        run(own)
