"""Space-filling designs: the `sobol` method, and the start of the others."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from patency.errors import NothingToAskError
from patency.optimiser.space import Space
from patency.optimiser.spacing import Taken
from patency.parameters import Design
from patency.spec import StudySpec

MAX_SKIPS = 256
LEAST_LABELS = 10  # with fewer, the classifier writes off too much of the box after a failure


def start_size(spec: StudySpec, space: Space, *, failures: bool = False) -> int:
    """By default small, because a model's choices teach more than blind ones."""
    if spec.initial is not None:
        return spec.initial
    return max(space.free + 1, LEAST_LABELS * failures)


def filling_designs(spec: StudySpec, space: Space, first: int) -> Iterator[Design]:
    """The study's space-filling designs from trial number `first` on: its start, then Sobol's."""
    size = start_size(spec, space) if spec.start == "latin-hypercube" else 0
    if first < size:
        from scipy.stats.qmc import LatinHypercube

        engine = LatinHypercube(max(space.free, 1), rng=np.random.default_rng(spec.seed))
        yield from map(space.decode, space.place(engine.random(size)[first:]))
    yield from sobol_designs(space, spec.seed, max(first, size))


def sobol_designs(space: Space, seed: int | None, start: int) -> Iterator[Design]:
    """The scrambled Sobol sequence of this seed, from its member number `start` on."""
    # scipy.stats takes a quarter of a second to import, and a study past its start never needs it.
    from scipy.stats.qmc import Sobol

    engine = Sobol(max(space.free, 1), rng=np.random.default_rng(seed))
    if start:
        engine.fast_forward(start)
    while True:
        yield space.decode(space.place(engine.random(1))[0])


def next_unused(designs: Iterator[Design], taken: Taken) -> Design:
    """The first of `designs` that keeps clear of what is taken; failing that, any unused one."""
    space = taken.space
    for design in islice(designs, MAX_SKIPS):
        points = space.encode([design])
        if taken.leaves_room(points)[0] and not taken.repeats(points[0]):
            return design
    if space.size is None:
        return next(designs)
    used = set(map(tuple, taken.used.tolist()))
    remaining = space.every_design()
    while batch := list(islice(remaining, 1024)):
        for design, point in zip(batch, space.encode(batch).tolist(), strict=True):
            if tuple(point) not in used:
                return design
    raise NothingToAskError(
        f"the search space is used up: every design has been handed out ({space.size} in all)"
    )
