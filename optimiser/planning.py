"""What to run next, as pure functions of a study's terms and its trials.

`trials` is always the study's whole list, in number order and in any state.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from itertools import count
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from patency.optimiser import auto
from patency.optimiser.history import History
from patency.optimiser.sampling import next_unused, sobol_designs
from patency.optimiser.space import Space
from patency.optimiser.spacing import Taken, clear_distance, encodable
from patency.optimiser.surrogate import Surrogate, fit_kernels
from patency.spec import Design, StudySpec
from patency.trial import Trial


def refit(
    spec: StudySpec, trials: Sequence[Trial], previous: Mapping[str, Any] | None
) -> dict[str, Any]:
    """The models' hyperparameters as plain JSON. `previous` may be from older data or terms."""
    if spec.method == "sobol":
        return {}
    with _one_thread():
        return fit_kernels(History.of(spec, trials), previous or {})


def propose(
    spec: StudySpec, trials: Sequence[Trial], hyperparameters: Mapping[str, Any] | None
) -> Iterator[Design]:
    """The next designs, without end. Each treats those before it as pending.

    Raises NothingToAskError when a discrete space is used up.
    """
    first = trials[-1].number + 1 if trials else 0
    if designs := sweep(spec, first):
        yield from designs
    history = History.of(spec, trials)
    space = history.space
    taken = Taken.of(space, trials)
    filling = sobol_designs(space, spec.seed, first)
    initial = default_initial(space) if spec.initial is None else spec.initial
    modelled = spec.method != "sobol" and history.informative
    surrogate = None
    for number in count(first):
        point = None
        if modelled and len(history.points) + len(taken.pending) >= initial:
            with _one_thread():
                if hyperparameters is None:
                    hyperparameters = fit_kernels(history, {})
                surrogate = surrogate or Surrogate.of(history, hyperparameters)
                rng = np.random.default_rng(
                    np.random.SeedSequence(spec.seed, spawn_key=[number, 0])
                )
                point = auto.suggest(history, surrogate, taken, rng)
        design = next_unused(filling, taken) if point is None else space.decode(point)
        taken = taken.including(design)
        yield design


def sweep(spec: StudySpec, start: int) -> Iterator[Design] | None:
    """The designs from trial number `start` on, if they do not depend on the history."""
    space = Space.of(spec)
    if spec.method != "sobol" or space.size is not None:
        return None
    return sobol_designs(space, spec.seed, start)


def clearly_different(spec: StudySpec, design: Design, others: Sequence[Design]) -> bool:
    """Whether `design` is worth running while the `others` are."""
    space = Space.of(spec, others)
    clearance = space.clearance(space.encode([design]), encodable(space, others))[0]
    return bool(clearance >= clear_distance(space, len(others)))


def default_initial(space: Space) -> int:
    """The size of the start: small, because a model's choices teach more than blind ones."""
    return space.free + 3


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _one_thread() -> AbstractContextManager[object]:
    """The matrices are small, so more BLAS threads only take cores from the simulations."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit
