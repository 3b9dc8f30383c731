"""Bring a database to the schema that this version of Patency uses."""

from pkgutil import iter_modules

from sqlalchemy import Connection, exc, inspect, text

from patency.errors import SetupError
from patency.logs import first_line
from patency.migrations import versions
from patency.settings import Settings
from patency.storage.database import Database, database_url
from patency.storage.hosts import occupy

REVISIONS = sorted(module.name.partition("_")[0] for module in iter_modules(versions.__path__))
"""Each migration's file is named by its revision, and they count up from 0001."""


def open_database(settings: Settings) -> Database:
    """The database that the settings name, migrated."""
    database = Database.at(database_url(settings))
    try:
        if settings.database_url is None:
            occupy(settings.folder("hosts"))
        migrate(database)
    except (exc.DBAPIError, OSError) as error:
        raise SetupError(
            f"cannot open the database {database.address}: {first_line(error)}"
        ) from None
    return database


def migrate(database: Database) -> None:
    """Safe to call from several processes at once."""
    with database.change_schema() as connection:
        if not is_current(connection):
            from alembic import command, config

            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", "patency.migrations:.")
            command.upgrade(settings, "head")


def is_current(connection: Connection) -> bool:
    """Whether no migration is due. A schema from a later version is an error.

    Every command asks, and importing Alembic takes a fifth of a second, so this reads its table.
    """
    if not inspect(connection).has_table("alembic_version"):
        return False
    revision = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision not in (None, *REVISIONS):
        raise SetupError(
            f"the database was written by a newer Patency (schema {revision}); upgrade this one"
        )
    return bool(revision == REVISIONS[-1])
