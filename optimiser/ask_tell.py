"""The optimiser on its own, in memory: no server and no database."""

import secrets
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, SupportsFloat

import numpy as np

from patency.errors import ConflictError, InvalidInputError, NotFoundError, NothingToAskError
from patency.optimiser.planning import propose, refit, sweep
from patency.spec import StudySpec
from patency.trial import Report, Trial, TrialState, check_design, judge, score


class Optimiser:
    """Ask for a design, run it however you like, and tell what came out.

    `study` has the keys of a study file. Any number of trials may be out at once.
    """

    def __init__(self, study: Mapping[str, Any] | StudySpec) -> None:
        spec = StudySpec.parse(study)
        seed = secrets.randbits(32) if spec.seed is None else spec.seed
        self.spec = spec.model_copy(update={"seed": seed})
        self._trials: list[Trial] = []
        self._asked: dict[int, Trial] = {}
        self._hyperparameters: dict[str, Any] | None = None
        self._stale = True

    @property
    def trials(self) -> list[Trial]:
        """Every trial so far, in number order."""
        return [_copy(trial) for trial in self._trials]

    @property
    def best(self) -> Trial | None:
        """The best feasible trial within the bounds; None until there is one."""
        scores = ((score(self.spec, t.parameters, t), t.number) for t in self._trials)
        best = min(((value, number) for value, number in scores if value is not None), default=None)
        return None if best is None else _copy(self._trials[best[1]])

    def ask(self) -> Trial:
        """A new trial to run. Raises NothingToAskError once the budget or the space is spent."""
        if len(self._asked) >= self.spec.budget:
            raise NothingToAskError(f"the budget of {self.spec.budget} trials is spent")
        if self._stale:
            self._hyperparameters = refit(self.spec, self._trials, self._hyperparameters)
            self._stale = False
        number = len(self._trials)
        designs = sweep(self.spec, number) or propose(
            self.spec, self._trials, self._hyperparameters
        )
        self._trials.append(Trial(number, TrialState.RUNNING, next(designs)))
        self._asked[number] = _copy(self._trials[number])
        return self._asked[number]

    def tell(
        self,
        trial: Trial | int,
        outputs: Mapping[str, SupportsFloat | None] | None = None,
        *,
        failed: str | None = None,
    ) -> Trial:
        """Report a trial's outputs, or why there are none. Telling the same again is harmless."""
        known = self._find(trial)
        told = self._finished(known, outputs, failed)
        if known.state == TrialState.RUNNING:
            self._trials[known.number] = told
            self._stale = True
        elif told != known:
            raise ConflictError(f"trial {known.number} already has a different result")
        return _copy(told)

    def add(
        self,
        parameters: Mapping[str, object],
        outputs: Mapping[str, SupportsFloat | None] | None = None,
        *,
        failed: str | None = None,
    ) -> Trial:
        """Learn from a run made elsewhere. It takes no budget, and may lie outside the bounds."""
        design = check_design(self.spec, _plain(parameters))
        trial = Trial(len(self._trials), TrialState.RUNNING, design, imported=True)
        self._trials.append(self._finished(trial, outputs, failed))
        self._stale = True
        return _copy(self._trials[-1])

    def _find(self, trial: object) -> Trial:
        number = trial.number if isinstance(trial, Trial) else trial
        if isinstance(number, bool) or not isinstance(number, int | np.integer):
            raise InvalidInputError("trial", "expected a trial from ask(), or its number")
        if not 0 <= number < len(self._trials):
            raise NotFoundError(f"there is no trial {number}")
        known = self._trials[number]
        ours = trial is self._asked.get(known.number)  # whatever the caller has done to it since
        if isinstance(trial, Trial) and not ours and trial.parameters != known.parameters:
            raise InvalidInputError("trial", f"this trial {number} is from another optimiser")
        return known

    def _finished(self, trial: Trial, outputs: object, failed: str | None) -> Trial:
        report = Report.parse({"outputs": _plain(outputs), "failed": failed})
        return replace(trial, **asdict(judge(self.spec, report)))


def _plain(values: Any) -> Any:
    """A mapping with Python's scalars for NumPy's. Anything else is left for the schema."""
    if not isinstance(values, Mapping):
        return values
    return {
        name: value.item()
        if isinstance(value, np.generic | np.ndarray) and not value.ndim
        else value
        for name, value in values.items()
    }


def _copy(trial: Trial) -> Trial:
    """A trial whose dictionaries the caller may change without rewriting the history."""
    outputs = None if trial.outputs is None else dict(trial.outputs)
    return replace(trial, parameters=dict(trial.parameters), outputs=outputs)
