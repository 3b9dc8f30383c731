"""Time as the database tells it, so that the clocks of hosts need not agree."""

from typing import Any

from sqlalchemy import Double
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class _Now(FunctionElement[float]):
    type = Double()
    inherit_cache = True


@compiles(_Now, "postgresql")
def _in_postgres(element: _Now, compiler: SQLCompiler, **_: Any) -> str:
    # Not now(), which stands still while a transaction waits for a lock.
    return "date_part('epoch', clock_timestamp())"


@compiles(_Now, "sqlite")
def _in_sqlite(element: _Now, compiler: SQLCompiler, **_: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


NOW = _Now()
"""Seconds since 1970, the unit of every `*_at` column."""
