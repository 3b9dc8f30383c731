"""Which trials are the best. It needs no model, so showing a study loads no SciPy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from patency.emulator.arrays import Floats, Indices
from patency.spec import StudySpec
from patency.trial import Trial, score


def non_dominated(costs: Floats) -> Indices:
    """The rows of costs (n, k) that no other equals or beats throughout, by first cost."""
    rest = np.lexsort(costs.T[::-1])
    kept = []
    while len(rest):
        kept.append(rest[0])
        rest = rest[np.any(costs[rest] < costs[rest[0]], axis=1)]
    return np.array(kept, np.intp)


def recommend(
    spec: StudySpec, trials: Sequence[Trial], fitted: Mapping[str, Any] | None
) -> list[Trial]:
    """The Pareto front, which for one objective is the best trial alone; empty if none is
    feasible. Whatever the model thinks, each is feasible as run, and within the bounds."""
    eligible = [trial for trial in trials if score(spec, trial.parameters, trial) is not None]
    chosen = set((fitted or {}).get("recommended", ()))
    if by_model := [trial for trial in eligible if trial.number in chosen]:
        return sorted(by_model, key=lambda trial: score(spec, trial.parameters, trial) or 0.0)
    signs = spec.objective.signs
    values = np.array([[(t.outputs or {})[name] for name in signs] for t in eligible], float)
    costs = values.reshape(len(eligible), len(signs)) * list(signs.values())
    return [eligible[row] for row in non_dominated(costs)]
