"""The problems by name, and which of them the optimiser's constants were chosen on."""

from collections.abc import Mapping, Sequence

from patency.errors import InvalidInputError, unknown
from patency.solver.problems.drawn import drawn_problem
from patency.solver.problems.problem import Problem
from patency.solver.problems.standard import FROM_THE_PAPERS, NARROWED_STENT, STANDARD

_NAMED = FROM_THE_PAPERS | STANDARD | {"stent-narrowed": NARROWED_STENT}

TUNED_ON = (
    *("townsend", "gramacy", "gardner", "mishra-bird", "spring", "welded-beam", "g04", "g07"),
    *(f"drawn-{seed}" for seed in range(6)),
)
HELD_OUT = (
    *(name for name in STANDARD if name not in TUNED_ON),
    *(f"drawn-{seed}" for seed in range(100, 106)),
)
GROUPS = {
    "talk": ("sine", "line", "townsend"),
    "papers": tuple(FROM_THE_PAPERS),
    "tuned-on": TUNED_ON,
    "held-out": HELD_OUT,
    "all": tuple(dict.fromkeys((*FROM_THE_PAPERS, *TUNED_ON, *HELD_OUT))),
}


def problem(name: str) -> Problem:
    """A named problem, or `drawn-N` for any seed N."""
    if name in _NAMED:
        return _NAMED[name]
    if (seed := name.removeprefix("drawn-")) != name and seed.isdecimal():
        return drawn_problem(int(seed))
    raise InvalidInputError("problem", unknown("problem", name, [*GROUPS, *_NAMED, "drawn-0"]))


def expand(names: list[str], groups: Mapping[str, Sequence[str]] = GROUPS) -> list[str]:
    """The names, with each group's members in place of the group."""
    return list(dict.fromkeys(each for name in names for each in groups.get(name, (name,))))
