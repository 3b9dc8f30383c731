"""The ten methods: each is a criterion, a handling of the constraints, and the models for it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from patency.emulator.arrays import Flags, Floats
from patency.emulator.kernels import Kernel
from patency.emulator.laplace import classify_laplace, tune_laplace
from patency.emulator.process import GaussianProcess
from patency.optimiser.acquisition import Acquisition
from patency.optimiser.history import History
from patency.optimiser.papers.criteria import (
    Criterion,
    confidence_bound,
    expected_improvement,
    predicted_mean,
)
from patency.optimiser.papers.handlings import (
    Handling,
    Situation,
    by_barrier,
    by_entropy,
    by_lagrangian,
    by_probability,
)
from patency.optimiser.search import climb, maximise
from patency.optimiser.spacing import Taken
from patency.optimiser.surrogate import (
    MAX_TUNING_POINTS,
    Modelling,
    Stored,
    Surrogate,
    dump_kernel,
    fit_kernels,
    load_kernel,
)

SEARCH_STARTS = 72
ROUND = 10


@dataclass(frozen=True, slots=True)
class PaperMethod:
    criterion: Criterion
    handling: Handling
    hidden: bool = False
    """The paper's setting: one classifier for all constraints, and no use of infeasible values."""

    @property
    def modelling(self) -> Modelling:
        classified = self.handling in (by_probability, by_entropy)
        return Modelling(
            shapes=("squared_exponential",),
            warped=False,
            feasible_only=self.hidden,
            objectives_only=classified,
        )

    def fit(self, history: History, previous: Stored) -> dict[str, Any]:
        kernels = fit_kernels(history, self.modelling, previous)
        stored = previous.get("classifiers", {})
        space = history.space
        kernels["classifiers"] = {
            name: dump_kernel(tune_laplace(_kernel(stored.get(name), history), at, passed), space)
            for name, at, passed in self._labelled(history)
        }
        return kernels

    def condition(self, history: History, kernels: Stored, initial: int) -> "PaperSearch":
        stored = kernels.get("classifiers", {})
        classifiers = [
            classify_laplace(_kernel(stored.get(name), history), inputs, labels)
            for name, inputs, labels in self._labelled(history)
        ]
        return PaperSearch(
            self, Surrogate.of(history, self.modelling, kernels), classifiers, initial
        )

    def _labelled(self, history: History) -> Iterator[tuple[str, Floats, Flags]]:
        """A name, inputs and labels for each test that some design has not passed."""
        if not self.modelling.objectives_only:
            return
        everywhere = np.ones_like(history.succeeded)
        # The empty name is the one that no output can have.
        tests = {"": (history.within_limits if self.hidden else history.succeeded, everywhere)}
        if not self.hidden:
            outputs = history.outputs.items()
            tests |= {name: (o.excess == 0, np.isfinite(o.values)) for name, o in outputs}
        for name, (passed, known) in tests.items():
            if not passed[known].all():
                rows = history.balanced_subset(passed, known, MAX_TUNING_POINTS)
                yield name, history.points[rows], passed[rows]


def _kernel(stored: Stored | None, history: History) -> Kernel:
    fresh = Kernel.typical(history.space.categorical, "matern32", nugget=0.1)
    return load_kernel(stored, history.space) if stored else fresh


@dataclass(frozen=True, slots=True)
class PaperSearch:
    """A method with its models conditioned on a history."""

    method: PaperMethod
    surrogate: Surrogate
    classifiers: list[GaussianProcess]
    initial: int

    def acquisition(self, pending: Floats, rng: np.random.Generator) -> Acquisition:
        surrogate = self.surrogate.believing(pending)
        incumbent = surrogate.incumbent(pending[:0] if self.classifiers else pending)
        situation = Situation(surrogate, self.classifiers, incumbent, self.initial, rng)
        return self.method.handling(self.method.criterion, situation)

    def __call__(self, taken: Taken, rng: np.random.Generator) -> Floats | None:
        if any(np.all(latent.weights < 0) for latent in self.classifiers):
            return None  # a classifier that has seen no pass points only to the corners
        if self.method.hidden and 0 < len(taken.pending) < ROUND:
            point = self._next_of_round(taken, rng)
            if point is not None:
                return point
        history = self.surrogate.history
        best = history.space.snap(history.points[history.ranking[:1]])
        return maximise(self.acquisition(taken.pending, rng), best, taken, rng)

    def _next_of_round(self, taken: Taken, rng: np.random.Generator) -> Floats | None:
        """The best local optimum that is not yet out. A round is the trials pending together."""
        space = taken.space
        acquisition = self.acquisition(taken.pending[:0], rng)
        starts = space.place(rng.random((SEARCH_STARTS, space.free)))
        # A start with a higher neighbour would mostly climb to that neighbour's peak.
        heights = acquisition(starts)
        distances = space.ruler.squared_distances(starts, starts)
        neighbours = np.argsort(distances, axis=1)[:, : space.free + 2]
        starts = starts[heights >= heights[neighbours].max(axis=1)]
        peaks = np.array([climb(acquisition.with_gradient, (), start, space) for start in starts])
        peaks = peaks[np.argsort(-acquisition(peaks))]
        return next((p for p in peaks[taken.leaves_room(peaks)] if not taken.repeats(p)), None)


PAPER_METHODS: Mapping[str, PaperMethod] = {
    "hcw-ucb": PaperMethod(confidence_bound, by_probability, hidden=True),
    "cei": PaperMethod(expected_improvement, by_probability),
    "cucb": PaperMethod(confidence_bound, by_probability),
    "ei-ae": PaperMethod(expected_improvement, by_entropy),
    "ucb-ae": PaperMethod(confidence_bound, by_entropy),
    "ei-al": PaperMethod(expected_improvement, by_lagrangian),
    "ucb-al": PaperMethod(confidence_bound, by_lagrangian),
    "ei-bm": PaperMethod(expected_improvement, by_barrier),
    "ucb-bm": PaperMethod(confidence_bound, by_barrier),
    "mean-bm": PaperMethod(predicted_mean, by_barrier),
}
