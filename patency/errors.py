"""The errors that Patency raises on purpose. Each message names the cause."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple


class PatencyError(Exception):
    """The root of all of them."""


class Problem(NamedTuple):
    """One thing wrong with some input; `field` is a dotted path such as `parameters.x.low`."""

    field: str
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class InvalidInputError(PatencyError, ValueError):
    """Input that cannot be used. Nothing was changed."""

    def __init__(self, field: str, message: str, *others: Problem) -> None:
        super().__init__(field, message, *others)
        self.problems = (Problem(field, message), *others)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class NotFoundError(PatencyError, LookupError):
    """No such study or trial, at least in the caller's project."""


class ConflictError(PatencyError):
    """A valid request that contradicts what has already happened."""


class NothingToAskError(PatencyError):
    """There is no design to hand out. If `temporary`, there may be once pending trials end."""

    def __init__(self, reason: str, *, temporary: bool = False) -> None:
        super().__init__(reason)
        self.temporary = temporary


class SimulationError(PatencyError):
    """A simulator ran and gave no result, for instance because it did not converge."""


class KilledError(SimulationError):
    """Something else killed a simulator's process, which says nothing about the design."""


class SetupError(PatencyError):
    """The machine is not as Patency needs it: a home, a port, a database or a library."""


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name of which `name` may be a misspelling."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.strip().casefold(), by_folded, n=1)
    return by_folded[close[0]] if close else None


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """A message for a name that is not among `known`, which offers the nearest one."""
    names = list(known)
    if meant := nearest(name, names):
        return f"unknown {kind} {name!r}; did you mean {meant!r}?"
    expected = f"one of: {', '.join(names)}" if names else "none"
    return f"unknown {kind} {name!r}; expected {expected}"
