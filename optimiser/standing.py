"""Which trials are the best. It needs no model, so showing a study loads no SciPy."""

from collections.abc import Mapping, Sequence
from typing import Any

from patency.spec import StudySpec
from patency.trial import Trial, score


def recommend(
    spec: StudySpec, trials: Sequence[Trial], fitted: Mapping[str, Any] | None
) -> list[Trial]:
    """The Pareto front, which for one objective is the best trial alone; empty if none is
    feasible. Whatever the model thinks, each is feasible as run, and within the bounds."""
    eligible = ranked(spec, trials)
    chosen = set((fitted or {}).get("recommended", ()))
    if by_model := [trial for trial in eligible if trial.number in chosen]:
        return by_model
    if not (spec.is_pareto and eligible):
        return eligible[:1]
    import numpy as np

    from patency.optimiser.front import non_dominated

    signs = spec.objective.signs
    values = np.array([[(t.outputs or {})[name] for name in signs] for t in eligible], float)
    return [eligible[row] for row in non_dominated(values * list(signs.values()))]


def ranked(spec: StudySpec, trials: Sequence[Trial]) -> list[Trial]:
    """Those that could be the best, by their first objective."""
    scores = {t.number: s for t in trials if (s := score(spec, t.parameters, t)) is not None}
    return sorted((t for t in trials if t.number in scores), key=lambda t: scores[t.number])
