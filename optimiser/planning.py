"""What to run next, as pure functions of a study's terms and its trials.

`trials` is always the study's whole list, in number order and in any state.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache
from itertools import count
from typing import Any, Protocol

import numpy as np
from threadpoolctl import ThreadpoolController

from patency.emulator.arrays import Floats
from patency.optimiser.auto import Auto
from patency.optimiser.history import History
from patency.optimiser.noise import assess_noise
from patency.optimiser.papers.methods import PAPER_METHODS
from patency.optimiser.sampling import filling_designs, next_unused, start_size
from patency.optimiser.space import Space
from patency.optimiser.spacing import Taken, clear_distance, encodable
from patency.optimiser.sqp import sqp_designs
from patency.optimiser.stopping import check_progress
from patency.optimiser.surrogate import Modelling, Stored
from patency.parameters import Design
from patency.spec import StudySpec
from patency.trial import Trial

Search = Callable[[Taken, np.random.Generator], Floats | None]
"""Gives the next point to try; None if it met no point that is still free."""


class Method(Protocol):
    """A method that works from models."""

    @property
    def modelling(self) -> Modelling: ...

    def fit(self, history: History, previous: Stored) -> dict[str, Any]: ...

    def condition(self, history: History, kernels: Stored, initial: int) -> Search: ...


def _method(spec: StudySpec) -> Method:
    return PAPER_METHODS.get(spec.method) or Auto()


def refit(spec: StudySpec, trials: Sequence[Trial], previous: Stored | None) -> dict[str, Any]:
    """What the models learned, as plain JSON. `previous` may be from older data or terms."""
    if not spec.has_model:
        return {}
    method, history = _method(spec), History.of(spec, trials)
    previous = _if_by(spec, previous) or {}
    with one_thread():
        kernels = method.fit(history, previous)
        noise = assess_noise(spec, history, method.modelling, kernels, previous)
    return kernels | noise | {"method": spec.method}


def _if_by(spec: StudySpec, fitted: Stored | None) -> Stored | None:
    return fitted if fitted and fitted.get("method") == spec.method else None


def propose(spec: StudySpec, trials: Sequence[Trial], fitted: Stored | None) -> Iterator[Design]:
    """The next designs, without end. Each treats those before it as pending.

    Raises NothingToAskError when a discrete space is used up, or the study has converged.
    """
    first = trials[-1].number + 1 if trials else 0
    if designs := sweep(spec, first):
        yield from designs
    history = History.of(spec, trials)
    space, method = history.space, _method(spec)
    initial = start_size(spec, space, failures=not history.succeeded.all())
    last_imported = max((trial.number for trial in trials if trial.imported), default=-1)
    check_progress(spec.stop, history, first_chosen=max(initial, last_imported + 1))
    if spec.method == "sqp" and space.free:
        yield from sqp_designs(spec, history, trials)

    taken = Taken.of(space, trials)
    filling = filling_designs(spec, space, first)
    modelled = spec.has_model and method.modelling.can_fit(history)
    search = None
    for number in count(first):
        point = None
        if modelled and len(history.points) + len(taken.pending) >= initial:
            with one_thread():
                if search is None:
                    kernels = _if_by(spec, fitted) or method.fit(history, {})
                    search = method.condition(history, kernels, initial)
                seed = np.random.SeedSequence(spec.seed, spawn_key=[number, 0])
                point = search(taken, np.random.default_rng(seed))
        design = next_unused(filling, taken) if point is None else space.decode(point)
        taken = taken.including(design)
        yield design


def sweep(spec: StudySpec, start: int) -> Iterator[Design] | None:
    """The designs from trial number `start` on, if they do not depend on the history."""
    if spec.method != "sobol" or spec.stop.patience is not None:
        return None
    space = Space.of(spec)
    return None if space.size is not None else filling_designs(spec, space, start)


def clearly_different(spec: StudySpec, design: Design, others: Sequence[Design]) -> bool:
    """Whether `design` is worth running while the `others` are."""
    if spec.method == "sqp":  # its finite differences are meant to be close
        return design not in others
    space = Space.of(spec, others)
    clearance = space.clearance(space.encode([design]), encodable(space, others))[0]
    return bool(clearance >= clear_distance(space, len(others)))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[object]:
    """The matrices are small, so more BLAS threads only take cores from the simulations."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit
