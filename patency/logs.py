"""Logging to standard error: JSON lines for servers, plain warnings beside a progress bar."""

import logging
from types import TracebackType

from pythonjsonlogger.json import JsonFormatter


def configure(*, structured: bool) -> None:
    handler = logging.StreamHandler()
    if structured:
        names = {"levelname": "level", "name": "logger", "timestamp": "time"}
        handler.setFormatter(
            JsonFormatter(["levelname", "name", "message"], rename_fields=names, timestamp=True)
        )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, format="%(message)s", force=True)
    logging.getLogger("patency").setLevel(logging.INFO if structured else logging.ERROR)


def are_structured() -> bool:
    return any(isinstance(each.formatter, JsonFormatter) for each in logging.root.handlers)


class Outage:
    """A reusable context for one round of a loop that must outlive whatever goes wrong in it.

    The `expected` errors are logged once as they begin and once as they end, others each time.
    """

    def __init__(
        self, logger: logging.Logger, service: str, expected: tuple[type[Exception], ...]
    ) -> None:
        self._logger = logger
        self._service = service
        self._expected = expected
        self.ongoing = False

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        was_ongoing, self.ongoing = self.ongoing, isinstance(error, self._expected)
        if self.ongoing and not was_ongoing:
            self._logger.error("%s is unavailable: %s", self._service, first_line(error))
        elif error is None and was_ongoing:
            self._logger.warning("%s is back", self._service)
        elif isinstance(error, Exception) and not self.ongoing:
            self._logger.error("unexpected error", exc_info=error)
        return isinstance(error, Exception)


def first_line(error: BaseException | None) -> str:
    """An error's own words. For a database's, that leaves out the statement and its values."""
    return str(getattr(error, "orig", error)).strip().partition("\n")[0]
