"""Bring a database to the schema that this version of Patency uses."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, exc, func, select

from patency.errors import SetupError
from patency.logs import first_line
from patency.settings import Settings
from patency.storage.database import Database, database_url

_ADVISORY_LOCK = int.from_bytes(b"patency")


def open_database(settings: Settings) -> Database:
    """The database that the settings name, migrated."""
    database = Database.at(database_url(settings))
    try:
        migrate(database)
    except (exc.DBAPIError, OSError) as error:
        where = database.url.set(query={}).render_as_string(hide_password=True)
        raise SetupError(f"cannot open the database {where}: {first_line(error)}") from None
    return database


def migrate(database: Database) -> None:
    """Safe to call from several processes at once."""
    with _alone(database) as connection:
        if not is_current(connection):
            command.upgrade(_config(connection), "head")


def is_current(connection: Connection) -> bool:
    """Whether no migration is due. A schema from a later version is an error."""
    scripts = ScriptDirectory.from_config(_config(connection))
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision not in (None, *(script.revision for script in scripts.walk_revisions())):
        raise SetupError(
            f"the database was written by a newer Patency (schema {revision}); upgrade this one"
        )
    return revision == scripts.get_current_head()


def _config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "patency.migrations:.")
    return config


@contextmanager
def _alone(database: Database) -> Iterator[Connection]:
    if database.url.get_backend_name() == "sqlite":
        # Switching a new file to WAL fails, rather than waits, if another process is at it.
        with Path(f"{database.url.database}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with database.write() as connection:
                yield connection
    else:
        with database.write() as connection:
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            yield connection
