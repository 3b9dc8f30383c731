"""Transactions that mean the same on SQLite and on Postgres."""

import fcntl
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic_core import from_json
from sqlalchemy import (
    URL,
    Connection,
    Engine,
    ExceptionContext,
    NullPool,
    Table,
    create_engine,
    event,
    exc,
    func,
    make_url,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite

from patency.errors import InvalidInputError, SetupError
from patency.settings import Settings

OUTAGES = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)
"""What a database raises when it is down, full or busy: errors that trying again may cure."""

BUSY_SECONDS = 30
IDLE_SECONDS = 0.1
FROZEN_SECONDS = 15  # a process that freezes in a transaction would hold its study's lock for ever
SLOWEST_BYTES_A_SECOND = 50_000
OLDEST_SQLITE = (3, 35)  # for RETURNING


@dataclass(frozen=True)
class Database:
    reader: Engine
    writer: Engine

    @classmethod
    def at(cls, url: URL) -> Self:
        """Connections are made on first use, so this succeeds while the server is down."""
        if url.get_backend_name() == "sqlite":
            # SQLite has no row locks, so FOR UPDATE is dropped. Taking the one write lock as
            # the transaction begins gives the same guarantee.
            return cls(
                _sqlite(url, "BEGIN", max_overflow=-1),
                _sqlite(url, "BEGIN IMMEDIATE", pool_size=1, max_overflow=0),
            )
        return cls(_postgres(url, "AUTOCOMMIT"), _postgres(url, "READ COMMITTED"))

    @property
    def url(self) -> URL:
        return self.writer.url

    @property
    def address(self) -> str:
        """For messages, so without any password."""
        return self.url.set(query={}).render_as_string(hide_password=True)

    def read(self) -> AbstractContextManager[Connection]:
        """For queries alone; it neither blocks writers nor waits for them."""
        return self.reader.connect()

    def write(self) -> AbstractContextManager[Connection]:
        """A transaction, on disk once the block ends."""
        return self.writer.begin()

    @contextmanager
    def change_schema(self) -> Iterator[Connection]:
        """A transaction for migrations. SQLite alters a table by copying and dropping it, and with
        foreign keys on, the drop would delete every row that refers to it."""
        if self.url.get_backend_name() != "sqlite":
            with self.write() as connection:
                connection.execute(select(func.pg_advisory_xact_lock(int.from_bytes(b"patency"))))
                yield connection
            return
        engine = _sqlite(self.url, "BEGIN IMMEDIATE", foreign_keys=False, poolclass=NullPool)
        # Switching a new file to WAL fails, rather than waits, if another process is at it.
        with Path(f"{self.url.database}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with engine.begin() as connection:
                yield connection

    def ping(self) -> None:
        with self.read() as connection:
            connection.exec_driver_sql("SELECT 1")

    def close(self) -> None:
        self.reader.dispose()
        self.writer.dispose()


def database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.folder() / "patency.db"))
    given = settings.database_url.get_secret_value()
    try:
        url = make_url(given)
    except (exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise InvalidInputError(
            "PATENCY_DATABASE_URL",
            "expected postgresql://USER:PASSWORD@HOST/DATABASE; unset it to use SQLite",
        )
    return url.set(drivername="postgresql+psycopg")


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes ON CONFLICT clauses."""
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)  # type: ignore[no-any-return]


def allow_time_to_send(connection: Connection, size: int) -> None:
    """Postgres counts a transaction as idle while a prepared statement's values are arriving."""
    if connection.dialect.name == "postgresql" and (more := size // SLOWEST_BYTES_A_SECOND):
        limit = f"'{FROZEN_SECONDS + more}s'"
        connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = {limit}")


def _sqlite(url: URL, begin: str, *, foreign_keys: bool = True, **pool: Any) -> Engine:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise SetupError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and Patency needs 3.35 or later; "
            "use another Python, such as conda-forge's, or set PATENCY_DATABASE_URL"
        )
    engine = create_engine(
        url,
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
        json_deserializer=from_json,
        **pool,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in (
            "journal_mode = WAL",
            "synchronous = FULL",
            f"foreign_keys = {foreign_keys:d}",
        ):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "handle_error")
    def explain_damage(context: ExceptionContext) -> None:
        # Its class is DatabaseError itself; errors of any other cause have a subclass.
        if type(error := context.original_exception) is sqlite3.DatabaseError:
            raise SetupError(f"{url.database} is damaged ({error}); restore it from a backup")

    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    return engine


def _postgres(url: URL, isolation_level: str) -> Engine:
    # Without these, a host that vanishes leaves a query waiting for a quarter of an hour.
    timeouts = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
    try:
        engine = create_engine(
            url.update_query_dict({**timeouts, **url.query}),
            client_encoding="utf8",  # or a SQL_ASCII database would answer in bytes
            isolation_level=isolation_level,
            json_deserializer=from_json,
            pool_size=4,
            max_overflow=0,
            pool_timeout=BUSY_SECONDS,
        )
    except ImportError:
        raise SetupError('Postgres needs the server extra: pip install ".[server]"') from None

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute(f"SET idle_in_transaction_session_timeout = '{FROZEN_SECONDS}s'")
        connection.commit()

    # A restart of Postgres must not fail the next request. `pool_pre_ping` would see to that,
    # but at a quarter of a tell's round trips; a connection used a moment ago needs no check.
    @event.listens_for(engine, "checkout")
    def check_if_idle(connection: Any, record: Any, _: object) -> None:
        now = time.monotonic()
        last_used, record.info["used"] = record.info.get("used", now), now
        if now - last_used > IDLE_SECONDS:
            try:
                engine.dialect.do_ping(connection)
            except engine.dialect.loaded_dbapi.Error as error:
                raise exc.InvalidatePoolError from error

    return engine
